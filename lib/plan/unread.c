/* Which plans can change a row without reading it. */
#include "lib/plan/binding.h"

static bool bounds_allow(const PlanColumn *column, int64_t low, int64_t high)
{
    return !bounds_find_broken(column->bounds, &(Value){.kind = VALUE_EXACT, .integer = low},
                               &(Value){.kind = VALUE_EXACT, .integer = high});
}

/* Half of the type's range is left for the events. A float's sum depends on where it starts. */
static bool presume_range(PlanColumn *column)
{
    int64_t high = INT64_C(1) << 61;
    while (high &&
           !type_holds(column->type, &(Value){.kind = VALUE_EXACT, .integer = 2 * high - 1}))
        high /= 2;
    column->presumed_high = high;
    column->presumed_low = bounds_allow(column, -high, high) ? -high : 0;
    return column->type->kind != TYPE_FLOAT && high &&
           bounds_allow(column, column->presumed_low, high);
}

void bind_unread(Plan *plan)
{
    bool can = plan->method->meets_rows && !plan->order && !plan->expect && !plan->reads_documents;
    for (size_t i = plan->key_count; can && i < plan->column_count; i++)
        can = !rule_sums(plan->columns[i].rule) || presume_range(&plan->columns[i]);
    plan->can_write_unread = can;
}
