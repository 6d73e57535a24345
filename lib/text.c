#include "lib/text.h"

#include <string.h>

enum {
    EXCERPT_CHARACTERS = 60,
    LONGEST_COMPARED_NAME = 64,
};

void text_append_printable(GString *out, const char *text, size_t length, size_t limit)
{
    const char *end = text + length;
    for (size_t shown = 0; text < end && shown < limit; shown++) {
        gunichar character = g_utf8_get_char_validated(text, end - text);
        if (g_unichar_validate(character) && g_unichar_isprint(character)) {
            g_string_append_unichar(out, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(out, "\\x%02x", (unsigned char)*text++);
        }
    }
    if (text < end)
        g_string_append(out, "...");
}

char *text_printable(const char *text, size_t length, size_t limit)
{
    GString *printable = g_string_new(NULL);
    text_append_printable(printable, text, length, limit);
    return g_string_free(printable, false);
}

Excerpt text_excerpt(const char *text, size_t length)
{
    g_autofree char *printable = text_printable(text, length, EXCERPT_CHARACTERS);
    Excerpt excerpt;
    g_strlcpy(excerpt.text, printable, sizeof excerpt.text);
    return excerpt;
}

static size_t edit_distance(const char *from, const char *to)
{
    size_t to_length = strnlen(to, LONGEST_COMPARED_NAME);
    size_t row[LONGEST_COMPARED_NAME + 1];
    for (size_t j = 0; j <= to_length; j++)
        row[j] = j;
    for (size_t i = 0; from[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= to_length; j++) {
            size_t replaced = diagonal + (g_ascii_tolower(from[i]) != g_ascii_tolower(to[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[to_length];
}

const char *text_nearest(const char *name, const char *const *candidates)
{
    const char *nearest = NULL;
    size_t least = MAX(strlen(name) / 2, 2) + 1;
    for (; *candidates; candidates++) {
        size_t distance = edit_distance(name, *candidates);
        if (distance < least) {
            least = distance;
            nearest = *candidates;
        }
    }
    return nearest;
}

char *text_squeeze(const char *name)
{
    char *squeezed = g_utf8_strdown(name, -1);
    char *out = squeezed;
    for (const char *at = squeezed; *at; at++)
        if (*at != '_')
            *out++ = *at;
    *out = '\0';
    return squeezed;
}

bool text_names_are_alike(const char *left, const char *right)
{
    g_autofree char *first = text_squeeze(left);
    g_autofree char *second = text_squeeze(right);
    return g_str_equal(first, second);
}

bool text_is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && g_ascii_strncasecmp(text, word, length) == 0;
}
