#include "lib/event/debezium.h"
#include "tests/unit/unit.h"

#define CONNECT(name) "{'name': 'org.apache.kafka.connect.data." name "'}"
#define DEBEZIUM(name) "{'name': 'io.debezium." name "'}"
#define DECIMAL(scale) \
    "{'name': 'org.apache.kafka.connect.data.Decimal', 'parameters': {'scale': '" #scale "'}}"

static const struct {
    const char *type;
    const char *schema;
    const char *json;
    const char *expected;
} cases[] = {
    {"numeric", DECIMAL(2), "'BNI='", "12.34"},
    {"numeric", DECIMAL(2), "'+y4='", "-12.34"},
    {"numeric", DECIMAL(2), "'AIA='", "1.28"},
    {"numeric", DECIMAL(2), "'/w=='", "-0.01"},
    {"numeric", DECIMAL(2), "'AA=='", "0.00"},
    {"numeric", DECIMAL(0), "'gAAAAAAAAAAA'", "-2361183241434822606848"},
    {"int4", DECIMAL(-2), "'BQ=='", "500"},
    {"numeric", DECIMAL(2), "12.34", "12.34"},
    {"numeric", DECIMAL(2), "''", "!22P02"},
    {"numeric", CONNECT("Decimal"), "'BNI='", "!22P02"},
    {"numeric", NULL, "{'scale': 2, 'value': '+y4='}", "-12.34"},
    {"numeric", NULL, "'NAN'", "NaN"},
    {"numeric(10,2)", NULL, "'12.34'", "12.34"},
    {"numeric(10,2)", NULL, "'BNI='", "!55000"},
    {"numeric(10,2)", NULL, "'1234'", "1234"},
    {"numeric", NULL, "'+123'", "!55000"},
    {"int8", NULL, "'BNI='", "!55000"},
    {"float8", NULL, "'1e10'", "!55000"},
    {"float8", NULL, "'Infinity'", "Infinity"},
    {"numeric", NULL, "'not a number'", "!22P02"},
    {"numeric(10,0)", NULL, "'1234'", "1234"},

    {"date", CONNECT("Date"), "19675", "2023-11-14"},
    {"time", CONNECT("Time"), "3723004", "01:02:03.004000"},
    {"timestamptz", CONNECT("Timestamp"), "1700000000123", "2023-11-14 22:13:20.123000+00"},
    {"date", DEBEZIUM("time.Date"), "-719163", "0001-12-31 BC"},
    {"time", DEBEZIUM("time.MicroTime"), "86400000000", "24:00:00"},
    {"time", DEBEZIUM("time.NanoTime"), "1000", "00:00:00.000001"},
    {"timestamp", DEBEZIUM("time.MicroTimestamp"), "1700000000123456",
     "2023-11-14 22:13:20.123456"},
    {"timestamp", DEBEZIUM("time.MicroTimestamp"), "9223372036825200000", "infinity"},
    {"timestamp", DEBEZIUM("time.Timestamp"), "-9223372036832400000", "-infinity"},
    {"timestamp", DEBEZIUM("time.NanoTimestamp"), "9223372036854775807", "infinity"},
    {"timestamp", NULL, "1700000000123456", "!55000"},
    {"timetz", DEBEZIUM("time.ZonedTime"), "'10:15:30Z'", "10:15:30+00:00:00"},
    {"interval", DEBEZIUM("time.MicroDuration"), "1500000", "+1 seconds +500000 microseconds"},
    {"interval", DEBEZIUM("time.MicroDuration"), "2629800000000", "!55000"},
    {"date[]", "{'items': " DEBEZIUM("time.Date") "}", "[0, null]", "{'1970-01-01',NULL}"},

    {"jsonb", DEBEZIUM("data.Json"), "'12'", "12"},
    {"jsonb", NULL, "'{oops'", "!22P02"},
    {"jsonb", NULL, "{'scale': 2, 'value': 'x'}", "{'scale':2,'value':'x'}"},
    {"hstore", NULL, "'{\\'a\\': \\'b\\'}'", "'a'=>'b'"},
    {"bit", "{'name': 'io.debezium.data.Bits', 'parameters': {'length': '10'}}", "'BQI='",
     "1000000101"},
    {"bit", NULL, "true", "1"},
    {"bit", NULL, "'BQI='", "!55000"},
    {"bytea", NULL, "'00ff00'", "!55000"},
    {"bytea", NULL, "'00ff'", "\\xd347df"},
    {"uuid", "{'type': 'bytes'}", "'oO68mZwLTvi7bWu5vTgKEQ=='",
     "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},

    {"jsonb", DECIMAL(2), "'B88='", "19.99"},
    {"jsonb", "{'items': " DECIMAL(2) "}", "['B88=', null]", "[19.99,null]"},
    {"jsonb", "{'items': " DECIMAL(2) "}", "['!']", "!22P02"},
    {"jsonb", "{'keys': " CONNECT("Date") ", 'values': " DECIMAL(2) "}", "[[0, 'B88=']]",
     "[['1970-01-01',19.99]]"},
    {"jsonb", "{'values': " DEBEZIUM("data.Json") "}", "{'a': '[1]'}", "{'a':[1]}"},
    {"jsonb", CONNECT("Timestamp"), "1700000000120", "'2023-11-14T22:13:20.12+00:00'"},
    {"text", DEBEZIUM("time.MicroTimestamp"), "0", "1970-01-01T00:00:00"},
    {"text", DECIMAL(2), "'B88='", "19.99"},
    {"text", "{'type': 'struct'}", "{'scale': 2, 'value': 'B88='}", "{'scale':2,'value':'B88='}"},
    {"hstore", "{'values': " DECIMAL(2) "}", "{'a': 'B88='}", "'a'=>'19.99'"},
    {"int8", CONNECT("Timestamp"), "1700000000120", "1700000000120"},

    {"point", NULL, "{'x': 1.5, 'y': -2, 'wkb': ''}", "(1.5,-2)"},
    {"point", NULL, "{'x': '1),(2', 'y': 3}", "!22P02"},
    {"line", NULL, "{'a': 1, 'b': -1, 'c': 0.5}", "{1,-1,0.5}"},
    {"circle", NULL, "{'center': {'x': 1, 'y': 2}, 'radius': 3}", "(1,2),3"},
    {"path", NULL, "{'wkb': 'AQIAAAD/////AAAAAAAA8D8AAAAAAAAAQA=='}", "!22P02"},
    {"path", NULL, "{'wkb': 'AQIAAAABAAAAAAAAAAAA8D8AAAAAAAAAQA=='}", "[(1,2)]"},
    {"polygon", NULL, "{'wkb': 'AQMAAAABAAAA'}", "!22P02"},
    {"geometry", NULL, "{'wkb': 'AQEAAAAAAAAAAADwPwAAAAAAAABA', 'srid': 4326}",
     "0101000020e6100000000000000000f03f0000000000000040"},
    {"geography", NULL, "{'wkb': 'AQEAACDmEAAAAAAAAAAA8D8AAAAAAAAAQA==', 'srid': 4326}",
     "0101000020e6100000000000000000f03f0000000000000040"},
    {"geometry", NULL, "{'wkb': 'AAAAAAE/8AAAAAAAAEAAAAAAAAAA', 'srid': 4326}",
     "0020000001000010e63ff00000000000004000000000000000"},
    {"ai.vector", NULL, "[1, 2.5]", "[1,2.5]"},
    {"vector[]", NULL, "[[1, 2], [3]]", "{'[1,2]','[3]'}"},
    {"sparsevec", NULL, "{'dimensions': 5, 'vector': [[1, 0.5], [3, 2]]}", "{1:0.5,3:2}/5"},
    {"int4range", NULL, "[1, 5]", "!22P02"},
};

START_TEST(undoes_each_encoding)
{
    assert_converts(cases[_i].type, &(Conversion){.from_debezium = true}, cases[_i].json,
                    cases[_i].schema, cases[_i].expected);
}
END_TEST

static const struct {
    const char *json;
    bool is_unavailable;
} placeholders[] = {
    {"'__debezium_unavailable_value'", true},
    {"['__debezium_unavailable_value']", true},
    {"'X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=='", true},
    {"['b68a35a7-17ad-35b3-af2a-ae46edb4545a']", true},
    {"{'__debezium_unavailable_value': '__debezium_unavailable_value'}", true},
    {"[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,"
     "108,117,101]",
     true},
    {"'__debezium_unavailable_value!'", false},
    {"['__debezium_unavailable_value', 'x']", false},
    {"[95]", false},
    {"null", false},
};

START_TEST(knows_each_toast_placeholder)
{
    g_autoptr(yyjson_doc) document = fixture_document(placeholders[_i].json);
    ck_assert_int_eq(debezium_is_unavailable(yyjson_doc_get_root(document)),
                     placeholders[_i].is_unavailable);
}
END_TEST

void add_connect_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, undoes_each_encoding, cases);
    ADD_TABLE_TEST(tests, knows_each_toast_placeholder, placeholders);
}
