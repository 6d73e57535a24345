/* What Debezium writes into an event that is not data. */
#pragma once

#include "lib/event/convert.h"

typedef enum {
    OPERATION_NONE,     /* not a change event */
    OPERATION_UNSTATED, /* a flattened change that does not say which; not a delete */
    OPERATION_CREATE,
    OPERATION_READ, /* by a snapshot */
    OPERATION_UPDATE,
    OPERATION_DELETE,
    OPERATION_TRUNCATE,
} Operation;

/* Fields that the flattening transform adds to a row. */
typedef enum {
    MARKER_NONE,
    MARKER_DELETED,
    MARKER_OPERATION,
    MARKER_SNAPSHOT,
    MARKER_POSITION, /* in the source's log */
    MARKERS,
} Marker;

#define DELETED_FIELD "__deleted"
#define OPERATION_FIELD "__op"

Marker debezium_marker(const char *name);

/* From an envelope's "op", which may be NULL. */
Operation debezium_operation(yyjson_val *letter);

/* From the markers of a flattened event, of which any may be NULL. */
Operation debezium_flattened_operation(yyjson_val *const markers[MARKERS]);

/* Whether this stands for a TOASTed value that the change left alone. */
bool debezium_is_unavailable(yyjson_val *value);

/* The name of an object's member that is unavailable, or NULL. */
const char *debezium_find_unavailable(yyjson_val *object);

/* Whether it is absent, or what a delete holds for a column that the source did not log: null, the
 * column's default, or the zero of its type. A real value may look the same. */
bool debezium_may_be_filler(Field field);
