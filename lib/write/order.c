#include "lib/write/order.h"

#include <string.h>

/* A word from where the keys begin to differ decides most comparisons, without a visit to them. */
typedef struct {
    uint64_t word;
    Item *item;
} Ranked;

static int compare_ranked(const void *left, const void *right)
{
    const Ranked *pair[] = {left, right};
    if (pair[0]->word != pair[1]->word)
        return pair[0]->word < pair[1]->word ? -1 : 1;
    return key_compare(pair[0]->item->key, pair[1]->item->key);
}

static size_t measure_common_start(const Ranked *ranks, size_t count)
{
    const Key *first = count ? ranks[0].item->key : NULL;
    size_t common = first ? first->identity_length : 0;
    for (size_t i = 1; i < count; i++) {
        const Key *key = ranks[i].item->key;
        size_t same = 0;
        while (same < MIN(common, key->identity_length) && key->bytes[same] == first->bytes[same])
            same++;
        common = same;
    }
    return common;
}

static void sort(GArray *ranks)
{
    size_t skipped = measure_common_start((const Ranked *)ranks->data, ranks->len);
    for (guint i = 0; i < ranks->len; i++) {
        Ranked *ranked = &g_array_index(ranks, Ranked, i);
        const Key *key = ranked->item->key;
        uint64_t word = 0;
        memcpy(&word, key->bytes + skipped, MIN(key->identity_length - skipped, sizeof word));
        ranked->word = GUINT64_FROM_BE(word);
    }
    g_array_sort(ranks, compare_ranked);
}

GPtrArray *items_in_key_order(Batch *batch, bool (*choose)(const Plan *plan, Item *item))
{
    GArray *items = batch->items;
    GPtrArray *sorted = g_ptr_array_sized_new(items->len + 1);
    g_autoptr(GArray) ranks = g_array_sized_new(false, false, sizeof(Ranked), items->len);
    for (guint i = 0; i < items->len; i++) {
        Item *item = &g_array_index(items, Item, i);
        if (!choose(batch->plan, item))
            continue;
        if (item->key)
            g_array_append_vals(ranks, &(Ranked){.item = item}, 1);
        else
            g_ptr_array_add(sorted, item);
    }
    sort(ranks);
    for (guint i = 0; i < ranks->len; i++)
        g_ptr_array_add(sorted, g_array_index(ranks, Ranked, i).item);
    return sorted;
}
