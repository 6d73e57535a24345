/* What is done to all the settings of a scope: defaults, reading, comparing, freeing. */
#include "daemon/settings/declarations.h"

#include "lib/text.h"

#include <inttypes.h>
#include <string.h>

static void *member(const Setting *setting, const void *target)
{
    return (char *)target + setting->offset;
}

static void G_GNUC_PRINTF(3, 4)
    complain(const Reading *reading, const config_setting_t *written, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_ptr_array_add(
        reading->mistakes,
        g_strdup_printf("%s:%u: %s", reading->file, config_setting_source_line(written), message));
}

void scope_set_defaults(const Scope *scope, void *target)
{
    for (size_t i = 0; i < scope->count; i++) {
        const Setting *setting = &scope->settings[i];
        if (!setting->fallback)
            continue;
        g_autofree char *mistake =
            setting_parse_text(setting, setting->fallback, member(setting, target));
        g_assert(!mistake);
    }
}

/* The setting at `path`, or else the first in the group at `path`. */
static const Setting *find(const Scope *scope, const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < scope->count; i++) {
        const char *known = scope->settings[i].path;
        if (strncmp(known, path, length) == 0 && (!known[length] || known[length] == '.'))
            return &scope->settings[i];
    }
    return NULL;
}

/* The names that may be written in the group at `parent`, which is "" or ends in a dot. */
static GStrv list_names(const Scope *scope, const char *parent)
{
    GPtrArray *names = g_ptr_array_new();
    for (size_t i = 0; i < scope->count; i++) {
        const char *path = scope->settings[i].path;
        if (!g_str_has_prefix(path, parent))
            continue;
        path += strlen(parent);
        g_autofree char *name = g_strndup(path, strcspn(path, "."));
        if (!g_ptr_array_find_with_equal_func(names, name, g_str_equal, NULL))
            g_ptr_array_add(names, g_steal_pointer(&name));
    }
    g_ptr_array_add(names, NULL);
    return (GStrv)g_ptr_array_free(names, false);
}

/* Where a setting of that name does belong, or NULL. */
static char *find_elsewhere(const Scope *here, const char *name)
{
    const Scope *scopes[] = {here, &pipeline_scope, &file_scope, &field_scope};
    for (size_t i = 0; i < G_N_ELEMENTS(scopes); i++) {
        if (find(scopes[i], name))
            return g_strdup(scopes[i]->place);
        for (size_t j = 0; j < scopes[i]->count; j++) {
            const char *path = scopes[i]->settings[j].path;
            const char *dot = strchr(path, '.');
            if (dot && g_str_equal(dot + 1, name))
                return g_strdup_printf("in %.*s = { ... }", (int)(dot - path), path);
        }
    }
    return NULL;
}

static void complain_of_unknown(const Reading *reading, const config_setting_t *written,
                                const char *parent)
{
    const char *name = config_setting_name(written);
    g_auto(GStrv) names = list_names(reading->scope, parent);
    const char *nearest = text_nearest(name, (const char *const *)names);
    g_autofree char *place = find_elsewhere(reading->scope, name);
    g_autofree char *all = g_strjoinv(", ", names);
    if (place)
        complain(reading, written, "unknown setting \"%s%s\"; %s belongs %s", parent, name, name,
                 place);
    else if (nearest)
        complain(reading, written, "unknown setting \"%s%s\"; did you mean \"%s\"?", parent, name,
                 nearest);
    else
        complain(reading, written, "unknown setting \"%s%s\"; known here: %s", parent, name, all);
}

static void note_origin(const Reading *reading, const char *path, const config_setting_t *written)
{
    g_hash_table_insert(reading->origins, g_strconcat(reading->prefix, path, NULL),
                        GUINT_TO_POINTER(config_setting_source_line(written)));
}

static void field_free(gpointer field)
{
    scope_clear(&field_scope, field);
    g_free(field);
}

static void read_fields(const Reading *reading, const config_setting_t *list, GPtrArray **fields)
{
    g_clear_pointer(fields, g_ptr_array_unref);
    *fields = g_ptr_array_new_with_free_func(field_free);
    bool is_list = config_setting_is_list(list);
    for (unsigned i = 0; is_list && i < (unsigned)config_setting_length(list); i++) {
        const config_setting_t *group = config_setting_get_elem(list, i);
        is_list = config_setting_is_group(group);
        if (!is_list)
            break;
        g_autofree char *path = g_strdup_printf("fields.%u", i);
        g_autofree char *prefix = g_strconcat(path, ".", NULL);
        note_origin(reading, path, group);
        Reading entry = {reading->file,        reading->mistakes, &field_scope,
                         g_new0(FieldSpec, 1), reading->origins,  prefix};
        g_ptr_array_add(*fields, entry.target);
        scope_read(&entry, group);
    }
    if (!is_list)
        complain(reading, list,
                 "fields: must be a list of groups: ( { column = \"a\"; ... }, ... )");
}

static void read_group(const Reading *reading, const config_setting_t *group, const char *parent)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < (unsigned)config_setting_length(group); i++) {
        const config_setting_t *written = config_setting_get_elem(group, i);
        g_autofree char *name = g_ascii_strdown(config_setting_name(written), -1);
        g_autofree char *path = g_strconcat(parent, name, NULL);
        g_autofree char *as_parent = g_strconcat(path, ".", NULL);
        const Setting *setting = find(reading->scope, path);
        if (!setting) {
            complain_of_unknown(reading, written, parent);
            continue;
        }
        note_origin(reading, path, written);

        g_autofree char *mistake = NULL;
        void *out = member(setting, reading->target);
        if (!g_hash_table_add(seen, g_strdup(name)))
            mistake = g_strdup("is set twice");
        else if (g_str_has_prefix(setting->path, as_parent) && config_setting_is_group(written))
            read_group(reading, written, as_parent);
        else if (g_str_has_prefix(setting->path, as_parent))
            mistake = g_strdup_printf("must be a group: %s = { %s = ...; };", name,
                                      setting->path + strlen(as_parent));
        else if (setting->kind == KIND_FIELDS)
            read_fields(reading, written, out);
        else if (setting->kind != KIND_SECTION)
            mistake = setting_parse(setting, written, out);
        if (mistake)
            complain(reading, written, "%s: %s", path, mistake);
    }
}

void scope_read(const Reading *reading, const config_setting_t *group)
{
    read_group(reading, group, "");
}

void scope_clear(const Scope *scope, void *target)
{
    for (size_t i = 0; i < scope->count; i++) {
        const Setting *setting = &scope->settings[i];
        void *out = member(setting, target);
        if (kind_is_string(setting->kind))
            g_clear_pointer((char **)out, g_free);
        else if (setting->kind == KIND_TEXTS)
            g_clear_pointer((GStrv *)out, g_strfreev);
        else if (setting->kind == KIND_FIELDS)
            g_clear_pointer((GPtrArray **)out, g_ptr_array_unref);
    }
}

static void dump_text(GString *out, const char *text)
{
    if (text)
        json_append_string(out, text, strlen(text));
}

static void dump_setting(const Setting *setting, const void *value, GString *out)
{
    SettingKind kind = setting->kind;
    if (kind_is_string(kind)) {
        dump_text(out, *(char *const *)value);
    } else if (kind == KIND_TEXTS) {
        for (GStrv text = *(const GStrv *)value; text && *text; text++)
            dump_text(out, *text);
    } else if (kind == KIND_DURATION || kind == KIND_LIMIT || kind == KIND_SIZE) {
        g_string_append_printf(out, "%" PRId64, *(const int64_t *)value);
    } else if (kind == KIND_COUNT || kind == KIND_CHOICE) {
        g_string_append_printf(out, "%d", *(const int *)value);
    } else if (kind == KIND_FLAG || kind == KIND_OFF) {
        g_string_append_printf(out, "%d", *(const bool *)value);
    } else if (kind == KIND_FIELDS) {
        const GPtrArray *fields = *(GPtrArray *const *)value;
        for (guint i = 0; fields && i < fields->len; i++)
            scope_dump(&field_scope, fields->pdata[i], out);
    }
}

void scope_dump(const Scope *scope, const void *target, GString *out)
{
    for (size_t i = 0; i < scope->count; i++)
        dump_setting(&scope->settings[i], member(&scope->settings[i], target),
                     g_string_append_c(out, ';'));
}
