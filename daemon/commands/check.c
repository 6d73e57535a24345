#include "daemon/commands/commands.h"
#include "daemon/commands/output.h"
#include "daemon/positions.h"
#include "daemon/postgres/advice.h"
#include "daemon/postgres/delta.h"
#include "daemon/postgres/grants.h"
#include "daemon/postgres/ids.h"
#include "daemon/postgres/schema.h"
#include "daemon/postgres/verdict.h"

/* What has been found so far. Once a server has not answered, it is not asked again. */
typedef struct {
    Db *db;
    int format;
    GPtrArray *mistakes;
    GPtrArray *advice; /* which is no reason to fail */
    GError *database_outage;
    GError *kafka_outage;
} Inspection;

/* Whether we could create a relation in a schema, and that schema if need be. */
static bool may_create(Inspection *check, const char *schema, bool *may, GError **error)
{
    g_autoptr(PGresult) found =
        db_query(check->db, error,
                 "SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace "
                 "WHERE nspname = (parse_ident($1))[1]), "
                 "has_database_privilege(current_database(), 'CREATE'))",
                 schema, NULL);
    *may = found && db_flag(found, 0, 0);
    return found != NULL;
}

/* Only their owner can bring our tables up to date. */
static bool may_migrate(Inspection *check, const char *schema, bool *may, GError **error)
{
    g_autoptr(PGresult) found = db_query(check->db, error,
                                         "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class "
                                         "WHERE oid = ($1 || '.checkpoints')::regclass",
                                         schema, NULL);
    *may = found && db_flag(found, 0, 0);
    return found != NULL;
}

static bool check_own_tables(Inspection *check, const Settings *settings, GError **error)
{
    g_autofree char *schema = sql_identifier(settings->database.schema);
    bool may = true;
    db_begin(check->db);
    if (!schema_read_format(check->db, &settings->database, &check->format, error))
        return false;
    if (check->format < SCHEMA_FORMAT &&
        !(check->format ? may_migrate : may_create)(check, schema, &may, error))
        return false;
    if (!may)
        g_ptr_array_add(check->mistakes,
                        g_strdup_printf("%s: the role lacks the privilege to %s the daemon's "
                                        "tables in schema %s; " ADMINISTRATOR_HINT,
                                        settings->file, check->format ? "upgrade" : "create",
                                        schema));
    return true;
}

static bool check_privileges(Inspection *check, const Target *target, GPtrArray *problems,
                             GError **error)
{
    bool is_current = true;
    bool may = true;
    db_begin(check->db);
    if (!grants_check(check->db, target, problems, error) ||
        (target->fold_plan && !delta_is_current(check->db, target, &is_current, error)) ||
        (!is_current && !may_create(check, target->delta_table, &may, error)))
        return false;
    if (!may)
        problems_add(problems, "delta",
                     "the role lacks the privilege to create %s; " ADMINISTRATOR_HINT,
                     target->delta_table);
    return true;
}

/* Returns NULL unless the table is fit for use. */
static Target *check_table(Inspection *check, const PipelineSettings *pipeline, GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Target) target = target_load(check->db, pipeline, problems, &error);
    if (target && check_privileges(check, target, problems, &error) &&
        !problems_are_fatal(problems))
        ids_check_counter(check->db, &pipeline->ids, problems, &error);
    if (!error)
        return problems_are_fatal(problems) ? NULL : g_steal_pointer(&target);

    /* Any other error only repeats the problems. */
    if (error->code == FAULT_OUTAGE && verdict_is_denial(check->db))
        problems_add(problems, "table", "%s", error->message);
    else if (error->code == FAULT_OUTAGE)
        check->database_outage = g_steal_pointer(&error);
    return NULL;
}

/* `target` is NULL if the positions cannot be checked. */
static void check_topic(Inspection *check, const PipelineSettings *pipeline, const Target *target,
                        GPtrArray *problems)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Cluster) cluster = cluster_new(pipeline, NULL, &error);
    g_auto(LogFacts) facts = {0};
    if (cluster && target)
        positions_prepare(check->db, cluster, target,
                          check->format ? POSITIONS_ONLY_CHECK : POSITIONS_NOT_STORED, &facts,
                          &error);
    else if (cluster)
        cluster_describe(cluster, &facts.extent.topic, &error);
    if (error && error->code == FAULT_OUTAGE)
        check->kafka_outage = g_steal_pointer(&error);
    else if (error)
        problems_add(problems, "topic", "%s", error->message);
}

static void advise(Inspection *check, const Target *target)
{
    const Plan *plan = target->fold_plan ? target->fold_plan : target->plan;
    /* What a refresh writes is up to its statement. */
    if (!plan || !plan->method->changes_rows)
        return;
    g_autoptr(GPtrArray) columns = g_ptr_array_new();
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        if (plan->columns[i].rule != RULE_FIRST) /* which changes a row only once */
            g_ptr_array_add(columns, plan->columns[i].column->name);
    if (plan->version)
        g_ptr_array_add(columns, plan->version->name);

    g_autoptr(GPtrArray) lines = advice_on_updates(check->db, plan->table->name, columns);
    for (guint i = 0; i < lines->len; i++) {
        Problem advice = {.setting = "table", .message = lines->pdata[i]};
        g_ptr_array_add(check->advice, settings_locate(target->pipeline, &advice));
    }
}

static void check_servers(Inspection *check, const Settings *settings)
{
    g_autoptr(GError) error = NULL;
    bool can_read_positions = check_own_tables(check, settings, &error);
    if (!can_read_positions) {
        if (error->code == FAULT_OPERATOR || verdict_is_denial(check->db))
            g_ptr_array_add(check->mistakes, g_strdup_printf("%s: database.schema: %s",
                                                             settings->file, error->message));
        else
            check->database_outage = g_steal_pointer(&error);
    }
    for (guint i = 0; i < settings->pipelines->len; i++) {
        const PipelineSettings *pipeline = settings->pipelines->pdata[i];
        g_autoptr(GPtrArray) problems = problems_new();
        g_autoptr(Target) target =
            check->database_outage ? NULL : check_table(check, pipeline, problems);
        if (pipeline->topic && !check->kafka_outage)
            check_topic(check, pipeline, can_read_positions ? target : NULL, problems);
        settings_locate_all(pipeline, problems, check->mistakes);
        if (target)
            advise(check, target);
    }
}

static void print_json(const GPtrArray *findings, const GPtrArray *advice)
{
    g_autoptr(Output) output = output_new(false);
    yyjson_mut_obj_add_bool(output, output->root, "ok", findings->len == 0);
    yyjson_mut_obj_add_val(
        output, output->root, "problems",
        yyjson_mut_arr_with_str(output, (const char **)findings->pdata, findings->len));
    yyjson_mut_obj_add_val(
        output, output->root, "advice",
        yyjson_mut_arr_with_str(output, (const char **)advice->pdata, advice->len));
    output_print_json(output);
}

int command_check(const Arguments *arguments, const Settings *unread G_GNUC_UNUSED)
{
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Settings) settings = settings_load(arguments->config, !arguments->offline, findings);
    g_autoptr(GPtrArray) advice = g_ptr_array_new_with_free_func(g_free);
    Inspection check = {.mistakes = findings, .advice = advice};
    if (settings && !arguments->offline) {
        check.db = db_new(&settings->database, "coalesced check", NULL);
        check_servers(&check, settings);
        db_free(check.db);
    }

    int status = findings->len ? EXIT_NEEDS_OPERATOR : EXIT_SUCCESS;
    GError *outages[] = {check.database_outage, check.kafka_outage};
    for (size_t i = 0; i < G_N_ELEMENTS(outages); i++) {
        if (outages[i]) {
            g_ptr_array_add(findings, g_strdup(outages[i]->message));
            g_error_free(outages[i]);
            status = MAX(status, EXIT_FAILURE);
        }
    }

    for (guint i = 0; i < advice->len && !arguments->json; i++)
        output_print_line("advice: %s", (const char *)advice->pdata[i]);
    if (arguments->json)
        print_json(findings, advice);
    else if (!settings || findings->len)
        log_lines(LOG_ERR, findings);
    else
        output_print_line("%s: ok, %u pipeline(s)%s", settings->file, settings->pipelines->len,
                          arguments->offline ? "; not checked against the servers" : "");
    return status;
}
