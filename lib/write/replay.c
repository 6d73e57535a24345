#include "lib/write/replay.h"

static bool needs_replay(const Item *item)
{
    return item->change && item->change->is_unmerged;
}

/* Every item gets an equal share, so that one long change cannot starve the rest. */
static void allot_singles(Batch *batch, size_t items, GPtrArray *wanted)
{
    size_t spent = 0;
    for (guint i = 0; i < batch->items->len && spent < batch->memory_bytes; i++) {
        Item *item = &g_array_index(batch->items, Item, i);
        if (!needs_replay(item))
            continue;
        size_t each = SINGLE_OVERHEAD_BYTES + 2 * (size_t)item->change->longest_message;
        item->single_count = CLAMP(batch->memory_bytes / items / each, 1, item->events);
        item->singles = g_new0(Single, item->single_count);
        spent += item->single_count * each;

        PositionReader reader = {.positions = &item->change->positions};
        for (size_t j = 0; j < item->single_count && positions_next(&reader); j++) {
            item->singles[j].message = (Message){.partition = reader.current.partition,
                                                 .offset = reader.current.offset,
                                                 .timestamp_ms = -1};
            g_ptr_array_add(wanted, &item->singles[j]);
        }
    }
}

static int compare_positions(gconstpointer left, gconstpointer right)
{
    return message_compare(&(*(const Single *const *)left)->message,
                           &(*(const Single *const *)right)->message);
}

static bool read_partitions(Log *log, GPtrArray *wanted, Refusal *failure)
{
    g_ptr_array_sort(wanted, compare_positions);
    Single **singles = (Single **)wanted->pdata;
    for (size_t start = 0, end = 0; start < wanted->len; start = end) {
        while (end < wanted->len &&
               singles[end]->message.partition == singles[start]->message.partition)
            end++;
        if (!log->read(log, singles + start, end - start, failure))
            return false;
    }
    return true;
}

/* The merged change is all that is left of such events. One letter carries it for them all. */
static void mark_lost(const Plan *plan, const Item *item, Single *single, bool describe)
{
    message_clear(&single->message);
    GString *change = g_string_new(NULL);
    if (describe)
        change_describe(change, plan, item->key, item->change);
    single->message.value_length = change->len;
    single->message.value = g_string_free(change, !describe);
    refusal_set(&single->refusal, SQLSTATE_EVENT_LOST,
                "its merged change could not be written, and the event is no longer in Kafka to "
                "be tried alone; %s holds that change as it was when it failed",
                describe ? "message_value" : "an earlier dead letter");
}

static void decode_singles(const Plan *plan, Decoder *decoder, Item *item)
{
    bool is_described = false;
    for (size_t i = 0; i < item->single_count; i++) {
        Single *single = &item->singles[i];
        g_auto(Refusal) refusal = {0};
        Event event;
        if (single->is_found &&
            decoder_decode(decoder, &single->message, &event, &refusal) == DECODED_EVENT &&
            key_compare(&event.key, item->key) == 0) {
            single->step = step_copy(plan, event.step);
        } else {
            mark_lost(plan, item, single, !is_described);
            is_described = true;
        }
    }
}

bool replay_batch(Batch *batch, Log *log)
{
    size_t items = 0;
    for (guint i = 0; i < batch->items->len; i++)
        items += needs_replay(&g_array_index(batch->items, Item, i));
    if (items == 0)
        return true;

    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    allot_singles(batch, items, wanted);
    if (!read_partitions(log, wanted, &batch->failure))
        return false;

    g_autoptr(Decoder) decoder = decoder_new(batch->plan, (NameListener){0});
    for (guint i = 0; i < batch->items->len; i++)
        if (needs_replay(&g_array_index(batch->items, Item, i)))
            decode_singles(batch->plan, decoder, &g_array_index(batch->items, Item, i));
    return true;
}
