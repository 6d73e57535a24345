#include "daemon/postgres/writes.h"

#include "daemon/postgres/delta.h"
#include "daemon/postgres/verdict.h"

Writes writes_select(Db *db, const Target *target, Transaction *transaction)
{
    Writes writes = {db, transaction};
    for (WriteKind kind = 0; kind < WRITE_KINDS; kind++)
        writes.selections[kind] = (Selection){target, transaction->plan, g_ptr_array_new()};
    for (Row *row = transaction->rows; row < transaction->rows + transaction->row_count; row++)
        for (WriteKind kind = 0; kind < WRITE_KINDS; kind++)
            if ((bool[]){row->deletes, row->updates, row->inserts}[kind])
                g_ptr_array_add(writes.selections[kind].rows, row);
    return writes;
}

void writes_clear(Writes *writes)
{
    for (WriteKind kind = 0; kind < WRITE_KINDS; kind++)
        g_ptr_array_unref(writes->selections[kind].rows);
}

static size_t count_of(const Writes *writes, WriteKind kind)
{
    return writes->selections[kind].rows->len;
}

static StoreResult append_deltas(const Writes *writes, const Target *target)
{
    g_autoptr(GError) error = NULL;
    if (delta_append(writes->db, target, writes->transaction, &error))
        return STORE_OK;
    return verdict_of_failure(writes->db, target, error, &writes->transaction->refusal);
}

static void send_refresh(const Writes *writes, const Target *target)
{
    if (count_of(writes, WRITE_INSERTS) == 0)
        return;
    g_autoptr(Params) params = params_new();
    rows_add_refresh_keys(writes->transaction, params);
    db_send(writes->db, target->pipeline->refresh, params);
}

static char *build_sql(WriteKind kind, const Selection *selection, IdPool *ids, Params *params)
{
    if (kind == WRITE_INSERTS)
        return rows_insert_sql(selection, ids, params);
    return (kind == WRITE_DELETES ? rows_delete_sql : rows_update_sql)(selection, params);
}

static void send_changes(Writes *writes, IdPool *ids)
{
    for (WriteKind kind = 0; kind < WRITE_KINDS; kind++) {
        if (count_of(writes, kind) == 0)
            continue;
        g_autoptr(Params) params = params_new();
        g_autofree char *sql = build_sql(kind, &writes->selections[kind], ids, params);
        writes->tickets[kind] = db_send(writes->db, sql, params);
    }
}

StoreResult writes_send(Writes *writes, IdPool *ids)
{
    const Target *target = writes->selections->target;
    switch (writes->transaction->plan->strategy) {
    case STRATEGY_DELTA:
        return append_deltas(writes, target);
    case STRATEGY_REFRESH:
        send_refresh(writes, target);
        return STORE_OK;
    default:
        send_changes(writes, ids);
        return STORE_OK;
    }
}

/* A statement passed over `missed` rows. Unlocked, they may have changed. Locked, it is a trigger
 * that chose so, unless the statement itself changed them: through a cascade, or because two keys
 * that we tell apart are one to PostgreSQL. Then they must go in separate transactions. */
static StoreResult explain_missed(const Writes *writes, const Selection *selection, size_t missed)
{
    Transaction *transaction = writes->transaction;
    if (missed == 0 || (transaction->lock != LOCK_NONE && transaction->row_count == 1))
        return STORE_OK;
    if (transaction->lock != LOCK_NONE) {
        g_autoptr(Params) params = params_new();
        g_autofree char *sql = rows_count_unchanged_sql(selection, params);
        Ticket ticket = db_send(writes->db, sql, params);
        StoreResult result = verdict_of_sync(writes->db, selection->target, &transaction->refusal);
        if (result != STORE_OK ||
            (size_t)db_binary_integer(db_result(writes->db, ticket), 0, 0) == missed)
            return result;
    }
    refusal_set(&transaction->refusal, SQLSTATE_WRONG_VERSION, "a row changed since it was read");
    return STORE_BLOCKED;
}

StoreResult writes_check(const Writes *writes)
{
    size_t missed[WRITE_INSERTS] = {0};
    for (WriteKind kind = 0; kind < WRITE_INSERTS; kind++)
        if (count_of(writes, kind))
            missed[kind] = count_of(writes, kind) -
                           db_affected_rows(db_result(writes->db, writes->tickets[kind]));
    StoreResult result = STORE_OK;
    for (WriteKind kind = 0; kind < WRITE_INSERTS && result == STORE_OK; kind++)
        result = explain_missed(writes, &writes->selections[kind], missed[kind]);
    return result;
}
