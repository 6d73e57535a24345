/* A transaction takes three round trips: read, write, commit. A guess can save the first. */
#include "daemon/postgres/store.h"

#include "daemon/postgres/history.h"
#include "daemon/postgres/sink.h"
#include "daemon/postgres/verdict.h"

/* The table, or the server, is not the one that the target was loaded from. */
#define SQLSTATE_STALE_TARGET "ZZ001"

typedef struct {
    Store store;
    Db *db;
    const Target *target;
    Ledger *ledger;
    SqlSink *sink;
} PgStore;

static StoreResult fail(Transaction *transaction, const GError *error)
{
    store_note_error(error, &transaction->refusal);
    return STORE_FAILED;
}

static StoreResult read_rows(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    SqlSink *sink = self->sink;
    const SqlSinkType *type = sink->type;
    g_autoptr(GError) error = NULL;
    if (type->prepare && !type->prepare(sink, transaction, &error))
        return fail(transaction, error);
    db_begin(self->db);
    db_limit_lock_wait(
        self->db, lock_wait_ms(type->begin ? type->begin(sink, transaction) : transaction->lock));
    if (transaction->row_count == 0)
        return STORE_OK;

    const PipelineSettings *pipeline = self->target->pipeline;
    bool reads = type->send_read && type->send_read(sink, transaction);
    bool has_history = self->ledger && (transaction->ids->len || sink->plan->remembers_deletes);
    HistoryLookup lookup =
        has_history ? history_send_lookup(self->db, pipeline, transaction) : (HistoryLookup){0};
    StoreResult result = reads || has_history
                             ? verdict_of_sync(self->db, self->target, &transaction->refusal)
                             : STORE_OK;
    if (result == STORE_OK && reads)
        result = type->take_read(sink, transaction);
    if (result == STORE_OK && has_history)
        history_take_lookup(self->db, pipeline, lookup, transaction);
    return result;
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
    SqlSink *sink = self->sink;
    StoreResult result = sink->type->send_write(sink, transaction);
    if (result == STORE_OK)
        result = record_and_sync(self, transaction);
    return sink->type->judge_write ? sink->type->judge_write(sink, transaction, result) : result;
}

static StoreResult commit(Store *store, Transaction *transaction)
{
    PgStore *self = (PgStore *)store;
    g_autoptr(GError) error = NULL;
    if (!db_commit(self->db, &error))
        return fail(transaction, error);
    if (self->sink->type->end)
        self->sink->type->end(self->sink, transaction);
    return STORE_OK;
}

static void roll_back(Store *store)
{
    PgStore *self = (PgStore *)store;
    db_roll_back(self->db);
    if (self->sink->type->end)
        self->sink->type->end(self->sink, NULL);
}

Store *store_new(Db *db, const Target *target, const Plan *plan, Ledger *ledger)
{
    const SqlSinkType *type = sql_sink_of(plan->method);
    SqlSink *sink = g_malloc0(type->size);
    *sink = (SqlSink){type, db, target, plan, .only_reads = !ledger};
    if (type->init)
        type->init(sink);
    PgStore *self = g_new(PgStore, 1);
    *self = (PgStore){{read_rows, write_rows, commit, roll_back}, db, target, ledger, sink};
    return &self->store;
}

void store_free(Store *store)
{
    if (!store)
        return;
    SqlSink *sink = ((PgStore *)store)->sink;
    if (sink->type->clear)
        sink->type->clear(sink);
    g_free(sink);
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
