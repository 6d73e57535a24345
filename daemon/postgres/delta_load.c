#include "daemon/postgres/delta.h"

#include <string.h>

/* Gives one row: the relation's full name, and whether one that we did not make has that name. */
static PGresult *resolve(Db *db, const Target *target, const char *given, const char *suffix,
                         GError **error)
{
    g_autofree char *schema = sql_identifier(target->catalog->schema);
    g_autofree char *bare = g_strconcat(target->catalog->name, suffix, NULL);
    g_autofree char *quoted = sql_identifier(bare);
    g_autofree char *beside = g_strconcat(schema, ".", quoted, NULL);
    return db_query(
        db, error,
        "SELECT name, c.oid IS NOT NULL AND (c.oid = $3::regclass OR NOT CASE $2 "
        "  WHEN '_live' THEN starts_with(coalesce(obj_description(c.oid, 'pg_class'), ''), $4) "
        "  ELSE EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'delta_id') "
        "  END) "
        "FROM parse_ident($1) part, format('%I.%I', "
        "  coalesce(part[cardinality(part) - 1], current_schema(), 'public'), "
        "  part[cardinality(part)]) name LEFT JOIN pg_class c ON c.oid = to_regclass(name)",
        given ? given : beside, suffix, target->catalog->table->name, DELTA_VIEW_MARK, NULL);
}

/* Two spellings of one name pass the checks of the file. Only a default name depends on the other
 * pipeline's table, and it is the same as ours only if that table is. */
static bool check_not_shared(Db *db, const Target *target, const char *setting, const char *suffix,
                             const char *name, GPtrArray *problems, GError **error)
{
    const GPtrArray *pipelines = target->pipeline->settings->pipelines;
    for (guint i = 0; i < pipelines->len; i++) {
        const PipelineSettings *other = pipelines->pdata[i];
        if (other == target->pipeline || !settings_has_deltas(other))
            continue;
        const char *given = g_str_equal(suffix, "_live") ? other->delta.view : other->delta.table;
        g_autoptr(PGresult) theirs = resolve(db, target, given, suffix, error);
        g_autoptr(PGresult) has_our_table =
            theirs ? db_query(db, error, "SELECT to_regclass($1) = to_regclass($2)", other->table,
                              target->catalog->table->name, NULL)
                   : NULL;
        if (!has_our_table)
            return false;
        if ((given || db_flag(has_our_table, 0, 0)) && g_str_equal(db_text(theirs, 0, 0), name))
            problems_add(problems, setting, "pipeline \"%s\" also uses %s; each needs its own",
                         other->name, name);
    }
    return true;
}

static bool resolve_names(Db *db, Target *target, GPtrArray *problems, GError **error)
{
    const DeltaSettings *settings = &target->pipeline->delta;
    const struct {
        const char *setting;
        const char *given;
        const char *suffix;
        char **name;
    } relations[] = {
        {"delta.table", settings->table, "_delta", &target->delta_table},
        {"delta.view", settings->view, "_live", &target->delta_view},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(relations); i++) {
        g_autoptr(PGresult) found =
            resolve(db, target, relations[i].given, relations[i].suffix, error);
        if (!found)
            return false;
        *relations[i].name = g_strdup(db_text(found, 0, 0));
        if (db_flag(found, 0, 1))
            problems_add(problems, relations[i].setting,
                         "%s exists and was not made by coalesced; choose another name",
                         *relations[i].name);
        if (!check_not_shared(db, target, relations[i].setting, relations[i].suffix,
                              *relations[i].name, problems, error))
            return false;
    }
    return true;
}

static bool check_table(Db *db, const Target *target, GPtrArray *problems, GError **error)
{
    const char *name = target->delta_table;
    g_autoptr(PGresult) found = db_query(
        db, error,
        "SELECT relpersistence <> 'p', nullif(CASE WHEN starts_with(note, $3) "
        "  THEN to_regclass(substr(note, length($3) + 1)) END, to_regclass($2))::regclass "
        "FROM pg_class c, obj_description(c.oid, 'pg_class') note WHERE c.oid = to_regclass($1)",
        name, target->catalog->table->name, DELTA_TABLE_MARK, NULL);
    if (PQntuples(found) && db_flag(found, 0, 0))
        problems_add(problems, "delta.table", UNLOGGED_PROBLEM, name, name);
    if (PQntuples(found) && db_text(found, 0, 1))
        problems_add(problems, "delta.table", "%s holds the deltas of %s; choose another name",
                     name, db_text(found, 0, 1));
    return found != NULL;
}

static const PlanColumn *find_column(const Plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->column_count; i++)
        if (g_str_equal(plan->columns[i].column->name, name))
            return &plan->columns[i];
    return NULL;
}

/* The rule that a column's comment names, or RULE_KEY if it names none. */
static Rule read_rule(const char *comment)
{
    const Rule rules[] = {RULE_ADD, RULE_MIN, RULE_MAX};
    for (size_t i = 0; comment && i < G_N_ELEMENTS(rules); i++)
        if (g_str_has_prefix(comment, DELTA_COLUMN_MARK) &&
            g_str_equal(comment + strlen(DELTA_COLUMN_MARK), rule_name(rules[i])))
            return rules[i];
    return RULE_KEY;
}

static bool check_rule_may_change(Db *db, const Target *target, const char *name, Rule old,
                                  GPtrArray *problems, GError **error)
{
    g_autofree char *column = sql_identifier(name);
    g_autofree char *sql =
        g_strdup_printf("SELECT FROM %s WHERE %s IS NOT NULL LIMIT 1", target->delta_table, column);
    g_autoptr(PGresult) found = db_query(db, error, sql, NULL);
    if (PQntuples(found))
        problems_add(problems, "merge",
                     "%s has deltas of \"%s\" that were made for %s; take the column out of merge "
                     "until they are folded",
                     target->delta_table, name, rule_name(old));
    return found != NULL;
}

static void add_name(GStrv *list, const char *name)
{
    guint length = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, length + 2);
    (*list)[length] = g_strdup(name);
    (*list)[length + 1] = NULL;
}

/* A column that has left merge, or that a newer instance has added, is folded as its comment says.
 */
static bool adopt_columns(Db *db, Target *target, GPtrArray *problems, GError **error)
{
    g_autoptr(PGresult) found =
        db_query(db, error,
                 "SELECT attname, col_description(attrelid, attnum) FROM pg_attribute "
                 "WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped",
                 target->delta_table, NULL);
    for (int row = 0; row < PQntuples(found); row++) {
        const char *name = db_text(found, row, 0);
        g_ptr_array_add(target->delta_columns, g_strdup(name));
        Rule rule = read_rule(db_text(found, row, 1));
        const PlanColumn *merged = find_column(target->plan, name);
        if (rule == RULE_KEY)
            continue;
        if (!merged && table_find_column(target->catalog->table, name))
            add_name(&target->fold_spec->merge[rule], name);
        else if (merged && rule != (rule_sums(merged->rule) ? RULE_ADD : merged->rule) &&
                 !check_rule_may_change(db, target, name, rule, problems, error))
            return false;
    }
    return found != NULL;
}

static Plan *plan_folding(const Target *target, const Spec *spec)
{
    g_autoptr(GPtrArray) told_already = problems_new();
    return plan_new(spec, target->catalog->table, PLAN_FOR_DELTAS, told_already);
}

/* A view can be replaced only by one that adds columns at the end, so those it has come first. */
static bool order_view_columns(Db *db, Target *target, GError **error)
{
    g_autoptr(PGresult) shown = db_query(
        db, error,
        "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) ORDER BY attnum",
        target->delta_view, NULL);
    const Plan *plan = target->plan;
    size_t known = (size_t)PQntuples(shown);
    for (size_t i = 0; i < known + plan->column_count; i++) {
        const char *name =
            i < known ? db_text(shown, (int)i, 0) : plan->columns[i - known].column->name;
        const PlanColumn *column =
            find_column(plan, name) ? find_column(target->fold_plan, name) : NULL;
        if (column && column->rule != RULE_KEY &&
            !g_ptr_array_find(target->view_columns, column, NULL))
            g_ptr_array_add(target->view_columns, (gpointer)column);
    }
    return shown != NULL;
}

bool delta_load(Db *db, Target *target, GPtrArray *problems, GError **error)
{
    const Spec *spec = &target->pipeline->spec;
    target->view_columns = g_ptr_array_new();
    target->delta_columns = g_ptr_array_new_with_free_func(g_free);
    target->fold_spec = g_memdup2(spec, sizeof *spec);
    for (Rule rule = 0; rule < RULE_KEY; rule++)
        target->fold_spec->merge[rule] = g_strdupv(spec->merge[rule]);
    if (!resolve_names(db, target, problems, error) || !check_table(db, target, problems, error) ||
        !adopt_columns(db, target, problems, error))
        return false;

    /* An adopted column may no longer suit its rule. A delta that has it then stops the fold. */
    target->fold_plan = plan_folding(target, target->fold_spec);
    if (!target->fold_plan)
        target->fold_plan = plan_folding(target, spec);
    g_assert(target->fold_plan); /* since the plan for events was made from the same settings */
    for (size_t i = 0; i < target->fold_plan->column_count; i++) {
        PlanColumn *column = &target->fold_plan->columns[i];
        column->is_leftover = !find_column(target->plan, column->column->name);
    }
    return order_view_columns(db, target, error);
}

void delta_unload(Target *target)
{
    plan_free(target->fold_plan);
    for (Rule rule = 0; target->fold_spec && rule < RULE_KEY; rule++)
        g_strfreev(target->fold_spec->merge[rule]);
    g_free(target->fold_spec);
    g_free(target->delta_table);
    g_free(target->delta_view);
    g_clear_pointer(&target->view_columns, g_ptr_array_unref);
    g_clear_pointer(&target->delta_columns, g_ptr_array_unref);
}

bool delta_check_columns(const Target *target, const char *json, size_t length, GError **error)
{
    /* What is no JSON object is refused when it is applied. */
    g_auto(Refusal) ignored = {0};
    g_autoptr(yyjson_doc) delta = json_parse(json, length, NULL, &ignored);
    yyjson_obj_iter members = yyjson_obj_iter_with(yyjson_doc_get_root(delta));
    for (yyjson_val *key = NULL; (key = yyjson_obj_iter_next(&members));) {
        const char *name = yyjson_get_str(key);
        if (yyjson_is_null(yyjson_obj_iter_get_val(key)) || find_column(target->fold_plan, name) ||
            g_str_equal(name, "delta_id") || g_str_equal(name, "delta_at"))
            continue;
        if (!g_ptr_array_find_with_equal_func(target->delta_columns, name, g_str_equal, NULL))
            return FAIL(error, FAULT_STALE, "%s has a new column", target->delta_table);
        return FAIL(error, FAULT_OUTAGE,
                    "%s has deltas of \"%s\", which a fold would drop; list the column in merge, "
                    "or drop it from that table",
                    target->delta_table, name);
    }
    return true;
}
