#include "daemon/settings/declarations.h"

#include <string.h>

static char *describe_default(const Setting *setting)
{
    if (!setting->fallback)
        return g_strdup(setting->unset ? setting->unset : "none");
    const char *quote = setting->kind == KIND_COUNT ? "" : "\"";
    return g_strdup_printf("`%s%s%s`", quote, setting->fallback, quote);
}

static char *describe(const Setting *setting)
{
    if (!setting->choices)
        return g_strdup(setting->help);
    g_autofree char *choices = setting_join_choices(setting, "\"`, `\"");
    return g_strdup_printf("%s One of `\"%s\"`.", setting->help, choices);
}

/* Code in backticks becomes bold, and scdoc's own markup is escaped. */
static void append_as_scdoc(GString *out, const char *markdown)
{
    for (; *markdown; markdown++) {
        if (strchr("*_\\", *markdown))
            g_string_append_c(out, '\\');
        g_string_append_c(out, *markdown == '`' ? '*' : *markdown);
    }
}

static void append_scope(GString *out, const Scope *scope, bool as_manual)
{
    g_string_append_printf(out, as_manual ? "## %s\n\n" : "### %s\n\n", scope->title);
    if (!as_manual)
        g_string_append(out, "| setting | default | meaning |\n|---|---|---|\n");
    for (size_t i = 0; i < scope->count; i++) {
        const Setting *setting = &scope->settings[i];
        g_autofree char *fallback = describe_default(setting);
        g_autofree char *meaning = describe(setting);
        g_autofree char *entry =
            g_strdup_printf(as_manual ? "`%s` (%s)\n\t%s\n\n" : "| `%s` | %s | %s |\n",
                            setting->path, fallback, meaning);
        if (as_manual)
            append_as_scdoc(out, entry);
        else
            g_string_append(out, entry);
    }
}

void settings_write_reference(GString *out, bool as_manual)
{
    const Scope *scopes[] = {&file_scope, &pipeline_scope, &field_scope};
    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++) {
        if (i && !as_manual)
            g_string_append_c(out, '\n');
        append_scope(out, scopes[i], as_manual);
    }
}
