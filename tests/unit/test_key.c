#include "tests/unit/unit.h"

typedef struct {
    Decoder *decoder;
    Event event;
} Keyed;

static Keyed decode_key(const Plan *plan, const char *members)
{
    g_autofree char *value = g_strdup_printf("{%s}", members);
    g_auto(Message) message = fixture_message(0, NULL, value);
    Keyed keyed = {decoder_new(plan)};
    ck_assert_int_eq(decoder_decode(keyed.decoder, &message, &keyed.event, &(Refusal){0}),
                     DECODED_EVENT);
    return keyed;
}

static Fixture *keyed_by(const char *columns)
{
    static char *both[] = {"a", "b", NULL};
    return fixture_new(&(Setup){columns, {.key = strchr(columns, ',') ? both : NULL}});
}

static const struct {
    const char *columns;
    const char *left;
    const char *right;
    int order;
} pairs[] = {
    {"a int8", "'a': 7", "'a': '07'", 0},
    {"a int8", "'a': -1", "'a': 1", -1},
    {"a int8", "'a': 256", "'a': 255", 1},
    {"a numeric", "'a': 1.0", "'a': 1", 0},
    {"a numeric", "'a': 0.00", "'a': -0", 0},
    {"a numeric", "'a': 10.0", "'a': 1", 1},
    {"a float8", "'a': -0.0", "'a': 0", 0},
    {"a uuid", "'a': 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'",
     "'a': 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", 0},
    {"a text", "'a': 'A'", "'a': 'a'", -1},
    {"a text", "'a': ''", "'a': 'a'", -1},
    {"a citext", "'a': 'Ab'", "'a': 'aB'", 0},
    {"a bpchar(4)", "'a': 'x  '", "'a': 'x'", 0},
    {"a bytea", "'a': 'AAA='", "'a': 'AA=='", 1},
    {"a timestamptz", "'a': '2024-01-01T02:00+02'", "'a': '2024-01-01'", 0},
    {"a date", "'a': '1999-01-01'", "'a': '2001-01-01'", -1},
    {"a text, b text", "'a': 'x', 'b': 'yz'", "'a': 'xy', 'b': 'z'", -1},
    {"a citext, b int4", "'a': 'X', 'b': 2", "'a': 'x', 'b': 1", 1},
};

START_TEST(compares_as_the_columns_do)
{
    g_autoptr(Fixture) fixture = keyed_by(pairs[_i].columns);
    Keyed left = decode_key(fixture->plan, pairs[_i].left);
    Keyed right = decode_key(fixture->plan, pairs[_i].right);
    ck_assert_int_eq(CLAMP(key_compare(&left.event.key, &right.event.key), -1, 1), pairs[_i].order);
    decoder_free(left.decoder);
    decoder_free(right.decoder);
}
END_TEST

static const struct {
    const char *columns;
    const char *members;
    const char *expected;
} spellings[] = {
    {"a citext, b numeric", "'a': 'MiXed', 'b': 1.50", "MiXed;1.50;"},
    {"a bytea, b int2", "'a': 'AAE=', 'b': -3", "\\x0001;-3;"},
    {"a float4, b bool", "'a': 0.5, 'b': true", "0.5;true;"},
    {"a numeric, b date", "'a': 'NaN', 'b': '-infinity'", "NaN;-infinity;"},
};

START_TEST(reads_back_as_it_was_spelled)
{
    g_autoptr(Fixture) fixture = keyed_by(spellings[_i].columns);
    Keyed keyed = decode_key(fixture->plan, spellings[_i].members);
    Value values[2] = {0};
    key_decode(fixture->plan, &keyed.event.key, values);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        type_format(text, fixture->plan->columns[i].type, &values[i]);
        g_string_append_c(text, ';');
    }
    ck_assert_str_eq(text->str, spellings[_i].expected);
    value_clear_all(values, G_N_ELEMENTS(values));
    decoder_free(keyed.decoder);
}
END_TEST

/* Remembered deletes are stored under it. */
START_TEST(identity_is_frozen)
{
    static const char identity[] = "\x80\0\0\0\0\0\x01\x02"
                                   "ab";
    g_autoptr(Fixture) fixture = keyed_by("a int4, b citext");
    Keyed keyed = decode_key(fixture->plan, "'a': 258, 'b': 'Ab'");
    ck_assert_uint_eq(keyed.event.key.identity_length, sizeof identity);
    ck_assert_mem_eq(keyed.event.key.bytes, identity, sizeof identity);
    decoder_free(keyed.decoder);
}
END_TEST

void add_key_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, compares_as_the_columns_do, pairs);
    ADD_TABLE_TEST(tests, reads_back_as_it_was_spelled, spellings);
    tcase_add_test(tests, identity_is_frozen);
}
