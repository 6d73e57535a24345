#include "lib/event/debezium.h"

#include <string.h>

#define UNAVAILABLE "__debezium_unavailable_value"

Marker debezium_marker(const char *name)
{
    static const struct {
        const char *name;
        Marker marker;
    } markers[] = {
        {DELETED_FIELD, MARKER_DELETED}, {OPERATION_FIELD, MARKER_OPERATION},
        {"__snapshot", MARKER_SNAPSHOT}, {"__source_snapshot", MARKER_SNAPSHOT},
        {"__lsn", MARKER_POSITION},      {"__source_lsn", MARKER_POSITION},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(markers); i++)
        if (g_str_equal(name, markers[i].name))
            return markers[i].marker;
    return MARKER_NONE;
}

Operation debezium_operation(yyjson_val *letter)
{
    if (!yyjson_is_str(letter) || yyjson_get_len(letter) != 1)
        return OPERATION_NONE;
    switch (*yyjson_get_str(letter)) {
    case 'c':
        return OPERATION_CREATE;
    case 'r':
        return OPERATION_READ;
    case 'u':
        return OPERATION_UPDATE;
    case 'd':
        return OPERATION_DELETE;
    case 't':
        return OPERATION_TRUNCATE;
    default:
        return OPERATION_NONE;
    }
}

/* A marker is a string, unless a later transform has cast it. */
static bool says(yyjson_val *marker, const char *word)
{
    size_t length = 0;
    return g_strcmp0(json_scalar(marker, &length), word) == 0;
}

Operation debezium_flattened_operation(yyjson_val *const markers[MARKERS])
{
    if (says(markers[MARKER_DELETED], "true"))
        return OPERATION_DELETE;
    Operation stated = debezium_operation(markers[MARKER_OPERATION]);
    if (stated != OPERATION_NONE)
        return stated;
    yyjson_val *snapshot = markers[MARKER_SNAPSHOT];
    if (snapshot && !yyjson_is_null(snapshot) && !says(snapshot, "false"))
        return OPERATION_READ;
    return markers[MARKER_DELETED] || snapshot || markers[MARKER_POSITION] ? OPERATION_UNSTATED
                                                                           : OPERATION_NONE;
}

static inline bool is_placeholder_text(yyjson_val *value)
{
    return yyjson_get_len(value) >= strlen(UNAVAILABLE) &&
           (yyjson_equals_str(value, UNAVAILABLE) ||
            /* bytea, also in hex mode */
            yyjson_equals_str(value, "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==") ||
            yyjson_equals_str(value, "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565") ||
            /* an element of uuid[] */
            yyjson_equals_str(value, "b68a35a7-17ad-35b3-af2a-ae46edb4545a") ||
            /* hstore */
            yyjson_equals_str(value, "{\"" UNAVAILABLE "\":\"" UNAVAILABLE "\"}"));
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
    if (!yyjson_is_ctn(value))
        return is_placeholder_text(value);
    if (yyjson_arr_size(value) == 1)
        return is_placeholder_text(yyjson_arr_get_first(value));
    if (yyjson_obj_size(value) == 1)
        return is_placeholder_text(yyjson_obj_get(value, UNAVAILABLE));
    return is_placeholder_numbers(value);
}

const char *debezium_find_unavailable(yyjson_val *object)
{
    yyjson_obj_iter members = yyjson_obj_iter_with(object);
    for (yyjson_val *name = NULL; (name = yyjson_obj_iter_next(&members));)
        if (debezium_is_unavailable(yyjson_obj_iter_get_val(name)))
            return yyjson_get_str(name);
    return NULL;
}

static bool is_zero(yyjson_val *value)
{
    static const char *const zeros[] = {"false", "AA==", "{}", "P0Y0M0DT0H0M0S", NULL};
    if (yyjson_is_ctn(value))
        return yyjson_get_len(value) == 0 ||
               yyjson_equals_str(yyjson_obj_get(value, "value"), "AA==");
    size_t length = 0;
    const char *text = json_scalar(value, &length);
    if (!text || g_strv_contains(zeros, text))
        return true;
    if (g_str_has_prefix(text, "1970-01-01"))
        text += strlen("1970-01-01");
    return !text[strspn(text, "0.:-+TZ")]; /* a number, a time or a uuid */
}

bool debezium_may_be_filler(Field field)
{
    yyjson_val *fallback = yyjson_obj_get(field.schema, "default");
    return is_zero(field.json) || (fallback && yyjson_equals(field.json, fallback));
}
