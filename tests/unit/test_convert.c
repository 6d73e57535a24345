#include "tests/unit/unit.h"

void assert_converts(const char *type_spelling, const Conversion *how, const char *json,
                     const char *schema, const char *expected)
{
    g_autoptr(Type) type = fixture_type(type_spelling);
    g_autoptr(yyjson_doc) document = fixture_document(json);
    g_autoptr(yyjson_doc) schema_document = fixture_document(schema);
    Field field = {yyjson_doc_get_root(document), yyjson_doc_get_root(schema_document)};

    g_auto(Value) value = {0};
    g_auto(Refusal) refusal = {0};
    g_autoptr(GString) text = g_string_new(NULL);
    if (!convert(type, how, field, &value, &refusal))
        g_string_printf(text, "!%s", refusal.sqlstate);
    else if (value_is_set(&value))
        type_format(text, type, &value);
    else
        g_string_assign(text, "NULL");
    g_autofree char *wanted = fixture_json(expected);
    ck_assert_msg(g_str_equal(text->str, wanted), "%s as %s gives %s, not %s", json, type_spelling,
                  text->str, wanted);
}

#define UUID "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"

static const struct {
    const char *type;
    const char *json;
    const char *expected;
    Conversion how;
} cases[] = {
    {"numeric(5,1)", "1.25", "!22003", {.is_order = true}},
    {"numeric(5,1)", "1.20", "1.2", {.is_order = true}},
    {"numeric(5,1)", "1.25", "1.3", {.is_order = true, .round = true}},
    {"float4", "16777217", "!22003", {.is_order = true}},
    {"float4", "1700000100", "!22003", {.is_order = true}},
    {"float4", "16777216", "16777216", {.is_order = true}},
    {"float4", "0.5000000000", "0.5", {.is_order = true}},
    {"float8", "9007199254740993", "!22003", {.is_order = true}},
    {"float8", "-0.000000000000000000", "-0", {.is_order = true}},
    {"time(0)", "'10:00:00.4'", "!22003", {.is_order = true}},
    {"date", "'2027-01-31T10:00Z'", "!22003", {.is_order = true}},
    {"date", "'2027-01-31'", "2027-01-31", {.is_order = true}},

    {"int4", "null", "NULL"},
    {"int4", "' 12 '", "12"},
    {"int4", "12.0", "12"},
    {"int4", "1.2e1", "12"},
    {"int4", "12.5", "!22P02"},
    {"int4", "12.5", "13", {.round = true}},
    {"int4", "2147483648", "!22003"},
    {"int4", "2147483648", "2147483648", {.is_addend = true}},
    {"int4", "1e999999", "!22003"},
    {"int4", "'NaN'", "!22003"},
    {"int4", "''", "!22P02"},
    {"int4", "true", "!22P02"},
    {"int4", "[1]", "!22P02"},
    {"int2", "-32768", "-32768"},
    {"int2", "-32769", "!22003"},
    {"int8", "9007199254740993", "9007199254740993"},
    {"int8", "9223372036854775808", "!22003"},

    {"numeric", "12345678901234567890.12", "12345678901234567890.12"},
    {"numeric", "'nan'", "NaN"},
    {"numeric", "'-Infinity'", "-Infinity"},
    {"numeric", "'NaN'", "!22003", {.is_addend = true}},
    {"numeric(4,2)", "1.005", "1.01"},
    {"numeric(4,2)", "99.995", "!22003"},
    {"numeric(4,2)", "'inf'", "!22003"},
    {"numeric(4,2)", "0.004", "!22003", {.is_addend = true}},
    {"numeric(4,2)", "0.500", "0.50", {.is_addend = true}},
    {"numeric(4,2)", "0.005", "0.01", {.is_addend = true, .round = true}},
    {"numeric(2,-2)", "1250", "1300"},
    {"numeric(2,-2)", "9950", "!22003"},
    {"numeric(2,4)", "0.01", "!22003"},

    {"float8", "0.1", "0.1"},
    {"float8", "0.30000000000000004", "0.30000000000000004"},
    {"float8", "'Infinity'", "Infinity"},
    {"float8", "1e309", "!22003"},
    {"float8", "1e-400", "!22003"},
    {"float8", "'0x10'", "!22P02"},
    {"float8", "'1,5'", "!22P02"},
    {"float4", "16777217", "16777216"},
    {"float4", "1e39", "!22003"},

    {"bool", "true", "true"},
    {"bool", "'Off'", "false"},
    {"bool", "1", "true"},
    {"bool", "2", "!22P02"},

    {"uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", UUID},
    {"uuid", "'{a0eebc999c0b4ef8bb6d6bb9bd380a11}'", UUID},
    {"uuid", "'" UUID "-'", "!22P02"},
    {"uuid", "'" UUID "00'", "!22P02"},
    {"uuid", "'a0eebc99'", "!22P02"},

    {"bytea", "'AP8='", "\\x00ff"},
    {"bytea", "'_-8'", "\\xffef"},
    {"bytea", "'\\\\x00FF'", "\\x00ff"},
    {"bytea", "''", "\\x"},
    {"bytea", "'\\\\x0'", "!22P02"},
    {"bytea", "'a b'", "!22P02"},
    {"bytea", "12", "!22P02"},

    {"text", "' x '", " x "},
    {"text", "1.50", "1.50"},
    {"text", "{'a': [1]}", "{'a':[1]}"},
    {"text", "'x\\u0000y'", "!22021"},
    {"varchar(3)", "'żół'", "żół"},
    {"varchar(3)", "'żółw'", "!22001"},
    {"bpchar(3)", "'ab    '", "ab"},
    {"mood", "'happy'", "happy"},
    {"mood", "{}", "!22P02"},

    {"timestamptz", "'2024-01-01T02:00:00+02:00'", "2024-01-01 00:00:00+00"},
    {"timestamptz", "1700000000", "!22007"},
    {"timestamptz", "1700000000.5", "2023-11-14 22:13:20.500000+00", {UNIT_SECONDS}},
    {"timestamp", "'1700000000123'", "2023-11-14 22:13:20.123000", {UNIT_MILLISECONDS}},
    {"timestamp", "1700000000123456789", "2023-11-14 22:13:20.123457", {UNIT_NANOSECONDS}},
    {"timestamp", "-9223372036854775808", "!22003", {UNIT_MICROSECONDS}},
    {"timestamp", "1e30", "!22003", {UNIT_SECONDS}},
    {"timestamp(0)", "'2024-01-01T00:00:00.5'", "2024-01-01 00:00:01"},
    {"date", "'2024-01-01T01:00:00+02:00'", "2023-12-31"},
    {"date", "'2024-01-01+02:00'", "2024-01-01"},
    {"date", "-1", "1969-12-31", {UNIT_DAYS}},
    {"date", "'infinity'", "infinity"},
    {"time", "'12:30'", "12:30:00"},
    {"time", "'01:00:00+02:00'", "23:00:00"},
    {"time", "'12'", "!22007"},
    {"time", "86400001", "!22003", {UNIT_MILLISECONDS}},
    {"timetz", "'12:30:00-05:30'", "12:30:00-05:30:00"},
    {"interval", "'P1DT2H'", "P1DT2H"},
    {"interval", "-1500", "-1 seconds -500000 microseconds", {UNIT_MILLISECONDS}},
    {"interval", "5", "!22007"},
    {"tstzrange", "'[2024-01-01T02:00+02,)'", "[2024-01-01 00:00:00+00,)"},
    {"tstzrange", "'empty'", "empty"},
    {"tstzrange", "'[01/02/2027,)'", "!22007"},

    {"jsonb", "{'n': 1.10, 'big': 12345678901234567890}", "{'n':1.10,'big':12345678901234567890}"},
    {"jsonb", "'[1, 2]'", "[1, 2]"},
    {"jsonb", "'12'", "'12'"},
    {"jsonb", "'{oops'", "'{oops'"},
    {"jsonb", "{'a': '\\u0000'}", "!22021"},
    {"jsonb", "'\\\\u0000'", "'\\\\u0000'"},
    {"hstore", "{'a': 1, 'b': null}", "'a'=>'1','b'=>NULL"},
    {"hstore", "[]", "!22P02"},

    {"text[]", "['a,b', null, 'NULL', 'q\\'\\\\']", "{'a,b',NULL,'NULL','q\\'\\\\'}"},
    {"text[]", "[]", "{}"},
    {"text[]", "'{a,b}'", "{a,b}"},
    {"text[]", "'{a,b}'", "!22P02", {.is_set_member = true}},
    {"int4[]", "[[1, 2], ['3', 4.0]]", "{{'1','2'},{'3','4'}}"},
    {"int4[]", "[[1]]", "!22000", {.is_set_member = true}},
    {"int4[]", "[1.5]", "!22P02"},
    {"varchar(1)[]", "['ab']", "!22001"},
    {"bytea[]", "['AP8=']", "{'\\\\x00ff'}"},
    {"jsonb[]", "[[1], {}]", "{'[1]','{}'}"},
    {"date[]", "'{01/02/2027}'", "!22P02"},
};

START_TEST(converts_exactly_or_refuses)
{
    assert_converts(cases[_i].type, &cases[_i].how, cases[_i].json, NULL, cases[_i].expected);
}
END_TEST

static const struct {
    const char *type;
    const char *json;
    const char *expected;
} days_in_warsaw[] = {
    {"date", "'2024-06-30T22:30:00Z'", "2024-07-01"},
    {"date", "'2024-06-30'", "2024-06-30"},
    {"timestamptz", "'2024-06-30T22:30:00Z'", "2024-06-30 22:00:00+00"},
    {"timestamptz", "'infinity'", "infinity"},
};

START_TEST(truncates_to_the_zones_day)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier("Europe/Warsaw");
    assert_converts(days_in_warsaw[_i].type,
                    &(Conversion){.truncation = TRUNCATE_DAY, .zone = zone},
                    days_in_warsaw[_i].json, NULL, days_in_warsaw[_i].expected);
}
END_TEST

void add_convert_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, converts_exactly_or_refuses, cases);
    ADD_TABLE_TEST(tests, truncates_to_the_zones_day, days_in_warsaw);
}
