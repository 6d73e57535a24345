/* Merging equals applying one at a time: random pipelines and events, against the plain model. */
#include "tests/simulation/pipeline.h"
#include "tests/unit/unit.h"

enum {
    SEEDS = 20000,
    MOST_EVENTS = 60,
};

typedef struct {
    int seed;
    const Binding *binding;
    ModelRow before;
    ModelRow expected;
    Verdict verdicts[MOST_EVENTS];
    uint64_t counts[VERDICTS];
    Step *singles[MOST_EVENTS];
    int count;
    Change *change;
} Trial;

/* Half of the trials leave out what the model refuses, or few long changes would stay merged. */
static void draw_events(Trial *trial, Pipeline *pipeline, Random *random)
{
    const Plan *plan = trial->binding->plan;
    g_autoptr(Decoder) decoder = decoder_new(plan);
    bool has_refusals = random_one_in(random, 2);
    bool has_deletes = random_one_in(random, 2);
    int events = random_between(random, 1, random_one_in(random, 4) ? MOST_EVENTS : 6);
    for (int i = 0; i < events; i++) {
        Record record;
        record_draw(&record, pipeline, random, 0);
        record.message.offset = i;
        ModelRow next = trial->expected;
        EventKind kind = record.event.kind;
        if (kind > (has_deletes ? EVENT_DELETE : EVENT_UPDATE))
            continue;
        Verdict verdict = model_apply(&trial->binding->rules, &next, &record.event, &(uint64_t){0});
        if (verdict >= VERDICT_MALFORMED && !has_refusals)
            continue;

        g_auto(Refusal) refusal = {0};
        Event event;
        if (decoder_decode(decoder, &record.message, &event, &refusal) != DECODED_EVENT)
            ck_abort_msg("seed %d: %s", trial->seed, refusal.reason);
        change_add(plan, trial->change, event.step, &record.message);
        trial->expected = next;
        trial->counts[verdict]++;
        trial->verdicts[trial->count] = verdict;
        trial->singles[trial->count++] = step_copy(plan, event.step);
    }
}

static BlankRow read_row(const Trial *trial)
{
    BlankRow read = blank_row(trial->binding->plan);
    cells_read_defaults(trial->binding, &read.defaults);
    cells_read_row(trial->binding, &trial->before, &read.row);
    return read;
}

static void assert_as_modelled(const Trial *trial, const Row *row, const Tally *tally,
                               const char *how)
{
    ModelRow written = trial->before;
    ModelRow expected = trial->expected;
    cells_write_row(trial->binding, row, &written);
    cells_count_write(trial->binding, row, &expected);
    if (!model_rows_equal(&written, &expected))
        ck_abort_msg("seed %d: %s, the events give another row", trial->seed, how);
    if (tally->applied != trial->counts[VERDICT_APPLIED] ||
        tally->skipped[SKIPPED_MISSING_ROW] != trial->counts[VERDICT_NO_ROW_IGNORED] ||
        tally->skipped[SKIPPED_BEFORE_DELETE] != trial->counts[VERDICT_BEFORE_DELETE])
        ck_abort_msg("seed %d: %s, the events are miscounted", trial->seed, how);
}

static void apply_singly(const Trial *trial)
{
    g_auto(BlankRow) read = read_row(trial);
    g_auto(Refusal) refusal = {0};
    Tally tally = {0};
    for (int i = 0; i < trial->count; i++)
        if (row_apply(trial->binding->plan, &read.defaults, &read.row, trial->singles[i], &tally,
                      &refusal) != (trial->verdicts[i] < VERDICT_MALFORMED))
            ck_abort_msg("seed %d: event %d has the wrong fate", trial->seed, i);
    assert_as_modelled(trial, &read.row, &tally, "singly");
}

/* A merged change may be refused only for an event that is refused or precedes a delete. */
static void apply_merged(const Trial *trial)
{
    g_auto(BlankRow) read = read_row(trial);
    g_auto(Refusal) refusal = {0};
    Tally tally = {0};
    const Step *step = change_first(trial->change);
    while (step &&
           row_apply(trial->binding->plan, &read.defaults, &read.row, step, &tally, &refusal))
        step = step->next;
    if (!step)
        assert_as_modelled(trial, &read.row, &tally, "merged");
    else if (trial->counts[VERDICT_APPLIED] + trial->counts[VERDICT_NO_ROW_IGNORED] ==
             (uint64_t)trial->count)
        ck_abort_msg("seed %d: refused for no cause: %s", trial->seed, refusal.reason);
}

static void assert_bytes_are_counted(const Trial *trial)
{
    size_t bytes = 0;
    for (const Step *step = change_first(trial->change); step; step = step->next) {
        bytes += step_size(trial->binding->plan);
        for (size_t i = 0; i < trial->binding->plan->slot_count; i++)
            bytes += value_capacity(&step->slots[i]);
    }
    if (bytes != trial->change->step_bytes)
        ck_abort_msg("seed %d: the change has lost count of its bytes", trial->seed);
}

START_TEST(merging_equals_applying_one_at_a_time)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        Random random = {(uint64_t)seed};
        Pipeline pipeline;
        pipeline_init(&pipeline, &random, STRATEGY_OPTIMISTIC);
        Trial trial = {.seed = seed, .binding = &pipeline.events};
        trial.change = change_new(pipeline.events.plan);
        trial.before = trial.expected = row_draw(&random, &pipeline.events.rules);
        draw_events(&trial, &pipeline, &random);
        apply_singly(&trial);
        apply_merged(&trial);
        assert_bytes_are_counted(&trial);

        for (int i = 0; i < trial.count; i++)
            step_free(pipeline.events.plan, trial.singles[i]);
        change_free(pipeline.events.plan, trial.change);
        pipeline_clear(&pipeline);
    }
}
END_TEST

static Change *merge(const Plan *plan, const char *value, int times)
{
    g_autoptr(Decoder) decoder = decoder_new(plan);
    g_auto(Message) message = fixture_message(0, "1", value);
    Change *change = change_new(plan);
    Event event;
    ck_assert_int_eq(decoder_decode(decoder, &message, &event, &(Refusal){0}), DECODED_EVENT);
    for (; message.offset < times; message.offset++)
        change_add(plan, change, event.step, &message);
    return change;
}

START_TEST(repeated_patches_and_unions_do_not_pile_up)
{
    g_autoptr(Fixture) fixture = fixture_new(&(Setup){
        "id int8, notes jsonb, tags text[]",
        {.merge = {[RULE_PATCH] = NAMES("notes"), [RULE_UNION] = NAMES("tags")}},
    });
    Change *change = merge(fixture->plan, "{'notes': {'a': {'b': 1}}, 'tags': ['x', 'y']}", 10000);
    ck_assert_uint_lt(change->step_bytes, 2000);
    change_free(fixture->plan, change);
}
END_TEST

#define COLUMNS_AT_HAND "id int8, n int4, at timestamptz, v int2"

/* The row has n = 5 and the highest version that its column holds. */
static const struct {
    Setup setup;
    const char *value;
    bool is_written;
} writes[] = {
    {{COLUMNS_AT_HAND, {.merge[RULE_MAX] = NAMES("n"), .version = "v"}}, "{'n': 5}", false},
    {{COLUMNS_AT_HAND, {.merge[RULE_MAX] = NAMES("n"), .version = "v"}}, "{'n': 6}", true},
    {{COLUMNS_AT_HAND, {.merge[RULE_FIRST] = NAMES("n"), .version = "v"}}, "{'n': 6}", false},
    {{COLUMNS_AT_HAND, {.merge[RULE_ADD] = NAMES("n"), .version = "v"}}, "{'n': null}", false},
    {{COLUMNS_AT_HAND, {.merge[RULE_TOUCH] = NAMES("at"), .version = "v"}}, "{}", true},
};

START_TEST(writes_only_what_changes_and_wraps_the_version)
{
    g_autoptr(Fixture) fixture = fixture_new(&writes[_i].setup);
    Change *change = merge(fixture->plan, writes[_i].value, 3);
    g_auto(BlankRow) read = blank_row(fixture->plan);
    read.row.state = ROW_FOUND;
    value_set_exact(&read.row.values[1], 5, 0);
    value_set_exact(&read.row.version_read, INT16_MAX, 0);
    ck_assert(row_apply(fixture->plan, &read.defaults, &read.row, change_first(change), &(Tally){0},
                        &(Refusal){0}));
    ck_assert_int_eq(read.row.updates, writes[_i].is_written);
    ck_assert_int_eq(read.row.version, writes[_i].is_written ? INT16_MIN : INT16_MAX);
    change_free(fixture->plan, change);
}
END_TEST

void add_merging_tests(TCase *tests)
{
    tcase_add_test(tests, merging_equals_applying_one_at_a_time);
    tcase_add_test(tests, repeated_patches_and_unions_do_not_pile_up);
    ADD_TABLE_TEST(tests, writes_only_what_changes_and_wraps_the_version, writes);
}
