/* The parts of convert(), for its own files. `text` is followed by a NUL or by white space. */
#pragma once

#include "lib/event/convert.h"

static inline bool refuse_range(const Type *type, Refusal *refusal)
{
    return REFUSE(refusal, SQLSTATE_OUT_OF_RANGE, "out of range for %s", type->display);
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

/* convert.c: text that PostgreSQL will read as it stands. */
bool convert_text(const Type *type, const char *text, size_t length, Value *out, Refusal *refusal);

/* Standard or URL-safe base64, with or without padding. */
bool convert_base64(const char *text, size_t length, Value *out);

/* connect.c: undoes the encoding that `field.schema` names, then converts. */
bool convert_with_schema(const Type *type, const Conversion *how, Field field, Value *out,
                         Refusal *refusal);

/* convert.c: converts a value that is not null, taking it at face value. */
bool convert_plain(const Type *type, const Conversion *how, Field field, Value *out,
                   Refusal *refusal);
