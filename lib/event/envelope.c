#include "lib/event/envelope.h"

#include <string.h>

#define UNAVAILABLE "__debezium_unavailable_value"

Field envelope_unwrap(yyjson_val *value)
{
    yyjson_val *schema = yyjson_obj_size(value) == 2 ? yyjson_obj_get(value, "schema") : NULL;
    yyjson_val *payload = schema ? yyjson_obj_get(value, "payload") : NULL;
    if (payload && yyjson_is_str(yyjson_obj_get(schema, "type")))
        return (Field){payload, schema};
    return (Field){.json = payload && yyjson_is_null(schema) ? payload : value};
}

yyjson_val *envelope_find_schema(yyjson_arr_iter *fields, const char *name)
{
    yyjson_arr_iter rest = *fields;
    for (yyjson_val *field = NULL; (field = yyjson_arr_iter_next(&rest));) {
        if (yyjson_equals_str(yyjson_obj_get(field, "field"), name)) {
            *fields = rest;
            return field;
        }
    }
    return NULL;
}

Field envelope_member(Field parent, const char *name)
{
    if (yyjson_is_arr(parent.json)) {
        guint64 index = 0;
        if (!g_ascii_string_to_unsigned(name, 10, 0, JSON_MAX_BYTES, &index, NULL))
            return (Field){0};
        return (Field){yyjson_arr_get(parent.json, index), yyjson_obj_get(parent.schema, "items")};
    }
    Field member = {.json = yyjson_obj_get(parent.json, name)};
    if (parent.schema) {
        yyjson_arr_iter fields = yyjson_arr_iter_with(yyjson_obj_get(parent.schema, "fields"));
        member.schema = fields.max ? envelope_find_schema(&fields, name)
                                   : yyjson_obj_get(parent.schema, "values");
    }
    return member;
}

Field envelope_follow(Field whole, Pointer pointer, yyjson_obj_iter *recent)
{
    for (; pointer && *pointer && whole.json; pointer++) {
        if (pointer[1] || whole.schema || !yyjson_is_obj(whole.json)) {
            whole = envelope_member(whole, *pointer);
            continue;
        }
        if (recent->obj != whole.json)
            *recent = yyjson_obj_iter_with(whole.json);
        whole.json = yyjson_obj_iter_get(recent, *pointer);
    }
    return whole;
}

bool envelope_matches(Field whole, const Match *match)
{
    if (!match->field)
        return true;
    size_t length = 0;
    Field field = envelope_follow((Field){.json = whole.json}, match->field, &(yyjson_obj_iter){0});
    const char *text = json_scalar(field.json, &length);
    return text && g_strv_contains((const char *const *)match->values, text) &&
           strlen(text) == length;
}

bool debezium_read_operation(Field whole, bool *is_delete, Refusal *refusal)
{
    yyjson_val *operation = yyjson_obj_get(whole.json, "op");
    *is_delete = yyjson_equals_str(operation, "d");
    if (*is_delete || yyjson_equals_str(operation, "u") || yyjson_equals_str(operation, "c") ||
        yyjson_equals_str(operation, "r"))
        return true;
    if (yyjson_equals_str(operation, "t"))
        return REFUSE(refusal, SQLSTATE_BAD_DATA,
                      "the source table was truncated; a truncate has no order among "
                      "partitions, so it is not applied");
    return REFUSE(refusal, SQLSTATE_BAD_DATA,
                  "not a Debezium change event: \"op\" is not c, r, u or d; "
                  "for flattened events use format = \"json\"");
}

static bool is_placeholder_text(yyjson_val *value)
{
    static const char *const spellings[] = {
        UNAVAILABLE,
        "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",                 /* bytea */
        "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565", /* bytea in hex mode */
        "b68a35a7-17ad-35b3-af2a-ae46edb4545a",                     /* in uuid[] */
        ("{\"" UNAVAILABLE "\":\"" UNAVAILABLE "\"}"),              /* hstore */
        NULL,
    };
    return yyjson_is_str(value) && yyjson_get_len(value) >= strlen(UNAVAILABLE) &&
           g_strv_contains(spellings, yyjson_get_str(value));
}

/* An array of numbers spells the placeholder, a byte to an element. */
static bool is_placeholder_numbers(yyjson_val *array)
{
    if (yyjson_arr_size(array) != strlen(UNAVAILABLE))
        return false;
    yyjson_arr_iter elements = yyjson_arr_iter_with(array);
    for (const char *byte = UNAVAILABLE; *byte; byte++) {
        const char *number = yyjson_get_raw(yyjson_arr_iter_next(&elements));
        if (!number || g_ascii_strtod(number, NULL) != *byte)
            return false;
    }
    return true;
}

bool debezium_is_unavailable(yyjson_val *value)
{
    if (yyjson_arr_size(value) == 1)
        return is_placeholder_text(yyjson_arr_get_first(value));
    if (yyjson_obj_size(value) == 1)
        return is_placeholder_text(yyjson_obj_get(value, UNAVAILABLE));
    return is_placeholder_text(value) || is_placeholder_numbers(value);
}
