#include "lib/merge/change.h"

static void add_step(const Plan *plan, Change *change, const Step *step)
{
    if (change->is_unmerged)
        return;
    if (change->last && step_can_fold(plan, change->last, step)) {
        change->step_bytes += step_fold(plan, change->last, step);
        return;
    }
    Step *copy = step_copy(plan, step);
    *(change->last ? &change->last->next : &change->first) = copy;
    change->last = copy;
    change->step_bytes += step_bytes(plan, copy);
}

void change_add(const Plan *plan, Change *change, const Step *event, const Message *message)
{
    positions_add(&change->positions, (Position){message->partition, message->offset});
    change->longest_message =
        (uint32_t)MAX(change->longest_message, message->key_length + message->value_length);
    add_step(plan, change, event);
}

void change_absorb(const Plan *plan, Change *change, Change *later)
{
    g_assert(!later->is_unmerged);
    positions_add_all(&change->positions, &later->positions);
    change->longest_message = MAX(change->longest_message, later->longest_message);
    for (const Step *step = later->first; step; step = step->next)
        add_step(plan, change, step);
    change_clear(plan, later);
}

void change_clear(const Plan *plan, Change *change)
{
    step_free(plan, change->first);
    positions_clear(&change->positions);
    *change = (Change){0};
}
