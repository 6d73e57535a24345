#include "lib/value/patch.h"
#include "tests/unit/unit.h"

static void assert_list(const Value *list, const char *expected)
{
    g_auto(Value) wanted = fixture_list(expected);
    ck_assert_int_eq(value_is_set(list), value_is_set(&wanted));
    if (expected)
        ck_assert_msg(list->length == wanted.length &&
                          memcmp(list->bytes, wanted.bytes, wanted.length) == 0,
                      "%s is not %s", list->bytes, expected);
}

static const struct {
    const char *document;
    const char *patches;
    const char *expected;
} applications[] = {
    /* The examples of RFC 7396, appendix A. */
    {"{'a':'b'}", "{'a':'c'}", "{'a':'c'}"},
    {"{'a':'b'}", "{'b':'c'}", "{'a':'b','b':'c'}"},
    {"{'a':'b'}", "{'a':null}", "{}"},
    {"{'a':'b','b':'c'}", "{'a':null}", "{'b':'c'}"},
    {"{'a':['b']}", "{'a':'c'}", "{'a':'c'}"},
    {"{'a':'c'}", "{'a':['b']}", "{'a':['b']}"},
    {"{'a':{'b':'c'}}", "{'a':{'b':'d','c':null}}", "{'a':{'b':'d'}}"},
    {"{'a':[{'b':'c'}]}", "{'a':[1]}", "{'a':[1]}"},
    {"['a','b']", "['c','d']", "['c','d']"},
    {"{'a':'b'}", "['c']", "['c']"},
    {"{'a':'foo'}", "null", NULL},
    {"{'a':'foo'}", "'bar'", "'bar'"},
    {"{'e':null}", "{'a':1}", "{'a':1,'e':null}"},
    {"[1,2]", "{'a':'b','c':null}", "{'a':'b'}"},
    {"{}", "{'a':{'bb':{'ccc':null}}}", "{'a':{'bb':{}}}"},

    {NULL, "{'a':1,'b':null}", "{'a':1}"},
    {"{'a':1.10}", "{'b':12345678901234567890.12}", "{'a':1.10,'b':12345678901234567890.12}"},
    {"{'a':{'x':1}}", "{'a':null}|{'a':{'y':2}}", "{'a':{'y':2}}"},
    {"{'a':1}", "null|{'b':2}", "{'b':2}"},
    /* Of a repeated member the last counts, as in jsonb. */
    {"{'a':{'x':1}}", "{'a':null,'a':{'y':2}}", "{'a':{'x':1,'y':2}}"},
    {"{'a':{'x':1}}", "{'b':0}|{'a':{'y':2},'a':{'z':3}}", "{'a':{'x':1,'z':3},'b':0}"},
};

START_TEST(applies_the_same_whether_compacted_or_not)
{
    g_auto(Value) patches = fixture_list(applications[_i].patches);
    for (int round = 0; round < 2; round++) {
        g_auto(Value) document = fixture_list(applications[_i].document);
        patch_apply(&document, &patches);
        assert_list(&document, applications[_i].expected);
        patch_compact(&patches);
    }
}
END_TEST

static const struct {
    const char *patches;
    const char *expected;
} compactions[] = {
    {"{'a':1}|{'b':null}|{'a':2}", "{'a':2,'b':null}"},
    {"{'a':{'x':1}}|{'a':{'y':null}}", "{'a':{'x':1,'y':null}}"},
    {"{'a':1}|5", "5"},
    {"{'a':null}|{'a':{'y':2}}|{'b':1}", "{'a':null}|{'a':{'y':2},'b':1}"},
    {"[]|{'a':1}", "[]|{'a':1}"},
};

START_TEST(joins_only_what_one_patch_can_say)
{
    g_auto(Value) patches = fixture_list(compactions[_i].patches);
    patch_compact(&patches);
    assert_list(&patches, compactions[_i].expected);
}
END_TEST

void add_patch_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, applies_the_same_whether_compacted_or_not, applications);
    ADD_TABLE_TEST(tests, joins_only_what_one_patch_can_say, compactions);
}
