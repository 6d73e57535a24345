#include "lib/merge/step.h"
#include "lib/plan/binding.h"

/* A sink that does not meet the rows makes its records from the events alone. */
static void forget_rows(Plan *plan)
{
    plan->version = NULL;
    plan->id_column = NULL;
    g_array_set_size(plan->fillers, 0);
    for (size_t i = 0; i < plan->column_count; i++)
        plan->columns[i].default_sql = NULL;
}

static void lay_out_steps(Plan *plan)
{
    bool takes_any_event = plan->column_count == plan->key_count;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        PlanColumn *column = &plan->columns[i];
        column->slot = plan->slot_count;
        plan->slot_count += step_slots_for(plan, column);
        takes_any_event |= column->rule == RULE_COUNT || column->rule == RULE_TOUCH;
        plan->reads_documents |= column->rule == RULE_PATCH || column->rule == RULE_UNION;
        if (rule_sums(column->rule))
            column->bounds = bounds_new(plan->table, column->column);
    }
    plan->needs_a_field = !takes_any_event;
    if (plan->order)
        plan->lowest_order_slot = plan->slot_count++;
    if (plan->expect)
        plan->expect_slot = plan->slot_count++;
    if (plan->dedupe)
        plan->id_slot = plan->slot_count++;
}

/* A copy of a whole table is meant to lose nothing. */
static UnknownFields unknown_fields_of(const Spec *spec)
{
    if (spec->unknown_fields != UNKNOWN_FIELDS_UNSET)
        return spec->unknown_fields;
    const char *const *last = (const char *const *)spec->merge[RULE_LAST];
    return spec->format == FORMAT_DEBEZIUM && last && g_strv_contains(last, "*")
               ? UNKNOWN_FIELDS_WAIT
               : UNKNOWN_FIELDS_IGNORE;
}

Plan *plan_new(const Spec *spec, const Table *table, PlanPurpose purpose, GPtrArray *problems)
{
    g_autoptr(Plan) plan = g_new0(Plan, 1);
    plan->spec = spec;
    plan->table = table;
    plan->method = method_of(purpose == PLAN_FOR_EVENTS ? spec->strategy : STRATEGY_OPTIMISTIC);
    plan->format = purpose == PLAN_FOR_EVENTS ? spec->format : FORMAT_JSON;
    plan->missing = spec->missing;
    plan->columns = g_new0(PlanColumn, table->columns->len);
    plan->fillers = g_array_new(false, false, sizeof(Filler));
    plan->unknown_fields =
        purpose == PLAN_FOR_EVENTS ? unknown_fields_of(spec) : UNKNOWN_FIELDS_IGNORE;

    bind_columns(plan, purpose, problems);
    bind_sources(plan, purpose, problems);
    if (!problems_are_fatal(problems))
        review_plan(plan, problems);
    if (problems_are_fatal(problems))
        return NULL;

    if (!plan->method->meets_rows)
        forget_rows(plan);
    plan->remembers_deletes = spec_remembers_deletes(spec);
    lay_out_steps(plan);
    bind_unread(plan);
    return g_steal_pointer(&plan);
}

static void column_clear(PlanColumn *column)
{
    for (size_t i = 0; i < column->source_count; i++) {
        Source *source = &column->sources[i];
        g_strfreev(source->match.field);
        g_strfreev(source->from);
        value_clear(&source->constant);
        g_clear_pointer(&source->conversion.zone, g_time_zone_unref);
    }
    g_free(column->sources);
    bounds_free(column->bounds);
}

void plan_free(Plan *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->column_count; i++)
        column_clear(&plan->columns[i]);
    g_free(plan->columns);
    g_array_unref(plan->fillers);
    g_strfreev(plan->root);
    g_strfreev(plan->match.field);
    g_strfreev(plan->expect);
    g_strfreev(plan->dedupe);
    g_free(plan);
}
