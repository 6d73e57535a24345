#include "lib/write/batch.h"

#include <string.h>

static void advance_clear(gpointer advance)
{
    offset_set_free(((Advance *)advance)->finished);
}

Batch *batch_new(const Plan *plan)
{
    Batch *batch = g_new0(Batch, 1);
    batch->plan = plan;
    batch->transaction_rows = SIZE_MAX;
    batch->memory_bytes = SIZE_MAX;
    batch->items = g_array_new(false, false, sizeof(Item));
    batch->partitions = g_array_new(false, true, sizeof(BatchPartition));
    batch->keys = g_ptr_array_new_with_free_func(g_free);
    batch->committed = g_array_new(false, false, sizeof(Advance));
    g_array_set_clear_func(batch->committed, advance_clear);
    return batch;
}

void single_clear(const Plan *plan, Single *single)
{
    message_clear(&single->message);
    step_free(plan, g_steal_pointer(&single->step));
    refusal_clear(&single->refusal);
}

void batch_free(Batch *batch)
{
    if (!batch)
        return;
    for (guint i = 0; i < batch->items->len; i++) {
        Item *item = &g_array_index(batch->items, Item, i);
        for (size_t j = 0; j < item->single_count; j++)
            single_clear(batch->plan, &item->singles[j]);
        g_free(item->singles);
    }
    g_array_unref(batch->items);
    g_array_unref(batch->partitions);
    g_ptr_array_unref(batch->keys);
    g_array_unref(batch->committed);
    refusal_clear(&batch->failure);
    refusal_clear(&batch->last_letter);
    g_free(batch);
}

typedef struct {
    const Key *key;
    Single single;
} Keyed;

static int compare_keys(const Key *left, const Key *right)
{
    return left && right ? key_compare(left, right) : (left != NULL) - (right != NULL);
}

static int compare_keyed(gconstpointer left, gconstpointer right)
{
    return compare_keys(((const Keyed *)left)->key, ((const Keyed *)right)->key);
}

static const Key *keep_key(Batch *batch, const Key *key)
{
    Key *kept = g_malloc(sizeof *kept + key->length);
    *kept = *key;
    kept->bytes = memcpy(kept + 1, key->bytes, key->length);
    g_ptr_array_add(batch->keys, kept);
    return kept;
}

static void add_item(Batch *batch, const Keyed *group, size_t count, size_t out_of_patience)
{
    Item item = {.key = group->key, .events = count, .single_count = count};
    item.singles = g_new(Single, count);
    for (size_t i = 0; i < count; i++) {
        item.singles[i] = group[i].single;
        item.out_of_patience += (size_t)group[i].single.message.offset < out_of_patience;
    }
    g_array_append_val(batch->items, item);
}

Batch *batch_from_messages(const Plan *plan, const Message *messages, size_t count,
                           size_t out_of_patience, NameListener listener)
{
    Batch *batch = batch_new(plan);
    batch->lane = LANE_ISOLATE;
    batch->lock = LOCK_SKIP;
    g_array_set_size(batch->partitions, 1);

    g_autoptr(Decoder) decoder = decoder_new(plan, listener);
    g_autoptr(GArray) all = g_array_sized_new(false, false, sizeof(Keyed), (guint)count);
    for (size_t i = 0; i < count; i++) {
        Keyed keyed = {.single.message = message_copy(&messages[i])};
        keyed.single.message.partition = 0;
        keyed.single.message.offset = (int64_t)i;
        Event event;
        Decoded decoded = decoder_decode(decoder, &messages[i], &event, &keyed.single.refusal);
        if (decoded != DECODED_REFUSED && decoded != DECODED_UNFIT)
            refusal_clear(&keyed.single.refusal);
        if (decoded == DECODED_EVENT) {
            keyed.key = keep_key(batch, &event.key);
            keyed.single.step = step_copy(plan, event.step);
        }
        g_array_append_val(all, keyed);
    }

    g_array_sort(all, compare_keyed); /* stable, so each key's events stay in order */
    const Keyed *sorted = (const Keyed *)all->data;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_keyed(&sorted[start], &sorted[end]) == 0)
            end++;
        add_item(batch, &sorted[start], end - start, out_of_patience);
    }
    return batch;
}
