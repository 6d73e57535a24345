#include "daemon/postgres/rows.h"

#include "lib/prefetch.h"

#include <inttypes.h>

static const Row *row_at(const Selection *selection, guint index)
{
    return selection->rows->pdata[index];
}

/* xmin catches writers that leave the version column alone, and ctid saves a second descent of the
 * index. */
char *rows_add_unchanged_match(const Selection *selection, Params *params)
{
    guint count = selection->rows->len;
    GString *match = g_string_new(NULL);
    if (selection->target->catalog->has_children) {
        g_autofree char *by_key = rows_add_key_match(selection, params);
        g_string_append(match, by_key);
    } else {
        g_string_printf(match, "t.ctid = u.c%d", params_add_array(params, WIRE_TID, count));
        for (guint i = 0; i < count; i++)
            params_put_integer(params, (int64_t)row_at(selection, i)->stamp.address, TID_BYTES);
    }
    g_string_append_printf(match, " AND t.xmin = u.c%d", params_add_array(params, WIRE_XID, count));
    for (guint i = 0; i < count; i++)
        params_put_integer(params, row_at(selection, i)->stamp.transaction, sizeof(uint32_t));

    const Column *version = selection->plan->version;
    if (version) {
        g_autofree char *name = sql_identifier(version->name);
        g_string_append_printf(match, " AND t.%s IS NOT DISTINCT FROM u.c%d", name,
                               params_add_values(params, version->type, count));
        for (guint i = 0; i < count; i++)
            params_put_value(params, version->type, &row_at(selection, i)->version_read);
    }
    return g_string_free(match, false);
}

static char *match_unchanged(const Selection *selection, const char *verb, const char *joiner,
                             Params *params)
{
    g_autofree char *match = rows_add_unchanged_match(selection, params);
    g_autofree char *relation = params_relation(params);
    /* In an heir that has come since the table was loaded, the same ctid is another row. */
    const char *scope = selection->target->catalog->has_children ? "" : "ONLY ";
    return g_strdup_printf("%s %s%s t %s %s WHERE %s", verb, scope, selection->plan->table->name,
                           joiner, relation, match);
}

char *rows_delete_sql(const Selection *selection, Params *params)
{
    return match_unchanged(selection, "DELETE FROM", "USING", params);
}

static char *time_of_write(const Type *type)
{
    return rows_cast(type->kind == TYPE_TIMESTAMPTZ ? "statement_timestamp()"
                                                    : "statement_timestamp() AT TIME ZONE 'UTC'",
                     type);
}

/* The engine compares a union's elements as text, but only PostgreSQL knows that "::1" and "0::1"
 * are one address. Repeats that were in the array `before` stay.
 *
 * Each array is walked once: a subscript walks from the start, and each look at a stored array
 * unpacks all of it. In FROM, unnest() would take composite elements apart. */
static char *without_respellings(const char *array, const char *before)
{
    return g_strdup_printf(
        "(SELECT ARRAY(SELECT r.element FROM ("
        "SELECT e.*, lag(e.place) OVER (PARTITION BY e.spelling COLLATE \"C\" ORDER BY e.place) "
        "FROM (SELECT unnest(a.v), unnest(a.v::text[]), generate_series(1, cardinality(a.v))) "
        "e (element, spelling, place)) r (element, spelling, place, earlier) "
        "WHERE r.place <= a.kept OR r.earlier IS NULL ORDER BY r.place) "
        "FROM (SELECT %s, cardinality(%s) OFFSET 0) a (v, kept) WHERE a.v IS NOT NULL)",
        array, before ? before : "'{}'::text[]");
}

/* A value that replaces the column's is still where its key waited, and its text elsewhere again.
 */
static void prefetch_after(const Selection *selection, guint row, size_t column)
{
    if (row + 2 * PREFETCH_DISTANCE >= selection->rows->len)
        return;
    prefetch(row_at(selection, row + 2 * PREFETCH_DISTANCE)->writes[column], sizeof(Value));
    const Value *value = row_at(selection, row + PREFETCH_DISTANCE)->writes[column];
    if (value && value->kind == VALUE_BYTES)
        prefetch(value->bytes, 2 * CACHE_LINE_BYTES);
}

char *rows_add_column(const Selection *selection, size_t index, const char *otherwise,
                      Params *params)
{
    const PlanColumn *column = &selection->plan->columns[index];
    if (column->rule == RULE_TOUCH)
        return time_of_write(column->type);
    guint count = selection->rows->len;
    guint writers = 0;
    for (guint i = 0; i < count; i++)
        writers += row_at(selection, i)->writes[index] != NULL;
    if (writers == 0)
        return NULL;

    const Type *type = column->type;
    int values = params_add_values(params, type, count);
    for (guint i = 0; i < count; i++) {
        prefetch_after(selection, i, index);
        params_put_value(params, type, row_at(selection, i)->writes[index]);
    }
    g_autofree char *cast = rows_parameter(values, type);
    g_autofree char *value = column->rule == RULE_UNION && type->element->kind > TYPE_TEXT
                                 ? without_respellings(cast, otherwise)
                                 : g_steal_pointer(&cast);
    if (writers == count || !otherwise)
        return g_steal_pointer(&value);

    int flags = params_add_array(params, WIRE_BOOL, count);
    for (guint i = 0; i < count; i++)
        params_put_integer(params, row_at(selection, i)->writes[index] != NULL, 1);
    return g_strdup_printf("CASE WHEN u.c%d THEN %s ELSE %s END", flags, value, otherwise);
}

static char *add_versions(const Selection *selection, Params *params)
{
    const Type *type = selection->plan->version->type;
    int number = params_add_values(params, type, selection->rows->len);
    for (guint i = 0; i < selection->rows->len; i++)
        params_put_integer(params, row_at(selection, i)->version, (size_t)type->width);
    return g_strdup_printf("u.c%d", number);
}

/* Columns and what each is set to, as two lists. */
typedef struct {
    GString *columns;
    GString *values;
    const char *qualifier; /* of the columns, or NULL */
} Assignments;

/* Frees `value`, which may be NULL for no assignment. */
static void assign(Assignments *assignments, const Column *column, char *value)
{
    g_autofree char *name = sql_identifier(column->name);
    const char *separator = assignments->columns->len ? ", " : "";
    if (value) {
        g_string_append_printf(assignments->columns, "%s%s%s", separator,
                               assignments->qualifier ? assignments->qualifier : "", name);
        g_string_append_printf(assignments->values, "%s%s", separator, value);
    }
    g_free(value);
}

static void assign_merged(Assignments *assignments, const Selection *selection, bool touches,
                          Params *params)
{
    const Plan *plan = selection->plan;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        g_autofree char *name = sql_identifier(plan->columns[i].column->name);
        g_autofree char *as_it_is = g_strconcat("t.", name, NULL);
        if (touches || plan->columns[i].rule != RULE_TOUCH)
            assign(assignments, plan->columns[i].column,
                   rows_add_column(selection, i, as_it_is, params));
    }
}

char *rows_update_sql(const Selection *selection, Params *params)
{
    const Plan *plan = selection->plan;
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    Assignments assignments = {columns, values};
    assign_merged(&assignments, selection, true, params);
    if (plan->version)
        assign(&assignments, plan->version, add_versions(selection, params));

    g_autofree char *set = g_strdup_printf("SET (%s) = ROW(%s) FROM", columns->str, values->str);
    return match_unchanged(selection, "UPDATE", set, params);
}

/* What the rule makes of the stored value and of `change`, which is NULL in a row that leaves the
 * column alone. */
static char *combine(Rule rule, const char *stored, const char *change)
{
    switch (rule) {
    case RULE_ADD:
    case RULE_COUNT:
        return g_strdup_printf("coalesce(%1$s + %2$s, %2$s, %1$s)", stored, change);
    case RULE_FIRST:
        return g_strdup_printf("CASE num_nulls(%1$s) WHEN 0 THEN %1$s ELSE %2$s END", stored,
                               change);
    default:
        return g_strdup_printf("%s(%s, %s)", rule == RULE_MIN ? "least" : "greatest", stored,
                               change);
    }
}

char *rows_update_unread_sql(const Selection *selection, Params *params)
{
    const Plan *plan = selection->plan;
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    g_autoptr(GString) in_range = g_string_new(NULL);
    Assignments assignments = {columns, values};
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        g_autofree char *name = sql_identifier(column->column->name);
        g_autofree char *stored = g_strconcat("t.", name, NULL);
        bool reads = rule_reads(column->rule);
        g_autofree char *change = rows_add_column(selection, i, reads ? NULL : stored, params);
        if (change && rule_sums(column->rule))
            g_string_append_printf(in_range,
                                   " AND (%s BETWEEN %" PRId64 " AND %" PRId64 ") IS NOT FALSE",
                                   stored, column->presumed_low, column->presumed_high);
        assign(&assignments, column->column,
               change && reads ? combine(column->rule, stored, change) : g_steal_pointer(&change));
    }
    if (plan->version) {
        g_autofree char *name = sql_identifier(plan->version->name);
        assign(&assignments, plan->version, g_strdup_printf("coalesce(t.%s, 0) + 1", name));
    }

    g_autofree char *match = rows_add_key_match(selection, params);
    g_autofree char *relation = params_relation(params);
    return g_strdup_printf("UPDATE %s t SET (%s) = ROW(%s) FROM %s WHERE %s%s", plan->table->name,
                           columns->str, values->str, relation, match, in_range->str);
}

char *rows_count_passed_over_sql(const Selection *selection, bool are_updates, Params *params)
{
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    if (are_updates)
        assign_merged(&(Assignments){columns, values, "t."}, selection, false, params);
    /* As text, since not every type can be compared. */
    g_autofree char *counts = g_strdup_printf(
        "SELECT count(*), count(*) FILTER (WHERE %s AND ROW(%s)::text = ROW(%s)::text) FROM",
        are_updates ? "true" : "false", columns->str, values->str);
    return match_unchanged(selection, counts, ",", params);
}

static char *add_inserted_column(const Selection *selection, size_t index, Params *params)
{
    const PlanColumn *column = &selection->plan->columns[index];
    g_autofree char *fallback =
        column->default_sql ? rows_cast(column->default_sql, column->type) : NULL;
    char *value = rows_add_column(selection, index, fallback, params);
    /* Left out, a column takes its own default. */
    if (!value && column->default_sql != column->column->default_sql)
        return g_steal_pointer(&fallback);
    return value;
}

char *rows_insert_sql(const Selection *selection, IdPool *ids, Params *params)
{
    const Plan *plan = selection->plan;
    g_autoptr(GString) columns = g_string_new(NULL);
    g_autoptr(GString) values = g_string_new(NULL);
    Assignments assignments = {columns, values};
    for (size_t i = 0; i < plan->column_count; i++)
        assign(&assignments, plan->columns[i].column,
               (i < plan->key_count ? rows_add_key : add_inserted_column)(selection, i, params));
    for (guint i = 0; i < plan->fillers->len; i++) {
        const Filler *filler = &g_array_index(plan->fillers, Filler, i);
        assign(&assignments, filler->column, rows_cast(filler->sql, filler->column->type));
    }
    if (plan->version)
        assign(&assignments, plan->version, add_versions(selection, params));
    if (plan->id_column) {
        int number = params_add_array(params, WIRE_INT8, selection->rows->len);
        for (guint i = 0; i < selection->rows->len; i++)
            params_put_integer(params, id_pool_take(ids), sizeof(int64_t));
        assign(&assignments, plan->id_column, g_strdup_printf("u.c%d", number));
    }

    g_autofree char *relation = params_relation(params);
    return g_strdup_printf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM %s",
                           plan->table->name, columns->str, values->str, relation);
}
