#include "tests/unit/unit.h"

#define POSTS "id int8, title text, like_count int4"
#define POST_RULES .merge[RULE_LAST] = NAMES("title"), .merge[RULE_ADD] = NAMES("like_count")

static const Setup plain = {POSTS, {POST_RULES}};
static const Setup deleting = {POSTS, {POST_RULES, .tombstones = TOMBSTONES_DELETE}};
static const Setup by_text = {"id text, n int4", {.merge[RULE_COUNT] = NAMES("n")}};
static const Setup by_pair = {"a int4, b text", {.key = NAMES("a", "b")}};
static const Setup change_events = {POSTS, {POST_RULES, .format = FORMAT_DEBEZIUM}};
static const Setup guarded = {
    POSTS ", v int2, at date",
    {POST_RULES, .version = "v", .expect = "/v", .order = "at", .dedupe_field = "/uid"},
};
static const Setup cloud_events = {
    POSTS,
    {POST_RULES, .root = "/data", .match = {"/type", NAMES("liked", "unliked", "7")}},
    {{"like_count", .value = "1", .match = {"/type", NAMES("liked")}},
     {"like_count", .value = "-1", .match = {"/type", NAMES("unliked")}},
     {"title", .from = "/a~1b/1"}},
};

static const Setup pointed = {
    "post_id int8, n int4",
    {.merge[RULE_COUNT] = NAMES("n"), .tombstones = TOMBSTONES_DELETE},
    {{"post_id", "/post/id"}},
};
static const Setup deleting_text = {"id text", {.tombstones = TOMBSTONES_DELETE}};
static const Setup strict = {
    POSTS ", spare text, twice int4 COMPUTED, number int4 IDENTITY",
    {POST_RULES, .unknown_fields = UNKNOWN_FIELDS_WAIT,
     .ignore_fields = NAMES("trace_id", "_title"), .dedupe_field = "/meta/uid"},
};

/* The change as JSON, or what became of the message instead. */
static char *decode(Decoder *decoder, const Plan *plan, const Message *message)
{
    g_auto(Refusal) refusal = {0};
    Event event;
    Decoded decoded = decoder_decode(decoder, message, &event, &refusal);
    if (decoded == DECODED_REFUSED || decoded == DECODED_UNFIT)
        return g_strdup_printf("%s %s", refusal.sqlstate, refusal.reason);
    if (decoded != DECODED_EVENT)
        return g_strdup(decoded == DECODED_UNMATCHED ? "unmatched" : "ignored");
    Change *change = change_new(plan);
    change_add(plan, change, event.step, message);
    GString *text = g_string_new(NULL);
    change_describe(text, plan, &event.key, change);
    g_string_replace(text, " \"events\": 1, \"steps\":", "", 1);
    change_free(plan, change);
    return g_string_free(text, false);
}

static void assert_decodes(const Setup *setup, const char *key, const char *value, const char *part)
{
    g_autoptr(Fixture) fixture = fixture_new(setup);
    g_autoptr(Decoder) decoder = decoder_new(fixture->plan);
    g_auto(Message) message = fixture_message(0, key, value);
    g_autofree char *expected = fixture_json(part);
    g_autofree char *outcome = decode(decoder, fixture->plan, &message);
    ck_assert_msg(strstr(outcome, expected), "%.500s lacks %s", outcome, expected);
}

static const struct {
    const Setup *setup;
    const char *key;
    const char *value;
    const char *outcome;
} cases[] = {
    {&plain, NULL, "{'id': 7, 'title': null}", "{'id': 7}, [{'last': {'title': null}}]"},
    {&plain, NULL, "{'ID': '7', 'likeCount': 2}", "{'id': 7}, [{'add': {'like_count': 2}}]"},
    {&plain, NULL, "{'id': 7, 'like_count': null}", "{'id': 7}, [{}]"},
    {&plain, NULL, "{'id': 7, 'Title': 'loose', 'title': 'exact'}", "'exact'"},
    {&plain, NULL, "\xef\xbb\xbf{'id': 7, 'title': 'x'}", "{'id': 7}"},
    {&plain, NULL, "{'schema': {'type': 'struct'}, 'payload': {'id': 7, 'title': 'x'}}", "'x'"},

    {&plain, "8", "{'id': 7, 'title': 'x'}", "{'id': 7}"},
    {&plain, "8", "{'id': null, 'title': 'x'}", "{'id': 8}"},
    {&plain, "{'Id': 8}", "{'title': 'x'}", "{'id': 8}"},
    {&plain, "{'schema': {'type': 'int64'}, 'payload': 8}", "{'title': 'x'}", "{'id': 8}"},
    {&by_text, "1.50", "{}", "{'id': '1.50'}, [{'count': {'n': 1}}]"},
    {&by_text, "'quoted'", "{}", "{'id': 'quoted'}"},
    {&by_text, "{half", "{}", "{'id': '{half'}"},
    {&by_pair, "{'a': 9, 'b': 'x'}", "{'a': 1}", "{'a': 1, 'b': 'x'}"},
    {&by_pair, "x", "{'a': 1}", "22004 no value for key column 'b'"},
    {&plain, NULL, "{'title': 'x'}", "22004 no value for key column 'id', and the message has no"},
    {&plain, "\xff", "{'title': 'x'}", "in the message key \\xff"},
    {&plain, "eight", "{'title': 'x'}", "22P02 field 'message key' = 'eight'"},

    {&plain, NULL, "", "22P02 not valid JSON: it is empty"},
    {&plain, NULL, "{'id': 7} x", "22P02 not valid JSON"},
    {&plain, NULL, "{'id': 7, 'title': '\xff'}", "22P02 not valid JSON"},
    {&plain, NULL, "[7]", "22000 the event is not a JSON object: [7]"},
    {&plain, NULL, "{'id': 7, 'other': 1}", "22004 the event feeds no column"},
    {&plain, NULL, "{'id': 7, 'title': 'x', 'title': 'y'}", "22000 duplicate fields"},
    {&plain, NULL, "{'id': 7, 'likeCount': 1.5}",
     "22P02 field 'likeCount' = 1.5 for column 'like_count' (int4): not a whole number"},

    {&plain, "7", NULL, "22004 the message is a tombstone"},
    {&deleting, "7", NULL, "{'id': 7}, [{'delete': true}]"},
    {&deleting, "7", "{'schema': null, 'payload': null}", "[{'delete': true}]"},
    {&deleting, NULL, NULL, "22004 no value for key column"},

    {&deleting, NULL, "{'id': 7, 'title': '', '__deleted': 'true'}", "[{'delete': true}]"},
    {&deleting, "7", "{'__op': 'd'}", "{'id': 7}, [{'delete': true}]"},
    {&deleting, NULL, "{'id': 7, 'title': 'x', '__deleted': false}", "{'title': 'x'}"},

    {&pointed, "7", NULL, "{'post_id': 7}"},
    {&pointed, "7", "{}", "{'post_id': 7}"},
    {&pointed, "{'post': {'id': 7}}", NULL, "{'post_id': 7}"},
    {&pointed, "{'post_id': 7}", NULL, "{'post_id': 7}"},
    {&pointed, "{'id': 7}", NULL, "22004 no value for key column"},
    {&pointed, "7", "{'post': {'id': null}}", "22004 no value for key column"},
    {&deleting_text, "{'schema': null, 'payload': 7}", NULL, "{'id': '7'}"},
    {&deleting_text, "Struct{id=7}", "{}", "22P02 the message key"},
    {&deleting_text, "Key[id=7]", NULL, "22P02 the message key"},
    {&deleting_text, "f(x=7)", "{}", "{'id': 'f(x=7)'}"},

    {&strict, "7", "{'title': 'x', 'meta': {'uid': 1}, 'traceId': 1, 'twice': 2, 'new': null}",
     "{'title': 'x'}"},
    {&strict, "7", "{'title': 'x', 'uid': 1}", "55000 field 'uid' has a value"},
    {&strict, "7", "{'title': 'x', 'Title': 'y'}", "add a column for it to t"},
    {&strict, "7", "{'Title': 'y', 'title': 'x'}", "55000 field 'Title'"},
    {&strict, "7", "{'title': 'x', 'a\\u0000': 1}", "55000 field 'a'"},
    {&strict, "7", "{'spare': 'x'}", "list column 'spare' in merge"},
    {&strict, "7", "{'number': 1}", "GENERATED BY DEFAULT"},

    {&cloud_events, "7", "{'type': 'unliked', 'data': {'like_count': 5}}", "{'like_count': -1}"},
    {&cloud_events, "7", "{'type': 7, 'data': {}, 'a/b': [0, 'x']}", "[{'last': {'title': 'x'}}]"},
    {&cloud_events, "7", "{'type': 'viewed'}", "unmatched"},
    {&cloud_events, "7", "{'type': 'liked\\u0000'}", "unmatched"},
    {&cloud_events, "7", "{'type': 'liked'}", "22000 the event has no object at /data"},

    {&guarded, "7", "{'at': '2024-01-01', 'v': 1, 'uid': 1}", "{'at': '2024-01-01'}"},
    {&guarded, "7", "{'title': 'x', 'v': 1, 'uid': 1}", "22004 no value for the order column"},
    {&guarded, "7", "{'at': '2024-01-01', 'uid': 1}", "22004 no expected version at /v"},
    {&guarded, "7", "{'at': '2024-01-01', 'v': 40000, 'uid': 1}", "22003 field '/v'"},
    {&guarded, "7", "{'at': '2024-01-01', 'v': 1, 'uid': ''}", "22004 no id at /uid"},

    {&change_events, NULL, "{'op': 'r', 'after': {'id': 7, 'title': 'x'}}", "{'title': 'x'}"},
    {&change_events, "7", "{'op': 'u', 'after': {'title': '__debezium_unavailable_value'}}",
     "[{}]"},
    {&change_events, NULL, "{'op': 'd', 'before': {'id': 7, 'like_count': 'x'}}", "'delete'"},
    {&change_events, "{'id': 7}", "{'op': 'd', 'before': null}", "{'id': 7}, [{'delete': true}]"},
    {&change_events, "7", NULL, "ignored"},
    {&change_events, NULL, "{'op': 't'}", "22000 the source table was truncated"},
    {&change_events, NULL, "{'id': 7, 'title': 'x'}", "22000 not a Debezium change event"},
};

START_TEST(decodes_or_says_why_not)
{
    assert_decodes(cases[_i].setup, cases[_i].key, cases[_i].value, cases[_i].outcome);
}
END_TEST

/* Some of these are not even valid JSON, which shows that the limit comes before the parser. */
static const struct {
    const char *start;
    const char *end;
    const char *outcome;
    size_t openers;
    size_t closers;
    size_t total_bytes;
} limits[] = {
    {"", "", "{'id': 7}", JSON_MAX_DEPTH - 1, JSON_MAX_DEPTH - 1},
    {"", "", "54000 nested deeper", JSON_MAX_DEPTH, JSON_MAX_DEPTH},
    {"", "", "54000 nested deeper", 1000000, 0},
    {"'\\'", "'", "{'id': 7}", 1000, 0},
    {"0", "", "{'id': 7}", 0, 0, JSON_MAX_BYTES},
    {"?", "", "54000 16777217 bytes", 0, 0, JSON_MAX_BYTES + 1},
};

START_TEST(holds_to_the_limits)
{
    g_autofree char *openers = g_strnfill(limits[_i].openers, '[');
    g_autofree char *closers = g_strnfill(limits[_i].closers, ']');
    g_autofree char *event = g_strconcat("{'id': 7, 'title': 'x', 'other': ", limits[_i].start,
                                         openers, closers, limits[_i].end, "}", NULL);
    g_autofree char *padding =
        g_strnfill(MAX(limits[_i].total_bytes, strlen(event)) - strlen(event), ' ');
    g_autofree char *padded = g_strconcat(event, padding, NULL);
    assert_decodes(&plain, NULL, padded, limits[_i].outcome);
}
END_TEST

START_TEST(reads_more_spellings_of_a_name_than_it_remembers)
{
    g_autoptr(Fixture) fixture = fixture_new(&plain);
    g_autoptr(Decoder) decoder = decoder_new(fixture->plan);
    for (int i = 0; i < 110 * 110; i++) {
        g_autofree char *before = g_strnfill((size_t)i / 110, '_');
        g_autofree char *after = g_strnfill((size_t)i % 110, '_');
        g_autofree char *value = g_strdup_printf("{'id': 7, '%stitle%s': 0}", before, after);
        g_auto(Message) message = fixture_message(0, NULL, value);
        if (decoder_decode(decoder, &message, &(Event){0}, &(Refusal){0}) != DECODED_EVENT)
            ck_abort_msg("%s is refused", value);
    }
}
END_TEST

static void note_count(void *counts, const char *name, uint64_t values)
{
    g_hash_table_insert(counts, g_strdup(name), GSIZE_TO_POINTER(values + 1));
}

/* Maps each name to one more than its count, so that a zero shows. */
static GHashTable *take_counts(Decoder *decoder)
{
    GHashTable *counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    decoder_take_counts(decoder, (CountListener){note_count, note_count, counts});
    return counts;
}

static int64_t count_of(GHashTable *counts, const char *name)
{
    return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(counts, name)) - 1;
}

START_TEST(counts_ignored_fields_and_fed_columns)
{
    g_autoptr(Fixture) fixture = fixture_new(&plain);
    g_autoptr(Decoder) decoder = decoder_new(fixture->plan);
    /* Enough of them to be read both by the parser and by their shape. */
    for (int i = 0; i < 10; i++) {
        g_auto(Message) message =
            fixture_message(0, "{'id': 7, 'shard': 1}",
                            i % 2 ? "{'title': null, 'likes': 1, 'void': null}"
                                  : "{'title': 'x', 'likes': 2, 'void': null}");
        g_free(decode(decoder, fixture->plan, &message));
    }
    g_autoptr(GHashTable) counts = take_counts(decoder);
    ck_assert_uint_eq(g_hash_table_size(counts), 3);
    ck_assert_int_eq(count_of(counts, "title"), 5);
    ck_assert_int_eq(count_of(counts, "like_count"), 0);
    ck_assert_int_eq(count_of(counts, "likes"), 10);

    g_autoptr(GHashTable) later = take_counts(decoder);
    ck_assert_uint_eq(g_hash_table_size(later), 2);
    ck_assert_int_eq(count_of(later, "title"), 0);
}
END_TEST

START_TEST(counts_a_bounded_number_of_names)
{
    enum {
        DISTINCT_NAMES = 3000
    };
    g_autoptr(Fixture) fixture = fixture_new(&plain);
    g_autoptr(Decoder) decoder = decoder_new(fixture->plan);
    for (int i = 0; i < DISTINCT_NAMES; i++) {
        g_autofree char *value = g_strdup_printf("{'title': 'x', 'name%d': 0}", i);
        g_auto(Message) message = fixture_message(0, "7", value);
        g_free(decode(decoder, fixture->plan, &message));
    }
    g_autoptr(GHashTable) counts = take_counts(decoder);
    ck_assert_int_eq(count_of(counts, "name0"), 1);
    ck_assert_int_eq(count_of(counts, OTHER_FIELDS), DISTINCT_NAMES - MOST_COUNTED_FIELDS);
}
END_TEST

void add_decoder_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, decodes_or_says_why_not, cases);
    ADD_TABLE_TEST(tests, holds_to_the_limits, limits);
    tcase_add_test(tests, counts_ignored_fields_and_fed_columns);
    tcase_add_test(tests, counts_a_bounded_number_of_names);
    tcase_add_test(tests, reads_more_spellings_of_a_name_than_it_remembers);
}
