#include "daemon/kafka/client.h"
#include "daemon/metrics.h"
#include "daemon/postgres/db.h"
#include "daemon/settings/declarations.h"
#include "lib/text.h"

#include <string.h>

/* Where systemd finds credentials, and so where a command typed in a shell must look. */
#define CREDENTIAL_STORE "/etc/credstore"

enum {
    /* They share a table of locks that holds about 6,000 for the whole server. */
    MOST_ADVISORY_LOCKS = 500,
    LONGEST_IDENTIFIER = 63,
};

static char *read_secret(const char *name, const char *setting, GPtrArray *problems)
{
    if (!name)
        return NULL;
    const char *credentials = g_getenv("CREDENTIALS_DIRECTORY");
    g_autofree char *path =
        g_path_is_absolute(name)
            ? g_strdup(name)
            : g_build_filename(credentials ? credentials : CREDENTIAL_STORE, name, NULL);
    g_autofree char *content = NULL;
    g_autoptr(GError) error = NULL;
    if (!g_file_get_contents(path, &content, NULL, &error)) {
        problems_add(problems, setting, "%s", error->message);
        return NULL;
    }
    const char *secret = content + text_mark_length(content, strlen(content));
    return g_strndup(secret, strcspn(secret, "\r\n"));
}

void validate_file(const Settings *settings, GPtrArray *problems)
{
    bool reads_kafka = false;
    for (guint i = 0; i < settings->pipelines->len; i++)
        reads_kafka |= ((const PipelineSettings *)settings->pipelines->pdata[i])->topic != NULL;
    if (reads_kafka && !settings->kafka.brokers)
        problems_add(problems, "kafka.brokers",
                     "is required: kafka = { brokers = \"host:9092\"; };");
    if (settings->pipelines->len == 0)
        problems_add(problems, "pipelines",
                     "needs at least one group: pipelines = ( { name = ...; } );");
    if (strlen(settings->database.schema) > LONGEST_IDENTIFIER)
        problems_add(problems, "database.schema", "must be at most %d bytes", LONGEST_IDENTIFIER);

    for (GStrv property = settings->kafka.properties; property && *property; property++) {
        g_autofree char *mistake = kafka_check_property(*property);
        if (mistake)
            problems_add(problems, "kafka.properties", "%s", mistake);
    }
    if (settings->database.url && !db_is_valid_url(settings->database.url))
        problems_add(problems, "database.url", INVALID_URL_HINT);
    if (settings->metrics_listen && !metrics_is_valid_address(settings->metrics_listen))
        problems_add(
            problems, "metrics.listen",
            "\"%s\" is not an address and port, such as \"127.0.0.1:9464\" or \"[::1]:9464\"",
            settings->metrics_listen);
}

void validate_secrets(Settings *settings, GPtrArray *problems)
{
    settings->kafka.password =
        read_secret(settings->kafka.password_file, "kafka.password_file", problems);
    settings->database.password =
        read_secret(settings->database.password_file, "database.password_file", problems);
}

static bool is_written(const PipelineSettings *pipeline, const char *path)
{
    return g_hash_table_contains(pipeline->origins, path);
}

static void require(const PipelineSettings *pipeline, const char *path, GPtrArray *problems)
{
    if (!is_written(pipeline, path))
        problems_add(problems, path, "is required");
}

static void forbid(const PipelineSettings *pipeline, const char *const *paths, const char *why,
                   GPtrArray *problems)
{
    for (; *paths; paths++)
        if (is_written(pipeline, *paths))
            problems_add(problems, *paths, "%s", why);
}

#define PATHS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Such as ">=500", "!= 0" or "order.*". */
static bool looks_like_a_condition(const char *value)
{
    return g_regex_match_simple("^ *([<>=!]=|<>|[<>]) *-?[0-9.]+ *$|^!=|^(.*\\.)?\\*$", value, 0,
                                0);
}

/* Takes the backslash off each value that has one to say that it is meant as it stands. */
static void validate_match(MatchSpec *match, const char *setting, GPtrArray *problems)
{
    if (!match->field != !match->values)
        problems_add(problems, setting, "match needs both field and values");
    for (GStrv value = match->values; value && *value; value++) {
        if (**value == '\\' && looks_like_a_condition(*value + 1))
            memmove(*value, *value + 1, strlen(*value));
        else if (looks_like_a_condition(*value))
            problems_add(problems, setting,
                         "\"%s\" looks like a comparison or a pattern, but match.values are "
                         "compared as they are written; list each value, or write \"\\\\%s\" if "
                         "events hold this very text",
                         *value, *value);
    }
}

static void validate_ignored_fields(GStrv names, GPtrArray *problems)
{
    for (; names && *names; names++)
        if (**names == '/' || strchr(*names, '*'))
            problems_add(problems, "ignore_fields",
                         "\"%s\" is not a field's name; list names, not pointers or patterns",
                         *names);
}

static void validate_field(FieldSpec *field, guint index, GPtrArray *problems)
{
    g_autofree char *setting = g_strdup_printf("fields.%u", index);
    g_autoptr(GTimeZone) zone = field->zone ? g_time_zone_new_identifier(field->zone) : NULL;
    if (!field->column)
        problems_add(problems, setting, "column is required");
    if (field->from && field->value)
        problems_add(problems, setting, "takes from or value, not both");
    if (field->zone && !field->truncate)
        problems_add(problems, setting, "zone applies only with truncate");
    if (field->zone && !zone)
        problems_add(problems, setting, "\"%s\" is not a time zone, such as \"Europe/Warsaw\"",
                     field->zone);
    validate_match(&field->match, setting, problems);
}

static void validate_ids(const PipelineSettings *pipeline, GPtrArray *problems)
{
    if (!is_written(pipeline, "ids"))
        return;
    require(pipeline, "ids.column", problems);
    const char *const *counter =
        PATHS("ids.table", "ids.name_column", "ids.next_column", "ids.name");
    if (pipeline->ids.sequence) {
        forbid(pipeline, counter, "is for a counter row, not a sequence", problems);
        forbid(pipeline, PATHS("ids.block"), "a sequence's block is its increment", problems);
        return;
    }
    forbid(pipeline, PATHS("ids.optimizer"), "is for a sequence, not a counter row", problems);
    for (; *counter; counter++)
        require(pipeline, *counter, problems);
}

static void validate_strategy(PipelineSettings *pipeline, GPtrArray *problems)
{
    const Spec *spec = &pipeline->spec;
    static const char *const own_settings[] = {[STRATEGY_ADVISORY] = "advisory",
                                               [STRATEGY_DELTA] = "delta",
                                               [STRATEGY_REFRESH] = "refresh"};
    for (Strategy other = STRATEGY_ADVISORY; other <= STRATEGY_REFRESH; other++)
        if (other != spec->strategy && is_written(pipeline, own_settings[other]))
            problems_add(problems, own_settings[other], "applies only with strategy = \"%s\"",
                         own_settings[other]);

    require(pipeline, spec->strategy == STRATEGY_REFRESH ? "refresh" : "merge", problems);
    if (method_of(spec->strategy)->meets_rows)
        require(pipeline, "topic", problems);
    if (spec->strategy == STRATEGY_ADVISORY) {
        require(pipeline, "advisory.key", problems);
        pipeline->batch_rows = MIN(pipeline->batch_rows, MOST_ADVISORY_LOCKS);
    } else if (spec->strategy == STRATEGY_DELTA) {
        forbid(pipeline,
               PATHS("merge.last", "merge.first", "merge.touch", "merge.patch", "merge.union",
                     "order", "expect"),
               "strategy \"delta\" takes only add, count, min and max", problems);
        if (spec_has_deletes(spec))
            problems_add(problems, "strategy", "\"delta\" cannot delete rows%s",
                         spec->format == FORMAT_DEBEZIUM ? "; set delete = false" : "");
    } else if (spec->strategy == STRATEGY_REFRESH) {
        forbid(pipeline,
               PATHS("merge.add", "merge.count", "merge.last", "merge.first", "merge.min",
                     "merge.max", "merge.touch", "merge.patch", "merge.union", "order", "expect",
                     "ids"),
               "with strategy \"refresh\" the statement does all the writing", problems);
    }
}

static bool lists_any(GStrv names)
{
    return names && *names;
}

static void validate_deletes(const Spec *spec, GPtrArray *problems)
{
    bool sums = lists_any(spec->merge[RULE_ADD]) || lists_any(spec->merge[RULE_COUNT]);
    if (spec->format == FORMAT_DEBEZIUM && spec_mirrors_source(spec) && sums)
        problems_add(problems, "delete",
                     "is required with format = \"debezium\" and add or count columns, since the "
                     "delete of one source row would delete the total of many; " DELETE_FALSE_HINT);
    if (spec->never_deletes && spec->tombstones == TOMBSTONES_DELETE)
        problems_add(problems, "tombstones",
                     "\"delete\" contradicts delete = false; choose \"ignore\" or \"reject\"");
}

static bool are_same(const char *left, const char *right)
{
    return left && g_strcmp0(left, right) == 0;
}

static const char *deltas_of(const PipelineSettings *pipeline)
{
    if (!settings_has_deltas(pipeline))
        return NULL;
    return pipeline->delta.table ? pipeline->delta.table : pipeline->table;
}

static void validate_among_others(const PipelineSettings *pipeline, GPtrArray *problems)
{
    const GPtrArray *all = pipeline->settings->pipelines;
    for (guint i = 0; all->pdata[i] != pipeline; i++) {
        const PipelineSettings *other = all->pdata[i];
        if (are_same(pipeline->name, other->name))
            problems_add(problems, "name", "another pipeline has this name");
        else if (are_same(pipeline->group, other->group))
            problems_add(problems, "group", "pipeline \"%s\" uses this group; each needs its own",
                         other->name);
        if (are_same(deltas_of(pipeline), deltas_of(other)))
            problems_add(problems, "delta.table",
                         "pipeline \"%s\" has the same delta table; each needs its own",
                         other->name);
    }
}

void validate_pipeline(PipelineSettings *pipeline, GPtrArray *problems)
{
    const Spec *spec = &pipeline->spec;
    require(pipeline, "name", problems);
    require(pipeline, "table", problems);
    if (!pipeline->group && pipeline->name)
        pipeline->group = g_strconcat("coalesced.", pipeline->name, NULL);
    if (is_written(pipeline, "dedupe"))
        require(pipeline, "dedupe.field", problems);
    if (spec->expect && !(spec->version && *spec->version))
        problems_add(problems, "expect", "needs version, the column that it is compared with");
    validate_match(&pipeline->spec.match, "match", problems);
    for (guint i = 0; spec->fields && i < spec->fields->len; i++)
        validate_field(spec->fields->pdata[i], i, problems);
    validate_ignored_fields(spec->ignore_fields, problems);
    validate_deletes(spec, problems);
    validate_ids(pipeline, problems);
    validate_strategy(pipeline, problems);
    validate_among_others(pipeline, problems);
}
