/* The file's text. libconfig's releases disagree on trailing commas, leading zeros and large
 * integers, and misread an unclosed comment or a missing comma in silence, so one pass over the
 * text settles those before it parses. */
#include "daemon/settings/declarations.h"
#include "lib/text.h"

#include <glib/gstdio.h>
#include <string.h>

enum {
    LONGEST_FILE_BYTES = 4 << 20,
    DEEPEST_NESTING = 16,
    /* As many as are sure to fit. */
    INT64_DIGITS = 18,
    INT32_DIGITS = 9,
};

typedef struct {
    const char *at;
    GString *out;
    char last;       /* the first character of the last token */
    size_t comma_at; /* in `out`, if that was a comma */
    int depth;
    bool in_array;
} Scan;

static void copy_up_to(Scan *scan, const char *end)
{
    g_string_append_len(scan->out, scan->at, end - scan->at);
    scan->at = end;
}

static const char *scan_string(Scan *scan)
{
    if (scan->last == '"' && scan->in_array)
        return "a comma is missing between two strings";
    const char *end = scan->at + 1;
    for (; *end && *end != '"'; end++)
        end += *end == '\\' && end[1];
    if (!*end)
        return "this string, or one before it, is never closed";
    copy_up_to(scan, end + 1);
    return NULL;
}

/* Or else one character. An integer loses its leading zeros, and a long one gains an L. */
static const char *scan_word(Scan *scan)
{
    size_t length = strspn(scan->at, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-+*");
    const char *sign_end = scan->at + (*scan->at == '-' || *scan->at == '+');
    const char *end = scan->at + length;
    bool is_integer = sign_end < end && sign_end + strspn(sign_end, G_CSET_DIGITS) == end;
    if (is_integer) {
        copy_up_to(scan, sign_end);
        while (*scan->at == '0' && scan->at + 1 < end)
            scan->at++;
        if (end - scan->at > INT64_DIGITS)
            return "this number is too large; write it as a string";
    }
    bool is_long = is_integer && end - scan->at > INT32_DIGITS;
    copy_up_to(scan, MAX(end, scan->at + 1));
    if (is_long)
        g_string_append_c(scan->out, 'L');
    return NULL;
}

static const char *scan_token(Scan *scan)
{
    char first = *scan->at;
    if (first == '"')
        return scan_string(scan);
    if (first == '@')
        return "@include is not supported; keep all settings in one file";
    if (first == '\'' || (unsigned char)first >= 0x80)
        return "strings take straight double quotes, and only strings and comments can hold "
               "characters outside ASCII";
    if (strchr("{([", first) && ++scan->depth > DEEPEST_NESTING)
        return "brackets are nested too deeply";
    if (strchr("})]", first)) {
        scan->depth--;
        if (scan->last == ',')
            scan->out->str[scan->comma_at] = ' ';
    }
    if (first == '[' || first == ']')
        scan->in_array = first == '[';
    scan->comma_at = scan->out->len;
    return scan_word(scan);
}

/* Returns what is wrong at `scan->at`, or NULL at the end of the text. */
static const char *scan_text(Scan *scan)
{
    while (*scan->at) {
        char first = *scan->at;
        if (g_ascii_isspace(first)) {
            copy_up_to(scan, scan->at + 1);
        } else if (first == '#' || g_str_has_prefix(scan->at, "//")) {
            scan->at += strcspn(scan->at, "\n");
        } else if (g_str_has_prefix(scan->at, "/*")) {
            const char *end = strstr(scan->at + 2, "*/");
            if (!end)
                return "this comment is never closed";
            copy_up_to(scan, end + 2);
        } else {
            const char *mistake = scan_token(scan);
            if (mistake)
                return mistake;
            scan->last = first;
        }
    }
    return NULL;
}

static int line_at(const char *text, const char *at)
{
    int line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

static char *parse(config_t *config, const char *file, GString *text)
{
    const char *invalid = NULL;
    if (!g_utf8_validate_len(text->str, text->len, &invalid))
        return g_strdup_printf("%s:%d: this is not UTF-8; save the file in that encoding", file,
                               line_at(text->str, invalid));
    g_string_replace(text, "\r\n", "\n", 0);
    g_strdelimit(text->str, "\r", '\n');

    g_autoptr(GString) clean = g_string_new(NULL);
    Scan scan = {.at = text->str + text_mark_length(text->str, text->len), .out = clean};
    const char *mistake = scan_text(&scan);
    if (mistake)
        return g_strdup_printf("%s:%d: %s", file, line_at(text->str, scan.at), mistake);
    if (config_read_string(config, clean->str))
        return NULL;

    bool is_syntax = g_str_equal(config_error_text(config), "syntax error");
    return g_strdup_printf("%s:%d: %s%s", file, config_error_line(config),
                           config_error_text(config),
                           is_syntax ? "; a setting is name = \"value\"; with { } around a group, "
                                       "[ ] around strings, ( ) around groups, and commas between "
                                       "the items of a list"
                                     : "");
}

bool source_load(config_t *config, const char *file, GPtrArray *mistakes)
{
    GStatBuf status;
    g_autofree char *content = NULL;
    gsize length = 0;
    g_autoptr(GError) error = NULL;
    char *mistake = NULL;
    if (g_stat(file, &status) == 0 && status.st_size > LONGEST_FILE_BYTES) {
        mistake = g_strdup_printf("%s: is larger than the limit of %d MB", file,
                                  LONGEST_FILE_BYTES >> 20);
    } else if (g_file_get_contents(file, &content, &length, &error)) {
        g_autoptr(GString) text = g_string_new_len(content, (gssize)length);
        mistake = parse(config, file, text);
    } else {
        mistake = g_strdup(error->message);
    }
    if (mistake)
        g_ptr_array_add(mistakes, mistake);
    return !mistake;
}
