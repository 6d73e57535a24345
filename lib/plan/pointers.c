/* Which of an event's own fields the plan's pointers read. */
#include "lib/plan/plan.h"

/* How many steps the pointer has in common with the root. */
static size_t shared_steps(const Plan *plan, Pointer pointer)
{
    size_t steps = 0;
    while (plan->root[steps] && pointer[steps] && g_str_equal(plan->root[steps], pointer[steps]))
        steps++;
    return steps;
}

const char *plan_field_of(const Plan *plan, Pointer pointer)
{
    if (!pointer)
        return NULL;
    size_t steps = shared_steps(plan, pointer);
    return plan->root[steps] ? NULL : pointer[steps];
}

static bool reads(const Plan *plan, Pointer pointer, const char *name)
{
    return g_strcmp0(plan_field_of(plan, pointer), name) == 0;
}

bool plan_column_points_at(const Plan *plan, const char *name)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        for (size_t j = 0; j < plan->columns[i].source_count; j++) {
            const Source *source = &plan->columns[i].sources[j];
            if (reads(plan, source->from, name) || reads(plan, source->match.field, name))
                return true;
        }
    }
    return false;
}

static bool stores_whole_root(const Plan *plan)
{
    for (size_t i = 0; i < plan->column_count; i++) {
        for (size_t j = 0; j < plan->columns[i].source_count; j++) {
            Pointer from = plan->columns[i].sources[j].from;
            if (from && !from[shared_steps(plan, from)])
                return true;
        }
    }
    return false;
}

bool plan_points_at(const Plan *plan, const char *name)
{
    return reads(plan, plan->match.field, name) || reads(plan, plan->expect, name) ||
           reads(plan, plan->dedupe, name) || plan_column_points_at(plan, name) ||
           stores_whole_root(plan);
}

bool source_names_origin(const Source *source)
{
    static const char *const parts[] = {"name", "db", "schema", "table", NULL};
    Pointer from = source->from;
    return from && g_strv_length(from) == 2 && g_str_equal(from[0], "source") &&
           g_strv_contains(parts, from[1]);
}
