/* A fold treats each delta as an event, so it has the rules, bounds, locks and isolation of any
 * other write. It deletes exactly the deltas that it read and applied. */
#include "daemon/log.h"
#include "daemon/postgres/delta.h"
#include "daemon/postgres/store.h"
#include "lib/write/batch.h"

enum {
    DELTA_ADDRESS,
    DELTA_ID,
    DELTA_IS_OLD,
    DELTA_JSON,
};

struct Fold {
    Ledger ledger;
    Db *db;
    const Target *target;
    Store *store;
    /* By the offset that each delta of the batch was given. */
    GArray *addresses;
    GArray *ids;
    Ticket deletion;
    size_t expected;
};

static void send_deletion(Ledger *ledger, Db *db, const Transaction *transaction)
{
    Fold *fold = (Fold *)ledger;
    store_send_letters(db, fold->target->pipeline, transaction->letters, false);

    const OffsetSet *finished = g_array_index(transaction->advances, Advance, 0).finished;
    g_autoptr(GArray) chosen = offset_set_list(finished);
    g_autoptr(Params) params = params_new();
    params_add_array(params, WIRE_TID, chosen->len);
    for (guint i = 0; i < chosen->len; i++)
        params_put_integer(
            params, g_array_index(fold->addresses, int64_t, g_array_index(chosen, int64_t, i)),
            TID_BYTES);
    params_add_array(params, WIRE_INT8, chosen->len);
    for (guint i = 0; i < chosen->len; i++)
        params_put_integer(params,
                           g_array_index(fold->ids, int64_t, g_array_index(chosen, int64_t, i)),
                           sizeof(int64_t));
    g_autofree char *relation = params_relation(params);
    g_autofree char *sql =
        g_strdup_printf("DELETE FROM %s d USING %s WHERE d.ctid = u.c1 AND d.delta_id = u.c2",
                        fold->target->delta_table, relation);
    fold->deletion = db_send(db, sql, params);
    fold->expected = chosen->len;
}

/* If any was gone, another instance has folded it, and this transaction is fenced. */
static void check_deletion(Ledger *ledger, const Db *db, Transaction *transaction)
{
    const Fold *fold = (Fold *)ledger;
    g_array_index(transaction->advances, Advance, 0).claim =
        db_affected_rows(db_result(db, fold->deletion)) != fold->expected;
}

Fold *fold_new(Db *db, const Target *target)
{
    Fold *fold = g_new(Fold, 1);
    *fold = (Fold){
        .ledger = {send_deletion, check_deletion},
        .db = db,
        .target = target,
        .store = store_new(db, target, &fold->ledger),
        .addresses = g_array_new(false, false, sizeof(int64_t)),
        .ids = g_array_new(false, false, sizeof(int64_t)),
    };
    return fold;
}

void fold_free(Fold *fold)
{
    store_free(fold->store);
    g_array_unref(fold->addresses);
    g_array_unref(fold->ids);
    g_free(fold);
}

/* In key order, so that a row's deltas come together. `after` is the JSON of the last delta. */
static Ticket send_read(const Fold *fold, const char *after)
{
    const Plan *plan = fold->target->fold_plan;
    g_autoptr(GString) order = g_string_new(NULL);
    for (size_t i = 0; i < plan->key_count; i++) {
        g_autofree char *name = sql_identifier(plan->columns[i].column->name);
        g_string_append_printf(order, "%s, ", name);
    }
    g_string_append(order, "delta_id");

    const char *table = fold->target->delta_table;
    g_autofree char *resume =
        g_strdup_printf("WHERE (%s) > (SELECT %s FROM json_populate_record(NULL::%s, $2))",
                        order->str, order->str, table);
    g_autofree char *sql =
        g_strdup_printf("SELECT ctid, delta_id, extract(epoch FROM now() - delta_at) * 1e6 >= $1, "
                        "to_json(d.*)::text FROM %s d %s ORDER BY %s LIMIT %d",
                        table, after ? resume : "", order->str, fold->target->pipeline->batch_rows);
    g_autoptr(Params) params = params_new();
    params_add_text(params, WIRE_INT8.oid, db_digits(spec_constraint_patience_us(plan->spec)).text);
    if (after)
        params_add_text(params, 0, after);
    return db_send(fold->db, sql, params);
}

static Batch *make_batch(Fold *fold, const PGresult *deltas)
{
    g_autoptr(GArray) messages = g_array_new(false, false, sizeof(Message));
    g_array_set_size(fold->addresses, 0);
    g_array_set_size(fold->ids, 0);
    size_t old_deltas = 0;
    for (int old = 1; old >= 0; old--) {
        for (int row = 0; row < PQntuples(deltas); row++) {
            if (db_binary_integer(deltas, row, DELTA_IS_OLD) != old)
                continue;
            Message message = {.value = PQgetvalue(deltas, row, DELTA_JSON),
                               .value_length = (size_t)PQgetlength(deltas, row, DELTA_JSON)};
            int64_t address = db_binary_integer(deltas, row, DELTA_ADDRESS);
            int64_t id = db_binary_integer(deltas, row, DELTA_ID);
            g_array_append_val(messages, message);
            g_array_append_val(fold->addresses, address);
            g_array_append_val(fold->ids, id);
            old_deltas += (size_t)old;
        }
    }
    return batch_from_messages(fold->target->fold_plan, (const Message *)messages->data,
                               messages->len, old_deltas, (NameListener){0});
}

bool fold_run(Fold *fold, Tally *tally, GError **error)
{
    const PipelineSettings *pipeline = fold->target->pipeline;
    g_autofree char *after = NULL;
    for (int count = pipeline->batch_rows; count == pipeline->batch_rows;) {
        db_begin(fold->db);
        Ticket ticket = send_read(fold, after);
        if (!db_commit(fold->db, error))
            return false;
        const PGresult *deltas = db_result(fold->db, ticket);
        count = PQntuples(deltas);
        if (count == 0)
            break;
        g_free(after);
        after = g_strdup(PQgetvalue(deltas, count - 1, DELTA_JSON));

        g_autoptr(Batch) batch = make_batch(fold, deltas);
        batch_write(batch, fold->store, NULL);
        batch->tally.applied = 0; /* the events were counted when they became deltas */
        tally_add(tally, &batch->tally);
        if (batch->last_letter.reason)
            log_limited(LOG_WARNING, pipeline->name, "a delta became a dead letter: %s",
                        batch->last_letter.reason);
        if (batch->result == BATCH_FENCED)
            break;
        if (batch->result == BATCH_FAILED) {
            store_set_error(batch, error);
            return false;
        }
    }
    return true;
}
