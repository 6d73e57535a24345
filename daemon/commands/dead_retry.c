/* A dead letter is written like any event, in a transaction that also removes it. */
#include "daemon/commands/dead.h"
#include "daemon/commands/output.h"
#include "daemon/postgres/delta.h"
#include "daemon/postgres/letters.h"
#include "daemon/postgres/row_ledger.h"

#include <inttypes.h>

#define BYTES_PER_BATCH "33554432"

enum {
    LETTER_ID,
    LETTER_IS_LOST,
    LETTER_KEY,
    LETTER_VALUE,
};

typedef struct {
    uint64_t applied;
    uint64_t skipped;
    uint64_t refused;
    uint64_t held;      /* the row was locked */
    uint64_t unordered; /* it could overwrite newer data */
    uint64_t unusable;  /* its pipeline, its bytes or a delta's column is gone */
} Counts;

typedef struct {
    RowLedger letters;
    Db *db;
    const char *filter;
    bool is_forced;
    Counts counts;
    /* The letters being retried: a pipeline's events, or its deltas. */
    const Target *target;
    bool are_deltas;
} Retry;

/* A letter that is refused again stays, with its new reason. */
static void send_outcomes(Ledger *ledger, Db *db, const Transaction *transaction)
{
    RowLedger *self = (RowLedger *)ledger;
    const GArray *letters = transaction->letters;
    g_autoptr(OffsetSet) refused = offset_set_new();
    g_autoptr(Params) again = params_new();
    params_add_array(again, WIRE_INT8, letters->len);
    for (guint i = 0; i < letters->len; i++) {
        int64_t offset = g_array_index(letters, Letter, i).message->offset;
        row_ledger_put(self, offset, LETTER_ID, again);
        offset_set_add(refused, offset);
    }
    letters_add_reasons(db, letters, again);
    db_send_over(db,
                 "UPDATE " OURS
                 "dead_letters SET reason = u.c2, sqlstate = u.c3, failed_at = now() FROM ",
                 again, " WHERE id = u.c1");

    g_autoptr(GArray) finished = row_ledger_finished(transaction);
    self->expected = finished->len - letters->len;
    g_autoptr(Params) done = params_new();
    params_add_array(done, WIRE_INT8, self->expected);
    for (guint i = 0; i < finished->len; i++) {
        int64_t offset = g_array_index(finished, int64_t, i);
        if (!offset_set_contains(refused, offset))
            row_ledger_put(self, offset, LETTER_ID, done);
    }
    self->deletion = db_send(
        db, "DELETE FROM " OURS "dead_letters WHERE id = ANY ((SELECT $1)::bigint[])", done);
}

/* Whether later events, applied meanwhile, could be undone by this one. */
static bool could_overwrite(const Plan *plan, Decoder *decoder, const Message *message)
{
    Event event;
    g_auto(Refusal) refusal = {0};
    if (!plan->method->meets_rows ||
        decoder_decode(decoder, message, &event, &refusal) != DECODED_EVENT)
        return false;
    const Step *step = event.step;
    if (plan->order && !step->is_snapshot && value_is_set(&step->slots[plan->order->slot]))
        return false;
    bool overwrites = false;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        overwrites |= (column->rule == RULE_LAST || column->rule == RULE_PATCH) &&
                      step->slots[column->slot].kind != VALUE_ABSENT;
    }
    return step->is_delete || (overwrites && !plan->expect);
}

static const Plan *plan_of(const Retry *retry)
{
    return retry->are_deltas ? retry->target->fold_plan : retry->target->plan;
}

static PGresult *read_letters(const Retry *retry, int64_t after, GError **error)
{
    const PipelineSettings *pipeline = retry->target->pipeline;
    g_autofree char *sql = g_strdup_printf(
        "SELECT id, sqlstate IS NOT DISTINCT FROM '" SQLSTATE_EVENT_LOST "', "
        "message_key, message_value "
        "FROM (SELECT *, sum(octet_length(message_value)) OVER (ORDER BY id ROWS BETWEEN "
        "  UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before FROM " OURS "dead_letters "
        "  WHERE %s AND pipeline = $1 AND id > $2 AND topic IS %s ORDER BY id LIMIT %d) letters "
        "WHERE coalesce(bytes_before, 0) < " BYTES_PER_BATCH " ORDER BY id",
        retry->filter, retry->are_deltas ? "NULL" : "NOT NULL", pipeline->batch_rows);
    g_autoptr(Params) params = params_new();
    params_add_text(params, 0, pipeline->name);
    params_add_text(params, 0, db_digits(after).text);
    db_begin(retry->db);
    Ticket ticket = db_send(retry->db, sql, params);
    return db_commit(retry->db, error) ? db_take_result(retry->db, ticket) : NULL;
}

/* Takes those letters that may be retried, and counts the rest. */
static bool read_page(RowLedger *ledger, Page *page, GError **error)
{
    Retry *retry = (Retry *)ledger;
    const Plan *plan = plan_of(retry);
    int before = PQntuples(ledger->rows);
    int64_t after = before ? db_binary_integer(ledger->rows, before - 1, LETTER_ID) : INT64_MIN;
    const PGresult *letters = row_ledger_turn_page(ledger, read_letters(retry, after, error));
    g_autoptr(Decoder) decoder = decoder_new(plan);
    for (int row = 0; row < PQntuples(letters); row++) {
        Message message = {
            .key = db_text(letters, row, LETTER_KEY),
            .key_length = (size_t)PQgetlength(letters, row, LETTER_KEY),
            .value = db_text(letters, row, LETTER_VALUE),
            .value_length = (size_t)PQgetlength(letters, row, LETTER_VALUE),
        };
        if (db_binary_integer(letters, row, LETTER_IS_LOST) ||
            (retry->are_deltas &&
             (!message.value ||
              !delta_check_columns(retry->target, message.value, message.value_length, NULL))))
            continue;
        if (!retry->is_forced && could_overwrite(plan, decoder, &message))
            retry->counts.unordered++;
        else
            row_ledger_add(ledger, page, row, &message, NEVER);
    }
    page->is_last = PQntuples(letters) == 0;
    return letters != NULL;
}

static bool retry_letters(Retry *retry, GError **error)
{
    g_autoptr(Store) store =
        store_new(retry->db, retry->target, plan_of(retry), &retry->letters.ledger);
    g_auto(PagesOutcome) outcome = {0};
    row_ledger_write(&retry->letters, plan_of(retry), store, &outcome);

    const Tally *tally = &outcome.tally;
    retry->counts.applied += tally->applied;
    retry->counts.refused += tally->dead_letters;
    retry->counts.skipped += outcome.finished - tally->applied - tally->dead_letters;
    if (outcome.result == BATCH_FENCED)
        return FAIL(error, FAULT_OUTAGE, "someone else is retrying or dropping these dead letters");
    if (outcome.result == BATCH_FAILED)
        return FAIL(error, FAULT_OUTAGE, "%s", outcome.failure.reason);
    retry->counts.held += outcome.left;
    return true;
}

static bool retry_pipeline(Retry *retry, const PipelineSettings *pipeline, GError **error)
{
    g_autoptr(Target) target = target_open(retry->db, pipeline, NULL, error);
    bool is_done = target != NULL;
    retry->target = target;
    for (int are_deltas = 0; is_done && are_deltas <= 1; are_deltas++) {
        retry->are_deltas = are_deltas;
        is_done = !plan_of(retry) || retry_letters(retry, error);
    }
    retry->target = NULL;
    return is_done;
}

/* All that are not accounted for otherwise. */
static uint64_t count_unusable(const Counts *counts, uint64_t picked)
{
    uint64_t tried =
        counts->applied + counts->skipped + counts->refused + counts->held + counts->unordered;
    return picked - MIN(tried, picked);
}

static void print_counts(const Counts *counts, bool as_json)
{
    const struct {
        const char *name;
        uint64_t count;
        const char *text;
    } lines[] = {
        {"applied", counts->applied, "applied and removed"},
        {"skipped", counts->skipped, "skipped by a setting, and removed"},
        {"refused", counts->refused, "refused again; `coalesced dead list` says why"},
        {"held", counts->held, "kept, since another transaction holds the row"},
        {"needs_force", counts->unordered,
         "kept, since a delete or a last or patch column could overwrite newer data; set order, or "
         "give --force"},
        {"unusable", counts->unusable, "kept, since their pipeline or their event is gone"},
    };
    g_autoptr(Output) output = output_new(false);
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++) {
        output_count(output, output->root, lines[i].name, (int64_t)lines[i].count);
        if (!as_json && (i == 0 || lines[i].count))
            output_print_line("%" PRIu64 " %s", lines[i].count, lines[i].text);
    }
    if (as_json)
        output_print_json(output);
}

int command_dead_retry(const Arguments *arguments, const Settings *settings)
{
    g_autofree char *filter = dead_filter(arguments);
    if (!filter || (arguments->pipeline && !command_pipeline(arguments, settings)))
        return EXIT_USAGE;
    g_autoptr(Db) db = db_new(&settings->database, "coalesced dead", NULL);
    Retry retry = {row_ledger_new(send_outcomes, read_page), db, filter, arguments->force};
    retry.letters.pages.waits_for_locks = true;

    g_autoptr(GError) error = NULL;
    bool exists = false;
    g_autofree char *sql = g_strdup_printf("SELECT pipeline, count(*) FROM " OURS
                                           "dead_letters WHERE %s GROUP BY 1 ORDER BY min(id)",
                                           filter);
    g_autoptr(PGresult) pipelines = dead_begin(db, settings, &exists, &error) && exists
                                        ? db_query(db, &error, sql, NULL)
                                        : NULL;
    uint64_t picked = 0;
    for (int row = 0; !error && row < PQntuples(pipelines); row++) {
        const PipelineSettings *pipeline =
            settings_find_pipeline(settings, db_text(pipelines, row, 0));
        if (pipeline)
            retry_pipeline(&retry, pipeline, &error);
        picked += (uint64_t)db_integer(pipelines, row, 1);
    }
    if (!error)
        retry.counts.unusable = count_unusable(&retry.counts, picked);

    const Counts *counts = &retry.counts;
    if (!error && PQntuples(pipelines) == 0)
        log_line(LOG_NOTICE, "No dead letter matches.");
    print_counts(counts, arguments->json);
    if (error)
        return command_failed(error);
    return counts->refused || counts->held || counts->unordered || counts->unusable ? EXIT_FAILURE
                                                                                    : EXIT_SUCCESS;
}
