/* A transaction takes three round trips: read, write, commit. */
#include "daemon/postgres/store.h"

#include "daemon/postgres/delta.h"
#include "daemon/postgres/history.h"
#include "daemon/postgres/rows.h"
#include "daemon/postgres/verdict.h"

/* The table, or the server, is not the one that the target was loaded from. */
#define SQLSTATE_STALE_TARGET "ZZ001"

/* Inserts, foreign keys and triggers wait for locks whatever the read did, so every mode has a
 * limit. */
static const int lock_wait_ms[] = {
    [LOCK_NONE] = 5, [LOCK_BRIEFLY] = 20, [LOCK_SKIP] = 5, [LOCK_WAIT] = 250};

/* Rows are presumed new after a run of new ones this many times the transaction's size. */
enum {
    RUN_BEFORE_PRESUMING = 4,
    FEWEST_PRESUMED_ROWS = 100,
};

typedef enum {
    WRITE_DELETES,
    WRITE_UPDATES,
    WRITE_INSERTS,
    WRITE_KINDS,
} WriteKind;

typedef struct {
    Store store;
    Db *db;
    const Target *target;
    Ledger *ledger;
    IdPool *ids;
    size_t new_rows_in_a_row;
    bool presumes_new_rows; /* in this transaction */
} PgStore;

static StoreResult sync_statements(PgStore *self, Transaction *transaction)
{
    g_autoptr(GError) error = NULL;
    if (db_sync(self->db, &error))
        return STORE_OK;
    return verdict_of_failure(self->db, self->target, error, &transaction->refusal);
}

static StoreResult fail(Transaction *transaction, const GError *error)
{
    refusal_set(&transaction->refusal, SQLSTATE_NO_CONNECTION, "%s", error->message);
    return STORE_FAILED;
}

/* Frees the SQL and the parameters. */
static Ticket send_built(Db *db, char *sql, Params *params)
{
    Ticket ticket = db_send(db, sql, params);
    g_free(sql);
    params_free(params);
    return ticket;
}

static Ticket send_read(PgStore *self, const Transaction *transaction,
                        char *(*build)(const Target *, const Transaction *, Params *))
{
    Params *params = params_new();
    return send_built(self->db, build(self->target, transaction, params), params);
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

/* Looking for a row costs a third of inserting it. If the presumption is wrong, the key's index
 * refuses the insert, as it would had another writer just made the row. */
static bool may_presume_new_rows(const PgStore *self, const Transaction *transaction)
{
    const Catalog *catalog = self->target->catalog;
    return transaction->lock == LOCK_NONE && !catalog->has_children && !catalog->has_hooks &&
           transaction->row_count >= FEWEST_PRESUMED_ROWS &&
           transaction->row_count * RUN_BEFORE_PRESUMING <= self->new_rows_in_a_row;
}

static StoreResult read_rows(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    const Plan *plan = transaction->plan;
    const PipelineSettings *pipeline = self->target->pipeline;
    g_autoptr(GError) error = NULL;
    if (plan->id_column && self->ids &&
        !id_pool_fill(self->ids, self->db, transaction->row_count, 0, &error))
        return fail(transaction, error);

    begin(self, transaction);
    self->presumes_new_rows = may_presume_new_rows(self, transaction);
    bool has_history = self->ledger && (transaction->ids->len || plan->remembers_deletes);
    if (transaction->row_count == 0 || (plan->is_blind && !has_history))
        return STORE_OK;

    /* The lock has a statement of its own, so that the read sees all that its last holder did. */
    bool takes_locks = plan->strategy == STRATEGY_ADVISORY && transaction->lock != LOCK_NONE;
    Ticket locks = takes_locks ? send_read(self, transaction, rows_advisory_lock_sql) : 0;
    bool reads = !plan->is_blind && !self->presumes_new_rows;
    Ticket rows = reads ? send_read(self, transaction, rows_read_sql) : 0;
    g_autofree char *defaults_sql = rows_defaults_sql(plan);
    Ticket defaults = defaults_sql ? db_send(self->db, defaults_sql, NULL) : 0;
    HistoryLookup lookup =
        has_history ? history_send_lookup(self->db, pipeline, transaction) : (HistoryLookup){0};
    StoreResult result = sync_statements(self, transaction);
    if (result != STORE_OK)
        return result;

    if (defaults_sql && !rows_take_defaults(transaction, db_result(self->db, defaults)))
        return STORE_FAILED;
    if (reads && !rows_take_read(transaction, db_result(self->db, rows)))
        return STORE_REFUSED;
    for (int i = 0; takes_locks && i < PQntuples(db_result(self->db, locks)); i++)
        transaction->rows[db_binary_integer(db_result(self->db, locks), i, 0)].state = ROW_HELD;
    if (has_history)
        history_take_lookup(self->db, pipeline, lookup, transaction);
    return STORE_OK;
}

static GPtrArray *select_rows(const Transaction *transaction, WriteKind kind)
{
    GPtrArray *rows = g_ptr_array_new();
    for (Row *row = transaction->rows; row < transaction->rows + transaction->row_count; row++)
        if ((bool[]){row->deletes, row->updates, row->inserts}[kind])
            g_ptr_array_add(rows, row);
    return rows;
}

static Ticket send_write(PgStore *self, const Transaction *transaction, WriteKind kind,
                         const Selection *selection)
{
    Params *params = params_new();
    if (transaction->plan->strategy == STRATEGY_REFRESH) {
        rows_add_refresh_keys(transaction, params);
        return send_built(self->db, g_strdup(self->target->pipeline->refresh), params);
    }
    if (kind == WRITE_INSERTS)
        return send_built(self->db, rows_insert_sql(selection, self->ids, params), params);
    return send_built(
        self->db, (kind == WRITE_DELETES ? rows_delete_sql : rows_update_sql)(selection, params),
        params);
}

/* A statement passed over `missed` rows. Unlocked, they may have changed. Locked, it is a trigger
 * that chose so, unless the statement itself changed them: through a cascade, or because two keys
 * that we tell apart are one to PostgreSQL. Then they must go in separate transactions. */
static StoreResult explain_missed(PgStore *self, Transaction *transaction,
                                  const Selection *selection, size_t missed)
{
    if (missed == 0 || (transaction->lock != LOCK_NONE && transaction->row_count == 1))
        return STORE_OK;
    if (transaction->lock != LOCK_NONE) {
        Params *params = params_new();
        Ticket ticket = send_built(self->db, rows_count_unchanged_sql(selection, params), params);
        StoreResult result = sync_statements(self, transaction);
        if (result != STORE_OK ||
            (size_t)db_binary_integer(db_result(self->db, ticket), 0, 0) == missed)
            return result;
    }
    refusal_set(&transaction->refusal, SQLSTATE_WRONG_VERSION, "a row changed since it was read");
    return STORE_BLOCKED;
}

static StoreResult send_and_check(PgStore *self, Transaction *transaction,
                                  const Selection *selections)
{
    Db *db = self->db;
    const PipelineSettings *pipeline = self->target->pipeline;
    Ticket writes[WRITE_KINDS] = {0};
    bool appends = transaction->plan->strategy == STRATEGY_DELTA;
    g_autoptr(GError) error = NULL;
    if (appends && !delta_append(db, self->target, transaction, &error))
        return verdict_of_failure(db, self->target, error, &transaction->refusal);
    for (WriteKind kind = 0; kind < WRITE_KINDS && !appends; kind++)
        if (selections[kind].rows->len)
            writes[kind] = send_write(self, transaction, kind, &selections[kind]);
    history_send_records(db, pipeline, transaction);
    db_send(db, "SET CONSTRAINTS ALL IMMEDIATE", NULL);

    /* What goes wrong with our own tables is no row's conflict or refusal. */
    db_limit_lock_wait(db, 0);
    Ticket fingerprint = catalog_send_fingerprint(db, pipeline->table);
    self->ledger->send(self->ledger, db, transaction);
    StoreResult result = sync_statements(self, transaction);
    if (result != STORE_OK)
        return db_has_result(db, fingerprint) ? STORE_FAILED : result;

    const PGresult *now = db_result(db, fingerprint);
    if (!PQntuples(now) || !g_str_equal(db_text(now, 0, 0), self->target->catalog->fingerprint)) {
        refusal_set(&transaction->refusal, SQLSTATE_STALE_TARGET,
                    "the definition of %s has changed, or the server has restarted",
                    pipeline->table);
        return STORE_FAILED;
    }
    self->ledger->receive(self->ledger, db, transaction);

    size_t missed[WRITE_INSERTS] = {0};
    for (WriteKind kind = 0; kind < WRITE_INSERTS; kind++)
        if (selections[kind].rows->len)
            missed[kind] =
                selections[kind].rows->len - db_affected_rows(db_result(db, writes[kind]));
    for (WriteKind kind = 0; kind < WRITE_INSERTS && result == STORE_OK; kind++)
        result = explain_missed(self, transaction, &selections[kind], missed[kind]);
    return result;
}

static StoreResult write_rows(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    Selection selections[WRITE_KINDS];
    for (WriteKind kind = 0; kind < WRITE_KINDS; kind++)
        selections[kind] =
            (Selection){self->target, transaction->plan, select_rows(transaction, kind)};
    bool are_all_new = selections[WRITE_INSERTS].rows->len == transaction->row_count && !selections[WRITE_DELETES].rows->len;
    self->new_rows_in_a_row = are_all_new ? self->new_rows_in_a_row + transaction->row_count : 0;
    StoreResult result = self->presumes_new_rows && !are_all_new ? STORE_BLOCKED : send_and_check(self, transaction, selections);
    for (WriteKind kind = 0; kind < WRITE_KINDS; kind++)
        g_ptr_array_unref(selections[kind].rows);
    return result;
}

static StoreResult commit(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    g_autoptr(GError) error = NULL;
    bool committed = db_commit(self->db, &error);
    if (self->ids)
        id_pool_settle(self->ids, true);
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
    self->new_rows_in_a_row = 0;
    if (self->ids)
        id_pool_settle(self->ids, false);
}

Store *store_new(Db *db, const Target *target, Ledger *ledger)
{
    const Column *id_column = (target->fold_plan ? target->fold_plan : target->plan)->id_column;
    PgStore *self = g_new(PgStore, 1);
    *self = (PgStore){{read_rows, write_rows, commit, roll_back}, db, target, ledger};
    if (id_column && ledger)
        self->ids = id_pool_new(&target->pipeline->ids, id_column);
    return &self->store;
}

void store_free(Store *store)
{
    if (store)
        id_pool_free(((PgStore *)store)->ids);
    g_free(store);
}

void store_set_error(const Batch *batch, GError **error)
{
    Fault fault =
        g_str_equal(batch->failure.sqlstate, SQLSTATE_STALE_TARGET) ? FAULT_STALE : FAULT_OUTAGE;
    g_set_error_literal(error, FAULT, batch->result == BATCH_FENCED ? FAULT_FENCED : (int)fault,
                        batch->failure.reason);
}
