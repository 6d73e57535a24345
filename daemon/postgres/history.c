#include "daemon/postgres/history.h"

enum {
    EXPIRED_PER_STATEMENT = 20000
};

/* The pipeline is $1. */
static Params *params_for(const PipelineSettings *pipeline)
{
    Params *params = params_new();
    params_add_text(params, WIRE_TEXT.oid, pipeline->name);
    return params;
}

static void add_ids(Params *params, const GPtrArray *ids)
{
    params_add_array(params, WIRE_BYTEA, ids->len);
    for (guint i = 0; i < ids->len; i++) {
        const Value *id = ids->pdata[i];
        params_put_bytes(params, id->bytes, id->length);
    }
}

HistoryLookup history_send_lookup(Db *db, const PipelineSettings *pipeline,
                                  const Transaction *transaction)
{
    HistoryLookup lookup = {0};
    if (transaction->ids->len) {
        g_autoptr(Params) params = params_for(pipeline);
        params_add_numbering(params, transaction->ids->len);
        add_ids(params, transaction->ids);
        lookup.ids = db_send_over(db, "SELECT u.c2, s.* FROM ", params,
                                  ", LATERAL (SELECT expires_at > now() FROM " OURS
                                  "seen_ids WHERE id = u.c3 AND pipeline = $1 LIMIT 1) s");
    }
    if (transaction->plan->remembers_deletes) {
        g_autoptr(Params) params = params_for(pipeline);
        params_add_numbering(params, transaction->row_count);
        params_add_array(params, WIRE_BYTEA, transaction->row_count);
        for (size_t i = 0; i < transaction->row_count; i++)
            params_put_bytes(params, transaction->rows[i].key->bytes,
                             transaction->rows[i].key->identity_length);
        lookup.deletes = db_send_over(db, "SELECT u.c2, d.* FROM ", params,
                                      ", LATERAL (SELECT order_value, expires_at > now() FROM " OURS
                                      "deletions WHERE key = u.c3 AND pipeline = $1 LIMIT 1) d");
    }
    return lookup;
}

static void take_deletes(const PGresult *found, Transaction *transaction)
{
    for (int i = 0; i < PQntuples(found); i++) {
        Row *row = &transaction->rows[db_binary_integer(found, i, 0)];
        yyjson_val text =
            json_borrow_string(PQgetvalue(found, i, 1), (size_t)PQgetlength(found, i, 1));
        g_auto(Refusal) refusal = {0};
        /* A value that no longer suits the order column says nothing about new events. */
        if (db_binary_integer(found, i, 2) &&
            !convert(transaction->plan->order->type, &(Conversion){0}, (Field){.json = &text},
                     &row->deleted_at, &refusal))
            value_clear(&row->deleted_at);
    }
}

void history_take_lookup(Db *db, const PipelineSettings *pipeline, HistoryLookup lookup,
                         Transaction *transaction)
{
    if (transaction->plan->remembers_deletes)
        take_deletes(db_result(db, lookup.deletes), transaction);
    if (transaction->ids->len == 0)
        return;

    const PGresult *found = db_result(db, lookup.ids);
    g_autoptr(GPtrArray) expired = g_ptr_array_new();
    for (int i = 0; i < PQntuples(found); i++) {
        gpointer id = transaction->ids->pdata[db_binary_integer(found, i, 0)];
        if (db_binary_integer(found, i, 1))
            g_hash_table_add(transaction->taken_ids, id);
        else
            g_ptr_array_add(expired, id);
    }
    if (expired->len) {
        g_autoptr(Params) params = params_for(pipeline);
        add_ids(params, expired);
        db_send_over(db, "DELETE FROM " OURS "seen_ids USING ", params,
                     " WHERE id = u.c2 AND pipeline = $1 AND expires_at <= now()");
    }
}

static void send_deletes(Db *db, const PipelineSettings *pipeline, const Transaction *transaction)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new();
    for (size_t i = 0; i < transaction->row_count; i++)
        if (transaction->rows[i].remembers_delete)
            g_ptr_array_add(rows, &transaction->rows[i]);
    if (rows->len == 0)
        return;

    g_autoptr(Params) params = params_for(pipeline);
    params_add_array(params, WIRE_BYTEA, rows->len);
    for (guint i = 0; i < rows->len; i++) {
        const Key *key = ((const Row *)rows->pdata[i])->key;
        params_put_bytes(params, key->bytes, key->identity_length);
    }
    params_add_array(params, WIRE_TEXT, rows->len);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < rows->len; i++) {
        type_format(g_string_truncate(text, 0), transaction->plan->order->type,
                    &((const Row *)rows->pdata[i])->deleted_at);
        params_put_bytes(params, text->str, text->len);
    }
    db_send_over(db,
                 "INSERT INTO " OURS
                 "deletions SELECT $1, u.c2, u.c3, now() + interval '24 hours' FROM ",
                 params,
                 " ON CONFLICT (key, pipeline) DO UPDATE "
                 "SET order_value = excluded.order_value, expires_at = excluded.expires_at");
}

void history_send_records(Db *db, const PipelineSettings *pipeline, const Transaction *transaction)
{
    if (transaction->plan->remembers_deletes)
        send_deletes(db, pipeline, transaction);
    if (transaction->ids->len == 0)
        return;
    g_autoptr(Params) params = params_for(pipeline);
    params_add_text(params, WIRE_INT8.oid, db_digits(pipeline->dedupe_within_us).text);
    add_ids(params, transaction->ids);
    db_send_over(db,
                 "INSERT INTO " OURS
                 "seen_ids SELECT $1, u.c3, (SELECT now() + $2 * interval '1 microsecond') FROM ",
                 params, "");
}

bool history_expire(Db *db, const PipelineSettings *pipeline, bool *has_more, GError **error)
{
    const char *const tables[] = {pipeline->spec.dedupe_field ? "seen_ids" : NULL,
                                  spec_remembers_deletes(&pipeline->spec) ? "deletions" : NULL};
    *has_more = false;
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        if (!tables[i])
            continue;
        g_autofree char *sql = g_strdup_printf(
            "DELETE FROM " OURS "%s WHERE ctid = ANY (ARRAY(SELECT ctid FROM " OURS "%s "
            "WHERE expires_at <= now() ORDER BY expires_at LIMIT %d FOR UPDATE SKIP LOCKED))",
            tables[i], tables[i], EXPIRED_PER_STATEMENT);
        db_begin(db);
        Ticket ticket = db_send(db, sql, NULL);
        if (!db_commit(db, error))
            return false;
        *has_more |= db_affected_rows(db_result(db, ticket)) == EXPIRED_PER_STATEMENT;
    }
    return true;
}
