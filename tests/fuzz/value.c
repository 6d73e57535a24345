/* A byte for the type, a byte for the conversion, and a value: JSON, or else a string's content.
 * What is accepted must read back, from the text meant for PostgreSQL, as the same value. */
#include "lib/event/envelope.h"
#include "tests/fuzz/target.h"

#include <string.h>

static const char *const type_spellings[] = {
    "int2",         "int8",        "numeric",   "numeric(10,2)", "numeric(3,-2)", "float4",
    "float8",       "date",        "time",      "time(2)",       "timetz",        "timestamp",
    "timestamp(0)", "timestamptz", "interval",  "bool",          "uuid",          "bytea",
    "text",         "varchar(3)",  "bpchar(3)", "name",          "citext",        "jsonb",
    "hstore",       "tstzrange",   "point",     "text[]",        "numeric[]",     "date[]",
    "jsonb[]",      "bytea[]",
};

static Conversion pick_conversion(uint8_t bits, GTimeZone *zone)
{
    Conversion how = {.zone = zone, .from_debezium = bits & 1};
    how.is_addend = how.is_set_member = bits & 2;
    how.round = bits & 4;
    how.unit = (TimeUnit)(bits / 8 % (UNIT_NANOSECONDS + 1));
    how.truncation = (Truncation)(bits / 8 / (UNIT_NANOSECONDS + 1) % (TRUNCATE_MONTH + 1));
    return how;
}

static void check_round_trip(const Type *type, const Value *value, bool is_addend)
{
    g_autoptr(GString) text = g_string_new(NULL);
    type_format(text, type, value);
    g_assert(g_utf8_validate_len(text->str, text->len, NULL));
    if (type->kind == TYPE_JSON)
        yyjson_doc_free(json_parse_trusted(text->str, text->len));
    /* These are not sent to us in the form that we send on. */
    if (type->kind == TYPE_JSON || type->kind == TYPE_ARRAY)
        return;

    yyjson_val json = json_borrow_string(text->str, text->len);
    g_auto(Value) again = {0};
    g_auto(Refusal) refusal = {0};
    if (!convert(type, &(Conversion){.is_addend = is_addend}, (Field){.json = &json}, &again,
                 &refusal))
        g_error("%s %s does not read back: %s", type->sql, text->str, refusal.reason);
    g_autoptr(GString) text_again = g_string_new(NULL);
    type_format(text_again, type, &again);
    if (!g_string_equal(text, text_again))
        g_error("%s %s reads back as %s", type->sql, text->str, text_again->str);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static GTimeZone *zone;
    if (!zone) {
        zone = g_time_zone_new_identifier("America/Sao_Paulo");
        g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    }
    if (size < 2 || !g_utf8_validate_len((const char *)data + 2, size - 2, NULL))
        return 0;
    g_autoptr(Type) type = fixture_type(type_spellings[data[0] % G_N_ELEMENTS(type_spellings)]);
    Conversion how = pick_conversion(data[1], zone);

    g_autofree char *text = g_strndup((const char *)data + 2, size - 2);
    g_auto(Refusal) refusal = {0};
    g_autoptr(yyjson_doc) document = json_parse(text, size - 2, NULL, &refusal);
    yyjson_val string = json_borrow_string(text, size - 2);
    Field field = envelope_unwrap(document ? yyjson_doc_get_root(document) : &string);

    g_auto(Value) value = {0};
    if (convert(type, &how, field, &value, &refusal) && value_is_set(&value))
        check_round_trip(type, &value, how.is_addend);
    return 0;
}
