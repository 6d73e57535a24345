#include "daemon/postgres/delta.h"

#include "daemon/postgres/rows.h"
#include "daemon/postgres/schema.h"

/* The type of a column in the delta table: a sum gets room to spare. */
static const char *delta_type(const PlanColumn *column)
{
    static const char *const wide[] = {
        [TYPE_INTEGER] = "bigint", [TYPE_NUMERIC] = "numeric", [TYPE_FLOAT] = "double precision"};
    return rule_sums(column->rule) ? wide[column->type->kind] : column->type->display;
}

/* The key's columns, and then the merged ones. */
static size_t count_columns(const Target *target)
{
    return target->fold_plan->key_count + target->view_columns->len;
}

static const PlanColumn *column_at(const Target *target, size_t index)
{
    const Plan *plan = target->fold_plan;
    return index < plan->key_count ? &plan->columns[index]
                                   : target->view_columns->pdata[index - plan->key_count];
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
    for (size_t i = 0; i < count_columns(target); i++) {
        const PlanColumn *column = column_at(target, i);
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
    return g_strdup_printf(DELTA_VIEW_MARK "%.16s", digest);
}

static void add_table_ddl(GPtrArray *ddl, const Target *target)
{
    const Plan *plan = target->fold_plan;
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) alter = g_string_new(NULL);
    for (size_t i = 0; i < count_columns(target); i++) {
        g_autofree char *name = sql_identifier(column_at(target, i)->column->name);
        const char *type = delta_type(column_at(target, i));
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

/* With these a fold knows whose deltas it has, and what to do with a column that it does not merge.
 */
static void add_comments(GPtrArray *ddl, const Target *target)
{
    g_autofree char *owner = g_strconcat(DELTA_TABLE_MARK, target->catalog->table->name, NULL);
    g_autofree char *literal = sql_literal(owner);
    g_ptr_array_add(ddl,
                    g_strdup_printf("COMMENT ON TABLE %s IS %s", target->delta_table, literal));
    for (guint i = 0; i < target->view_columns->len; i++) {
        const PlanColumn *column = target->view_columns->pdata[i];
        g_autofree char *name = sql_identifier(column->column->name);
        g_ptr_array_add(ddl, g_strdup_printf("COMMENT ON COLUMN %s.%s IS '" DELTA_COLUMN_MARK "%s'",
                                             target->delta_table, name, rule_name(column->rule)));
    }
}

GPtrArray *delta_ddl(const Target *target)
{
    GPtrArray *ddl = g_ptr_array_new_with_free_func(g_free);
    const char *view = target->delta_view;

    /* Changes nothing, but locks the view before the table, as its readers do. */
    g_ptr_array_add(ddl, g_strdup_printf("ALTER VIEW IF EXISTS %s RESET (check_option)", view));
    add_table_ddl(ddl, target);
    add_comments(ddl, target);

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
    /* A table without its comments works, so they are added only by a role that may. */
    g_autoptr(PGresult) found =
        db_query(db, error,
                 "SELECT obj_description(to_regclass($1), 'pg_class') = $2 AND NOT EXISTS (SELECT "
                 "FROM pg_class WHERE oid = to_regclass($3) AND pg_has_role(relowner, 'USAGE') "
                 "AND obj_description(oid, 'pg_class') IS NULL)",
                 target->delta_view, comment, target->delta_table, NULL);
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
