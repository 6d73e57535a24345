/* A value with a Kafka Connect schema as plain JSON: decimals as numbers, times in ISO 8601. */
#include "lib/event/converters.h"
#include "lib/event/envelope.h"

#include <string.h>

/* Appends the text of an encoded value, as a column of that kind would take it. */
static bool append_as(GString *out, TypeKind kind, Field field, Refusal *refusal)
{
    const Type type = {.kind = kind, .sql = "its type", .display = "its type"};
    g_auto(Value) value = {0};
    if (!convert(&type, &(Conversion){0}, field, &value, refusal))
        return false;
    type_format(out, &type, &value);
    return true;
}

/* Spelled as PostgreSQL's to_json() spells it. */
static bool append_time(GString *out, TypeKind kind, Field field, Refusal *refusal)
{
    g_autoptr(GString) text = g_string_new(NULL);
    if (!append_as(text, kind, field, refusal))
        return false;
    if (kind == TYPE_TIMESTAMP || kind == TYPE_TIMESTAMPTZ) {
        g_string_replace(text, " ", "T", 1);
        g_string_replace(text, "+00", "+00:00", 1);
    }
    const char *point = strchr(text->str, '.');
    if (point) {
        gssize end = point - text->str + 1 + (gssize)strspn(point + 1, G_CSET_DIGITS);
        while (text->str[--end] == '0')
            g_string_erase(text, end, 1);
    }
    json_append_string(out, text->str, text->len);
    return true;
}

static bool append_bits(GString *out, Field field, Refusal *refusal)
{
    bool is_read = append_as(g_string_append_c(out, '"'), TYPE_BITS, field, refusal);
    g_string_append_c(out, '"');
    return is_read;
}

static bool append_object(GString *out, Field object, Refusal *refusal)
{
    MemberSchemas schemas = envelope_member_schemas(object.schema);
    yyjson_obj_iter members = yyjson_obj_iter_with(object.json);
    g_string_append_c(out, '{');
    for (yyjson_val *name = NULL; (name = yyjson_obj_iter_next(&members));) {
        json_append(out, name);
        Field member = {yyjson_obj_iter_get_val(name),
                        envelope_find_schema(&schemas, yyjson_get_str(name))};
        if (!connect_append_json(g_string_append_c(out, ':'), member, refusal))
            return REFUSE(refusal, refusal->sqlstate, "member \"%s\": %s", yyjson_get_str(name),
                          refusal->reason);
        if (yyjson_obj_iter_has_next(&members))
            g_string_append_c(out, ',');
    }
    g_string_append_c(out, '}');
    return true;
}

/* A map whose keys are not strings is an array of pairs, each a key and a value. */
static bool append_array(GString *out, Field array, bool is_pair, Refusal *refusal)
{
    bool holds_pairs = !is_pair && yyjson_obj_get(array.schema, "keys");
    yyjson_arr_iter elements = yyjson_arr_iter_with(array.json);
    const char *part = is_pair ? "keys" : "items";
    g_string_append_c(out, '[');
    for (yyjson_val *json = NULL; (json = yyjson_arr_iter_next(&elements));) {
        if (holds_pairs && yyjson_is_arr(json)
                ? !append_array(out, (Field){json, array.schema}, true, refusal)
                : !connect_append_json(out, (Field){json, yyjson_obj_get(array.schema, part)},
                                       refusal))
            return false;
        if (is_pair)
            part = "values";
        if (yyjson_arr_iter_has_next(&elements))
            g_string_append_c(out, ',');
    }
    g_string_append_c(out, ']');
    return true;
}

bool connect_append_json(GString *out, Field field, Refusal *refusal)
{
    if (!check_growth(out, refusal))
        return false;
    const Logical *logical = connect_logical(yyjson_is_null(field.json) ? NULL : field.schema);
    switch (logical->kind) {
    case LOGICAL_DECIMAL:
    case LOGICAL_VARIABLE_DECIMAL:
        return append_as(out, TYPE_NUMERIC, field, refusal);
    case LOGICAL_COUNT:
        return append_time(out, logical->counts, field, refusal);
    case LOGICAL_JSON:
        return append_as(out, TYPE_JSON, field, refusal);
    case LOGICAL_BITS:
        return append_bits(out, field, refusal);
    case LOGICAL_NONE:
        break;
    }
    if (field.schema && yyjson_is_obj(field.json))
        return append_object(out, field, refusal);
    if (field.schema && yyjson_is_arr(field.json))
        return append_array(out, field, false, refusal);
    json_append(out, field.json);
    return true;
}
