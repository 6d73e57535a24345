/* Reading the events of refused changes from the log again. */
#include "lib/write/writer.h"

typedef struct {
    Position at;
    const Item *item;
    guint index; /* in the batch's events */
} Wanted;

typedef struct {
    Batch *batch;
    Decoder *decoder;
    const Wanted *wanted; /* of the partition being read */
} Replay;

/* In the order of the items. */
static GArray *list_wanted(const Batch *batch)
{
    GArray *list = g_array_new(false, false, sizeof(Wanted));
    for (guint i = 0; i < batch->items->len; i++) {
        const Item *item = &g_array_index(batch->items, Item, i);
        PositionReader reader = {.positions = &item->change->positions};
        while (reader.taken < item->events && positions_next(&reader))
            g_array_append_vals(list, &(Wanted){reader.current, item, list->len}, 1);
    }
    return list;
}

static int compare_wanted(gconstpointer left, gconstpointer right)
{
    Position pair[] = {((const Wanted *)left)->at, ((const Wanted *)right)->at};
    if (pair[0].partition != pair[1].partition)
        return pair[0].partition - pair[1].partition;
    return (pair[0].offset > pair[1].offset) - (pair[0].offset < pair[1].offset);
}

static void on_found(void *context, size_t index, const Message *message)
{
    const Replay *replay = context;
    const Wanted *wanted = &replay->wanted[index];
    Batch *batch = replay->batch;
    g_auto(Refusal) refusal = {0};
    Event event;
    if (decoder_decode(replay->decoder, message, &event, &refusal) == DECODED_EVENT &&
        key_compare(&event.key, wanted->item->key) == 0)
        batch->events->pdata[wanted->index] = run_event_new(batch->plan, batch->ties, &event);
}

static bool read_partitions(Batch *batch, Log *log, const GArray *list)
{
    g_autoptr(GArray) sorted = g_array_copy((GArray *)list);
    g_array_sort(sorted, compare_wanted);
    const Wanted *wanted = (const Wanted *)sorted->data;
    g_autofree int64_t *offsets = g_new(int64_t, sorted->len);
    g_autoptr(Decoder) decoder = decoder_new(batch->plan);
    for (size_t start = 0, end = 0; start < sorted->len; start = end) {
        int32_t partition = wanted[start].at.partition;
        for (; end < sorted->len && wanted[end].at.partition == partition; end++)
            offsets[end] = wanted[end].at.offset;
        Replay replay = {batch, decoder, wanted + start};
        LogRequest request = {partition, offsets + start, end - start, on_found, &replay};
        if (!log->read(log, &request, &batch->failure))
            return false;
    }
    return true;
}

/* The merged change is all that is left of such events. One letter carries it for them all. */
static RunEvent *make_lost(const Plan *plan, const Wanted *wanted, bool describes)
{
    g_autoptr(GString) change = g_string_new(NULL);
    if (describes)
        change_describe(change, plan, wanted->item->key, wanted->item->change);
    g_auto(Refusal) refusal = {0};
    refusal_set(&refusal, SQLSTATE_EVENT_LOST,
                "its merged change could not be written, and the event is no longer in Kafka to "
                "be tried alone; %s holds that change as it was when it failed",
                describes ? "message_value" : "an earlier dead letter");
    Message message = {
        .partition = wanted->at.partition,
        .offset = wanted->at.offset,
        .timestamp_ms = -1,
        .value = describes ? change->str : NULL,
        .value_length = change->len,
    };
    return run_event_new_rowless(&message, &refusal);
}

void replay_read(Batch *batch, Log *log)
{
    g_autoptr(GArray) list = list_wanted(batch);
    batch->events = g_ptr_array_new();
    g_ptr_array_set_size(batch->events, (gint)list->len);
    if (!read_partitions(batch, log, list)) {
        batch->result = BATCH_FAILED;
        return;
    }
    const Item *described = NULL;
    for (guint i = 0; i < list->len; i++) {
        const Wanted *wanted = &g_array_index(list, Wanted, i);
        if (!batch->events->pdata[i]) {
            batch->events->pdata[i] = make_lost(batch->plan, wanted, wanted->item != described);
            described = wanted->item;
        }
    }
}
