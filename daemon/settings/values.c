/* From what is written for one setting to its member. */
#include "daemon/settings/declarations.h"
#include "lib/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define IDENTIFIER \
    "(?:\"(?:[^\"]|\"\")+\"|[^\\x00-\\x40\\x5b-\\x5e`\\x7b-\\x7f](?:[\\w$]|[^\\x00-\\x7f])*)"
#define LONGEST_AMOUNT 1e17 /* far enough from overflow to add to a clock */

typedef struct {
    const char *names; /* with spaces between; messages use the first */
    int64_t size;
} Unit;

static const Unit time_units[] = {
    {"d day days", G_TIME_SPAN_DAY},
    {"h hr hour hours", G_TIME_SPAN_HOUR},
    {"m min minute minutes", G_TIME_SPAN_MINUTE},
    {"s sec second seconds", G_TIME_SPAN_SECOND},
    {"ms millisecond milliseconds", G_TIME_SPAN_MILLISECOND},
    {"us", 1},
    {NULL},
};

static const Unit size_units[] = {
    {"GB gib g", 1 << 30}, {"MB mib m", 1 << 20}, {"KB kib k", 1 << 10}, {"B", 1}, {NULL},
};

static bool parse_amount(const char *text, const Unit *units, int64_t *amount)
{
    g_autofree char *copy = g_strstrip(g_strdup(text));
    size_t digits = strspn(copy, "0123456789.");
    g_autofree char *unit_name = g_strstrip(g_strdup(copy + digits));
    copy[digits] = '\0';
    char *end = NULL;
    double number = g_ascii_strtod(copy, &end);
    if (digits == 0 || *end)
        return false;

    for (const Unit *unit = units; unit->names; unit++) {
        g_auto(GStrv) names = g_strsplit(unit->names, " ", -1);
        for (GStrv name = names; *name; name++) {
            if (g_ascii_strcasecmp(*name, unit_name) == 0) {
                *amount = llround(MIN(number * (double)unit->size, LONGEST_AMOUNT));
                return true;
            }
        }
    }
    return false;
}

bool settings_parse_duration(const char *text, int64_t *duration_us)
{
    return parse_amount(text, time_units, duration_us);
}

/* What is wrong with the size of an amount, or NULL. `units` is NULL for a plain count. */
static char *check_range(const Setting *setting, int64_t amount, const Unit *units)
{
    bool is_low = amount < setting->least;
    if (!is_low && (!setting->most || amount <= setting->most))
        return NULL;
    int64_t limit = is_low ? setting->least : setting->most;
    while (units && limit % units->size)
        units++;
    return g_strdup_printf("must be at %s %" PRId64 "%.*s", is_low ? "least" : "most",
                           units ? limit / units->size : limit,
                           units ? (int)strcspn(units->names, " ") : 0, units ? units->names : "");
}

static char *parse_quantity(const Setting *setting, const char *text, int64_t *out)
{
    if (setting->kind == KIND_LIMIT && g_ascii_strcasecmp(text, "never") == 0) {
        *out = NEVER;
        return NULL;
    }
    const Unit *units = setting->kind == KIND_SIZE ? size_units : time_units;
    if (parse_amount(text, units, out))
        return check_range(setting, *out, units);
    if (setting->kind == KIND_SIZE)
        return g_strdup_printf("\"%s\" is not a size with a unit, such as \"64MB\"", text);
    return g_strdup_printf("\"%s\" is not a duration with a unit, such as \"250ms\" or \"2s\"%s",
                           text, setting->kind == KIND_LIMIT ? ", or \"never\"" : "");
}

char *setting_join_choices(const Setting *setting, const char *separator)
{
    GStrv choices = (GStrv)setting->choices;
    return g_strjoinv(separator, *choices[0] ? choices : choices + 1);
}

static char *parse_choice(const Setting *setting, const char *text, int *out)
{
    g_assert(setting->choices[0]);
    for (int i = 0; setting->choices[i]; i++) {
        if (*text && g_ascii_strcasecmp(text, setting->choices[i]) == 0) {
            *out = i;
            return NULL;
        }
    }
    g_autofree char *choices = setting_join_choices(setting, "\", \"");
    return g_strdup_printf("\"%s\" is not one of \"%s\"", text, choices);
}

static char *parse_count(const Setting *setting, const char *text, int *out)
{
    gint64 count = 0;
    if (!g_ascii_string_to_signed(text, 10, INT_MIN, INT_MAX, &count, NULL))
        return g_strdup_printf("\"%s\" is not a whole number up to %d", text, INT_MAX);
    *out = (int)count;
    return check_range(setting, count, NULL);
}

static char *check_pointer(const char *text)
{
    if (!g_regex_match_simple("^(/([^~/]|~[01])*+)*+$", text, 0, 0))
        return g_strdup_printf("\"%s\" is not a JSON Pointer, such as \"/data/id\"", text);
    if (g_regex_match_simple("(/\\*+|\\[\\*\\])(/|$)", text, 0, 0))
        return g_strdup_printf("\"%s\" has a wildcard, but a JSON Pointer leads to one value, as "
                               "\"/items/0/sku\" does; for each element, send an event of its own",
                               text);
    return NULL;
}

static char *check_spelling(const Setting *setting, const char *text)
{
    if (setting->kind == KIND_POINTER)
        return check_pointer(text);
    if (!*text)
        return g_strdup("must not be empty");
    if (setting->kind == KIND_NAME &&
        (text[strspn(text, NAME_CHARACTERS)] || (int64_t)strlen(text) > setting->most))
        return g_strdup_printf("\"%s\" must be up to %" PRId64
                               " letters, digits, \".\", \"_\" and \"-\"",
                               text, setting->most);
    if (setting->kind == KIND_RELATION &&
        !g_regex_match_simple("^(?:" IDENTIFIER "\\.)?" IDENTIFIER "\\z", text, 0, 0))
        return g_strdup_printf("\"%s\" is not a name as SQL spells it, such as \"shop.stock\" or "
                               "\"\\\"My Table\\\"\"",
                               text);
    return NULL;
}

static void replace_text(char **out, const char *text)
{
    g_free(*out);
    *out = g_strdup(text);
}

char *setting_parse_text(const Setting *setting, const char *text, void *out)
{
    switch (setting->kind) {
    case KIND_DURATION:
    case KIND_LIMIT:
    case KIND_SIZE:
        return parse_quantity(setting, text, out);
    case KIND_COUNT:
        return parse_count(setting, text, out);
    case KIND_CHOICE:
        return parse_choice(setting, text, out);
    default:
        replace_text(out, text);
        return check_spelling(setting, text);
    }
}

/* A scalar as JSON would spell it, but a string without its quotes. NULL for anything else. */
static char *spell(const config_setting_t *written)
{
    char real[G_ASCII_DTOSTR_BUF_SIZE];
    switch (config_setting_type(written)) {
    case CONFIG_TYPE_STRING:
        return g_strdup(config_setting_get_string(written));
    case CONFIG_TYPE_INT:
    case CONFIG_TYPE_INT64:
        return g_strdup_printf("%lld", config_setting_get_int64(written));
    case CONFIG_TYPE_FLOAT:
        if (!isfinite(config_setting_get_float(written)))
            return NULL;
        return g_strdup(
            g_ascii_formatd(real, sizeof real, "%.15g", config_setting_get_float(written)));
    case CONFIG_TYPE_BOOL:
        return g_strdup(config_setting_get_bool(written) ? "true" : "false");
    default:
        return NULL;
    }
}

static char *parse_texts(const Setting *setting, const config_setting_t *written, GStrv *out)
{
    bool is_list = config_setting_is_array(written) || config_setting_is_list(written);
    int count = is_list ? config_setting_length(written) : 1;
    g_strfreev(*out);
    *out = g_new0(char *, (size_t)count + 1);
    for (int i = 0; i < count; i++) {
        (*out)[i] = spell(is_list ? config_setting_get_elem(written, (unsigned)i) : written);
        if (!(*out)[i] || !g_utf8_validate((*out)[i], -1, NULL))
            return g_strdup("must be a list of strings, such as [ \"a\", \"b\" ]");
    }
    return count < setting->least ? g_strdup("must not be empty") : NULL;
}

char *setting_parse(const Setting *setting, const config_setting_t *written, void *out)
{
    int type = config_setting_type(written);
    if (setting->kind == KIND_TEXTS)
        return parse_texts(setting, written, out);
    if (setting->kind == KIND_FLAG) {
        *(bool *)out = config_setting_get_bool(written);
        return type == CONFIG_TYPE_BOOL ? NULL : g_strdup("must be true or false, without quotes");
    }
    if (setting->kind == KIND_OFF) {
        *(bool *)out = true;
        return type == CONFIG_TYPE_BOOL && !config_setting_get_bool(written)
                   ? NULL
                   : g_strdup("takes only false, without quotes; conditions are not supported");
    }
    g_autofree char *text = spell(written);
    if (!text || !g_utf8_validate(text, -1, NULL))
        return g_strdup("must be a single value, not a group or a list");

    if (setting->kind == KIND_CONSTANT) {
        g_autoptr(GString) json = g_string_new(NULL);
        json_append_string(json, text, strlen(text));
        replace_text(out, type == CONFIG_TYPE_STRING ? json->str : text);
        return NULL;
    }
    if (setting->kind == KIND_VERSION && type == CONFIG_TYPE_BOOL) {
        replace_text(out, "");
        return config_setting_get_bool(written) ? g_strdup("must name a column, or be false")
                                                : NULL;
    }
    if (type != CONFIG_TYPE_STRING && kind_is_string(setting->kind))
        return g_strdup("must be a string in double quotes");
    return setting_parse_text(setting, text, out);
}
