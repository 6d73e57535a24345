/* The encodings of Kafka Connect's and Debezium's logical types. */
#include "lib/event/converters.h"
#include "lib/value/number.h"

#include <string.h>

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

/* Debezium counts a month as a twelfth of 365.25 days. */
#define DEBEZIUM_MONTH_US 2629800e6

#define BASE64_DIGITS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+/="

enum {
    UNMISTAKABLE_HEX_LENGTH = 16
};

static const Logical logical_types[] = {
    {CONNECT "Decimal", LOGICAL_DECIMAL},
    {CONNECT "Date", LOGICAL_COUNT, UNIT_DAYS, TYPE_DATE},
    {CONNECT "Time", LOGICAL_COUNT, UNIT_MILLISECONDS, TYPE_TIME},
    {CONNECT "Timestamp", LOGICAL_COUNT, UNIT_MILLISECONDS, TYPE_TIMESTAMPTZ},
    {DEBEZIUM "data.VariableScaleDecimal", LOGICAL_VARIABLE_DECIMAL},
    {DEBEZIUM "data.Json", LOGICAL_JSON},
    {DEBEZIUM "data.Bits", LOGICAL_BITS},
    {DEBEZIUM "time.Date", LOGICAL_COUNT, UNIT_DAYS, TYPE_DATE},
    {DEBEZIUM "time.Time", LOGICAL_COUNT, UNIT_MILLISECONDS, TYPE_TIME},
    {DEBEZIUM "time.MicroTime", LOGICAL_COUNT, UNIT_MICROSECONDS, TYPE_TIME},
    {DEBEZIUM "time.NanoTime", LOGICAL_COUNT, UNIT_NANOSECONDS, TYPE_TIME},
    {DEBEZIUM "time.Timestamp", LOGICAL_COUNT, UNIT_MILLISECONDS, TYPE_TIMESTAMP},
    {DEBEZIUM "time.MicroTimestamp", LOGICAL_COUNT, UNIT_MICROSECONDS, TYPE_TIMESTAMP},
    {DEBEZIUM "time.NanoTimestamp", LOGICAL_COUNT, UNIT_NANOSECONDS, TYPE_TIMESTAMP},
    {DEBEZIUM "time.MicroDuration", LOGICAL_COUNT, UNIT_MICROSECONDS, TYPE_INTERVAL},
    {DEBEZIUM "time.NanoDuration", LOGICAL_COUNT, UNIT_NANOSECONDS, TYPE_INTERVAL},
};

const Logical *connect_logical(yyjson_val *schema)
{
    static const Logical none = {0};
    const char *name = yyjson_get_str(yyjson_obj_get(schema, "name"));
    for (size_t i = 0; name && i < G_N_ELEMENTS(logical_types); i++)
        if (g_str_equal(name, logical_types[i].name))
            return &logical_types[i];
    return &none;
}

#define ANY_INSTANT (1U << TYPE_DATE | 1U << TYPE_TIMESTAMP | 1U << TYPE_TIMESTAMPTZ)

/* What Debezium sends for an infinity, depending on its precision and handling modes. */
static const struct {
    unsigned kinds;
    const char *positive;
    const char *negative;
} infinities[] = {
    {ANY_INSTANT, "9223372036854775807", "-9223372036854775808"},
    {ANY_INSTANT, "9223372036825200000", "-9223372036832400000"},
    {ANY_INSTANT, "+292278994-08-16T23:00:00Z", "-292275055-05-16T23:00:00Z"},
    {ANY_INSTANT, "+5877611-06-21Z", "-5877611-06-22Z"},
    {1U << TYPE_DATE, "2146033979", "-2147472691"},
    {1U << TYPE_NUMERIC, "POSITIVE_INFINITY", "NEGATIVE_INFINITY"},
};

/* PostgreSQL's spelling of the infinity that `json` stands for, or NULL. */
static const char *find_infinity(const Type *type, const Conversion *how, yyjson_val *json)
{
    /* In seconds, the count for an infinite date is a day in 2038. */
    if (how->unit == UNIT_SECONDS)
        return NULL;
    size_t length = 0;
    const char *text = json_scalar(json, &length);
    for (size_t i = 0; text && i < G_N_ELEMENTS(infinities); i++) {
        bool is_negative = *text == '-' || *text == 'N';
        if (infinities[i].kinds >> type->kind & 1 &&
            g_str_equal(text, is_negative ? infinities[i].negative : infinities[i].positive))
            return is_negative ? "-infinity" : "infinity";
    }
    return NULL;
}

/* A number, which may be in a string; `otherwise` if it is missing. */
static int64_t get_integer(yyjson_val *object, const char *name, int64_t otherwise)
{
    size_t length = 0;
    const char *text = json_scalar(yyjson_obj_get(object, name), &length);
    return text ? g_ascii_strtoll(text, NULL, 10) : otherwise;
}

static bool decode_base64(yyjson_val *json, Value *bytes)
{
    return yyjson_is_str(json) && convert_base64(yyjson_get_str(json), yyjson_get_len(json), bytes);
}

static bool convert_string(const Type *type, const Conversion *how, const char *text, Value *out,
                           Refusal *refusal)
{
    yyjson_val json = json_borrow_string(text, strlen(text));
    return convert_plain(type, how, (Field){.json = &json}, out, refusal);
}

static bool convert_decimal(const Type *type, const Conversion *how, yyjson_val *unscaled,
                            int64_t scale, Value *out, Refusal *refusal)
{
    g_auto(Value) bytes = {0};
    g_auto(Value) number = {0};
    if (!decode_base64(unscaled, &bytes) ||
        number_from_bytes(&number, (uint8_t *)bytes.bytes, bytes.length, scale) != NUMBER_OK)
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not a valid Connect decimal with its scale");
    g_autoptr(GString) text = g_string_new(NULL);
    number_format(text, &number);
    return convert_string(type, how, text->str, out, refusal);
}

/* The bytes are little-endian. A column of no fixed length has no leading zeros. */
static bool convert_bits(const Type *type, const Conversion *how, Field field, Value *out,
                         Refusal *refusal)
{
    if (yyjson_is_bool(field.json))
        return convert_string(type, how, yyjson_get_bool(field.json) ? "1" : "0", out, refusal);
    if (!field.schema)
        return refuse_connector("base64 bits have no length without their schema",
                                "value.converter.schemas.enable=true", refusal);
    g_auto(Value) bytes = {0};
    if (!decode_base64(field.json, &bytes))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not base64");
    int64_t length = get_integer(yyjson_obj_get(field.schema, "parameters"), "length", -1);
    if (length < 0 || length > JSON_MAX_BYTES ||
        (type->kind == TYPE_BITS && strstr(type->sql, "varying")))
        return REFUSE(refusal, SQLSTATE_BAD_DATA,
                      "Debezium drops the leading zeros of a bit string of no fixed length");
    g_autoptr(GString) bits = g_string_new(NULL);
    while (length-- > 0) {
        bool set = length / 8 < bytes.length && (uint8_t)bytes.bytes[length / 8] >> length % 8 & 1;
        g_string_append_c(bits, set ? '1' : '0');
    }
    return convert_string(type, how, bits->str, out, refusal);
}

static bool convert_count(const Type *type, Conversion how, const Logical *logical, Field field,
                          Value *out, Refusal *refusal)
{
    if (logical->kind == LOGICAL_COUNT)
        how.unit = logical->unit;
    if (logical->counts == TYPE_INTERVAL && logical->unit == UNIT_MICROSECONDS &&
        ABS(g_ascii_strtod(yyjson_get_raw(field.json), NULL)) >= DEBEZIUM_MONTH_US)
        return refuse_connector("a count of microseconds loses an interval's months",
                                "interval.handling.mode=string", refusal);
    return convert_plain(type, &how, field, out, refusal);
}

/* A column of text or JSON gives no meaning to an encoding, so it takes the value written out. */
static bool convert_written_out(const Type *type, Field field, Value *out, Refusal *refusal)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!connect_append_json(text, field, refusal))
        return false;
    g_autoptr(yyjson_doc) plain = json_parse(text->str, text->len, NULL, refusal);
    return plain && convert_plain(type, &(Conversion){0},
                                  (Field){.json = yyjson_doc_get_root(plain)}, out, refusal);
}

static bool consists_of(yyjson_val *json, const char *characters)
{
    const char *text = yyjson_get_str(json);
    return text && *text && strspn(text, characters) == yyjson_get_len(json);
}

/* Debezium sends a decimal of fixed scale as base64 unless told otherwise. Digits alone could be
 * either, but base64 hardly ever is, so such a connector has been found out long before. */
static bool is_bare_connect_decimal(yyjson_val *json)
{
    return yyjson_get_len(json) % 4 == 0 && consists_of(json, BASE64_DIGITS) &&
           !consists_of(json, G_CSET_DIGITS) && !yyjson_equals_str(json, "Infinity");
}

/* Under binary.handling.mode=hex. Connect pads its base64 to a multiple of four characters. */
static bool is_bare_hex(Field field)
{
    size_t length = yyjson_get_len(field.json);
    return consists_of(field.json, G_CSET_DIGITS "abcdef") && length % 2 == 0 &&
           (length % 4 || length >= UNMISTAKABLE_HEX_LENGTH) &&
           !yyjson_equals_str(yyjson_obj_get(field.schema, "type"), "bytes");
}

static bool takes_numbers(const Type *type)
{
    return type_is_number(type) || type->kind == TYPE_MONEY;
}

/* Refuses what Debezium has written in a form that cannot be read with certainty. */
static bool check_connector(const Type *type, Field field, Refusal *refusal)
{
    if (takes_numbers(type) && !field.schema && is_bare_connect_decimal(field.json))
        return refuse_connector("a base64 decimal has no scale without its schema",
                                "decimal.handling.mode=string or schemas.enable=true", refusal);
    if (type->kind == TYPE_BYTEA && is_bare_hex(field))
        return refuse_connector("hex cannot be told from base64", "binary.handling.mode=bytes",
                                refusal);
    if (type_is_time(type) && yyjson_is_obj(field.json))
        return refuse_connector("a structured time is not read", "time.precision.mode=isostring",
                                refusal);
    return true;
}

/* Its members say enough, so this one needs no schema. */
static bool is_variable_decimal(const Type *type, const Logical *logical, Field field)
{
    return yyjson_is_raw(yyjson_obj_get(field.json, "scale")) &&
           yyjson_obj_get(field.json, "value") &&
           (logical->kind == LOGICAL_VARIABLE_DECIMAL || takes_numbers(type) ||
            (type->kind == TYPE_TEXT && !field.schema));
}

static bool is_bit_string(const Type *type, const Logical *logical, Field field)
{
    if (logical->kind == LOGICAL_BITS)
        return type->kind == TYPE_BITS || type->kind == TYPE_TEXT;
    return type->kind == TYPE_BITS && (!field.schema || yyjson_is_bool(field.json));
}

static bool needs_writing_out(const Type *type, const Logical *logical, Field field)
{
    if (type->kind == TYPE_TEXT)
        return field.schema && (yyjson_is_ctn(field.json) || logical->kind == LOGICAL_COUNT) &&
               logical->kind != LOGICAL_VARIABLE_DECIMAL;
    return (type->kind == TYPE_JSON || type->kind == TYPE_HSTORE) && field.schema &&
           logical->kind != LOGICAL_JSON &&
           (yyjson_is_ctn(field.json) || logical->kind != LOGICAL_NONE);
}

bool convert_with_schema(const Type *type, const Conversion *how, Field field, Value *out,
                         Refusal *refusal)
{
    yyjson_val *json = field.json;
    const char *infinity = find_infinity(type, how, json);
    if (infinity)
        return convert_string(type, how, infinity, out, refusal);
    const Logical *logical = connect_logical(field.schema);
    if (yyjson_is_raw(json) && (type_is_time(type) || type->kind == TYPE_INTERVAL))
        return convert_count(type, *how, logical, field, out, refusal);
    if (needs_writing_out(type, logical, field))
        return convert_written_out(type, field, out, refusal);

    if (yyjson_is_str(json) && logical->kind == LOGICAL_DECIMAL) {
        int64_t scale = get_integer(yyjson_obj_get(field.schema, "parameters"), "scale", INT32_MAX);
        return convert_decimal(type, how, json, scale, out, refusal);
    }
    if (is_variable_decimal(type, logical, field))
        return convert_decimal(type, how, yyjson_obj_get(json, "value"),
                               get_integer(json, "scale", 0), out, refusal);
    if (is_bit_string(type, logical, field))
        return convert_bits(type, how, field, out, refusal);
    if (how->from_debezium && !check_connector(type, field, refusal))
        return false;

    Conversion refined = *how;
    refined.from_debezium |= logical->kind == LOGICAL_JSON;
    return convert_plain(type, &refined, field, out, refusal);
}
