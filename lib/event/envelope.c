#include "lib/event/envelope.h"

#include <string.h>

Field envelope_unwrap(yyjson_val *value)
{
    yyjson_val *schema = yyjson_obj_size(value) == 2 ? yyjson_obj_get(value, "schema") : NULL;
    yyjson_val *payload = schema ? yyjson_obj_get(value, "payload") : NULL;
    if (payload && yyjson_is_str(yyjson_obj_get(schema, "type")))
        return (Field){payload, schema};
    return (Field){.json = payload && yyjson_is_null(schema) ? payload : value};
}

static yyjson_val *find_further(yyjson_arr_iter *fields, const char *name)
{
    for (yyjson_val *field = NULL; (field = yyjson_arr_iter_next(fields));)
        if (yyjson_equals_str(yyjson_obj_get(field, "field"), name))
            return field;
    return NULL;
}

MemberSchemas envelope_member_schemas(yyjson_val *schema)
{
    yyjson_arr_iter fields = yyjson_arr_iter_with(yyjson_obj_get(schema, "fields"));
    return (MemberSchemas){fields, fields, fields.max ? NULL : yyjson_obj_get(schema, "values")};
}

yyjson_val *envelope_find_schema(MemberSchemas *schemas, const char *name)
{
    yyjson_val *found = find_further(&schemas->rest, name);
    if (found)
        return found;
    schemas->rest = schemas->all;
    return schemas->of_map ? schemas->of_map : find_further(&schemas->rest, name);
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
        MemberSchemas schemas = envelope_member_schemas(parent.schema);
        member.schema = envelope_find_schema(&schemas, name);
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

bool envelope_is_one_of(yyjson_val *value, GStrv values)
{
    size_t length = 0;
    const char *text = json_scalar(value, &length);
    return text && g_strv_contains((const char *const *)values, text) && strlen(text) == length;
}
