#include "lib/merge/change.h"

static void append_steps(Change *change, Step *first, Step *last, size_t bytes)
{
    *(change->last ? &change->last->next : &change->first) = first;
    change->last = last;
    change->step_bytes += bytes;
}

void change_add(const Plan *plan, Change *change, const Step *event, const Message *message)
{
    positions_add(&change->positions, (Position){message->partition, message->offset});
    change->longest_message =
        (uint32_t)MAX(change->longest_message, message->key_length + message->value_length);
    if (change->is_unmerged)
        return;
    if (change->last && step_can_fold(plan, change->last, event)) {
        change->step_bytes += step_fold(plan, change->last, event);
    } else {
        Step *step = step_copy(plan, event);
        append_steps(change, step, step, step_bytes(plan, step));
    }
}

void change_absorb(const Plan *plan, Change *change, Change *later)
{
    g_assert(!later->is_unmerged);
    positions_add_all(&change->positions, &later->positions);
    change->longest_message = MAX(change->longest_message, later->longest_message);
    if (!change->is_unmerged)
        append_steps(change, g_steal_pointer(&later->first), later->last, later->step_bytes);
    change_clear(plan, later);
}

void change_clear(const Plan *plan, Change *change)
{
    step_free(plan, change->first);
    positions_clear(&change->positions);
    *change = (Change){0};
}
