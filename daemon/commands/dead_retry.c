/* A dead letter is written like any event, in a transaction that also removes it. */
#include "daemon/commands/dead.h"
#include "daemon/commands/output.h"
#include "daemon/postgres/letters.h"
#include "daemon/postgres/row_ledger.h"

#include <inttypes.h>

#define BYTES_PER_BATCH "33554432"

enum {
    LETTER_ID,
    LETTER_IS_DELTA,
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
    uint64_t unusable;  /* its pipeline or its bytes are gone */
} Counts;

typedef struct {
    RowLedger letters;
    Db *db;
    bool is_forced;
    Counts counts;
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
    if (plan->is_blind || decoder_decode(decoder, message, &event, &refusal) != DECODED_EVENT)
        return false;
    const Step *step = event.step;
    if (plan->order && value_is_set(&step->slots[plan->order->slot]))
        return false;
    bool overwrites = false;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        overwrites |= (column->rule == RULE_LAST || column->rule == RULE_PATCH) &&
                      step->slots[column->slot].kind != VALUE_ABSENT;
    }
    return step->is_delete || (overwrites && !plan->expect);
}

/* The messages of those letters that may be retried. The rest are counted. */
static GArray *choose(Retry *retry, const Plan *plan, const PGresult *letters, bool of_deltas)
{
    GArray *messages = g_array_new(false, false, sizeof(Message));
    g_autoptr(Decoder) decoder = plan ? decoder_new(plan, (NameListener){0}) : NULL;
    for (int row = 0; row < PQntuples(letters); row++) {
        if (db_binary_integer(letters, row, LETTER_IS_DELTA) != of_deltas)
            continue;
        Message message = {
            .offset = row,
            .key = db_text(letters, row, LETTER_KEY),
            .key_length = (size_t)PQgetlength(letters, row, LETTER_KEY),
            .value = db_text(letters, row, LETTER_VALUE),
            .value_length = (size_t)PQgetlength(letters, row, LETTER_VALUE),
        };
        if (!plan || db_binary_integer(letters, row, LETTER_IS_LOST))
            retry->counts.unusable++;
        else if (!retry->is_forced && could_overwrite(plan, decoder, &message))
            retry->counts.unordered++;
        else
            g_array_append_val(messages, message);
    }
    return messages;
}

static bool write_letters(Retry *retry, Store *store, const Plan *plan, const PGresult *letters,
                          bool of_deltas, GError **error)
{
    g_autoptr(GArray) messages = choose(retry, plan, letters, of_deltas);
    if (messages->len == 0)
        return true;
    g_autoptr(Batch) batch = batch_from_messages(plan, (const Message *)messages->data,
                                                 messages->len, messages->len, (NameListener){0});
    for (guint i = 0; i < batch->items->len; i++)
        g_array_index(batch->items, Item, i).must_wait = true;
    retry->letters.rows = letters;
    retry->letters.messages = messages;
    batch_write(batch, store, NULL);

    uint64_t finished = 0;
    for (guint i = 0; i < batch->items->len; i++)
        finished += g_array_index(batch->items, Item, i).finished;
    retry->counts.applied += batch->tally.applied;
    retry->counts.refused += batch->tally.dead_letters;
    retry->counts.skipped += finished - batch->tally.applied - batch->tally.dead_letters;
    if (batch->result == BATCH_FENCED)
        return FAIL(error, FAULT_OUTAGE, "someone else is retrying or dropping these dead letters");
    if (batch->result == BATCH_FAILED)
        return FAIL(error, FAULT_OUTAGE, "%s", batch->failure.reason);
    retry->counts.held += messages->len - finished;
    return true;
}

static PGresult *read_letters(Db *db, const char *filter, const PipelineSettings *pipeline,
                              int64_t after, GError **error)
{
    g_autofree char *sql = g_strdup_printf(
        "SELECT id, topic IS NULL, sqlstate IS NOT DISTINCT FROM '" SQLSTATE_EVENT_LOST "', "
        "message_key, message_value "
        "FROM (SELECT *, sum(octet_length(message_value)) OVER (ORDER BY id ROWS BETWEEN "
        "  UNBOUNDED PRECEDING AND 1 PRECEDING) AS bytes_before FROM " OURS "dead_letters "
        "  WHERE %s AND pipeline = $1 AND id > $2 ORDER BY id LIMIT %d) letters "
        "WHERE coalesce(bytes_before, 0) < " BYTES_PER_BATCH " ORDER BY id",
        filter, pipeline->batch_rows);
    g_autoptr(Params) params = params_new();
    params_add_text(params, 0, pipeline->name);
    params_add_text(params, 0, db_digits(after).text);
    db_begin(db);
    Ticket ticket = db_send(db, sql, params);
    return db_commit(db, error) ? db_take_result(db, ticket) : NULL;
}

static bool retry_pipeline(Retry *retry, const PipelineSettings *pipeline, const char *filter,
                           GError **error)
{
    g_autoptr(Target) target = target_open(retry->db, pipeline, NULL, error);
    if (!target)
        return false;
    g_autoptr(Store) store =
        target->plan ? store_new(retry->db, target, &retry->letters.ledger) : NULL;
    for (int64_t after = INT64_MIN;;) {
        g_autoptr(PGresult) letters = read_letters(retry->db, filter, pipeline, after, error);
        if (PQntuples(letters) == 0)
            return letters != NULL;
        after = db_binary_integer(letters, PQntuples(letters) - 1, LETTER_ID);
        if (!write_letters(retry, store, target->plan, letters, false, error) ||
            !write_letters(retry, store, target->fold_plan, letters, true, error))
            return false;
    }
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
    Retry retry = {{.ledger = {send_outcomes, row_ledger_receive}}, db, arguments->force};

    g_autoptr(GError) error = NULL;
    bool exists = false;
    g_autofree char *sql = g_strdup_printf("SELECT pipeline, count(*) FROM " OURS
                                           "dead_letters WHERE %s GROUP BY 1 ORDER BY min(id)",
                                           filter);
    g_autoptr(PGresult) pipelines = dead_begin(db, settings, &exists, &error) && exists
                                        ? db_query(db, &error, sql, NULL)
                                        : NULL;
    for (int row = 0; !error && row < PQntuples(pipelines); row++) {
        const PipelineSettings *pipeline =
            settings_find_pipeline(settings, db_text(pipelines, row, 0));
        if (pipeline)
            retry_pipeline(&retry, pipeline, filter, &error);
        else
            retry.counts.unusable += (uint64_t)db_integer(pipelines, row, 1);
    }

    const Counts *counts = &retry.counts;
    if (!error && PQntuples(pipelines) == 0)
        log_line(LOG_NOTICE, "No dead letter matches.");
    print_counts(counts, arguments->json);
    if (error)
        return command_failed(error);
    return counts->refused || counts->held || counts->unordered || counts->unusable ? EXIT_FAILURE
                                                                                    : EXIT_SUCCESS;
}
