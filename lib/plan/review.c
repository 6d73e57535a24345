#include "lib/plan/binding.h"
#include "lib/text.h"

static void review_new_rows(const Plan *plan, GPtrArray *problems)
{
    for (guint i = 0; i < plan->table->columns->len; i++) {
        const Column *column = plan->table->columns->pdata[i];
        if (!column->not_null || column->default_sql || plan_fills(plan, column))
            continue;
        Problem *warning =
            problems_add(problems, "merge",
                         "\"%s\" is NOT NULL with no default and nothing feeds it, so no new "
                         "row can be written; merge it, give it a default in fields, or set "
                         "missing = \"ignore\" or \"reject\"",
                         column->name);
        warning->is_fatal = false;
    }
}

/* Events often carry the id of a serial key. But where they are to create rows, and the table has
 * a natural key too, that is more likely the one that was meant. */
static void review_serial_key(const Plan *plan, GPtrArray *problems)
{
    const PlanColumn *key = &plan->columns[0];
    if (plan->spec->key || plan->spec->format == FORMAT_DEBEZIUM || plan->key_count != 1 ||
        !column_is_serial(key->column) || !source_is_by_name(&key->sources[0]))
        return;
    for (guint i = 1; i < plan->table->unique_keys->len; i++) {
        GStrv other = plan->table->unique_keys->pdata[i];
        if (g_strv_contains((const char *const *)other, key->column->name))
            continue;
        g_autofree char *columns = g_strjoinv("\", \"", other);
        Problem *warning =
            problems_add(problems, "key",
                         "the primary key \"%s\" comes from a sequence, and an event without it "
                         "will be refused; did you mean key = [ \"%s\" ]? If events do carry "
                         "it, set key = [ \"%s\" ]",
                         key->column->name, columns, key->column->name);
        warning->is_fatal = false;
        return;
    }
}

/* Whether the column is the source row's column of the same name, or the same for all its rows. */
static bool may_be_source_key(const Plan *plan, const PlanColumn *column)
{
    const Source *source = &column->sources[0];
    if (source->conversion.truncation || source->conversion.round)
        return false;
    if (!source->from || source_names_origin(source))
        return true;
    const char *field = plan_field_of(plan, source->from);
    return field && !source->from[g_strv_length(plan->root) + 1] &&
           text_names_are_alike(field, column->column->name);
}

static void review_deletes(const Plan *plan, GPtrArray *problems)
{
    for (size_t i = 0; i < plan->key_count; i++)
        if (!may_be_source_key(plan, &plan->columns[i]))
            problems_add(
                problems, "delete",
                "is required, since key column \"%s\" is taken from another field, and "
                "the delete of one source row could delete the row of many; " DELETE_FALSE_HINT,
                plan->columns[i].column->name);
}

static void review_ignored_fields(const Plan *plan, GPtrArray *problems)
{
    const char *const *ignored = (const char *const *)plan->spec->ignore_fields;
    for (size_t i = 0; ignored && i < plan->key_count; i++)
        if (source_is_by_name(&plan->columns[i].sources[0]) &&
            g_strv_contains(ignored, plan->columns[i].column->name))
            problems_add(problems, "ignore_fields", "\"%s\" cannot be dropped: it feeds the key",
                         plan->columns[i].column->name);
}

void review_plan(const Plan *plan, GPtrArray *problems)
{
    if (plan->spec->missing == MISSING_INSERT && plan->method->changes_rows) {
        review_serial_key(plan, problems);
        review_new_rows(plan, problems);
    }
    if (plan->format == FORMAT_DEBEZIUM && spec_mirrors_source(plan->spec))
        review_deletes(plan, problems);
    review_ignored_fields(plan, problems);
}
