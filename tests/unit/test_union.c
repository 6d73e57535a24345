#include "lib/value/array.h"
#include "tests/unit/unit.h"

static const struct {
    const char *element_type;
    const char *array;
    const char *more;
    const char *expected;
} cases[] = {
    {"text", NULL, "{'b','a','b'}", "{'b','a'}"},
    {"text", NULL, "{}", "{}"},
    {"text", NULL, "{'b'}|{}|{'a','b'}", "{'b','a'}"},
    {"text", "{}", "{'a'}", "{'a'}"},
    {"text", "{'a','a'}", "{'b','a'}", "{'a','a','b'}"},
    {"text", "{'a'}", "{'A',''}", "{'a','A',''}"},
    {"text", "{NULL}", "{'NULL',NULL}", "{NULL,'NULL'}"},
    {"text", "{'a\\',\\'b'}", "{'b','a\\',\\'b','\\\\'}", "{'a\\',\\'b','b','\\\\'}"},
    {"citext", "{'Ab'}", "{'aB','c'}", "{'Ab','c'}"},
    {"numeric", "{'1.0','10'}", "{'1','10.00','100'}", "{'1.0','10','100'}"},
};

START_TEST(appends_the_elements_that_are_lacking)
{
    g_autoptr(Type) element_type = fixture_type(cases[_i].element_type);
    g_auto(Value) array = fixture_list(cases[_i].array);
    g_auto(Value) more = fixture_list(cases[_i].more);
    g_autofree char *expected = fixture_json(cases[_i].expected);
    array_union(&array, &more, element_type);
    ck_assert_str_eq(array.bytes, expected);
}
END_TEST

void add_union_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, appends_the_elements_that_are_lacking, cases);
}
