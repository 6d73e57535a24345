/* A transaction takes three round trips: read, write, commit. A guess can save the first. */
#include "daemon/postgres/store.h"

#include "daemon/postgres/guess.h"
#include "daemon/postgres/history.h"
#include "daemon/postgres/screen.h"
#include "daemon/postgres/verdict.h"
#include "daemon/postgres/writes.h"

/* The table, or the server, is not the one that the target was loaded from. */
#define SQLSTATE_STALE_TARGET "ZZ001"

/* Inserts, foreign keys and triggers wait for locks whatever the read did, so every mode has a
 * limit. */
static const int lock_wait_ms[] = {
    [LOCK_NONE] = 5, [LOCK_BRIEFLY] = 20, [LOCK_SKIP] = 5, [LOCK_WAIT] = 250};

typedef struct {
    Store store;
    Db *db;
    const Target *target;
    Ledger *ledger;
    Screen *screen;
    IdPool *ids;
    Guesser guesser;
    Guess guess; /* of the transaction under way */
} PgStore;

static StoreResult fail(Transaction *transaction, const GError *error)
{
    store_note_error(error, &transaction->refusal);
    return STORE_FAILED;
}

static Ticket send_read(PgStore *self, const Transaction *transaction,
                        char *(*build)(const Target *, const Transaction *, Params *))
{
    g_autoptr(Params) params = params_new();
    g_autofree char *sql = build(self->target, transaction, params);
    return db_send(self->db, sql, params);
}

static void begin(PgStore *self, const Transaction *transaction)
{
    LockMode lock = transaction->lock;
    db_begin(self->db);
    if (transaction->plan->strategy == STRATEGY_REFRESH && transaction->row_count) {
        /* Side by side, the refresh with the older snapshot could write last. All others queue
         * behind this lock, so it is not held through a long wait. */
        db_lock_name(self->db, self->target->pipeline->name);
        lock = MIN(lock, LOCK_BRIEFLY);
    }
    db_limit_lock_wait(self->db, lock_wait_ms[lock]);
}

static void make_guess(PgStore *self, Transaction *transaction)
{
    self->guess = transaction->guess =
        guesser_choose(&self->guesser, self->target->catalog, transaction);
    for (size_t i = 0; self->guess == GUESS_PRESENT && i < transaction->row_count; i++)
        transaction->rows[i].state = ROW_PRESUMED;
}

static StoreResult read_rows(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    const Plan *plan = transaction->plan;
    const PipelineSettings *pipeline = self->target->pipeline;
    g_autoptr(GError) error = NULL;
    self->guess = GUESS_NONE;
    if (plan->id_column && self->ids &&
        !id_pool_fill(self->ids, self->db, transaction->row_count, 0, &error))
        return fail(transaction, error);

    begin(self, transaction);
    make_guess(self, transaction);
    bool needs_no_row = plan->is_blind || self->guess == GUESS_PRESENT;
    bool has_history = self->ledger && (transaction->ids->len || plan->remembers_deletes);
    if (transaction->row_count == 0 || (needs_no_row && !has_history))
        return STORE_OK;

    /* The lock has a statement of its own, so that the read sees all that its last holder did. */
    bool takes_locks = plan->strategy == STRATEGY_ADVISORY && transaction->lock != LOCK_NONE;
    Ticket locks = takes_locks ? send_read(self, transaction, rows_advisory_lock_sql) : 0;
    bool reads = !plan->is_blind && !self->guess;
    Ticket rows = reads ? send_read(self, transaction, rows_read_sql) : 0;
    g_autofree char *defaults_sql = rows_defaults_sql(plan);
    Ticket defaults = defaults_sql ? db_send(self->db, defaults_sql, NULL) : 0;
    HistoryLookup lookup =
        has_history ? history_send_lookup(self->db, pipeline, transaction) : (HistoryLookup){0};
    StoreResult result = verdict_of_sync(self->db, self->target, &transaction->refusal);
    if (result != STORE_OK)
        return result;

    if (defaults_sql && !rows_take_defaults(transaction, db_result(self->db, defaults)))
        return STORE_FAILED;
    if (reads && (result = rows_take_read(transaction, db_result(self->db, rows))) != STORE_OK)
        return result;
    for (int i = 0; takes_locks && i < PQntuples(db_result(self->db, locks)); i++)
        transaction->rows[db_binary_integer(db_result(self->db, locks), i, 0)].state = ROW_HELD;
    if (has_history)
        history_take_lookup(self->db, pipeline, lookup, transaction);
    return STORE_OK;
}

/* Sends what follows the rows, and runs it all. */
static StoreResult record_and_sync(PgStore *self, Transaction *transaction)
{
    Db *db = self->db;
    const PipelineSettings *pipeline = self->target->pipeline;
    history_send_records(db, pipeline, transaction);
    db_send(db, "SET CONSTRAINTS ALL IMMEDIATE", NULL);

    /* What goes wrong with our own tables is no row's conflict or refusal. */
    db_limit_lock_wait(db, 0);
    const Fingerprint *fingerprint = self->target->catalog->fingerprint;
    Ticket now = fingerprint_send(fingerprint, db);
    self->ledger->send(self->ledger, db, transaction);
    g_autoptr(GError) error = NULL;
    if (!db_sync(db, &error))
        return db_has_result(db, now)
                   ? fail(transaction, error)
                   : verdict_of_failure(db, self->target, error, &transaction->refusal);

    if (!fingerprint_matches(fingerprint, db_result(db, now))) {
        refusal_set(&transaction->refusal, SQLSTATE_STALE_TARGET,
                    "the definition of %s has changed, or the server has restarted",
                    pipeline->table);
        return STORE_FAILED;
    }
    self->ledger->receive(self->ledger, db, transaction);
    return STORE_OK;
}

static StoreResult write_rows(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    g_auto(Writes) writes = writes_select(self->db, self->target, transaction);
    StoreResult result = self->guess ? STORE_OK : screen_rows(self->screen, transaction);
    if (result == STORE_OK)
        result = writes_send(&writes, self->ids);
    if (result == STORE_OK)
        result = record_and_sync(self, transaction);
    if (setback_is_refusal(result) && screen_learn(self->screen, transaction->plan) &&
        transaction->objections)
        return STORE_OBJECTED;
    /* Any error may come of making a row that exists, since its defaults are worked out first. */
    if (result == STORE_FAILED && self->guess && db_failure(self->db))
        return STORE_BLOCKED;
    return result == STORE_OK ? writes_check(&writes) : result;
}

static StoreResult commit(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    g_autoptr(GError) error = NULL;
    bool committed = db_commit(self->db, &error);
    if (self->ids)
        id_pool_settle(self->ids, true);
    guesser_learn(&self->guesser, self->guess, committed ? transaction : NULL);
    if (!committed)
        return fail(transaction, error);

    /* Ready for the next batch and more. If the counter is busy, that can wait. */
    if (self->ids && transaction->plan->id_column)
        id_pool_fill(self->ids, self->db, 2 * MAX(transaction->row_count, 1),
                     lock_wait_ms[LOCK_SKIP], NULL);
    return STORE_OK;
}

static void roll_back(Store *store)
{
    PgStore *self = (PgStore *)store;
    db_roll_back(self->db);
    guesser_learn(&self->guesser, self->guess, NULL);
    if (self->ids)
        id_pool_settle(self->ids, false);
}

Store *store_new(Db *db, const Target *target, Ledger *ledger)
{
    const Column *id_column = (target->fold_plan ? target->fold_plan : target->plan)->id_column;
    PgStore *self = g_new(PgStore, 1);
    *self = (PgStore){
        {read_rows, write_rows, commit, roll_back}, db, target, ledger, screen_new(db, target)};
    if (id_column && ledger)
        self->ids = id_pool_new(&target->pipeline->ids, id_column);
    return &self->store;
}

void store_free(Store *store)
{
    if (!store)
        return;
    screen_free(((PgStore *)store)->screen);
    id_pool_free(((PgStore *)store)->ids);
    g_free(store);
}

void store_note_error(const GError *error, Refusal *failure)
{
    refusal_set(failure,
                error->code == FAULT_STALE ? SQLSTATE_STALE_TARGET : SQLSTATE_NO_CONNECTION, "%s",
                error->message);
}

void store_set_error(BatchResult result, const Refusal *failure, GError **error)
{
    Fault fault =
        g_str_equal(failure->sqlstate, SQLSTATE_STALE_TARGET) ? FAULT_STALE : FAULT_OUTAGE;
    g_set_error_literal(error, FAULT, result == BATCH_FENCED ? FAULT_FENCED : (int)fault,
                        failure->reason);
}
