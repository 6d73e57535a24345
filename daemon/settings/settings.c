#include "daemon/settings/declarations.h"

#include <string.h>

static Origins *origins_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void pipeline_free(gpointer data)
{
    PipelineSettings *pipeline = data;
    scope_clear(&pipeline_scope, pipeline);
    g_hash_table_unref(pipeline->origins);
    g_free(pipeline);
}

static void settings_clear(gpointer data)
{
    Settings *settings = data;
    scope_clear(&file_scope, settings);
    g_ptr_array_unref(settings->pipelines);
    g_hash_table_unref(settings->origins);
    g_free(settings->kafka.password);
    g_free(settings->database.password);
    g_free(settings->file);
}

Settings *settings_new(void)
{
    Settings *settings = g_atomic_rc_box_new0(Settings);
    settings->origins = origins_new();
    settings->pipelines = g_ptr_array_new_with_free_func(pipeline_free);
    scope_set_defaults(&file_scope, settings);
    return settings;
}

Settings *settings_ref(const Settings *settings)
{
    return g_atomic_rc_box_acquire((Settings *)settings);
}

void settings_unref(Settings *settings)
{
    g_atomic_rc_box_release_full(settings, settings_clear);
}

/* The line of a setting or, if it is not written, of the nearest group around it. */
static unsigned find_line(Origins *origins, const char *setting)
{
    g_autofree char *path = g_strdup(setting);
    while (*path && !g_hash_table_contains(origins, path)) {
        char *dot = strrchr(path, '.');
        *(dot ? dot : path) = '\0';
    }
    return MAX(GPOINTER_TO_UINT(g_hash_table_lookup(origins, path)), 1);
}

char *settings_locate(const PipelineSettings *pipeline, const Problem *problem)
{
    const char *setting =
        g_str_has_prefix(problem->setting, "fields.") ? "fields" : problem->setting;
    return g_strdup_printf("%s:%u: pipeline \"%s\": %s: %s", pipeline->settings->file,
                           find_line(pipeline->origins, problem->setting),
                           pipeline->name ? pipeline->name : "", setting, problem->message);
}

void settings_locate_all(const PipelineSettings *pipeline, const GPtrArray *problems,
                         GPtrArray *lines)
{
    for (guint i = 0; i < problems->len; i++)
        g_ptr_array_add(lines, settings_locate(pipeline, problems->pdata[i]));
}

static const config_setting_t *find_section(const config_t *config, const char *name)
{
    const config_setting_t *root = config_root_setting(config);
    for (unsigned i = 0; i < (unsigned)config_setting_length(root); i++)
        if (g_ascii_strcasecmp(config_setting_name(config_setting_get_elem(root, i)), name) == 0)
            return config_setting_get_elem(root, i);
    return NULL;
}

static bool read_pipeline_group(PipelineSettings *pipeline, const config_setting_t *group,
                                GPtrArray *mistakes)
{
    if (!config_setting_is_group(group))
        return false;
    g_hash_table_insert(pipeline->origins, g_strdup(""),
                        GUINT_TO_POINTER(config_setting_source_line(group)));
    scope_read(&(Reading){pipeline->settings->file, mistakes, &pipeline_scope, pipeline,
                          pipeline->origins, ""},
               group);
    return true;
}

static void read_pipelines(Settings *settings, const config_t *config, GPtrArray *mistakes)
{
    const config_setting_t *defaults = find_section(config, "defaults");
    const config_setting_t *list = find_section(config, "pipelines");
    if (defaults && !config_setting_is_group(defaults))
        g_ptr_array_add(mistakes,
                        g_strdup_printf("%s:%u: defaults: must be a group: { ... }", settings->file,
                                        config_setting_source_line(defaults)));

    int count = list && config_setting_is_list(list) ? config_setting_length(list) : 0;
    for (unsigned i = 0; i < (unsigned)count; i++) {
        PipelineSettings *pipeline = g_new0(PipelineSettings, 1);
        pipeline->settings = settings;
        pipeline->origins = origins_new();
        g_ptr_array_add(settings->pipelines, pipeline);
        scope_set_defaults(&pipeline_scope, pipeline);

        g_autoptr(GPtrArray) told_already = g_ptr_array_new_with_free_func(g_free);
        if (defaults)
            read_pipeline_group(pipeline, defaults, i == 0 ? mistakes : told_already);
        g_autoptr(GPtrArray) problems = problems_new();
        if (read_pipeline_group(pipeline, config_setting_get_elem(list, i), mistakes))
            validate_pipeline(pipeline, problems);
        else
            problems_add(problems, "pipelines", "each item must be a group: { name = ...; }");
        settings_locate_all(pipeline, problems, mistakes);
    }
}

static void read_file(Settings *settings, const config_t *config, bool with_secrets,
                      GPtrArray *mistakes)
{
    scope_read(&(Reading){settings->file, mistakes, &file_scope, settings, settings->origins, ""},
               config_root_setting(config));
    read_pipelines(settings, config, mistakes);

    g_autoptr(GPtrArray) problems = problems_new();
    validate_file(settings, problems);
    if (with_secrets)
        validate_secrets(settings, problems);
    for (guint i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];
        g_ptr_array_add(mistakes, g_strdup_printf("%s:%u: %s: %s", settings->file,
                                                  find_line(settings->origins, problem->setting),
                                                  problem->setting, problem->message));
    }
}

Settings *settings_load(const char *file, bool with_secrets, GPtrArray *mistakes)
{
    g_autoptr(Settings) settings = settings_new();
    settings->file = g_strdup(file);
    guint known_mistakes = mistakes->len;
    config_t config;
    config_init(&config);
    if (source_load(&config, file, mistakes))
        read_file(settings, &config, with_secrets, mistakes);
    config_destroy(&config);
    return mistakes->len == known_mistakes ? g_steal_pointer(&settings) : NULL;
}

const PipelineSettings *settings_find_pipeline(const Settings *settings, const char *name)
{
    for (guint i = 0; i < settings->pipelines->len; i++) {
        const PipelineSettings *pipeline = settings->pipelines->pdata[i];
        if (g_str_equal(pipeline->name, name))
            return pipeline;
    }
    return NULL;
}

size_t settings_worker_memory(const Settings *settings)
{
    size_t workers = 0;
    for (guint i = 0; i < settings->pipelines->len; i++) {
        const PipelineSettings *pipeline = settings->pipelines->pdata[i];
        workers += pipeline->topic ? (size_t)pipeline->workers : 0;
    }
    return (size_t)settings->memory_bytes / MAX(workers, 1);
}

/* All that a pipeline runs on: not the metrics, only its share of the memory, and the passwords
 * themselves instead of the names of their files. */
static char *dump(const PipelineSettings *pipeline)
{
    const Settings *settings = pipeline->settings;
    Settings shared = *settings;
    shared.metrics_listen = NULL;
    shared.memory_bytes = (int64_t)settings_worker_memory(settings);
    shared.kafka.password_file = settings->kafka.password;
    shared.database.password_file = settings->database.password;
    GString *text = g_string_new(NULL);
    scope_dump(&file_scope, &shared, text);
    scope_dump(&pipeline_scope, pipeline, text);
    return g_string_free(text, false);
}

bool settings_are_same(const PipelineSettings *left, const PipelineSettings *right)
{
    g_autofree char *first = dump(left);
    g_autofree char *second = dump(right);
    return g_str_equal(first, second);
}
