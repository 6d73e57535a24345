#include "daemon/postgres/writes.h"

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

static char *build_sql(WriteKind kind, const Selection *selection, IdPool *ids, Params *params)
{
    if (kind == WRITE_INSERTS)
        return rows_insert_sql(selection, ids, params);
    if (kind == WRITE_DELETES)
        return rows_delete_sql(selection, params);
    bool is_unread = ((const Row *)selection->rows->pdata[0])->state == ROW_PRESUMED;
    return (is_unread ? rows_update_unread_sql : rows_update_sql)(selection, params);
}

void writes_send(Writes *writes, IdPool *ids)
{
    for (WriteKind kind = 0; kind < WRITE_KINDS; kind++) {
        if (count_of(writes, kind) == 0)
            continue;
        g_autoptr(Params) params = params_new();
        g_autofree char *sql = build_sql(kind, &writes->selections[kind], ids, params);
        writes->tickets[kind] = db_send(writes->db, sql, params);
    }
}

/* A statement passed over `missed` rows. Unlocked, they may have changed. Locked, it is a trigger
 * that chose so, unless the statement itself changed them: through a cascade, or because two keys
 * that we tell apart are one to PostgreSQL. Then they must go in separate transactions. */
static StoreResult explain_missed(const Writes *writes, WriteKind kind, size_t missed)
{
    Transaction *transaction = writes->transaction;
    const Selection *selection = &writes->selections[kind];
    if (transaction->lock != LOCK_NONE) {
        g_autoptr(Params) params = params_new();
        g_autofree char *sql = rows_count_passed_over_sql(selection, kind == WRITE_UPDATES, params);
        Ticket ticket = db_send(writes->db, sql, params);
        StoreResult result = verdict_of_sync(writes->db, selection->target, &transaction->refusal);
        if (result != STORE_OK)
            return result;
        const PGresult *counts = db_result(writes->db, ticket);
        /* Nothing is lost where the update would have changed nothing. */
        transaction->cancelled_rows +=
            missed - MIN(missed, (size_t)db_binary_integer(counts, 0, 1));
        if (transaction->row_count == 1 || (size_t)db_binary_integer(counts, 0, 0) == missed)
            return STORE_OK;
    }
    refusal_set(&transaction->refusal, SQLSTATE_WRONG_VERSION, "a row changed since it was read");
    return STORE_BLOCKED;
}

StoreResult writes_check(const Writes *writes)
{
    const Target *target = writes->selections->target;
    size_t missed[WRITE_KINDS] = {0};
    for (WriteKind kind = 0; kind < WRITE_KINDS; kind++) {
        size_t count = count_of(writes, kind);
        if (count)
            missed[kind] =
                count - MIN(count, db_affected_rows(db_result(writes->db, writes->tickets[kind])));
    }
    /* A trigger that routes a new row to an heir cancels it too. */
    if (!target->catalog->has_heirs)
        writes->transaction->cancelled_rows = missed[WRITE_INSERTS];
    StoreResult result = STORE_OK;
    for (WriteKind kind = 0; kind < WRITE_INSERTS && result == STORE_OK; kind++)
        if (missed[kind])
            result = explain_missed(writes, kind, missed[kind]);
    return result;
}
