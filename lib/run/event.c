#include "lib/run/event.h"

#include <string.h>

/* Its places in the lists and hash tables of a line and of a run, a reason, and rounding. */
enum {
    OVERHEAD_BYTES = 256
};

/* Copies to `*room`, and moves that on. NULL stays distinct from empty. */
static const char *place(char **room, const char *bytes, size_t length)
{
    if (!bytes)
        return NULL;
    const char *copy = memcpy(*room, bytes, length);
    *room += length;
    return copy;
}

/* One block holds the event, `inner_bytes` for the caller, the key and the message. */
static RunEvent *allocate(const Message *message, const Key *key, size_t inner_bytes)
{
    size_t bytes =
        sizeof(RunEvent) + inner_bytes + key->length + message->key_length + message->value_length;
    RunEvent *event = g_malloc(bytes);
    *event = (RunEvent){*key, *message, .bytes = bytes + OVERHEAD_BYTES, .is_due = true};
    char *room = (char *)memset(event + 1, 0, inner_bytes) + inner_bytes;
    event->key.bytes = place(&room, key->bytes, key->length);
    event->message.key = place(&room, message->key, message->key_length);
    event->message.value = place(&room, message->value, message->value_length);
    return event;
}

RunEvent *run_event_new(const Plan *plan, const Ties *ties, const Event *event)
{
    size_t most_stakes = ties_most_stakes(ties);
    RunEvent *kept =
        allocate(event->message, &event->key, most_stakes * sizeof(Stake) + step_size(plan));
    kept->stakes = (Stake *)(kept + 1);
    kept->stake_count = ties_find_stakes(ties, event, kept->stakes);
    kept->step = (Step *)(kept->stakes + most_stakes);
    kept->bytes += step_copy_to(plan, kept->step, event->step) - step_size(plan);
    return kept;
}

RunEvent *run_event_new_rowless(const Message *message, const Refusal *refusal)
{
    RunEvent *kept = allocate(message, &(Key){0}, 0);
    kept->is_refused = refusal != NULL;
    if (refusal)
        refusal_copy(&kept->refusal, refusal);
    return kept;
}

void run_event_free(const Plan *plan, RunEvent *event)
{
    if (!event)
        return;
    if (event->step)
        value_clear_all(event->step->slots, plan->slot_count);
    refusal_clear(&event->refusal);
    g_free(event);
}

void run_events_free(const Plan *plan, GPtrArray *events)
{
    if (!events)
        return;
    for (guint i = 0; i < events->len; i++)
        run_event_free(plan, events->pdata[i]);
    g_ptr_array_unref(events);
}

/* The message's text is there again as values, whose buffers have room to spare. */
size_t run_event_estimate(const Plan *plan, size_t message_bytes)
{
    return sizeof(RunEvent) + OVERHEAD_BYTES + step_size(plan) + 3 * message_bytes;
}
