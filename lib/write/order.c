#include "lib/write/order.h"

#include <string.h>

/* A word from where the keys begin to differ decides most comparisons, without a visit to them. */
typedef struct {
    uint64_t word;
    gpointer thing;
} Ranked;

typedef struct {
    const Key *(*key_of)(gconstpointer thing);
} Sorting;

static int compare_ranked(gconstpointer left, gconstpointer right, gpointer context)
{
    const Ranked *pair[] = {left, right};
    if (pair[0]->word != pair[1]->word)
        return pair[0]->word < pair[1]->word ? -1 : 1;
    const Sorting *sorting = context;
    return key_compare(sorting->key_of(pair[0]->thing), sorting->key_of(pair[1]->thing));
}

static size_t measure_common_start(const GPtrArray *things, const Sorting *sorting)
{
    const Key *first = sorting->key_of(things->pdata[0]);
    size_t common = first->identity_length;
    for (guint i = 1; i < things->len; i++) {
        const Key *key = sorting->key_of(things->pdata[i]);
        size_t same = 0;
        while (same < MIN(common, key->identity_length) && key->bytes[same] == first->bytes[same])
            same++;
        common = same;
    }
    return common;
}

void sort_by_key(GPtrArray *things, const Key *(*key_of)(gconstpointer thing))
{
    if (things->len < 2)
        return;
    Sorting sorting = {key_of};
    size_t skipped = measure_common_start(things, &sorting);
    g_autoptr(GArray) ranks = g_array_sized_new(false, false, sizeof(Ranked), things->len);
    for (guint i = 0; i < things->len; i++) {
        const Key *key = key_of(things->pdata[i]);
        uint64_t word = 0;
        memcpy(&word, key->bytes + skipped, MIN(key->identity_length - skipped, sizeof word));
        g_array_append_vals(ranks, &(Ranked){GUINT64_FROM_BE(word), things->pdata[i]}, 1);
    }
    g_array_sort_with_data(ranks, compare_ranked, &sorting);
    for (guint i = 0; i < things->len; i++)
        things->pdata[i] = g_array_index(ranks, Ranked, i).thing;
}
