/* The parts of convert(), for its own files. `text` is followed by a NUL or by white space. */
#pragma once

#include "lib/event/convert.h"

static inline bool refuse_range(const Type *type, Refusal *refusal)
{
    return REFUSE(refusal, SQLSTATE_OUT_OF_RANGE, "out of range for %s", type->display);
}

static inline bool refuse_rounding(const Type *type, Refusal *refusal)
{
    return REFUSE(refusal, SQLSTATE_OUT_OF_RANGE,
                  "finer than %s keeps, so a late event could pass for a tie; use a finer column, "
                  "or set round = true in fields",
                  type->display);
}

/* For a value that only another setting of the connector makes readable. */
static inline bool refuse_connector(const char *fault, const char *setting, Refusal *refusal)
{
    return REFUSE(refusal, SQLSTATE_UNFIT,
                  "%s; set the connector's %s, pass the messages that it has sent with "
                  "`coalesced offsets reset`, and have it take a new snapshot",
                  fault, setting);
}

/* A short number can stand for a very long one, so a value may outgrow its message. */
static inline bool check_growth(const GString *value, Refusal *refusal)
{
    const size_t most_bytes = (size_t)4 * JSON_MAX_BYTES;
    return value->len <= most_bytes || REFUSE(refusal, SQLSTATE_LIMIT_EXCEEDED,
                                              "over %zu MB when written out", most_bytes >> 20);
}

/* convert_number.c */
bool convert_exact(const Type *type, const Conversion *how, const char *text, size_t length,
                   Value *out, Refusal *refusal);
bool convert_float(const Type *type, const Conversion *how, const char *text, size_t length,
                   Value *out, Refusal *refusal);

/* convert_time.c: dates, times, timestamps, intervals, and ranges of them. */
bool convert_time(const Type *type, const Conversion *how, const char *text, size_t length,
                  bool is_number, Value *out, Refusal *refusal);

/* convert_nested.c */
bool convert_json(const Conversion *how, Field field, Value *out, Refusal *refusal);
bool convert_hstore(yyjson_val *json, Value *out, Refusal *refusal);
bool convert_array(const Type *type, const Conversion *how, Field field, Value *out,
                   Refusal *refusal);
bool convert_composite(const Type *type, const Conversion *how, Field field, Value *out,
                       Refusal *refusal);

/* convert_geometry.c: an object or array for a geometric type, or one of PostGIS or pgvector. */
bool is_geometric(const Type *type);
bool convert_geometry(const Type *type, yyjson_val *json, Value *out, Refusal *refusal);

/* convert.c: text that PostgreSQL will read as it stands. */
bool convert_text(const Type *type, const char *text, size_t length, Value *out, Refusal *refusal);

/* Standard or URL-safe base64, with or without padding. */
bool convert_base64(const char *text, size_t length, Value *out);

/* connect.c: undoes the encoding that `field.schema` names, then converts. */
bool convert_with_schema(const Type *type, const Conversion *how, Field field, Value *out,
                         Refusal *refusal);

/* connect.c: what a schema's name says of its value. */
typedef enum {
    LOGICAL_NONE,
    LOGICAL_DECIMAL,
    LOGICAL_VARIABLE_DECIMAL,
    LOGICAL_COUNT, /* a time or a duration, as a number */
    LOGICAL_JSON,
    LOGICAL_BITS,
} LogicalKind;

typedef struct {
    const char *name;
    LogicalKind kind;
    TimeUnit unit;   /* of a count */
    TypeKind counts; /* likewise, the type that it is a value of */
} Logical;

/* Never NULL. `schema` may be. */
const Logical *connect_logical(yyjson_val *schema);

/* connect_json.c: appends the value as plain JSON, with each encoding in it undone. */
bool connect_append_json(GString *out, Field field, Refusal *refusal);

/* convert.c: converts a value that is not null, taking it at face value. */
bool convert_plain(const Type *type, const Conversion *how, Field field, Value *out,
                   Refusal *refusal);
