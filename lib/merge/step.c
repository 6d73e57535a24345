#include "lib/merge/step.h"

#include "lib/value/array.h"
#include "lib/value/number.h"
#include "lib/value/patch.h"

enum {
    COMPACTED_FROM_BYTES = 512
};

static bool replaces(Rule rule)
{
    return rule == RULE_LAST || rule == RULE_PATCH;
}

size_t step_slots_for(const Plan *plan, const PlanColumn *column)
{
    if (column->rule == RULE_TOUCH)
        return 0;
    if (rule_sums(column->rule))
        return column->rule == RULE_ADD ? 3 : 1;
    bool has_second = replaces(column->rule) ? plan->order != NULL : column->default_sql != NULL;
    return has_second ? 2 : 1;
}

size_t step_size(const Plan *plan)
{
    return sizeof(Step) + plan->slot_count * sizeof(Value);
}

Step *step_new(const Plan *plan)
{
    return g_malloc0(step_size(plan));
}

size_t step_copy_to(const Plan *plan, Step *blank, const Step *step)
{
    *blank = *step;
    blank->next = NULL;
    size_t bytes = step_size(plan);
    for (size_t i = 0; i < plan->slot_count; i++) {
        value_copy(&blank->slots[i], &step->slots[i]);
        bytes += value_capacity(&blank->slots[i]);
    }
    return bytes;
}

Step *step_copy(const Plan *plan, const Step *step)
{
    Step *copy = step_new(plan);
    step_copy_to(plan, copy, step);
    return copy;
}

void step_free(const Plan *plan, Step *step)
{
    for (Step *next = NULL; step; step = next) {
        next = step->next;
        value_clear_all(step->slots, plan->slot_count);
        g_free(step);
    }
}

void step_begin_event(const Plan *plan, Step *step)
{
    *step = (Step){.events = 1};
    for (size_t i = 0; i < plan->slot_count; i++)
        step->slots[i].kind = VALUE_ABSENT;
}

void step_end_event(const Plan *plan, Step *step)
{
    if (plan->order)
        value_copy(&step->slots[plan->lowest_order_slot], &step->slots[plan->order->slot]);

    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        if (column->rule == RULE_TOUCH)
            continue;
        Value *cell = &step->slots[column->slot];
        if (cell->kind == VALUE_NULL && column->rule == RULE_PATCH)
            value_set_bytes(cell, "null", 4);
        else if (cell->kind == VALUE_NULL && column->rule != RULE_LAST)
            cell->kind = VALUE_ABSENT;
        if (plan->order && replaces(column->rule))
            value_copy(&cell[CELL_ORDER], &step->slots[plan->order->slot]);
    }
}

static int compare_orders(const Plan *plan, const Step *step, const Step *later)
{
    return number_compare(&later->slots[plan->order->slot], &step->slots[plan->order->slot]);
}

/* The row's own order value may fall between those of two patches, and admit only the later. */
static bool patches_share_an_order(const Plan *plan, const Step *step, const Step *later)
{
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const Value *held = &step->slots[plan->columns[i].slot];
        const Value *given = &later->slots[plan->columns[i].slot];
        if (plan->columns[i].rule == RULE_PATCH && value_is_set(held) && value_is_set(given) &&
            number_compare(&held[CELL_ORDER], &given[CELL_ORDER]) != 0)
            return false;
    }
    return true;
}

bool step_can_fold(const Plan *plan, const Step *step, const Step *later)
{
    /* Whether an id was seen is known only to the transaction that writes it. */
    if (plan->dedupe || step->is_delete != later->is_delete || step->is_snapshot ||
        later->is_snapshot)
        return false;
    if (later->is_delete)
        return !plan->order && later->need == NEEDS_NO_ROW;
    if (plan->expect && (uint64_t)later->slots[plan->expect_slot].integer !=
                            (uint64_t)step->slots[plan->expect_slot].integer + step->events)
        return false;
    return !plan->order || compare_orders(plan, step, later) < 0 ||
           patches_share_an_order(plan, step, later);
}

static void fold_extreme(Value *cell, const Value *reached)
{
    if (number_compare(reached, &cell[CELL_HIGHEST]) > 0)
        value_copy(&cell[CELL_HIGHEST], reached);
    else if (number_compare(reached, &cell[CELL_LOWEST]) < 0)
        value_copy(&cell[CELL_LOWEST], reached);
}

static void fold_sum(Value *cell, const Value *later)
{
    if (cell[CELL_LOWEST].kind == VALUE_ABSENT) {
        value_copy(&cell[CELL_LOWEST], cell);
        value_copy(&cell[CELL_HIGHEST], cell);
    }
    for (int i = CELL_LOWEST; i <= CELL_HIGHEST && later[i].kind != VALUE_ABSENT; i++) {
        g_auto(Value) reached = {0};
        value_copy(&reached, cell);
        number_add(&reached, &later[i]);
        fold_extreme(cell, &reached);
    }
    number_add(cell, later);
    fold_extreme(cell, cell);
}

static void compact_list(const PlanColumn *column, Value *list)
{
    if (column->rule == RULE_PATCH) {
        patch_compact(list);
        return;
    }
    g_auto(Value) distinct = {0};
    array_union(&distinct, list, column->type->element);
    value_copy(list, &distinct);
}

/* Appends to a list of patches or arrays. Compacting only before the buffer would grow, and
 * leaving it half empty, keeps the work per event constant. */
static void fold_list(const PlanColumn *column, Value *list, const Value *item)
{
    size_t added = (size_t)item->length + 1;
    if (list->length + added >= MAX(value_capacity(list), COMPACTED_FROM_BYTES)) {
        compact_list(column, list);
        value_reserve(list, 2 * (list->length + added));
    }
    value_append_bytes(list, "", 1);
    value_append_bytes(list, item->bytes, item->length);
}

static void fold_cell(const PlanColumn *column, Value *cell, const Value *given)
{
    Rule rule = column->rule;
    if (cell->kind == VALUE_ABSENT) {
        for (int i = 0; i <= (rule == RULE_ADD ? CELL_HIGHEST : 0); i++)
            value_copy(&cell[i], &given[i]);
        if (column->default_sql && !rule_sums(rule) && !replaces(rule))
            cell[CELL_MEETS_DEFAULT].kind = VALUE_NULL;
    } else if (rule == RULE_COUNT) {
        number_add(cell, given);
    } else if (rule == RULE_ADD) {
        fold_sum(cell, given);
    } else if (rule == RULE_LAST || (rule == RULE_MAX && number_compare(given, cell) > 0) ||
               (rule == RULE_MIN && number_compare(given, cell) < 0)) {
        value_copy(cell, given);
    } else if (rule == RULE_PATCH || rule == RULE_UNION) {
        fold_list(column, cell, given);
    }
}

size_t step_fold(const Plan *plan, Step *step, const Step *later)
{
    step->events += later->events;
    if (later->is_delete)
        return 0;

    /* The order column comes last, so the others are held against its value from before. */
    const Value *order = plan->order ? &step->slots[plan->order->slot] : NULL;
    if (order) {
        step->late_events +=
            compare_orders(plan, step, later) < 0 ? (uint32_t)later->events : later->late_events;
        size_t lowest = plan->lowest_order_slot;
        if (number_compare(&later->slots[lowest], &step->slots[lowest]) < 0)
            value_copy(&step->slots[lowest], &later->slots[lowest]);
    }

    size_t growth = 0;
    for (size_t i = plan->key_count; i < plan->column_count; i++) {
        const PlanColumn *column = &plan->columns[i];
        const Value *given = &later->slots[column->slot];
        bool is_ordered = order && replaces(column->rule);
        if (column->rule == RULE_TOUCH || given->kind == VALUE_ABSENT ||
            (is_ordered && number_compare(&given[CELL_ORDER], order) < 0))
            continue;
        Value *cell = &step->slots[column->slot];
        size_t before = value_capacity(cell);
        fold_cell(column, cell, given);
        growth += value_capacity(cell) - before; /* wraps back if the cell shrank */
        if (is_ordered)
            value_copy(&cell[CELL_ORDER], &given[CELL_ORDER]);
    }
    return growth;
}
