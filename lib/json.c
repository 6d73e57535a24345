#include "lib/json.h"

#include "lib/text.h"

static bool is_too_deep(const char *text, size_t length)
{
    if (length <= JSON_MAX_DEPTH)
        return false;

    /* This count vectorises, and clears nearly every event. */
    uint32_t openers = 0;
    for (size_t i = 0; i < length; i++)
        openers += (text[i] | 0x20) == '{';
    if (openers <= JSON_MAX_DEPTH)
        return false;

    int depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < length && depth <= JSON_MAX_DEPTH; i++) {
        if (text[i] == '"')
            in_string = !in_string;
        else if (in_string)
            i += text[i] == '\\';
        else
            depth += (text[i] == '{' || text[i] == '[') - (text[i] == '}' || text[i] == ']');
    }
    return depth > JSON_MAX_DEPTH;
}

yyjson_doc *json_parse(const char *text, size_t length, const yyjson_alc *allocator,
                       Refusal *refusal)
{
    if (length > JSON_MAX_BYTES) {
        refusal_set(refusal, SQLSTATE_LIMIT_EXCEEDED, "%zu bytes is over the limit of %d MB",
                    length, JSON_MAX_BYTES >> 20);
        return NULL;
    }
    if (is_too_deep(text, length)) {
        refusal_set(refusal, SQLSTATE_LIMIT_EXCEEDED, "nested deeper than the limit of %d levels",
                    JSON_MAX_DEPTH);
        return NULL;
    }

    size_t start = text_mark_length(text, length);
    yyjson_read_err error;
    yyjson_doc *document = yyjson_read_opts((char *)text + start, length - start,
                                            YYJSON_READ_NUMBER_AS_RAW, allocator, &error);
    if (!document && error.code == YYJSON_READ_ERROR_MEMORY_ALLOCATION) {
        if (allocator)
            return json_parse(text, length, NULL, refusal);
        g_error("out of memory"); /* as g_malloc() would say */
    }
    if (!document) {
        refusal_set(refusal, SQLSTATE_BAD_SYNTAX, "not valid JSON: %s at byte %zu",
                    length > start ? error.msg : "it is empty", start + error.pos);
    }
    return document;
}

yyjson_doc *json_parse_trusted(const char *text, size_t length)
{
    yyjson_doc *document = yyjson_read(text, length, YYJSON_READ_NUMBER_AS_RAW);
    g_assert(document);
    return document;
}

bool json_has_escaped_nul(const char *text)
{
    for (const char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (strncmp(at, "\\u0000", strlen("\\u0000")) == 0)
            return true;
    return false;
}

const char *json_scalar(yyjson_val *value, size_t *length)
{
    if (yyjson_is_raw(value) || yyjson_is_str(value)) {
        *length = yyjson_get_len(value);
        return yyjson_is_raw(value) ? yyjson_get_raw(value) : yyjson_get_str(value);
    }
    if (!yyjson_is_bool(value))
        return NULL;
    const char *word = yyjson_get_bool(value) ? "true" : "false";
    *length = strlen(word);
    return word;
}

yyjson_val json_borrow_string(const char *text, size_t length)
{
    yyjson_val value = {0};
    yyjson_set_strn(&value, text, length);
    return value;
}

void json_append(GString *out, yyjson_val *value)
{
    size_t length = 0;
    char *text = yyjson_val_write(value, YYJSON_WRITE_ALLOW_INVALID_UNICODE, &length);
    g_assert(text);
    g_string_append_len(out, text, (gssize)length);
    free(text);
}

void json_append_string(GString *out, const char *text, size_t length)
{
    yyjson_val value = json_borrow_string(text, length);
    json_append(out, &value);
}
