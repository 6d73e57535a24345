#include "lib/event/converters.h"
#include "lib/event/envelope.h"
#include "lib/value/array.h"

#include <string.h>

static const Type any_text = {.kind = TYPE_TEXT};

/* The document in a string that holds an object or array, or NULL. */
static yyjson_doc *parse_embedded(yyjson_val *json)
{
    const char *text = yyjson_get_str(json);
    if (!text)
        return NULL;
    char first = text[strspn(text, " \t\r\n")];
    if (first != '{' && first != '[')
        return NULL;
    g_auto(Refusal) ignored = {0};
    return json_parse(text, yyjson_get_len(json), NULL, &ignored);
}

bool convert_json(const Conversion *how, Field field, Value *out, Refusal *refusal)
{
    const char *text = yyjson_get_str(field.json);
    size_t length = yyjson_get_len(field.json);
    g_autoptr(yyjson_doc) embedded = NULL;
    if (text && how->from_debezium) {
        embedded = json_parse(text, length, NULL, refusal);
        if (!embedded)
            return false;
    } else {
        embedded = parse_embedded(field.json);
    }

    if (embedded && g_ascii_isprint(text[0])) {
        value_set_bytes(out, text, length); /* a json column keeps the spelling */
    } else {
        g_autoptr(GString) written = g_string_new(NULL);
        json_append(written, embedded ? yyjson_doc_get_root(embedded) : field.json);
        value_set_bytes(out, written->str, written->len);
    }
    if (json_has_escaped_nul(out->bytes))
        return REFUSE(refusal, SQLSTATE_BAD_CHARACTER, "PostgreSQL cannot store a NUL character");
    return true;
}

/* hstore and composites quote their strings as arrays do. */
static bool append_element(GString *out, const Type *type, const Conversion *how, Field field,
                           Refusal *refusal)
{
    g_auto(Value) element = {0};
    if (!convert(type, how, field, &element, refusal))
        return false;
    array_append_element(out, type, &element);
    return check_growth(out, refusal);
}

bool convert_hstore(yyjson_val *json, Value *out, Refusal *refusal)
{
    g_autoptr(yyjson_doc) embedded = parse_embedded(json);
    if (embedded)
        json = yyjson_doc_get_root(embedded);
    if (yyjson_is_str(json))
        return convert_text(&any_text, yyjson_get_str(json), yyjson_get_len(json), out, refusal);
    if (!yyjson_is_obj(json))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "an hstore takes an object");

    const Conversion plainly = {0};
    g_autoptr(GString) literal = g_string_new(NULL);
    yyjson_obj_iter members = yyjson_obj_iter_with(json);
    for (yyjson_val *name = NULL; (name = yyjson_obj_iter_next(&members));) {
        if (literal->len)
            g_string_append_c(literal, ',');
        if (!append_element(literal, &any_text, &plainly, (Field){.json = name}, refusal) ||
            !append_element(g_string_append(literal, "=>"), &any_text, &plainly,
                            (Field){.json = yyjson_obj_iter_get_val(name)}, refusal))
            return false;
    }
    value_set_bytes(out, literal->str, literal->len);
    return true;
}

/* Whether a JSON array inside another is a further dimension, and not one element. */
static bool is_next_dimension(const Type *element_type, yyjson_val *json)
{
    if (!yyjson_is_arr(json) || element_type->kind == TYPE_JSON || element_type->kind == TYPE_ARRAY)
        return false;
    bool is_vector = is_geometric(element_type) && yyjson_is_raw(yyjson_arr_get_first(json));
    return !is_vector;
}

static bool append_array(GString *out, const Type *element_type, const Conversion *how, Field array,
                         Refusal *refusal)
{
    Field element = {.schema = yyjson_obj_get(array.schema, "items")};
    yyjson_arr_iter elements = yyjson_arr_iter_with(array.json);
    g_string_append_c(out, '{');
    while ((element.json = yyjson_arr_iter_next(&elements))) {
        bool is_dimension = is_next_dimension(element_type, element.json);
        if (is_dimension && how->is_set_member)
            return REFUSE(refusal, SQLSTATE_BAD_DATA, "union takes a flat array");
        if (!(is_dimension ? append_array : append_element)(out, element_type, how, element,
                                                            refusal))
            return false;
        if (yyjson_arr_iter_has_next(&elements))
            g_string_append_c(out, element_type->delimiter);
    }
    g_string_append_c(out, '}');
    return true;
}

bool convert_array(const Type *type, const Conversion *how, Field field, Value *out,
                   Refusal *refusal)
{
    g_autoptr(yyjson_doc) embedded = parse_embedded(field.json);
    if (yyjson_is_arr(yyjson_doc_get_root(embedded)))
        field = (Field){.json = yyjson_doc_get_root(embedded)};

    if (yyjson_is_arr(field.json)) {
        g_autoptr(GString) literal = g_string_new(NULL);
        if (!append_array(literal, type->element, how, field, refusal))
            return false;
        value_set_bytes(out, literal->str, literal->len);
        return true;
    }
    /* PostgreSQL's own literal will do, unless we must split it or it holds times. */
    if (yyjson_is_str(field.json) && !how->is_set_member && !type_holds_times(type))
        return convert_text(type, yyjson_get_str(field.json), yyjson_get_len(field.json), out,
                            refusal);
    return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "%s takes a JSON array", type->display);
}

/* A member that the object lacks is NULL. */
bool convert_composite(const Type *type, const Conversion *how, Field field, Value *out,
                       Refusal *refusal)
{
    if (yyjson_is_str(field.json) && !type_holds_times(type))
        return convert_text(type, yyjson_get_str(field.json), yyjson_get_len(field.json), out,
                            refusal);
    if (!yyjson_is_obj(field.json))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "%s takes a JSON object", type->display);

    const Conversion plainly = {.from_debezium = how->from_debezium};
    g_autoptr(GString) literal = g_string_new("(");
    size_t found = 0;
    for (guint i = 0; i < type->members->len; i++) {
        const Member *member = &g_array_index(type->members, Member, i);
        Field given = envelope_member(field, member->name);
        found += given.json != NULL;
        if (i)
            g_string_append_c(literal, ',');
        if (given.json && !yyjson_is_null(given.json) &&
            !append_element(literal, member->type, &plainly, given, refusal))
            return REFUSE(refusal, refusal->sqlstate, "member \"%s\": %s", member->name,
                          refusal->reason);
    }
    if (found < yyjson_obj_size(field.json))
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "the object has a member that %s lacks",
                      type->display);
    g_string_append_c(literal, ')');
    value_set_bytes(out, literal->str, literal->len);
    return true;
}
