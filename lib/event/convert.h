/* From a JSON value to a Value of a column's type: exactly, or not at all. */
#pragma once

#include "lib/json.h"
#include "lib/value/calendar.h"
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
    bool is_set_member; /* an array must come as a flat JSON array */
    bool from_debezium;
} Conversion;

/* What to convert. `schema` is the value's Kafka Connect schema, or NULL. */
typedef struct {
    yyjson_val *json;
    yyjson_val *schema;
} Field;

/* JSON null gives NULL. A refusal names the cause alone; the caller adds field and value. */
bool convert(const Type *type, const Conversion *how, Field field, Value *out, Refusal *refusal);
