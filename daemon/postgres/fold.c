#include "daemon/postgres/fold.h"

#include "daemon/log.h"
#include "daemon/postgres/delta.h"
#include "daemon/postgres/letters.h"
#include "daemon/postgres/row_ledger.h"

#define FOLDS_BEFORE_HOLDUP 3

enum {
    DELTA_ADDRESS,
    DELTA_ID,
    DELTA_AGE_US,
    DELTA_JSON,
};

struct Fold {
    RowLedger deltas;
    Db *db;
    const Target *target;
    Store *store;
    char *holdup;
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
        g_strdup_printf("WHERE (%s) > (SELECT %s FROM json_populate_record(NULL::%s, $1))",
                        order->str, order->str, table);
    g_autofree char *sql = g_strdup_printf(
        "SELECT ctid, delta_id, (1e6 * greatest(0, least(1e9, date_part('epoch', now()) "
        "- date_part('epoch', delta_at))))::bigint, to_json(d.*)::text "
        "FROM %s d %s ORDER BY %s LIMIT %d",
        table, after ? resume : "", order->str, fold->target->pipeline->batch_rows);
    g_autoptr(Params) params = params_new();
    if (after)
        params_add_text(params, 0, after);
    db_begin(fold->db);
    Ticket ticket = db_send(fold->db, sql, params);
    return db_commit(fold->db, error) ? db_take_result(fold->db, ticket) : NULL;
}

static bool read_page(RowLedger *ledger, Page *page, GError **error)
{
    const Fold *fold = (Fold *)ledger;
    int before = PQntuples(ledger->rows);
    const char *after = before ? PQgetvalue(ledger->rows, before - 1, DELTA_JSON) : NULL;
    const PGresult *deltas = row_ledger_turn_page(ledger, read_deltas(fold, after, error));
    for (int row = 0; row < PQntuples(deltas); row++) {
        Message message = {
            .value = PQgetvalue(deltas, row, DELTA_JSON),
            .value_length = (size_t)PQgetlength(deltas, row, DELTA_JSON),
        };
        if (!delta_check_columns(fold->target, message.value, message.value_length, error))
            return false;
        row_ledger_add(ledger, page, row, &message, db_binary_integer(deltas, row, DELTA_AGE_US));
    }
    page->is_last = PQntuples(deltas) < fold->target->pipeline->batch_rows;
    return deltas != NULL;
}

Fold *fold_new(Db *db, const Target *target)
{
    Fold *fold = g_new(Fold, 1);
    *fold = (Fold){
        .deltas = row_ledger_new(send_deletion, read_page),
        .db = db,
        .target = target,
        .store = store_new(db, target, target->fold_plan, &fold->deltas.ledger),
    };
    return fold;
}

void fold_free(Fold *fold)
{
    store_free(fold->store);
    g_free(fold->holdup);
    g_free(fold);
}

bool fold_run(Fold *fold, Tally *tally, GError **error)
{
    const PipelineSettings *pipeline = fold->target->pipeline;
    g_auto(PagesOutcome) outcome = {0};
    row_ledger_write(&fold->deltas, fold->target->fold_plan, fold->store, &outcome);

    outcome.tally.applied = 0; /* the events were counted when they became deltas */
    tally_add(tally, &outcome.tally);
    if (outcome.last_letter.reason)
        log_limited(LOG_WARNING, pipeline->name, "a delta became a dead letter: %s",
                    outcome.last_letter.reason);
    g_clear_pointer(&fold->holdup, g_free);
    if (outcome.holdup.text &&
        -outcome.holdup.since_us >= FOLDS_BEFORE_HOLDUP * pipeline->delta.fold_every_us)
        fold->holdup = g_strconcat("the fold of ", outcome.holdup.text, NULL);

    /* If it is fenced, another instance is folding the same deltas. */
    if (outcome.result == BATCH_FAILED)
        store_set_error(outcome.result, &outcome.failure, error);
    return outcome.result != BATCH_FAILED;
}

const char *fold_holdup(const Fold *fold)
{
    return fold->holdup;
}
