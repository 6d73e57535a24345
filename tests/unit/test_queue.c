/* The delay queue and its retries, with the outcomes of writes made up. */
#include "lib/queue/retry.h"
#include "tests/unit/unit.h"

#define WINDOW_US G_TIME_SPAN_SECOND
#define BACKOFF_US (10 * G_TIME_SPAN_MILLISECOND)
#define CONSTRAINTS_US G_TIME_SPAN_MINUTE
#define GIVE_UP_US G_TIME_SPAN_HOUR

enum {
    ATTEMPTS = 5,
    CHANGE_LIMIT = 1000,
};

static const Setup setup = {
    "id int8, n int4",
    {.merge[RULE_ADD] = NAMES("n"),
     .tombstones = TOMBSTONES_DELETE,
     .window_us = WINDOW_US,
     .retry = {ATTEMPTS, BACKOFF_US, CONSTRAINTS_US, GIVE_UP_US}},
};

static Fixture *fixture;
static Decoder *decoder;
static Queue *queue;
static GRand *jitter;
static int64_t next_offset;
static int64_t now_us;

static void set_up(void)
{
    fixture = fixture_new(&setup);
    decoder = decoder_new(fixture->plan);
    queue = queue_new(fixture->plan, CHANGE_LIMIT);
    jitter = g_rand_new();
    next_offset = now_us = 0;
}

static void tear_down(void)
{
    g_rand_free(jitter);
    queue_free(queue);
    decoder_free(decoder);
    fixture_free(fixture);
}

static void add_message(const char *key, const char *value)
{
    g_auto(Message) message = fixture_message(next_offset++, key, value);
    Event event;
    ck_assert_int_eq(decoder_decode(decoder, &message, &event, &(Refusal){0}), DECODED_EVENT);
    queue_add(queue, &event, 1, now_us);
}

static void add(const char *key)
{
    add_message(key, "{'n': 1}");
}

/* Waits for the lane's next key. */
static Item take(Lane lane)
{
    ck_assert_int_ne(queue_next_due(queue, lane), NEVER);
    now_us = MAX(now_us, queue_next_due(queue, lane));
    Entry *entry = queue_take(queue, lane, now_us);
    ck_assert_ptr_nonnull(entry);
    return retry_prepare(queue, entry);
}

static Moment moment(void)
{
    return (Moment){now_us, now_us};
}

static void settle(Item item, StoreResult result)
{
    item.is_done = result == STORE_OK;
    item.setback = result;
    retry_settle(fixture->plan, queue, &item, jitter, moment());
}

static bool must_wait(Item item)
{
    return retries_must_wait(&item.retries, fixture->plan->spec);
}

START_TEST(each_key_waits_a_window_from_its_first_event)
{
    add("1");
    now_us = 300;
    add("2");
    now_us = WINDOW_US - 1;
    add("1");
    ck_assert_ptr_null(queue_take(queue, LANE_PROMPT, now_us));

    Item first = take(LANE_PROMPT);
    ck_assert_int_eq(now_us, WINDOW_US);
    ck_assert_uint_eq(first.events, 2);
    ck_assert_ptr_null(change_first(first.change)->next);
    settle(first, STORE_OK);
    settle(take(LANE_PROMPT), STORE_OK);
    ck_assert_int_eq(now_us, WINDOW_US + 300);
    ck_assert_uint_eq(queue_size(queue).keys, 0);
    ck_assert_uint_eq(queue_size(queue).bytes, 0);
}
END_TEST

START_TEST(one_write_of_a_key_is_out_at_a_time)
{
    add("1");
    Item first = take(LANE_PROMPT);
    add("1");
    ck_assert_uint_eq(first.change->positions.count, 1);
    now_us += 5 * WINDOW_US;
    ck_assert_ptr_null(queue_take(queue, LANE_PROMPT, now_us));
    settle(first, STORE_OK);
    ck_assert_int_eq(queue_next_due(queue, LANE_PROMPT), 2 * WINDOW_US);
    ck_assert_int_eq(take(LANE_PROMPT).change->positions.first.offset, 1);
}
END_TEST

START_TEST(a_key_in_conflict_goes_on_merging_and_delays_no_other)
{
    add("1");
    add("2");
    Item first = take(LANE_PROMPT);
    add("1");
    settle(first, STORE_BLOCKED);
    add("1");
    settle(take(LANE_PROMPT), STORE_OK);
    ck_assert_int_eq(now_us, WINDOW_US);
    ck_assert_uint_eq(queue_size(queue).troubled_keys, 1);

    Item again = take(LANE_RETRY);
    ck_assert_uint_eq(again.events, 3);
    settle(again, STORE_OK);
    ck_assert_int_eq(queue_next_due(queue, LANE_PROMPT), NEVER);
    ck_assert_uint_eq(queue_size(queue).troubled_keys, 0);
}
END_TEST

START_TEST(backs_off_then_waits_for_the_lock)
{
    add("1");
    Item item = take(LANE_PROMPT);
    for (int conflicts = 1; conflicts < ATTEMPTS; conflicts++) {
        int64_t failed_us = now_us;
        int64_t longest_us = BACKOFF_US << (conflicts - 1);
        settle(item, STORE_BLOCKED);
        item = take(LANE_RETRY);
        ck_assert_int_ge(now_us - failed_us, longest_us / 2);
        ck_assert_int_le(now_us - failed_us, longest_us);
        ck_assert(!must_wait(item));
    }
    settle(item, STORE_BLOCKED);
    ck_assert_int_eq(queue_next_due(queue, LANE_RETRY), NEVER);
    ck_assert(must_wait(take(LANE_WAIT)));
}
END_TEST

START_TEST(keys_that_conflict_together_come_back_apart)
{
    const char *const keys[] = {"1", "2", "3", "4", "5", "6", "7", "8"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        add(keys[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        settle(take(LANE_PROMPT), STORE_BLOCKED);
    int64_t first_us = queue_next_due(queue, LANE_RETRY);
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        take(LANE_RETRY);
    ck_assert_int_gt(now_us, first_us);
}
END_TEST

START_TEST(gives_up_only_on_events_that_have_waited_that_long)
{
    add("1");
    add("1");
    settle(take(LANE_PROMPT), STORE_BLOCKED);
    now_us += GIVE_UP_US - 1;
    add("1");
    settle(take(LANE_RETRY), STORE_BLOCKED);
    settle(take(LANE_RETRY), STORE_BLOCKED);

    Item item = take(LANE_ISOLATE);
    ck_assert_uint_eq(item.events, 3);
    ck_assert_int_ge(now_us - retry_failing_since(queue, item.entry, 1, moment()), GIVE_UP_US);
    ck_assert_int_lt(now_us - retry_failing_since(queue, item.entry, 2, moment()), WINDOW_US);
    item.events = 2;
    retry_hand_over(queue, &item, moment());
    item = take(LANE_ISOLATE);
    ck_assert_uint_eq(item.events, 1);
    ck_assert_int_lt(now_us - retry_failing_since(queue, item.entry, 0, moment()), WINDOW_US);
}
END_TEST

START_TEST(a_locked_table_is_never_given_up_on)
{
    add("1");
    settle(take(LANE_PROMPT), STORE_STALLED);
    now_us += 2 * GIVE_UP_US;
    settle(take(LANE_RETRY), STORE_STALLED);
    settle(take(LANE_RETRY), STORE_BLOCKED);
    ck_assert(!take(LANE_RETRY).change->is_unmerged);
}
END_TEST

START_TEST(a_slow_write_is_tried_ever_more_rarely_until_it_is_given_up)
{
    add("1");
    settle(take(LANE_PROMPT), STORE_SLOW);
    int attempts = 1;
    for (; queue_next_due(queue, LANE_ISOLATE) == NEVER; attempts++)
        settle(take(LANE_WAIT), STORE_SLOW);
    ck_assert_int_lt(attempts, 40);
    ck_assert_int_ge(now_us, WINDOW_US + GIVE_UP_US);
    ck_assert_int_le(now_us, WINDOW_US + GIVE_UP_US + G_TIME_SPAN_SECOND);
}
END_TEST

START_TEST(steps_that_do_not_fold_are_written_in_bounded_parts)
{
    for (int i = 0; i < 100; i++)
        add_message("1", i % 2 ? NULL : "{'n': 1}");
    for (int64_t written = 0; written < 100;) {
        Item item = take(LANE_PROMPT);
        ck_assert_int_eq(item.change->positions.first.offset, written);
        ck_assert_uint_lt(item.change->step_bytes, 2 * CHANGE_LIMIT);
        written += (int64_t)item.events;
        settle(item, STORE_OK);
    }
    ck_assert_int_eq(now_us, WINDOW_US);
}
END_TEST

void add_queue_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, each_key_waits_a_window_from_its_first_event);
    tcase_add_test(tests, one_write_of_a_key_is_out_at_a_time);
    tcase_add_test(tests, a_key_in_conflict_goes_on_merging_and_delays_no_other);
    tcase_add_test(tests, backs_off_then_waits_for_the_lock);
    tcase_add_test(tests, keys_that_conflict_together_come_back_apart);
    tcase_add_test(tests, gives_up_only_on_events_that_have_waited_that_long);
    tcase_add_test(tests, a_locked_table_is_never_given_up_on);
    tcase_add_test(tests, a_slow_write_is_tried_ever_more_rarely_until_it_is_given_up);
    tcase_add_test(tests, steps_that_do_not_fold_are_written_in_bounded_parts);
}
