/* The encodings of Kafka Connect's and Debezium's logical types. */
#include "lib/event/converters.h"
#include "lib/value/number.h"

#include <string.h>

#define CONNECT "org.apache.kafka.connect.data."
#define DEBEZIUM "io.debezium."

/* Debezium counts a month as a twelfth of 365.25 days. */
#define DEBEZIUM_MONTH_US 2629800e6

static const struct {
    const char *name;
    TimeUnit unit;
} time_types[] = {
    {CONNECT "Date", UNIT_DAYS},
    {CONNECT "Time", UNIT_MILLISECONDS},
    {CONNECT "Timestamp", UNIT_MILLISECONDS},
    {DEBEZIUM "time.Date", UNIT_DAYS},
    {DEBEZIUM "time.Time", UNIT_MILLISECONDS},
    {DEBEZIUM "time.MicroTime", UNIT_MICROSECONDS},
    {DEBEZIUM "time.NanoTime", UNIT_NANOSECONDS},
    {DEBEZIUM "time.Timestamp", UNIT_MILLISECONDS},
    {DEBEZIUM "time.MicroTimestamp", UNIT_MICROSECONDS},
    {DEBEZIUM "time.NanoTimestamp", UNIT_NANOSECONDS},
    {DEBEZIUM "time.MicroDuration", UNIT_MICROSECONDS},
    {DEBEZIUM "time.NanoDuration", UNIT_NANOSECONDS},
};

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

static bool is_named(Field field, const char *name)
{
    return yyjson_equals_str(yyjson_obj_get(field.schema, "name"), name);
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
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX,
                      "base64 bits have no length without their schema; "
                      "set the converter's schemas.enable=true");
    g_auto(Value) bytes = {0};
    if (!decode_base64(field.json, &bytes))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not base64");
    int64_t length = get_integer(yyjson_obj_get(field.schema, "parameters"), "length", -1);
    if (length < 0 || length > JSON_MAX_BYTES || strstr(type->sql, "varying"))
        return REFUSE(refusal, SQLSTATE_BAD_DATA,
                      "Debezium drops the leading zeros of a bit string of no fixed length");
    g_autoptr(GString) bits = g_string_new(NULL);
    while (length-- > 0) {
        bool set = length / 8 < bytes.length && (uint8_t)bytes.bytes[length / 8] >> length % 8 & 1;
        g_string_append_c(bits, set ? '1' : '0');
    }
    return convert_string(type, how, bits->str, out, refusal);
}

static bool convert_point(const Type *type, const Conversion *how, yyjson_val *point, Value *out,
                          Refusal *refusal)
{
    g_autofree char *text = g_strdup_printf("(%s,%s)", yyjson_get_raw(yyjson_obj_get(point, "x")),
                                            yyjson_get_raw(yyjson_obj_get(point, "y")));
    return convert_string(type, how, text, out, refusal);
}

static bool convert_count(const Type *type, Conversion how, Field field, Value *out,
                          Refusal *refusal)
{
    for (size_t i = 0; i < G_N_ELEMENTS(time_types) && field.schema; i++)
        if (is_named(field, time_types[i].name))
            how.unit = time_types[i].unit;

    if (is_named(field, DEBEZIUM "time.MicroDuration") &&
        ABS(g_ascii_strtod(yyjson_get_raw(field.json), NULL)) >= DEBEZIUM_MONTH_US)
        return REFUSE(refusal, SQLSTATE_BAD_TIME,
                      "a count of microseconds loses an interval's months; "
                      "set the connector's interval.handling.mode=string");
    return convert_plain(type, &how, field, out, refusal);
}

/* Debezium sends a decimal of fixed scale as base64 unless told otherwise. Written out, one with
 * decimals always has a point, which base64 never has. */
static bool is_bare_connect_decimal(const Type *type, yyjson_val *json)
{
    g_auto(Value) scratch = {0};
    const char *text = yyjson_get_str(json);
    size_t length = yyjson_get_len(json);
    if (!text || length == 0 || length % 4 || !decode_base64(json, &scratch))
        return false;
    bool has_only_digits = strspn(text + (*text == '-'), "0123456789") + (*text == '-') == length;
    return type->scale > 0 || !has_only_digits;
}

static bool has_members(yyjson_val *object, const char *first, const char *second)
{
    return yyjson_is_raw(yyjson_obj_get(object, first)) && yyjson_obj_get(object, second);
}

bool convert_with_schema(const Type *type, const Conversion *how, Field field, Value *out,
                         Refusal *refusal)
{
    yyjson_val *json = field.json;
    const char *infinity = find_infinity(type, how, json);
    if (infinity)
        return convert_string(type, how, infinity, out, refusal);
    if (yyjson_is_raw(json) && (type_is_time(type) || type->kind == TYPE_INTERVAL))
        return convert_count(type, *how, field, out, refusal);

    if (yyjson_is_str(json) && is_named(field, CONNECT "Decimal")) {
        int64_t scale = get_integer(yyjson_obj_get(field.schema, "parameters"), "scale", INT32_MAX);
        return convert_decimal(type, how, json, scale, out, refusal);
    }
    if (type->kind != TYPE_JSON && type->kind != TYPE_COMPOSITE &&
        has_members(json, "scale", "value"))
        return convert_decimal(type, how, yyjson_obj_get(json, "value"),
                               get_integer(json, "scale", 0), out, refusal);
    if (!field.schema && (type->kind == TYPE_NUMERIC || type->kind == TYPE_MONEY) &&
        type->has_scale && is_bare_connect_decimal(type, json))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX,
                      "a base64 decimal has no scale without its schema; set the connector's "
                      "decimal.handling.mode=string, or the converter's schemas.enable=true");

    if (type->kind == TYPE_BITS &&
        (!field.schema || yyjson_is_bool(json) || is_named(field, DEBEZIUM "data.Bits")))
        return convert_bits(type, how, field, out, refusal);
    if (type->kind == TYPE_OTHER && has_members(json, "x", "y") && has_members(json, "y", "x"))
        return convert_point(type, how, json, out, refusal);

    Conversion refined = *how;
    refined.from_debezium |= is_named(field, DEBEZIUM "data.Json");
    return convert_plain(type, &refined, field, out, refusal);
}
