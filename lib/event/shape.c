#include "lib/event/shape.h"

#include "lib/text.h"

#include <string.h>

/* Both count messages in a row that neither fitted nor taught anything. Pausing spares a topic that
 * has no one shape. */
enum {
    MISSES_BEFORE_PAUSE = 32,
    MISSES_BEFORE_NEW_MODEL = 512,
};

typedef struct {
    uint32_t start; /* of its text in the model */
    uint32_t end;
    yyjson_val *value;
} Scalar;

struct Shape {
    GString *model;
    yyjson_doc *document;
    GArray *constants; /* of Scalar, in order: those that have not been seen to vary */
    GArray *variables; /* likewise: those that are read from each message */
    int misses;
    char copy[SHAPE_MAX_BYTES + 1]; /* of the message, so that its values can end in a NUL */
};

Shape *shape_new(void)
{
    Shape *shape = g_new(Shape, 1);
    shape->model = g_string_new(NULL);
    shape->document = NULL;
    shape->constants = g_array_new(false, false, sizeof(Scalar));
    shape->variables = g_array_new(false, false, sizeof(Scalar));
    shape->misses = MISSES_BEFORE_NEW_MODEL; /* so that the first message becomes the model */
    return shape;
}

void shape_free(Shape *shape)
{
    g_string_free(shape->model, true);
    yyjson_doc_free(shape->document);
    g_array_unref(shape->constants);
    g_array_unref(shape->variables);
    g_free(shape);
}

/* The length of the valid token at `text`, counting only the bracket of a container. */
static size_t token_length(const char *text, yyjson_val *value)
{
    if (yyjson_is_ctn(value))
        return 1;
    if (!yyjson_is_str(value))
        return strcspn(text, " \t\r\n,]}");
    size_t length = 1;
    while (text[length] != '"')
        length += text[length] == '\\' ? 2 : 1;
    return length + 1;
}

void shape_offer(Shape *shape, const char *text, size_t length)
{
    if (length > SHAPE_MAX_BYTES || shape->misses++ < MISSES_BEFORE_NEW_MODEL)
        return;
    shape->misses = 0;
    const char *model =
        g_string_append_len(g_string_truncate(shape->model, 0), text, (gssize)length)->str;
    size_t at = text_mark_length(model, length);
    yyjson_doc_free(shape->document);
    shape->document = json_parse_trusted(model + at, length - at);
    g_array_set_size(shape->constants, 0);
    g_array_set_size(shape->variables, 0);

    /* yyjson lays out names and values in the order of the text. */
    yyjson_val *value = yyjson_doc_get_root(shape->document);
    for (size_t left = yyjson_doc_get_val_count(shape->document); left > 0; left--, value++) {
        size_t start = at + strspn(model + at, " \t\r\n,:]}");
        at = start + token_length(model + start, value);
        bool is_name = model[at + strspn(model + at, " \t\r\n")] == ':';
        if (!is_name && !yyjson_is_ctn(value))
            g_array_append_vals(shape->constants, &(Scalar){(uint32_t)start, (uint32_t)at, value},
                                1);
    }
}

/* Each of these returns the end of the token, or NULL to leave it to the parser. */

static char *read_digits(char *text)
{
    char *end = text;
    while (*end >= '0' && *end <= '9')
        end++;
    return end > text ? end : NULL;
}

static char *read_number(char *text, yyjson_val *value)
{
    char *digits = text + (*text == '-');
    char *end = *digits == '0' ? digits + 1 : read_digits(digits);
    if (end && *end == '.')
        end = read_digits(end + 1);
    if (end && (*end == 'e' || *end == 'E'))
        end = read_digits(end + 1 + (end[1] == '+' || end[1] == '-'));
    if (end) {
        yyjson_set_raw(value, text, (size_t)(end - text));
        *end = '\0';
    }
    return end;
}

static char *read_string(char *text, yyjson_val *value)
{
    char *end = strchr(++text, '"');
    if (!end)
        return NULL;
    size_t length = (size_t)(end - text);
    uint8_t needs_parser = 0;
    uint8_t all_bits = 0;
    for (size_t i = 0; i < length; i++) {
        needs_parser |= (uint8_t)text[i] < ' ' || text[i] == '\\';
        all_bits |= (uint8_t)text[i];
    }
    if (needs_parser || (all_bits >= 0x80 && !g_utf8_validate_len(text, length, NULL)))
        return NULL;
    yyjson_set_strn(value, text, length);
    *end = '\0';
    return end + 1;
}

static char *read_word(char *text, const char *word)
{
    return g_str_has_prefix(text, word) ? text + strlen(word) : NULL;
}

static char *read_scalar(char *text, yyjson_val *value)
{
    switch (*text) {
    case '"':
        return read_string(text, value);
    case 'n':
        yyjson_set_null(value);
        return read_word(text, "null");
    case 't':
    case 'f':
        yyjson_set_bool(value, *text == 't');
        return read_word(text, *text == 't' ? "true" : "false");
    default:
        return read_number(text, value);
    }
}

static int compare_starts(gconstpointer left, gconstpointer right)
{
    return (int)((const Scalar *)left)->start - (int)((const Scalar *)right)->start;
}

/* The message goes on as `text` where the model goes on at `from`, and they differ. If that is
 * within a constant, or where a number may go on, the next message may fit. */
static void learn_from_difference(Shape *shape, size_t from, const char *text, size_t length)
{
    size_t at = from;
    while (at - from < length && at < shape->model->len && shape->model->str[at] == text[at - from])
        at++;
    for (guint i = 0; i < shape->constants->len; i++) {
        const Scalar *scalar = &g_array_index(shape->constants, Scalar, i);
        if (scalar->start <= at && at < scalar->end + yyjson_is_raw(scalar->value)) {
            g_array_sort(g_array_append_vals(shape->variables, scalar, 1), compare_starts);
            g_array_remove_index(shape->constants, i);
            shape->misses = 0;
            return;
        }
    }
}

/* Whether `text` starts with the model's bytes from `from` to `to`. */
static bool goes_on_as_model(Shape *shape, size_t from, size_t to, const char *text, size_t length)
{
    if (length >= to - from && memcmp(text, shape->model->str + from, to - from) == 0)
        return true;
    learn_from_difference(shape, from, text, length);
    return false;
}

yyjson_val *shape_read(Shape *shape, const char *text, size_t length)
{
    if (shape->misses >= MISSES_BEFORE_PAUSE || length > SHAPE_MAX_BYTES)
        return NULL;
    memcpy(shape->copy, text, length);
    shape->copy[length] = '\0';

    size_t at = 0;
    size_t in_model = 0;
    for (guint i = 0; i < shape->variables->len; i++) {
        const Scalar *scalar = &g_array_index(shape->variables, Scalar, i);
        if (!goes_on_as_model(shape, in_model, scalar->start, text + at, length - at))
            return NULL;
        const char *end = read_scalar(shape->copy + at + (scalar->start - in_model), scalar->value);
        if (!end)
            return NULL;
        at = (size_t)(end - shape->copy);
        in_model = scalar->end;
    }
    if (!goes_on_as_model(shape, in_model, shape->model->len, text + at, length - at) ||
        length - at != shape->model->len - in_model)
        return NULL;
    shape->misses = 0;
    return yyjson_doc_get_root(shape->document);
}
