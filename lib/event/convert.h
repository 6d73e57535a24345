/* From a JSON value to a Value of a column's type: exactly, or not at all. */
#pragma once

#include "lib/json.h"
#include "lib/value/calendar.h"
#include "lib/value/number.h"
#include "lib/value/type.h"

typedef enum {
    UNIT_NONE,
    UNIT_DAYS,
    UNIT_SECONDS,
    UNIT_MILLISECONDS,
    UNIT_MICROSECONDS,
    UNIT_NANOSECONDS,
} TimeUnit;

/* Zeroed, it converts plainly. */
typedef struct {
    TimeUnit unit; /* what a number counts, since 1970 or since midnight */
    Truncation truncation;
    GTimeZone *zone;    /* set whenever `truncation` is */
    bool round;         /* decimals that the column does not keep may be dropped */
    bool is_addend;     /* finite, never rounded unasked, and limited only as part of a sum */
    bool is_order;      /* never rounded unasked, since two that differ would then tie */
    bool is_set_member; /* an array must come as a flat JSON array */
    bool from_debezium;
} Conversion;

/* What to convert. `schema` is the value's Kafka Connect schema, or NULL. */
typedef struct {
    yyjson_val *json;
    yyjson_val *schema;
} Field;

bool convert_general(const Type *type, const Conversion *how, Field field, Value *out,
                     Refusal *refusal);

/* The commonest value by far: a JSON integer that its column holds. */
static inline bool convert_short_integer(const Type *type, yyjson_val *json, Value *out)
{
    const char *text = yyjson_get_raw(json);
    size_t length = yyjson_get_len(json);
    if (type->kind != TYPE_INTEGER || !text || length > NUMBER_WORD_DIGITS)
        return false;
    int64_t magnitude = 0;
    for (size_t i = *text == '-'; i < length; i++) {
        if (text[i] < '0' || text[i] > '9')
            return false;
        magnitude = magnitude * 10 + (text[i] - '0');
    }
    value_set_exact(out, *text == '-' ? -magnitude : magnitude, 0);
    return magnitude <= type->highest.integer;
}

/* JSON null gives NULL. A refusal names the cause alone; the caller adds field and value. */
static inline bool convert(const Type *type, const Conversion *how, Field field, Value *out,
                           Refusal *refusal)
{
    return convert_short_integer(type, field.json, out) ||
           convert_general(type, how, field, out, refusal);
}
