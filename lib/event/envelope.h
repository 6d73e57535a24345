/* Finding things in an event: through Kafka Connect's wrapper, and by pointers. */
#pragma once

#include "lib/plan/plan.h"

/* The payload and schema of a Connect wrapper, or else the value itself. */
Field envelope_unwrap(yyjson_val *value);

/* The `json` of the result is NULL where there is nothing. */
Field envelope_member(Field parent, const char *name);

/* `recent` starts zeroed for each event, and remembers where the last search ended. That makes
 * following many pointers into one object, in its order, one step each. */
Field envelope_follow(Field whole, Pointer pointer, yyjson_obj_iter *recent);

/* The schemas of a struct's or a map's members. */
typedef struct {
    yyjson_arr_iter all;
    yyjson_arr_iter rest; /* after the one that was found last */
    yyjson_val *of_map;
} MemberSchemas;

/* `schema` may be NULL. */
MemberSchemas envelope_member_schemas(yyjson_val *schema);

/* NULL if the member has none. A search is one step when members are asked for in order. */
yyjson_val *envelope_find_schema(MemberSchemas *schemas, const char *name);

/* Whether it is a string, number or boolean that is spelled as one of `values`. */
bool envelope_is_one_of(yyjson_val *value, GStrv values);
