#include "lib/event/converters.h"
#include "lib/text.h"

#include <string.h>

enum {
    UUID_BASE64_LENGTH = 24
};

bool convert_text(const Type *type, const char *text, size_t length, Value *out, Refusal *refusal)
{
    if (memchr(text, '\0', length))
        return REFUSE(refusal, SQLSTATE_BAD_CHARACTER, "PostgreSQL cannot store a NUL character");
    while (type->is_padded && length && text[length - 1] == ' ')
        length--;
    if ((type->max_bytes && length > type->max_bytes) ||
        (type->max_characters && length > type->max_characters &&
         (size_t)g_utf8_strlen(text, (gssize)length) > type->max_characters))
        return REFUSE(refusal, SQLSTATE_TOO_LONG, "too long for %s", type->display);
    value_set_bytes(out, text, length);
    return true;
}

static bool convert_boolean(const char *text, size_t length, Value *out, Refusal *refusal)
{
    static const char *const words[] = {"false", "true", "0", "1", "f",   "t",
                                        "no",    "yes",  "n", "y", "off", "on"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (text_is_word(text, length, words[i])) {
            value_set_exact(out, (int64_t)i % 2, 0);
            return true;
        }
    }
    return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not a boolean");
}

/* Without a branch, which the digits of a uuid would defeat. Only letters have bit 6. */
static int hex_value(char digit)
{
    return (digit & 0xf) + 9 * (digit >> 6);
}

/* A hyphen may follow any group of `group` bytes but the last; 0 allows none. */
static bool convert_hex(const char *text, const char *end, size_t group, Value *out)
{
    value_set_bytes(out, NULL, 0);
    value_reserve(out, (size_t)(end - text) / 2);
    while (end - text >= 2) {
        if (!g_ascii_isxdigit(text[0]) || !g_ascii_isxdigit(text[1]))
            return false;
        out->bytes[out->length++] = (char)(hex_value(text[0]) * 16 + hex_value(text[1]));
        text += 2;
        if (end - text > 1 && *text == '-' && group && out->length % group == 0)
            text++;
    }
    out->bytes[out->length] = '\0';
    return text == end;
}

static bool convert_uuid(const char *text, size_t length, Value *out, Refusal *refusal)
{
    /* MySQL keeps a uuid as BINARY(16), which arrives as base64. */
    if (length == UUID_BASE64_LENGTH && convert_base64(text, length, out) &&
        out->length == UUID_BYTES)
        return true;
    bool braced = length >= 2 && text[0] == '{' && text[length - 1] == '}';
    if (!convert_hex(text + braced, text + length - braced, 2, out) || out->length != UUID_BYTES)
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not a uuid");
    return true;
}

bool convert_base64(const char *text, size_t length, Value *out)
{
    /* GLib's decoder skips what it does not know, so the alphabet is checked here. */
    g_autoptr(GString) clean = g_string_sized_new(length + 3);
    size_t padding = 0;
    for (const char *at = text; at < text + length; at++) {
        if (*at == '=')
            padding++;
        else if (!padding && (g_ascii_isalnum(*at) || *at == '+' || *at == '/'))
            g_string_append_c(clean, *at);
        else if (!padding && (*at == '-' || *at == '_'))
            g_string_append_c(clean, *at == '-' ? '+' : '/');
        else if (*at != '\n' && *at != '\r')
            return false;
    }
    if (clean->len % 4 == 1 || padding > 2)
        return false;
    while (clean->len % 4)
        g_string_append_c(clean, '=');

    gsize decoded = 0;
    if (clean->len)
        g_base64_decode_inplace(clean->str, &decoded);
    value_set_bytes(out, clean->str, decoded);
    return true;
}

static bool convert_bytea(yyjson_val *json, Value *out, Refusal *refusal)
{
    const char *text = yyjson_get_str(json);
    size_t length = yyjson_get_len(json);
    if (text && (g_str_has_prefix(text, "\\x") ? convert_hex(text + 2, text + length, 0, out)
                                               : convert_base64(text, length, out)))
        return true;
    return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not base64, nor hex after \\x");
}

static bool convert_structure(const Type *type, yyjson_val *json, Value *out, Refusal *refusal)
{
    if (is_geometric(type))
        return convert_geometry(type, json, out, refusal);
    if (type->kind != TYPE_TEXT)
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "%s cannot be read as %s",
                      yyjson_is_obj(json) ? "an object" : "an array", type->display);
    g_autoptr(GString) text = g_string_new(NULL);
    json_append(text, json);
    return convert_text(type, text->str, text->len, out, refusal);
}

static bool convert_scalar(const Type *type, const Conversion *how, yyjson_val *json, Value *out,
                           Refusal *refusal)
{
    size_t length = 0;
    const char *text = json_scalar(json, &length);
    if (!text)
        return convert_structure(type, json, out, refusal);
    if (type->kind == TYPE_TEXT || type->kind >= TYPE_BITS)
        return convert_text(type, text, length, out, refusal);

    if (yyjson_is_str(json)) {
        for (; length && g_ascii_isspace(*text); length--)
            text++;
        while (length && g_ascii_isspace(text[length - 1]))
            length--;
    }
    switch (type->kind) {
    case TYPE_INTEGER:
    case TYPE_NUMERIC:
        return convert_exact(type, how, text, length, out, refusal);
    case TYPE_FLOAT:
        return convert_float(type, how, text, length, out, refusal);
    case TYPE_BOOLEAN:
        return convert_boolean(text, length, out, refusal);
    case TYPE_UUID:
        return convert_uuid(text, length, out, refusal);
    default:
        return convert_time(type, how, text, length, yyjson_is_raw(json), out, refusal);
    }
}

bool convert_plain(const Type *type, const Conversion *how, Field field, Value *out,
                   Refusal *refusal)
{
    switch (type->kind) {
    case TYPE_JSON:
        return convert_json(how, field, out, refusal);
    case TYPE_HSTORE:
        return convert_hstore(field.json, out, refusal);
    case TYPE_ARRAY:
        return convert_array(type, how, field, out, refusal);
    case TYPE_COMPOSITE:
        return convert_composite(type, how, field, out, refusal);
    case TYPE_BYTEA:
        return convert_bytea(field.json, out, refusal);
    default:
        return convert_scalar(type, how, field.json, out, refusal);
    }
}

bool convert_general(const Type *type, const Conversion *how, Field field, Value *out,
                     Refusal *refusal)
{
    if (yyjson_is_null(field.json)) {
        value_clear(out);
        out->kind = VALUE_NULL;
        return true;
    }
    if (field.schema || how->from_debezium)
        return convert_with_schema(type, how, field, out, refusal);
    return convert_plain(type, how, field, out, refusal);
}
