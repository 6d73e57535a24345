/* Finding things in an event: through Kafka Connect's wrapper, pointers and Debezium's envelope. */
#pragma once

#include "lib/plan/plan.h"

/* The payload and schema of a Connect wrapper, or else the value itself. */
Field envelope_unwrap(yyjson_val *value);

/* The `json` of the result is NULL where there is nothing. */
Field envelope_member(Field parent, const char *name);

/* `recent` starts zeroed for each event, and remembers where the last search ended. That makes
 * following many pointers into one object, in its order, one step each. */
Field envelope_follow(Field whole, Pointer pointer, yyjson_obj_iter *recent);

/* The schema of a struct's member, or NULL. `fields` iterates over the struct's "fields", and
 * makes each search one step when members are asked for in order. */
yyjson_val *envelope_find_schema(yyjson_arr_iter *fields, const char *name);

/* Whether a string, number or boolean at the match's field is spelled as one of its values. */
bool envelope_matches(Field whole, const Match *match);

/* Reads a change event's operation, and refuses those that are not about one row. */
bool debezium_read_operation(Field whole, bool *is_delete, Refusal *refusal);

/* Whether this stands for a TOASTed value that the change left alone. */
bool debezium_is_unavailable(yyjson_val *value);
