#include "lib/value/number.h"
#include "tests/simulation/random.h"
#include "tests/unit/unit.h"

#include <math.h>

static Value parse(const char *text)
{
    Value number = {0};
    ck_assert_int_eq(number_parse(&number, text, strlen(text)), NUMBER_OK);
    return number;
}

static void assert_reads(const Value *number, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    number_format(text, number);
    ck_assert_str_eq(text->str, expected);
}

static const struct {
    const char *text;
    const char *expected;
} spellings[] = {
    {"0", "0"},
    {"-0.0", "0.0"},
    {"+007", "7"},
    {"1.50", "1.50"},
    {"-.05", "-0.05"},
    {"5.", "5"},
    {"12E2", "1200"},
    {"1.5e-3", "0.0015"},
    {"-9223372036854775808", "-9223372036854775808"},
    {"9223372036854775808", "9223372036854775808"},
    {"12345678901234567890.12", "12345678901234567890.12"},
    {"-1e-25", "-0.0000000000000000000000001"},
};

START_TEST(keeps_every_digit)
{
    g_auto(Value) number = parse(spellings[_i].text);
    assert_reads(&number, spellings[_i].expected);
}
END_TEST

static const struct {
    const char *text;
    NumberStatus status;
} limits[] = {
    {"", NUMBER_INVALID},
    {"-", NUMBER_INVALID},
    {".", NUMBER_INVALID},
    {"1.2.3", NUMBER_INVALID},
    {"1e", NUMBER_INVALID},
    {"1e+", NUMBER_INVALID},
    {"0x10", NUMBER_INVALID},
    {"1,5", NUMBER_INVALID},
    {"1e131071", NUMBER_OK},
    {"1e131072", NUMBER_TOO_LONG},
    {"1e-16383", NUMBER_OK},
    {"1e-16384", NUMBER_TOO_LONG},
    {"1e99999999999999999999", NUMBER_TOO_LONG},
};

START_TEST(takes_what_numeric_holds)
{
    g_auto(Value) number = {0};
    ck_assert_int_eq(number_parse(&number, limits[_i].text, strlen(limits[_i].text)),
                     limits[_i].status);
}
END_TEST

static const struct {
    const char *left;
    const char *right;
    const char *sum;
    int order;
} pairs[] = {
    {"0.1", "0.2", "0.3", -1},
    {"1.0", "1", "2.0", 0},
    {"-1.25", "-1.3", "-2.55", 1},
    {"9223372036854775807", "1", "9223372036854775808", 1},
    {"-9223372036854775808", "-1", "-9223372036854775809", -1},
    {"9223372036854775808", "-1", "9223372036854775807", 1},
    {"9223372036854775807", "0.1", "9223372036854775807.1", 1},
    {"1e-20", "1", "1.00000000000000000001", -1},
    {"1e30", "-1e30", "0", 1},
};

START_TEST(adds_and_compares_exactly)
{
    g_auto(Value) left = parse(pairs[_i].left);
    g_auto(Value) right = parse(pairs[_i].right);
    ck_assert_int_eq(CLAMP(number_compare(&left, &right), -1, 1), pairs[_i].order);
    number_add(&left, &right);
    assert_reads(&left, pairs[_i].sum);
}
END_TEST

static const struct {
    const char *text;
    const char *expected;
    int scale;
    bool is_unchanged;
} roundings[] = {
    {"1.005", "1.01", 2, false},
    {"-1.005", "-1.01", 2, false},
    {"1.0049", "1.00", 2, false},
    {"12.000", "12", 0, true},
    {"1.5", "1.5", 3, true},
    {"1250", "1300", -2, false},
    {"0.999999999999999999", "1", 0, false},
    {"-99999999999999999999.5", "-100000000000000000000", 0, false},
    {"7.0000000000000000000000", "7", 0, true},
};

START_TEST(rounds_halves_away_from_zero)
{
    g_auto(Value) number = parse(roundings[_i].text);
    ck_assert_int_eq(number_round(&number, roundings[_i].scale), roundings[_i].is_unchanged);
    assert_reads(&number, roundings[_i].expected);
}
END_TEST

START_TEST(orders_nan_last)
{
    const Value nan = {.kind = VALUE_REAL, .real = NAN};
    const Value infinity = {.kind = VALUE_REAL, .real = INFINITY};
    g_auto(Value) large = parse("1e30");
    ck_assert_int_gt(number_compare(&nan, &infinity), 0);
    ck_assert_int_eq(number_compare(&nan, &nan), 0);
    ck_assert_int_lt(number_compare(&large, &infinity), 0);
}
END_TEST

/* The terms lie on both sides of what a machine word holds. */
START_TEST(subtracting_undoes_adding)
{
    Random random = {(uint64_t)_i};
    Value terms[20] = {0};
    g_auto(Value) sum = parse("0");
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++) {
        int digits = random_between(&random, -1000000000, 1000000000);
        g_autofree char *text = g_strdup_printf("%de%d", digits, random_between(&random, -4, 11));
        terms[i] = parse(text);
        number_add(&sum, &terms[i]);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(terms); i++) {
        number_multiply(&terms[i], -1);
        number_add(&sum, &terms[i]);
    }
    value_clear_all(terms, G_N_ELEMENTS(terms));
    ck_assert_msg(sum.kind == VALUE_EXACT && sum.integer == 0, "seed %d", _i);
}
END_TEST

void add_number_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, keeps_every_digit, spellings);
    ADD_TABLE_TEST(tests, takes_what_numeric_holds, limits);
    ADD_TABLE_TEST(tests, adds_and_compares_exactly, pairs);
    ADD_TABLE_TEST(tests, rounds_halves_away_from_zero, roundings);
    tcase_add_test(tests, orders_nan_last);
    tcase_add_loop_test(tests, subtracting_undoes_adding, 0, 100);
}
