#include "lib/value/array.h"

#include <string.h>

void array_append_element(GString *out, const Type *element_type, const Value *element)
{
    if (!value_is_set(element)) {
        g_string_append(out, "NULL");
        return;
    }
    g_autoptr(GString) text = g_string_new(NULL);
    type_format(text, element_type, element);
    g_string_append_c(out, '"');
    for (const char *at = text->str; *at; at++) {
        if (*at == '"' || *at == '\\')
            g_string_append_c(out, '\\');
        g_string_append_c(out, *at);
    }
    g_string_append_c(out, '"');
}

/* The start of the first element at or after `at`, or NULL; `*length` includes its quotes. */
static const char *next_element(const char *at, const char *end, size_t *length)
{
    while (at < end && *at != '"' && *at != 'N')
        at++;
    if (at == end)
        return NULL;
    if (*at == 'N') {
        *length = strlen("NULL");
        return at;
    }
    const char *close = at + 1;
    while (*close != '"')
        close += *close == '\\' ? 2 : 1;
    *length = (size_t)(close - at) + 1;
    return at;
}

/* Notes each element of `arrays` in `seen`, and appends the new ones to `out` if it is given. */
static void collect(GHashTable *seen, const Value *arrays, const Type *element_type, GString *out)
{
    const char *end = arrays->bytes + arrays->length;
    size_t length = 0;
    for (const char *at = arrays->bytes; (at = next_element(at, end, &length)); at += length) {
        GString *identity = g_string_new_len(at, (gssize)length - 1);
        type_normalise(identity, 0, element_type);
        if (g_hash_table_add(seen, g_string_free(identity, false)) && out) {
            if (out->len > 1)
                g_string_append_c(out, element_type->delimiter);
            g_string_append_len(out, at, (gssize)length);
        }
    }
}

void array_union(Value *array, const Value *arrays, const Type *element_type)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GString) out = g_string_new("{");
    if (value_is_set(array)) {
        collect(seen, array, element_type, NULL);
        g_string_append_len(out, array->bytes + 1, (gssize)array->length - 2);
    }
    collect(seen, arrays, element_type, out);
    g_string_append_c(out, '}');
    value_set_bytes(array, out->str, out->len);
}
