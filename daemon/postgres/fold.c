#include "daemon/postgres/fold.h"

#include "daemon/log.h"
#include "daemon/postgres/letters.h"
#include "daemon/postgres/row_ledger.h"

enum {
    DELTA_ADDRESS,
    DELTA_ID,
    DELTA_IS_OLD,
    DELTA_JSON,
};

struct Fold {
    RowLedger deltas;
    Db *db;
    const Target *target;
    Store *store;
};

static void send_deletion(Ledger *ledger, Db *db, const Transaction *transaction)
{
    Fold *fold = (Fold *)ledger;
    letters_send(db, fold->target->pipeline, transaction->letters, false);

    g_autoptr(GArray) finished = row_ledger_finished(transaction);
    g_autoptr(Params) params = params_new();
    for (int field = DELTA_ADDRESS; field <= DELTA_ID; field++) {
        params_add_array(params, field == DELTA_ADDRESS ? WIRE_TID : WIRE_INT8, finished->len);
        for (guint i = 0; i < finished->len; i++)
            row_ledger_put(&fold->deltas, g_array_index(finished, int64_t, i), field, params);
    }
    g_autofree char *sql = g_strdup_printf("DELETE FROM %s d USING ", fold->target->delta_table);
    fold->deltas.deletion =
        db_send_over(db, sql, params, " WHERE d.ctid = u.c1 AND d.delta_id = u.c2");
    fold->deltas.expected = finished->len;
}

Fold *fold_new(Db *db, const Target *target)
{
    Fold *fold = g_new(Fold, 1);
    *fold = (Fold){
        .deltas.ledger = {send_deletion, row_ledger_receive},
        .db = db,
        .target = target,
        .store = store_new(db, target, &fold->deltas.ledger),
    };
    return fold;
}

void fold_free(Fold *fold)
{
    store_free(fold->store);
    g_free(fold);
}

/* In key order, so that a row's deltas come together. `after` is the JSON of the last delta. */
static PGresult *read_deltas(const Fold *fold, const char *after, GError **error)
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
    db_begin(fold->db);
    Ticket ticket = db_send(fold->db, sql, params);
    return db_commit(fold->db, error) ? db_take_result(fold->db, ticket) : NULL;
}

static void add_messages(GArray *messages, const PGresult *deltas, bool are_old)
{
    for (int row = 0; row < PQntuples(deltas); row++) {
        Message message = {
            .offset = row,
            .value = PQgetvalue(deltas, row, DELTA_JSON),
            .value_length = (size_t)PQgetlength(deltas, row, DELTA_JSON),
        };
        if (db_binary_integer(deltas, row, DELTA_IS_OLD) == are_old)
            g_array_append_val(messages, message);
    }
}

/* The old ones, which have had their time to meet a constraint, must come first in the batch. */
static Batch *write_deltas(Fold *fold, const PGresult *deltas)
{
    g_autoptr(GArray) messages = g_array_new(false, false, sizeof(Message));
    add_messages(messages, deltas, true);
    size_t old_count = messages->len;
    add_messages(messages, deltas, false);

    Batch *batch = batch_from_messages(fold->target->fold_plan, (const Message *)messages->data,
                                       messages->len, old_count, (NameListener){0});
    fold->deltas.rows = deltas;
    fold->deltas.messages = messages;
    batch_write(batch, fold->store, NULL);
    return batch;
}

bool fold_run(Fold *fold, Tally *tally, GError **error)
{
    const PipelineSettings *pipeline = fold->target->pipeline;
    g_autofree char *after = NULL;
    for (;;) {
        g_autoptr(PGresult) deltas = read_deltas(fold, after, error);
        int count = PQntuples(deltas);
        if (count == 0)
            return deltas != NULL;

        g_autoptr(Batch) batch = write_deltas(fold, deltas);
        batch->tally.applied = 0; /* the events were counted when they became deltas */
        tally_add(tally, &batch->tally);
        if (batch->last_letter.reason)
            log_limited(LOG_WARNING, pipeline->name, "a delta became a dead letter: %s",
                        batch->last_letter.reason);
        if (batch->result == BATCH_FAILED) {
            store_set_error(batch, error);
            return false;
        }
        /* If it is fenced, another instance is folding the same deltas. */
        if (batch->result == BATCH_FENCED || count < pipeline->batch_rows)
            return true;
        g_free(after);
        after = g_strdup(PQgetvalue(deltas, count - 1, DELTA_JSON));
    }
}
