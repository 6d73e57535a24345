#include "daemon/postgres/target.h"

#include "daemon/postgres/delta.h"
#include "daemon/postgres/rows.h"
#include "daemon/postgres/schema.h"
#include "daemon/postgres/sink.h"
#include "daemon/postgres/verdict.h"

static bool check_defaults(Db *db, const Target *target, GPtrArray *problems, GError **error)
{
    const PipelineSettings *pipeline = target->pipeline;
    const GPtrArray *fields = pipeline->spec.fields;
    for (guint i = 0; fields && i < fields->len; i++) {
        const FieldSpec *field = fields->pdata[i];
        if (!field->default_sql)
            continue;
        const Column *column = table_find_column(target->catalog->table, field->column);
        g_autofree char *value = rows_cast(field->default_sql, column->type);
        g_autofree char *sql = g_strconcat("SELECT ", value, NULL);
        g_autofree char *setting = g_strdup_printf("fields.%u.default", i);
        db_send_for_parsing(db, sql, NULL);
        if (!verdict_judge_sql(db, setting, problems, error))
            return false;
    }
    return true;
}

static bool make_plans(Db *db, Target *target, GPtrArray *problems, GError **error)
{
    const PipelineSettings *pipeline = target->pipeline;
    g_autoptr(GError) failure = NULL;
    target->catalog = catalog_load(db, pipeline->table, &failure);
    if (g_error_matches(failure, FAULT, FAULT_MISMATCH)) {
        problems_add(problems, "table", "%s", failure->message);
        return true;
    }
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    const SqlSinkType *sink = sql_sink_of(method_of(pipeline->spec.strategy));
    /* A statement on a timer needs no key. */
    if (settings_has_timer(pipeline))
        return sink->load(db, target, problems, error);

    const Table *table = target->catalog->table;
    target->plan = plan_new(&pipeline->spec, table, PLAN_FOR_EVENTS, problems);
    if (!target->plan)
        return true;
    const char *unlogged = fingerprint_unlogged(target->catalog->fingerprint);
    if (unlogged)
        problems_add(problems, "table", UNLOGGED_PROBLEM, unlogged, unlogged);
    return sink->load(db, target, problems, error) && check_defaults(db, target, problems, error);
}

Target *target_load(Db *db, const PipelineSettings *pipeline, GPtrArray *problems, GError **error)
{
    g_autoptr(GPtrArray) unheard = problems_new();
    if (!problems)
        problems = unheard;
    g_autoptr(Target) target = g_new0(Target, 1);
    target->pipeline = pipeline;
    db_begin(db);
    bool was_answered = make_plans(db, target, problems, error);
    db_roll_back(db);
    if (!was_answered)
        return NULL;

    g_autoptr(GString) mistakes = g_string_new(NULL);
    for (guint i = 0; i < problems->len; i++) {
        const Problem *problem = problems->pdata[i];
        g_autofree char *located = settings_locate(pipeline, problem);
        if (problem->is_fatal)
            g_string_append_printf(mistakes, "%s%s", mistakes->len ? "; " : "", located);
    }
    if (mistakes->len == 0)
        return g_steal_pointer(&target);
    g_set_error_literal(error, FAULT, FAULT_MISMATCH, mistakes->str);
    return NULL;
}

Target *target_open(Db *db, const PipelineSettings *pipeline, GPtrArray *problems, GError **error)
{
    if (!schema_ensure(db, &pipeline->settings->database, error))
        return NULL;
    g_autoptr(Target) target = target_load(db, pipeline, problems, error);
    if (target && target->fold_plan && !delta_ensure(db, target, error))
        return NULL;
    return g_steal_pointer(&target);
}

void target_free(Target *target)
{
    if (!target)
        return;
    plan_free(target->plan);
    delta_unload(target);
    catalog_free(target->catalog);
    g_free(target);
}
