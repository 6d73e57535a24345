#include "lib/event/shape.h"
#include "tests/simulation/random.h"
#include "tests/unit/unit.h"

enum {
    ROUNDS = 200000,
    ENOUGH_TO_LEARN = 2000,
};

/* Reads as the decoder does, insists on the parser's answer, and returns whether the shape knew. */
static bool read_both_ways(Shape *shape, const char *text, size_t length)
{
    g_autofree char *exact = g_memdup2(text, MAX(length, 1)); /* so that reading on is caught */
    g_auto(Refusal) refusal = {0};
    g_autoptr(yyjson_doc) parsed = json_parse(exact, length, NULL, &refusal);
    yyjson_val *value = shape_read(shape, exact, length);
    if (!value) {
        if (parsed)
            shape_offer(shape, exact, length);
        return false;
    }
    if (!parsed)
        ck_abort_msg("accepted %s", text);
    g_autoptr(GString) ours = g_string_new(NULL);
    g_autoptr(GString) theirs = g_string_new(NULL);
    json_append(ours, value);
    json_append(theirs, yyjson_doc_get_root(parsed));
    if (!g_string_equal(ours, theirs))
        ck_abort_msg("read %s as %s", text, ours->str);
    return true;
}

static bool read_text(Shape *shape, const char *written)
{
    g_autofree char *text = fixture_json(written);
    return read_both_ways(shape, text, strlen(text));
}

static const char *const layouts[] = {
    "{'a':%s,'b':%s}",
    "\xef\xbb\xbf { 'a' : [ %s , {}, [] ] ,\r\n 'q\\'': {'\\\\': 'x\\n', 'b': %s\t} }\n",
    "[%s,1,%s]",
};

static const char *const scalars[] = {
    "0",
    "7",
    "-12",
    "1.50",
    "2e9",
    "-0E-3",
    "true",
    "false",
    "null",
    "''",
    "'a'",
    "'a b:,]}'",
    "'za\xc5\xbc'",
    /* The parser has the last word on these. */
    "'\\''",
    "'\\n'",
    "'\xc5'",
    "'\xed\xa0\x80'",
    "'\t'",
    "01",
    "1.",
    "-",
    "1e",
    "+1",
    "nul",
    "truer",
    "{}",
    "1,2",
    "",
};

enum {
    PLAIN_SCALARS = 13
};

static GString *draw(Random *random, const char *layout, int choices)
{
    GString *text = g_string_new(layout);
    for (int i = 0; i < 2; i++)
        g_string_replace(text, "%s", scalars[random_between(random, 0, choices - 1)], 1);
    g_autofree char *written = fixture_json(text->str);
    return g_string_assign(text, written);
}

START_TEST(knows_every_plain_scalar_once_it_has_seen_them_vary)
{
    Shape *shape = shape_new();
    Random random = {0};
    for (int i = 0; i < ENOUGH_TO_LEARN; i++) {
        g_autoptr(GString) text = draw(&random, layouts[_i], PLAIN_SCALARS);
        ck_assert(read_both_ways(shape, text->str, text->len) || i < 20);
    }
    shape_free(shape);
}
END_TEST

START_TEST(never_differs_from_the_parser)
{
    Shape *shape = shape_new();
    Random random = {1};
    int known = 0;
    for (int i = 0; i < ROUNDS; i++) {
        g_autoptr(GString) text = draw(&random, layouts[_i], G_N_ELEMENTS(scalars));
        int at = random_between(&random, 0, (int)text->len - 1);
        if (random_one_in(&random, 8))
            text->str[at] = (char)random_between(&random, 0, 255);
        else if (random_one_in(&random, 16))
            g_string_truncate(text, (gsize)at);
        else if (random_one_in(&random, 16))
            g_string_append_c(text, text->str[at]);
        known += read_both_ways(shape, text->str, text->len);
    }
    ck_assert_int_gt(known, ROUNDS / 500);
    shape_free(shape);
}
END_TEST

START_TEST(follows_a_producer_that_changes_its_shape)
{
    Shape *shape = shape_new();
    ck_assert(!read_text(shape, "{'a': 1}"));
    ck_assert(read_text(shape, "{'a': 1}"));
    for (int i = 0; i < ENOUGH_TO_LEARN; i++)
        read_text(shape, "{'b': 1}");
    ck_assert(read_text(shape, "{'b': 1}"));
    ck_assert(!read_text(shape, "{'a': 1}"));
    shape_free(shape);
}
END_TEST

void add_shape_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, knows_every_plain_scalar_once_it_has_seen_them_vary, layouts);
    ADD_TABLE_TEST(tests, never_differs_from_the_parser, layouts);
    tcase_add_test(tests, follows_a_producer_that_changes_its_shape);
}
