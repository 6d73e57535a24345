/* yyjson, with our limits. Numbers are kept as their text and never pass through a double. */
#pragma once

#include "lib/refusal.h"

#include <yyjson.h>

enum {
    JSON_MAX_BYTES = 16 << 20,
    JSON_MAX_DEPTH = 128,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(yyjson_doc, yyjson_doc_free)

/* Parses text from outside, after an optional byte order mark. `allocator` may be NULL.
 * Refuses invalid JSON and, before parsing, anything past the limits. */
yyjson_doc *json_parse(const char *text, size_t length, const yyjson_alc *allocator,
                       Refusal *refusal);

/* Parses text of any size that this process has written or has parsed before. */
yyjson_doc *json_parse_trusted(const char *text, size_t length);

/* Whether JSON text holds \u0000, which a C string and PostgreSQL's text cannot. */
bool json_has_escaped_nul(const char *text);

/* The characters of a string, number or boolean, followed by a NUL. NULL for anything else. */
const char *json_scalar(yyjson_val *value, size_t *length);

/* A string value that borrows `text`. */
yyjson_val json_borrow_string(const char *text, size_t length);

void json_append(GString *out, yyjson_val *value);
void json_append_string(GString *out, const char *text, size_t length);
