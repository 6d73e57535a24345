/* Users' text: showing it safely, and reading it leniently. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

/* Appends `text` with control characters and invalid UTF-8 escaped, so that it stays one inert
 * line in a log or terminal. Past `limit` characters it ends in "...". */
void text_append_printable(GString *out, const char *text, size_t length, size_t limit);

/* The same as a new string. */
char *text_printable(const char *text, size_t length, size_t limit);

/* The start of a value, fit to be shown. Lives until the end of the full expression. */
typedef struct {
    char text[256];
} Excerpt;

Excerpt text_excerpt(const char *text, size_t length);

/* The candidate that `name` is most likely a misspelling of, or NULL if none is close.
 * `candidates` ends with NULL. */
const char *text_nearest(const char *name, const char *const *candidates);

/* A name in lower case and without underscores, so that `userId` equals `user_id`. */
char *text_squeeze(const char *name);

/* Whether two names are equal once squeezed. */
bool text_names_are_alike(const char *left, const char *right);

/* The length of the byte order mark that the text starts with, or 0. */
static inline size_t text_mark_length(const char *text, size_t length)
{
    return length >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

/* Whether the counted `text` is `word`, ignoring ASCII case. */
bool text_is_word(const char *text, size_t length, const char *word);
