#include "daemon/postgres/delta.h"

#include "daemon/postgres/rows.h"
#include "daemon/postgres/schema.h"

#define VIEW_MARK "Rows plus their deltas; kept by coalesced. "

/* The type of a column in the delta table: a sum gets room to spare. */
static const char *delta_type(const PlanColumn *column)
{
    static const char *const wide[] = {
        [TYPE_INTEGER] = "bigint", [TYPE_NUMERIC] = "numeric", [TYPE_FLOAT] = "double precision"};
    return rule_sums(column->rule) ? wide[column->type->kind] : column->type->display;
}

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
        given ? given : beside, suffix, target->catalog->table->name, VIEW_MARK, NULL);
}

/* A view can be replaced only by one that adds columns at the end, so those it has come first. */
static bool order_view_columns(Db *db, Target *target, GError **error)
{
    g_autoptr(PGresult) shown = db_query(
        db, error,
        "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) ORDER BY attnum",
        target->delta_view, NULL);
    const Plan *plan = target->fold_plan;
    GPtrArray *columns = target->view_columns = g_ptr_array_new();
    for (int row = 0; row < PQntuples(shown); row++)
        for (size_t i = plan->key_count; i < plan->column_count; i++)
            if (g_str_equal(plan->columns[i].column->name, db_text(shown, row, 0)))
                g_ptr_array_add(columns, &plan->columns[i]);
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        if (!g_ptr_array_find(columns, &plan->columns[i], NULL))
            g_ptr_array_add(columns, &plan->columns[i]);
    return shown != NULL;
}

bool delta_resolve_names(Db *db, Target *target, GPtrArray *problems, GError **error)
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
    }
    return order_view_columns(db, target, error);
}

static char *aggregate(const PlanColumn *column, const char *name)
{
    g_autofree char *start =
        rows_cast(column->default_sql ? column->default_sql : "NULL", column->type);
    if (!rule_sums(column->rule))
        return g_strdup_printf("coalesce(%s(%s), CASE WHEN NOT bool_or(\"is row\") THEN %s END)",
                               rule_name(column->rule), name, start);
    return g_strdup_printf("CASE WHEN bool_or(\"is row\") THEN sum(%s) "
                           "ELSE coalesce(sum(%s), 0) + coalesce(%s, 0) END",
                           name, name, start);
}

/* One statement sees a delta either in its table or folded into the row, never in both. */
static char *view_query(const Target *target)
{
    const Plan *plan = target->fold_plan;
    g_autoptr(GString) shown = g_string_new(NULL);
    g_autoptr(GString) read = g_string_new(NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    for (size_t i = 0; i < plan->column_count; i++) {
        const PlanColumn *column = i < plan->key_count
                                       ? &plan->columns[i]
                                       : target->view_columns->pdata[i - plan->key_count];
        const char *type = delta_type(column);
        g_autofree char *name = sql_identifier(column->column->name);
        g_string_append_printf(read, ", %s::%s", name, type);
        if (i < plan->key_count) {
            g_string_append_printf(key, "%s%s", i ? ", " : "", name);
        } else {
            g_autofree char *value = aggregate(column, name);
            g_string_append_printf(shown, ",\n    (%s)::%s AS %s", value, type, name);
        }
    }
    return g_strdup_printf("SELECT %s%s\nFROM (SELECT true AS \"is row\"%s FROM %s\n"
                           "    UNION ALL SELECT false%s FROM %s) parts\nGROUP BY %s%s",
                           key->str, shown->str, read->str, plan->table->name, read->str,
                           target->delta_table, key->str,
                           plan->missing == MISSING_INSERT ? "" : " HAVING bool_or(\"is row\")");
}

/* The view's comment says which definition it has. */
static char *view_comment(const Target *target)
{
    g_autofree char *query = view_query(target);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, query, -1);
    return g_strdup_printf(VIEW_MARK "%.16s", digest);
}

static void add_table_ddl(GPtrArray *ddl, const Target *target)
{
    const Plan *plan = target->fold_plan;
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) alter = g_string_new(NULL);
    for (size_t i = 0; i < plan->column_count; i++) {
        g_autofree char *name = sql_identifier(plan->columns[i].column->name);
        const char *type = delta_type(&plan->columns[i]);
        g_string_append_printf(columns, "    %s %s,\n", name, type);
        if (i < plan->key_count)
            g_string_append_printf(key, "%s, ", name);
        else
            g_string_append_printf(alter, "%s\n    ADD IF NOT EXISTS %s %s", alter->len ? "," : "",
                                   name, type);
    }
    g_ptr_array_add(ddl, g_strdup_printf("CREATE TABLE IF NOT EXISTS %s (\n%s"
                                         "    delta_id bigint GENERATED ALWAYS AS IDENTITY,\n"
                                         "    delta_at timestamptz NOT NULL DEFAULT now(),\n"
                                         "    PRIMARY KEY (%sdelta_id)\n)",
                                         target->delta_table, columns->str, key->str));
    if (alter->len)
        g_ptr_array_add(ddl, g_strconcat("ALTER TABLE ", target->delta_table, alter->str, NULL));
}

GPtrArray *delta_ddl(const Target *target)
{
    GPtrArray *ddl = g_ptr_array_new_with_free_func(g_free);
    const char *view = target->delta_view;

    /* Changes nothing, but locks the view before the table, as its readers do. */
    g_ptr_array_add(ddl, g_strdup_printf("ALTER VIEW IF EXISTS %s RESET (check_option)", view));
    add_table_ddl(ddl, target);

    /* Replacing keeps the view's grants and dependants, but cannot remove columns. */
    g_autofree char *query = view_query(target);
    g_ptr_array_add(ddl, g_strdup_printf("DO $coalesced$ BEGIN\nCREATE OR REPLACE VIEW %s AS\n%s;\n"
                                         "EXCEPTION WHEN invalid_table_definition THEN\n"
                                         "DROP VIEW %s;\nCREATE VIEW %s AS\n%s;\n"
                                         "END $coalesced$",
                                         view, query, view, view, query));
    g_autofree char *comment = view_comment(target);
    g_ptr_array_add(ddl, g_strdup_printf("COMMENT ON VIEW %s IS '%s'", view, comment));
    return ddl;
}

bool delta_is_current(Db *db, const Target *target, bool *is_current, GError **error)
{
    g_autofree char *comment = view_comment(target);
    g_autoptr(PGresult) found =
        db_query(db, error, "SELECT obj_description(to_regclass($1), 'pg_class') = $2",
                 target->delta_view, comment, NULL);
    *is_current = found && db_flag(found, 0, 0);
    return found != NULL;
}

bool delta_ensure(Db *db, const Target *target, GError **error)
{
    bool is_current = false;
    schema_begin_ddl(db);
    if (!delta_is_current(db, target, &is_current, error))
        return false;
    g_autoptr(GPtrArray) ddl = delta_ddl(target);
    for (guint i = 0; !is_current && i < ddl->len; i++)
        db_send(db, ddl->pdata[i], NULL);
    return schema_commit_ddl(db, target->delta_table, error);
}
