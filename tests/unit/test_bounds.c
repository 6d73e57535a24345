#include "lib/value/number.h"
#include "tests/unit/unit.h"

/* The expressions are as pg_get_expr() printed them on PostgreSQL 15. Each has the numbers and
 * ranges that it lets through, and those that it may not. */
static const struct {
    const char *name;
    const char *type;
    const char *expression;
    const char *holds;
    const char *breaks;
} cases[] = {
    {"n", "int4", "(n >= 0)", "0 0:9", "-1 -1:9"},
    {"n", "int4", "((n >= '-5'::integer) AND (n <= 10))", "-5:10", "-6 11 0:11"},
    {"n", "int4", "(0 < n)", "1", "0"},
    {"n", "int4", "(n = ANY (ARRAY[1, 2, 5]))", "1 2 5", "3 2:5"},
    {"n", "int4", "(n <> ALL (ARRAY[1, 2]))", "0 3:9", "1 2 0:3"},
    {"n", "int4", "(NOT ((n < 0) OR (n > 9)))", "0:9", "-1 10"},
    {"n", "int4", "((n IS NULL) OR (n >= 0))", "0", "-1"},
    {"n", "int4", "((n >= 0) AND (n <= o))", "0:999", "-1"},
    {"n", "int4", "((n < 2) OR (n > 4))", "1 5:9", "2 4 1:5"},
    {"n", "int4", "((n >= 0) AND (n < 100) AND (n <> 50))", "0:49 99", "-1 50 100 49:51"},
    {"n", "int4", "(((n >= 9) AND (n <= 1)) OR ((n >= 1) AND (n <= 9)))", "1:9", "0 10"},
    {"n", "int4", "((n)::numeric >= 0.5)", "1", "0"},
    {"Big N", "int8", "(\"Big N\" <= '5000000000'::bigint)", "5000000000", "5000000001"},
    {"d", "int4", "((d)::integer < 100)", "99", "100"},
    {"p", "numeric", "(p >= (0)::numeric)", "0.00", "-0.01"},
    {"p", "numeric", "(p > '-1.5'::numeric)", "-1.49", "-1.50"},
    {"p", "numeric", "(p = ANY (ARRAY[(1)::numeric, 2.5]))", "1.00 2.50", "2"},
    {"f", "float8", "(f <= (0.1)::double precision)", "0.1", "0.11"},

    /* These are left to PostgreSQL. */
    {"n", "int4", "((n >= 0) OR (t = 'a AND b) OR'::text))", "-9:9", ""},
    {"n", "int4", "(NOT ((n >= 0) AND (t = 'x'::text)))", "-9:9", ""},
    {"n", "int4", "((n + 1) > 0)", "-9:9", ""},
    {"n", "int4", "((n > 0) = (o > 0))", "-9:9", ""},
    {"n", "int4", "((n > 0) IS NOT TRUE)", "-9:9", ""},
    {"n", "int4", "((n)::numeric(3,-1) >= (10)::numeric)", "-9:9", ""},
    {"n", "int4", "\nCASE\n    WHEN (t = 'x'::text) THEN (n > 0)\n    ELSE true\nEND", "-9:9", ""},
    {"o", "int4", "(n >= 0)", "-9:9", ""},
    {"p", "numeric", "((p)::integer >= 1)", "-9:9", ""},
    {"p", "numeric", "(p <> 'NaN'::numeric)", "-9:9", ""},
    {"r", "float4", "(r <= (0.1)::real)", "-9:9", ""},
};

static void assert_ranges(const Bounds *bounds, const char *ranges, bool may_break)
{
    g_auto(GStrv) list = g_strsplit(ranges, " ", -1);
    for (GStrv range = list; *range; range++) {
        const char *colon = strchr(*range, ':');
        const char *last = colon ? colon + 1 : *range;
        g_auto(Value) low = {0};
        g_auto(Value) high = {0};
        number_parse(&low, *range, strcspn(*range, ":"));
        number_parse(&high, last, strlen(last));
        ck_assert_msg((bounds_find_broken(bounds, &low, &high) != NULL) == may_break,
                      "wrong about %s", *range);
    }
}

START_TEST(understands_comparisons_with_constants)
{
    g_autoptr(Table) table = table_new("t");
    Column *column = table_add_column(table, cases[_i].name, fixture_type(cases[_i].type));
    if (g_str_equal(cases[_i].type, "int4")) {
        g_free(column->type->sql);
        column->type->sql = g_strdup("integer");
    }
    table_add_check(table, "t_check", cases[_i].expression, NULL);
    Bounds *bounds = bounds_new(table, column);
    assert_ranges(bounds, cases[_i].holds, false);
    assert_ranges(bounds, cases[_i].breaks, true);
    bounds_free(bounds);
}
END_TEST

START_TEST(names_the_broken_check_of_table_or_domain)
{
    g_autoptr(Table) table = table_new("t");
    const Column *column = table_add_column(table, "n", fixture_type("int4"));
    table_add_check(table, "of_another_column", "(VALUE > 5)", "o");
    table_add_check(table, "of_domain", "(VALUE > 0)", "n");
    table_add_check(table, "of_table", "(n < 2)", NULL);
    Bounds *bounds = bounds_new(table, column);
    const char *const expected[] = {"of_domain", NULL, "of_table"};
    for (int i = 0; i < 3; i++) {
        const Value number = {.kind = VALUE_EXACT, .integer = i};
        const Check *broken = bounds_find_broken(bounds, &number, &number);
        ck_assert_pstr_eq(broken ? broken->name : NULL, expected[i]);
    }
    bounds_free(bounds);
}
END_TEST

void add_bounds_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, understands_comparisons_with_constants, cases);
    tcase_add_test(tests, names_the_broken_check_of_table_or_domain);
}
