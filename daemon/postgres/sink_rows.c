/* The table's rows: read, or guessed, and then written if they are still so. */
#include "daemon/postgres/guess.h"
#include "daemon/postgres/screen.h"
#include "daemon/postgres/sink.h"
#include "daemon/postgres/verdict.h"
#include "daemon/postgres/writes.h"

typedef struct {
    SqlSink sink;
    Screen *screen;
    IdPool *ids; /* NULL unless it writes an id column */
    char *defaults_sql;
    Guesser guesser;

    /* Of the transaction under way. */
    Guess guess;
    Ticket key_locks;
    Ticket rows;
    Ticket defaults;
    Writes writes;
} RowsSink;

static bool load(Db *db, Target *target, GPtrArray *problems, GError **error)
{
    if (!target->plan->method->locks.locks_keys)
        return true;
    g_autoptr(Params) params = params_new();
    g_autofree char *sql =
        rows_advisory_lock_sql(target, &(Transaction){.plan = target->plan}, params);
    db_send_for_parsing(db, sql, params);
    return verdict_judge_sql(db, "advisory.key", problems, error);
}

static void init(SqlSink *sink)
{
    RowsSink *self = (RowsSink *)sink;
    self->screen = screen_new(sink->db, sink->target);
    self->defaults_sql = rows_defaults_sql(sink->plan);
    if (sink->plan->id_column && !sink->only_reads)
        self->ids = id_pool_new(&sink->target->pipeline->ids, sink->plan->id_column);
}

static void clear(SqlSink *sink)
{
    RowsSink *self = (RowsSink *)sink;
    screen_free(self->screen);
    id_pool_free(self->ids);
    g_free(self->defaults_sql);
}

static bool prepare(SqlSink *sink, const Transaction *transaction, GError **error)
{
    RowsSink *self = (RowsSink *)sink;
    self->guess = guesser_choose(&self->guesser, sink->target->catalog, transaction);
    return !self->ids || id_pool_fill(self->ids, sink->db, transaction->row_count, 0, error);
}

static Ticket send_query(const SqlSink *sink, const Transaction *transaction,
                         char *(*build)(const Target *, const Transaction *, Params *))
{
    g_autoptr(Params) params = params_new();
    g_autofree char *sql = build(sink->target, transaction, params);
    return db_send(sink->db, sql, params);
}

static bool locks_keys(const Transaction *transaction)
{
    return transaction->plan->method->locks.locks_keys && transaction->lock != LOCK_NONE;
}

static bool send_read(SqlSink *sink, Transaction *transaction)
{
    RowsSink *self = (RowsSink *)sink;
    transaction->guess = self->guess;
    if (self->guess == GUESS_PRESENT) {
        for (size_t i = 0; i < transaction->row_count; i++)
            transaction->rows[i].state = ROW_PRESUMED;
        return false;
    }
    /* The lock has a statement of its own, so that the read sees all that its last holder did. */
    if (locks_keys(transaction))
        self->key_locks = send_query(sink, transaction, rows_advisory_lock_sql);
    if (!self->guess)
        self->rows = send_query(sink, transaction, rows_read_sql);
    if (self->defaults_sql)
        self->defaults = db_send(sink->db, self->defaults_sql, NULL);
    return !self->guess || self->defaults_sql;
}

static StoreResult take_read(SqlSink *sink, Transaction *transaction)
{
    const RowsSink *self = (RowsSink *)sink;
    if (self->defaults_sql && !rows_take_defaults(transaction, db_result(sink->db, self->defaults)))
        return STORE_FAILED;
    StoreResult result =
        self->guess ? STORE_OK : rows_take_read(transaction, db_result(sink->db, self->rows));
    const PGresult *held = locks_keys(transaction) ? db_result(sink->db, self->key_locks) : NULL;
    for (int i = 0; i < PQntuples(held); i++)
        transaction->rows[db_binary_integer(held, i, 0)].state = ROW_HELD;
    return result;
}

static StoreResult send_write(SqlSink *sink, Transaction *transaction)
{
    RowsSink *self = (RowsSink *)sink;
    self->writes = writes_select(sink->db, sink->target, transaction);
    StoreResult result = self->guess ? STORE_OK : screen_rows(self->screen, transaction);
    if (result == STORE_OK)
        writes_send(&self->writes, self->ids);
    return result;
}

static StoreResult judge_write(SqlSink *sink, Transaction *transaction, StoreResult result)
{
    RowsSink *self = (RowsSink *)sink;
    g_auto(Writes) writes = self->writes;
    if (setback_is_refusal(result) && screen_learn(self->screen, sink->plan) &&
        transaction->objections)
        return STORE_OBJECTED;
    /* Any error may come of making a row that exists, since its defaults are worked out first. */
    if (result == STORE_FAILED && self->guess && db_failure(sink->db))
        return STORE_BLOCKED;
    return result == STORE_OK ? writes_check(&writes) : result;
}

static void end(SqlSink *sink, const Transaction *committed)
{
    RowsSink *self = (RowsSink *)sink;
    guesser_learn(&self->guesser, self->guess, committed);
    if (self->ids)
        id_pool_settle(self->ids, committed != NULL);
    /* Ready for the next batch and more. If the counter is busy, that can wait. */
    if (self->ids && committed)
        id_pool_fill(self->ids, sink->db, 2 * MAX(committed->row_count, 1), lock_wait_ms(LOCK_SKIP),
                     NULL);
}

const SqlSinkType rows_sink = {
    .size = sizeof(RowsSink),
    .load = load,
    .init = init,
    .clear = clear,
    .prepare = prepare,
    .send_read = send_read,
    .take_read = take_read,
    .send_write = send_write,
    .judge_write = judge_write,
    .end = end,
};
