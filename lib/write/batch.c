#include "lib/write/batch.h"

static void advance_clear(gpointer advance)
{
    offset_set_free(((Advance *)advance)->finished);
}

Batch *batch_new(const Plan *plan, const Ties *ties)
{
    Batch *batch = g_new0(Batch, 1);
    batch->plan = plan;
    batch->ties = ties;
    batch->transaction_rows = SIZE_MAX;
    batch->memory_bytes = SIZE_MAX;
    batch->items = g_array_new(false, false, sizeof(Item));
    batch->partitions = g_array_new(false, true, sizeof(BatchPartition));
    batch->committed = g_array_new(false, false, sizeof(Advance));
    g_array_set_clear_func(batch->committed, advance_clear);
    return batch;
}

void batch_free(Batch *batch)
{
    if (!batch)
        return;
    run_events_free(batch->plan, batch->events);
    g_array_unref(batch->items);
    g_array_unref(batch->partitions);
    g_array_unref(batch->committed);
    refusal_clear(&batch->failure);
    refusal_clear(&batch->stall);
    refusal_clear(&batch->last_letter);
    g_free(batch);
}

static RunEvent *decode(const Batch *batch, Decoder *decoder, const Message *message)
{
    Event event;
    g_auto(Refusal) refusal = {0};
    Decoded decoded = decoder_decode(decoder, message, &event, &refusal);
    if (decoded == DECODED_EVENT)
        return run_event_new(batch->plan, batch->ties, &event);
    bool is_refused = decoded == DECODED_REFUSED || decoded == DECODED_UNFIT;
    return run_event_new_rowless(message, is_refused ? &refusal : NULL);
}

Batch *batch_from_messages(const Plan *plan, const Ties *ties, const Message *messages,
                           size_t count, const CountListener *listener)
{
    Batch *batch = batch_new(plan, ties);
    batch->kind = BATCH_OF_EVENTS;
    batch->lane = LANE_ISOLATE;
    batch->lock = LOCK_SKIP;
    batch->is_patient = true;
    g_array_append_vals(batch->partitions, &(BatchPartition){.horizon = INT64_MAX}, 1);

    batch->events = g_ptr_array_sized_new((guint)count);
    g_autoptr(Decoder) decoder = decoder_new(plan);
    for (size_t i = 0; i < count; i++) {
        Message message = messages[i];
        message.partition = 0;
        message.offset = (int64_t)i;
        g_ptr_array_add(batch->events, decode(batch, decoder, &message));
    }
    if (listener)
        decoder_take_counts(decoder, *listener);
    return batch;
}
