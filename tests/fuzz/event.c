/* A byte for the pipeline, then a message a line: its value, or a tab between key and value.
 * The events are applied to a missing row both merged and singly, and the two must agree.
 * So must a decoder that has seen the earlier lines and one that has not. */
#include "lib/value/number.h"
#include "tests/fuzz/target.h"

#include <string.h>

#define ALL_COLUMNS                                                                              \
    "id int8, n int2, p numeric(6,2), c int8, s varchar(8), f uuid, lo float8, hi timestamptz, " \
    "j jsonb, u citext[], at timestamp, o numeric, v int2"
#define ALL_RULES                                                                                \
    .merge = {[RULE_ADD] = NAMES("n", "p"), [RULE_COUNT] = NAMES("c"), [RULE_LAST] = NAMES("s"), \
              [RULE_FIRST] = NAMES("f"),    [RULE_MIN] = NAMES("lo"),  [RULE_MAX] = NAMES("hi"), \
              [RULE_PATCH] = NAMES("j"),    [RULE_UNION] = NAMES("u"), [RULE_TOUCH] = NAMES("at")}

static const Setup setups[] = {
    {ALL_COLUMNS, {ALL_RULES, .tombstones = TOMBSTONES_DELETE}, .check = "(n >= 0)"},
    {ALL_COLUMNS, {ALL_RULES, .order = "o", .format = FORMAT_DEBEZIUM}},
    {ALL_COLUMNS, {ALL_RULES, .order = "o", .version = "v", .expect = "/v"}},
    {"id citext, o numeric, b bytea, h hstore, d date[], r tstzrange, i interval, x point",
     {.key = NAMES("id", "o"), .merge[RULE_LAST] = NAMES("*"), .format = FORMAT_DEBEZIUM}},
    {"id float4, b bytea, p numeric",
     {.key = NAMES("id", "b"), .merge[RULE_ADD] = NAMES("p"), .dedupe_field = "/u"}},
    {"id date, n int8, s text",
     {.merge = {[RULE_ADD] = NAMES("n"), [RULE_LAST] = NAMES("s")},
      .root = "/data",
      .match = {"/op", NAMES("c", "u")},
      .tombstones = TOMBSTONES_DELETE},
     {{"id", "/at", .unit = UNIT_SECONDS, .truncate = TRUNCATE_MONTH, .zone = "Europe/Warsaw"},
      {"n", .value = "1", .match = {"/op", NAMES("c")}},
      {"n", "/u/1", .round = true}}},
    {ALL_COLUMNS, {ALL_RULES, .order = "o", .format = FORMAT_DEBEZIUM}, {{"o", "/source/lsn"}}},
    {ALL_COLUMNS,
     {ALL_RULES, .format = FORMAT_DEBEZIUM, .never_deletes = true,
      .match = {"/after/s", NAMES("x")}, .unknown_fields = UNKNOWN_FIELDS_WAIT},
     {{"id", "/after/v"}}},
    {"id text, j jsonb, s text, b box, p path, g geometry, v sparsevec, lsn int8",
     {.merge[RULE_LAST] = NAMES("*"), .order = "lsn", .tombstones = TOMBSTONES_DELETE}},
};

static const Plan *pick_plan(uint8_t number)
{
    static Fixture *fixtures[G_N_ELEMENTS(setups)];
    size_t index = number % G_N_ELEMENTS(setups);
    if (!fixtures[index]) {
        fixtures[index] = fixture_new(&setups[index]);
        g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    }
    return fixtures[index]->plan;
}

/* A line that ends at its tab is a tombstone. Without a tab, the key is 1. */
static Message read_line(const char *line, size_t length)
{
    const char *tab = memchr(line, '\t', length);
    if (!tab)
        return (Message){.key = "1", .key_length = 1, .value = line, .value_length = length};
    Message message = {.key = line, .key_length = (size_t)(tab - line)};
    message.value_length = length - message.key_length - 1;
    message.value = message.value_length ? tab + 1 : NULL;
    return message;
}

static void check_description(const Plan *plan, const Key *key, const Change *change)
{
    g_autoptr(GString) text = g_string_new(NULL);
    change_describe(text, plan, key, change);
    yyjson_doc_free(json_parse_trusted(text->str, text->len));
}

/* Returns whether no step is refused. */
static bool apply_steps(const Plan *plan, BlankRow *row, const Step *step)
{
    g_auto(Refusal) refusal = {0};
    while (step && row_apply(plan, &row->defaults, &row->row, step, &(Tally){0}, &refusal))
        step = step->next;
    return !step;
}

static bool values_equal(const Type *type, const Value *left, const Value *right)
{
    if (!left || !right || !value_is_set(left) || !value_is_set(right))
        return (left && value_is_set(left)) == (right && value_is_set(right));
    if (left->kind != VALUE_BYTES)
        return number_compare(left, right) == 0;
    if (type->kind != TYPE_JSON)
        return left->length == right->length &&
               memcmp(left->bytes, right->bytes, left->length) == 0;
    g_autoptr(yyjson_doc) first = json_parse_trusted(left->bytes, left->length);
    g_autoptr(yyjson_doc) second = json_parse_trusted(right->bytes, right->length);
    return g_str_equal(left->bytes, right->bytes) ||
           yyjson_equals(yyjson_doc_get_root(first), yyjson_doc_get_root(second));
}

static void compare_rows(const Plan *plan, const Step *merged_steps, const Step *single_steps)
{
    g_auto(BlankRow) merged = blank_row(plan);
    g_auto(BlankRow) singly = blank_row(plan);
    bool all_apply_singly = apply_steps(plan, &singly, single_steps);
    if (!apply_steps(plan, &merged, merged_steps))
        return;
    g_assert(all_apply_singly && merged.row.inserts == singly.row.inserts);
    for (size_t i = plan->key_count; i < plan->column_count && merged.row.inserts; i++)
        if (!values_equal(plan->columns[i].type, merged.row.writes[i], singly.row.writes[i]))
            g_error("merging changes column %s", plan->columns[i].column->name);
}

/* What the message comes to, in words. */
static char *describe_outcome(const Plan *plan, Decoder *decoder, const Message *message)
{
    g_auto(Refusal) refusal = {0};
    Event event;
    Decoded decoded = decoder_decode(decoder, message, &event, &refusal);
    GString *text = g_string_new(decoded >= DECODED_REFUSED ? refusal.reason : NULL);
    g_string_append_printf(text, " %d ", decoded);
    if (decoded == DECODED_EVENT) {
        Change *change = change_new(plan);
        change_add(plan, change, event.step, message);
        change_describe(text, plan, &event.key, change);
        change_free(plan, change);
    }
    return g_string_free(text, false);
}

static void compare_with_new_decoder(const Plan *plan, Decoder *used, const Message *message)
{
    g_autoptr(Decoder) fresh = decoder_new(plan);
    g_autofree char *expected = describe_outcome(plan, fresh, message);
    g_autofree char *outcome = describe_outcome(plan, used, message);
    g_assert_cmpstr(outcome, ==, expected);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    const Plan *plan = pick_plan(data[0]);
    g_autoptr(Decoder) decoder = decoder_new(plan);
    Change *change = change_new(plan);
    Step *singles = NULL;
    Step **next_single = &singles;

    const char *text = (const char *)data;
    for (size_t start = 1, end = 1; start < size; start = ++end) {
        while (end < size && text[end] != '\n')
            end++;
        Message line = read_line(text + start, end - start);
        line.offset = (int64_t)start;
        g_auto(Message) message = message_copy(&line); /* so that reading past it is caught */
        compare_with_new_decoder(plan, decoder, &message);
        g_auto(Refusal) refusal = {0};
        Event event;
        Decoded decoded = decoder_decode(decoder, &message, &event, &refusal);
        if (decoded >= DECODED_REFUSED)
            g_assert(g_utf8_validate(refusal.reason, -1, NULL) && !strchr(refusal.reason, '\n'));
        if (decoded != DECODED_EVENT)
            continue;
        change_add(plan, change, event.step, &message);
        *next_single = step_copy(plan, event.step);
        next_single = &(*next_single)->next;
        if (change->positions.count <= 2 || end == size)
            check_description(plan, &event.key, change);
    }
    compare_rows(plan, change_first(change), singles);
    step_free(plan, singles);
    change_free(plan, change);
    return 0;
}
