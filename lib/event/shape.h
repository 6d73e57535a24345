/* Reads JSON that differs from an earlier message only in the values of its scalars, which is how
 * most producers write. What lies between those values is compared instead of parsed, so names,
 * schemas and constant fields cost almost nothing. Anything else is left to json_parse(). */
#pragma once

#include "lib/json.h"

enum {
    SHAPE_MAX_BYTES = 16 << 10
};

typedef struct Shape Shape;

Shape *shape_new(void);
void shape_free(Shape *shape);

/* The value that json_parse() would give, or NULL if the text has another shape. Its scalars last
 * until the next shape_read(), and its names and containers until the next shape_offer(). */
yyjson_val *shape_read(Shape *shape, const char *text, size_t length);

/* Shows it text that it did not know and that json_parse() accepted. After a long run of those,
 * it takes one as its model. */
void shape_offer(Shape *shape, const char *text, size_t length);
