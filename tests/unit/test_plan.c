#include "tests/unit/unit.h"

#define ADDS(...) .merge[RULE_ADD] = NAMES(__VA_ARGS__)

static const struct {
    Setup setup;
    const char *setting;
    const char *words;
} mistakes[] = {
    {{"id int8, likes int4", {ADDS("like")}}, "merge.add", "did you mean \"likes\""},
    {{"id int8, n int4", {ADDS("quantity")}}, "merge.add", "it has id, n"},
    {{"id int8, n text", {ADDS("n")}}, "merge.add", "needs a number"},
    {{"id int8, n int4", {ADDS("id")}}, "merge.add", "part of the key"},
    {{"id int8, n int4", {ADDS("n", "n")}}, "merge.add", "listed already"},
    {{"id int8, n int4 COMPUTED", {ADDS("n")}}, "merge.add", "generated"},
    {{"id int8, n int4 IDENTITY", {ADDS("n")}}, "merge.add", "GENERATED ALWAYS"},
    {{"id int8, n int4", {ADDS("n"), .version = "n"}}, "merge.add", "the version"},
    {{"id int8, n int4", {ADDS("n"), .ids_column = "n"}}, "merge.add", "filled by ids"},
    {{"id int8, n int4", {ADDS("n"), .order = "n"}}, "merge.add", "highest value"},
    {{"id int8, a text", {.merge[RULE_MAX] = NAMES("a")}}, "merge.max", "number, date or time"},
    {{"id int8, a text", {.merge[RULE_TOUCH] = NAMES("a")}}, "merge.touch", "a date or time"},
    {{"id int8, a text", {.merge[RULE_PATCH] = NAMES("a")}}, "merge.patch", "jsonb"},
    {{"id int8, a jsonb[]", {.merge[RULE_UNION] = NAMES("a")}}, "merge.union", "an array"},
    {{"id int8, a text", {.order = "a"}}, "order", "number, date or time"},
    {{"id int8, v text", {.version = "v"}}, "version", "needs an integer"},
    {{"id int8, lock_version int4"}, "table", "version = \"lock_version\""},
    {{"id int8", .has_no_index = true}, "table", "no primary key"},
    {{"id int8", {.key = NAMES("id")}, .has_no_index = true}, "key", "no unique index"},
    {{"id int8, n int4", .fields = {{"n", "/x"}}}, "fields.0.column", "only have a default"},
    {{"id int8", .fields = {{"id", .default_sql = "1"}}}, "fields.0.column", "take a default"},
    {{"id int8", .fields = {{"id", .unit = UNIT_DAYS}}}, "fields.0.column", "unit does not"},
    {{"id time", .fields = {{"id", .truncate = TRUNCATE_DAY}}}, "fields.0.column", "truncate"},
    {{"id text", .fields = {{"id", .round = true}}}, "fields.0.column", "round does not"},
    {{"id int8, n int4", {ADDS("n")}, {{"id", "/k"}, {"n", .value = "1.5"}}},
     "fields.1.column",
     "not a whole number"},
    {{"id int8, n int4", {.merge[RULE_COUNT] = NAMES("n")}, {{"n", "/x"}}},
     "fields.0.column",
     "use add"},
    {{"id int8", {.format = FORMAT_DEBEZIUM}, {{"id", "/after/post_id"}}}, "delete", "= false"},
    {{"id int8", {.format = FORMAT_DEBEZIUM}, {{"id", "/after/id/0"}}}, "delete", "= false"},
    {{"at date", {.format = FORMAT_DEBEZIUM}, {{"at", .truncate = TRUNCATE_DAY}}},
     "delete",
     "= false"},
    {{"id int8", {.ignore_fields = NAMES("id")}}, "ignore_fields", "feeds the key"},
};

START_TEST(names_the_setting_and_the_remedy)
{
    g_autoptr(Fixture) fixture = fixture_new(&mistakes[_i].setup);
    ck_assert_ptr_null(fixture->plan);
    ck_assert_uint_eq(fixture->problems->len, 1);
    const Problem *problem = fixture->problems->pdata[0];
    ck_assert_str_eq(problem->setting, mistakes[_i].setting);
    ck_assert_msg(strstr(problem->message, mistakes[_i].words), "%s", problem->message);
}
END_TEST

START_TEST(reports_every_mistake_at_once)
{
    g_autoptr(Fixture) fixture =
        fixture_new(&(Setup){"id int8, a text, version int4", {ADDS("a", "b")}});
    ck_assert_uint_eq(fixture->problems->len, 3);
}
END_TEST

static const struct {
    Setup setup;
    const char *columns;
    guint warnings;
} plans[] = {
    {{"id int8 IDENTITY"}, "id:key "},
    {{"id int8, version int4", {.version = ""}}, "id:key "},
    {{"id int8, a text, b text", {.key = NAMES("b", "a")}}, "b:key a:key "},
    {{"id int8, at date, a text, n int4, g int4 COMPUTED, s int4 IDENTITY, v int4",
      {ADDS("n"), .merge[RULE_LAST] = NAMES("*"), .order = "at", .version = "v"}},
     "id:key n:add a:last at:max "},
    {{"id int8, version int4", {.merge[RULE_LAST] = NAMES("*"), .format = FORMAT_DEBEZIUM}},
     "id:key version:last "},
    {{"id int8", {.format = FORMAT_DEBEZIUM}, {{"id", "/after/ID"}}}, "id:key "},
    {{"id text", {.format = FORMAT_DEBEZIUM}, {{"id", "/source/schema"}}}, "id:key "},
    {{"id int8", {.format = FORMAT_DEBEZIUM, .never_deletes = true}, {{"id", "/after/post_id"}}},
     "id:key "},
    {{"id int8, a text NOT_NULL"}, "id:key ", 1},
    {{"id int8, a text NOT_NULL DEFAULT"}, "id:key "},
    {{"id int8, a text NOT_NULL", {.missing = MISSING_IGNORE}}, "id:key "},
    {{"id int8, a text NOT_NULL", .fields = {{"a", .default_sql = "now()"}}}, "id:key "},
};

START_TEST(binds_columns_to_rules)
{
    g_autoptr(Fixture) fixture = fixture_new(&plans[_i].setup);
    const Plan *plan = fixture->plan;
    ck_assert_ptr_nonnull(plan);
    g_autoptr(GString) columns = g_string_new(NULL);
    for (size_t i = 0; i < plan->column_count; i++)
        g_string_append_printf(columns, "%s:%s ", plan->columns[i].column->name,
                               rule_name(plan->columns[i].rule));
    ck_assert_str_eq(columns->str, plans[_i].columns);
    ck_assert_uint_eq(fixture->problems->len, plans[_i].warnings);
}
END_TEST

void add_plan_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, names_the_setting_and_the_remedy, mistakes);
    tcase_add_test(tests, reports_every_mistake_at_once);
    ADD_TABLE_TEST(tests, binds_columns_to_rules, plans);
}
