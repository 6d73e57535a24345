#include "lib/merge/change.h"

#include "lib/merge/sink.h"

size_t change_size(const Plan *plan)
{
    return sizeof(Change) + step_size(plan);
}

Change *change_new(const Plan *plan)
{
    return g_malloc0(change_size(plan));
}

void change_clear(const Plan *plan, Change *change)
{
    Step *first = change_first(change);
    if (first) {
        step_free(plan, first->next);
        value_clear_all(first->slots, plan->slot_count);
    }
    positions_clear(&change->positions);
}

void change_free(const Plan *plan, Change *change)
{
    change_clear(plan, change);
    g_free(change);
}

static void add_step(const Plan *plan, Change *change, const Step *step)
{
    if (change->is_unmerged)
        return;
    if (change->last && sink_of(plan)->can_fold(plan, change->last, step)) {
        change->step_bytes += step_fold(plan, change->last, step);
        return;
    }
    Step *copy = change->last ? step_new(plan) : (Step *)(change + 1);
    change->step_bytes += step_copy_to(plan, copy, step);
    if (change->last)
        change->last->next = copy;
    change->last = copy;
}

void change_add(const Plan *plan, Change *change, const Step *event, const Message *message)
{
    positions_add(&change->positions, (Position){message->partition, message->offset});
    change->longest_message =
        (uint32_t)MAX(change->longest_message, message->key_length + message->value_length);
    add_step(plan, change, event);
}

void change_absorb(const Plan *plan, Change *change, const Change *later)
{
    g_assert(!later->is_unmerged);
    positions_add_all(&change->positions, &later->positions);
    change->longest_message = MAX(change->longest_message, later->longest_message);
    for (const Step *step = change_first(later); step; step = step->next)
        add_step(plan, change, step);
}
