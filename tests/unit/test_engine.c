/* What the simulation does not judge: memory, cost, and logs that change under the engine. */
#include "lib/engine.h"
#include "tests/unit/unit.h"

#include <dlfcn.h>

enum {
    MEMORY_BYTES = 1 << 20
};

static const Setup setup = {
    "id int8, n int4, price numeric(10,2), views int8, title text, at timestamptz",
    {.merge = {[RULE_ADD] = NAMES("n", "price"),
               [RULE_COUNT] = NAMES("views"),
               [RULE_LAST] = NAMES("title"),
               [RULE_MAX] = NAMES("at")},
     .window_us = G_TIME_SPAN_HOUR,
     .retry = {1, 10 * G_TIME_SPAN_MILLISECOND, .constraints_us = NEVER, .give_up_us = NEVER}},
    .check = "(n >= 0)",
};

static Fixture *fixture;
static Engine *engine;
static int64_t next_offset;
static int64_t now_us;

/* A store with no rows, and a log that may have lost its events. */
static const char *logged_value;
static int events_read_again;
static StoreResult row_result;
static int transactions;
static int letters;
static char *first_letter;

static StoreResult accept_transaction(Store *store G_GNUC_UNUSED, Transaction *transaction)
{
    if (transaction->row_count && row_result != STORE_OK) {
        refusal_set(&transaction->refusal, "23503", "it has no parent");
        return row_result;
    }
    for (guint i = 0; i < transaction->letters->len; i++) {
        const Message *message = g_array_index(transaction->letters, Letter, i).message;
        if (letters++ == 0)
            first_letter = g_strndup(message->value, message->value_length);
    }
    return STORE_OK;
}

static StoreResult count_transaction(Store *store G_GNUC_UNUSED,
                                     Transaction *transaction G_GNUC_UNUSED)
{
    transactions++;
    return STORE_OK;
}

static StoreResult do_nothing(Store *store G_GNUC_UNUSED, Transaction *transaction G_GNUC_UNUSED)
{
    return STORE_OK;
}

static void roll_back(Store *store G_GNUC_UNUSED)
{
}

static bool read_log(Log *log G_GNUC_UNUSED, const LogRequest *request,
                     Refusal *failure G_GNUC_UNUSED)
{
    for (size_t i = 0; i < request->count && logged_value; i++) {
        g_auto(Message) message = fixture_message(request->offsets[i], "1", logged_value);
        request->found(request->context, i, &message);
        events_read_again++;
    }
    return true;
}

static void write_batch(Batch *batch)
{
    batch_write(batch, &(Store){count_transaction, accept_transaction, do_nothing, roll_back},
                &(Log){read_log});
    engine_settle(engine, batch, now_us);
}

/* Writes the batch that is due first, when it is. */
static void step(void)
{
    Lane first = LANE_PROMPT;
    for (Lane lane = 0; lane < LANES; lane++)
        first = engine_next_due(engine, lane) < engine_next_due(engine, first) ? lane : first;
    now_us = MAX(now_us, engine_next_due(engine, first));
    Batch *batch = engine_take(engine, first, now_us);
    if (batch)
        write_batch(batch);
}

static void drain(void)
{
    engine_hurry(engine);
    while (!engine_state(engine).is_finished)
        step();
}

static void set_up(void)
{
    fixture = fixture_new(&setup);
    engine =
        engine_new(fixture->plan,
                   (EngineOptions){.memory_bytes = MEMORY_BYTES, .batch_rows = 100, .writers = 2});
    engine_add_partition(engine, &(Checkpoint){0, 0, -1, -1}, offset_set_new());
    next_offset = now_us = events_read_again = transactions = letters = 0;
    row_result = STORE_OK;
    logged_value = NULL;
}

static void tear_down(void)
{
    engine_free(engine);
    fixture_free(fixture);
    g_clear_pointer(&first_letter, g_free);
}

static void feed(const char *key, const char *value, int times)
{
    g_auto(Message) message = fixture_message(0, key, value);
    for (int i = 0; i < times; i++) {
        message.offset = next_offset++;
        engine_feed(engine, &message, 1, 0);
    }
}

static void feed_new_key(void)
{
    g_autofree char *key = g_strdup_printf("%d", (int)next_offset);
    feed(key, "{'n': 1}", 1);
}

START_TEST(writes_early_near_the_budget_and_pauses_at_it)
{
    while (engine_next_due(engine, LANE_PROMPT) > 0)
        feed_new_key();
    ck_assert_uint_ge(engine_state(engine).queue.bytes, MEMORY_BYTES / 2);
    ck_assert(!engine_is_full(engine));
    while (!engine_is_full(engine))
        feed_new_key();
    ck_assert_uint_lt(engine_state(engine).queue.bytes, MEMORY_BYTES);

    for (Batch *batch = NULL; (batch = engine_take(engine, LANE_PROMPT, 0));)
        write_batch(batch);
    ck_assert_uint_lt(engine_state(engine).queue.bytes, MEMORY_BYTES / 2);
    ck_assert_uint_gt(engine_state(engine).queue.bytes, MEMORY_BYTES / 4);
    ck_assert_int_eq(engine_progress(engine, 0)->stored.base,
                     (int64_t)engine_take_tally(engine).applied);
}
END_TEST

START_TEST(undecodable_messages_count_towards_the_budget)
{
    feed("1", "not JSON", 1000);
    ck_assert(engine_is_full(engine));
    drain();
    ck_assert_int_eq(letters, 1000);
    ck_assert(!engine_is_full(engine));
}
END_TEST

START_TEST(a_sold_out_item_costs_few_transactions)
{
    logged_value = "{'n': -1}";
    feed("1", logged_value, 2000);
    drain();
    ck_assert_int_eq(letters, 2000);
    ck_assert_int_lt(transactions, 2000 / 40);
}
END_TEST

START_TEST(a_waiting_key_is_read_again_once_and_named)
{
    logged_value = "{'n': 1}";
    row_result = STORE_UNMET;
    feed("1", logged_value, 3);
    engine_hurry(engine);
    while (now_us < G_TIME_SPAN_MINUTE)
        step();
    ck_assert_int_eq(events_read_again, 3);
    ck_assert_int_gt(transactions, 60);
    ck_assert_int_lt(transactions, 60 * 8);
    g_autofree char *holdup = engine_describe_holdup(engine, now_us);
    ck_assert_str_eq(holdup, "key (id = 1) at partition 0 offset 0: it has no parent");

    row_result = STORE_OK;
    drain();
    ck_assert_int_eq(letters, 0);
    ck_assert_ptr_null(engine_describe_holdup(engine, now_us));
}
END_TEST

START_TEST(events_gone_from_the_log_leave_their_change_as_a_letter)
{
    feed("1", "{'n': -1}", 3);
    drain();
    ck_assert_int_eq(letters, 3);
    ck_assert_ptr_nonnull(strstr(first_letter, "\"add\": {\"n\": -3}"));
    ck_assert_int_eq(engine_progress(engine, 0)->stored.base, 3);
}
END_TEST

static const struct {
    int64_t offset;
    int32_t leader_epoch;
    bool is_same_log;
} records[] = {
    {12, 3, true}, {12, 4, true}, {12, 5, false}, {20, 5, false}, {21, 5, true}, {12, -1, true},
};

START_TEST(notices_a_log_that_was_cut_and_written_again)
{
    const Checkpoint checkpoint = {1, .base = 10, .witness_offset = 20, .witness_epoch = 4};
    engine_add_partition(engine, &checkpoint, offset_set_new());
    g_auto(Message) message = fixture_message(records[_i].offset, "1", "{}");
    message.partition = 1;
    message.leader_epoch = records[_i].leader_epoch;
    engine_feed(engine, &message, 1, 0);
    ck_assert_int_eq(engine_halt(engine)->kind,
                     records[_i].is_same_log ? HALT_NONE : HALT_REWRITTEN);
}
END_TEST

typedef int InstallHooks(void (*on_malloc)(const volatile void *block, size_t bytes),
                         void (*on_free)(const volatile void *block));

static InstallHooks *install_hooks;
static int allocations;

static void count_allocation(const volatile void *block G_GNUC_UNUSED, size_t bytes G_GNUC_UNUSED)
{
    allocations++;
}

static void ignore_free(const volatile void *block G_GNUC_UNUSED)
{
}

/* Only the lists of offsets grow, once in thousands of events. */
START_TEST(merging_an_event_does_not_allocate)
{
    ck_assert_int_ne(install_hooks(count_allocation, ignore_free), 0);
    feed("1", "{'n': 1, 'price': 1.25, 'title': 'x', 'at': '2024-01-01T00:00:00Z'}", 10000);
    feed("{'id': 2}", "{'n': 1}", 10000);
    feed(NULL, "{'id': 3, 'unused': [1, 2]}", 10000);
    ck_assert_int_gt(allocations, 0);
    ck_assert_int_lt(allocations, 200);
}
END_TEST

void add_engine_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, writes_early_near_the_budget_and_pauses_at_it);
    tcase_add_test(tests, undecodable_messages_count_towards_the_budget);
    tcase_add_test(tests, a_sold_out_item_costs_few_transactions);
    tcase_add_test(tests, a_waiting_key_is_read_again_once_and_named);
    tcase_add_test(tests, events_gone_from_the_log_leave_their_change_as_a_letter);
    ADD_TABLE_TEST(tests, notices_a_log_that_was_cut_and_written_again, records);

    /* It takes a sanitizer's allocator to count. */
    install_hooks = dlsym(RTLD_DEFAULT, "__sanitizer_install_malloc_and_free_hooks");
    if (install_hooks)
        tcase_add_test(tests, merging_an_event_does_not_allocate);
}
