#include "lib/merge/sink.h"

#include "lib/value/number.h"

/* Whether a sum is within a thousandth of its column's range. */
static bool is_modest(const Type *type, const Value *sum)
{
    if (!value_is_set(sum) || !value_is_set(&type->highest))
        return true;
    Value lowest = type->lowest; /* borrowed */
    Value highest = type->highest;
    lowest.scale += 3;
    highest.scale += 3;
    return number_compare(sum, &lowest) >= 0 && number_compare(sum, &highest) <= 0;
}

/* A delta outlives its events' positions, so one that its row refuses cannot be taken apart.
 * An amount that a bound might refuse therefore stays alone. */
static bool can_share_a_delta(const Plan *plan, const Step *step, const Step *later)
{
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        const Value *amount = &later->slots[column->slot];
        const Value *sum = &step->slots[column->slot];
        if (rule_sums(column->rule) && (value_is_set(amount) || value_is_set(sum)) &&
            (column->bounds || !is_modest(column->type, amount) || !is_modest(column->type, sum)))
            return false;
    }
    return step_can_fold(plan, step, later);
}

/* It cannot be refused: its sums are modest, and the columns of a delta are wide. */
static bool make_delta(const Plan *plan, const Defaults *defaults G_GNUC_UNUSED, Row *row,
                       const Step *step, Tally *tally, Refusal *refusal G_GNUC_UNUSED)
{
    for (size_t i = plan->key_count; i < plan->column_count; i++)
        row->writes[i] = value_is_set(&step->slots[plan->columns[i].slot])
                             ? &step->slots[plan->columns[i].slot]
                             : NULL;
    row->inserts = true;
    tally->applied += step->events;
    return true;
}

static bool mark_key(const Plan *plan G_GNUC_UNUSED, const Defaults *defaults G_GNUC_UNUSED,
                     Row *row, const Step *step, Tally *tally, Refusal *refusal G_GNUC_UNUSED)
{
    row->is_due = true;
    tally->applied += step->events;
    return true;
}

const Sink sinks[SINKS] = {
    [SINK_ROWS] = {step_can_fold, row_apply},
    /* A delta is refused whole when it is folded, so steps that did not fold stay apart. */
    [SINK_DELTAS] = {can_share_a_delta, make_delta, .has_row_per_step = true},
    [SINK_STATEMENT] = {step_can_fold, mark_key},
};
