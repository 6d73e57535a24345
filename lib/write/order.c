#include "lib/write/order.h"

#include <string.h>

/* The start of the key decides most comparisons, without a visit to the key itself. */
typedef struct {
    uint64_t start;
    Item *item;
} Ranked;

static int compare_ranked(const void *left, const void *right)
{
    const Ranked *pair[] = {left, right};
    if (pair[0]->start != pair[1]->start)
        return pair[0]->start < pair[1]->start ? -1 : 1;
    return key_compare(pair[0]->item->key, pair[1]->item->key);
}

GPtrArray *items_in_key_order(Batch *batch, bool (*choose)(const Plan *plan, Item *item))
{
    GArray *items = batch->items;
    GPtrArray *sorted = g_ptr_array_sized_new(items->len + 1);
    g_autoptr(GArray) ranks = g_array_sized_new(false, false, sizeof(Ranked), items->len);
    for (guint i = 0; i < items->len; i++) {
        Ranked ranked = {.item = &g_array_index(items, Item, i)};
        const Key *key = ranked.item->key;
        if (!choose(batch->plan, ranked.item))
            continue;
        if (!key) {
            g_ptr_array_add(sorted, ranked.item);
            continue;
        }
        memcpy(&ranked.start, key->bytes, MIN(key->identity_length, sizeof ranked.start));
        ranked.start = GUINT64_FROM_BE(ranked.start);
        g_array_append_val(ranks, ranked);
    }
    g_array_sort(ranks, compare_ranked);
    for (guint i = 0; i < ranks->len; i++)
        g_ptr_array_add(sorted, g_array_index(ranks, Ranked, i).item);
    return sorted;
}
