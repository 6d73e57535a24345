#include "lib/queue/key_index.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    FIRST_BUCKETS = 1024
};

void key_index_init(KeyIndex *index)
{
    *index = (KeyIndex){
        .buckets = g_new0(IndexedKey *, FIRST_BUCKETS),
        .mask = FIRST_BUCKETS - 1,
        .seed = (uint64_t)g_random_int() << 32 | g_random_int(),
    };
}

void key_index_clear(KeyIndex *index)
{
    g_clear_pointer(&index->buckets, g_free);
}

IndexedKey *key_index_find(const KeyIndex *index, const Key *key, uint64_t *hash)
{
    *hash = XXH3_64bits_withSeed(key->bytes, key->identity_length, index->seed);
    IndexedKey *found = index->buckets[*hash & index->mask];
    while (found && (found->hash != *hash || key_compare(&found->key, key) != 0))
        found = found->next;
    return found;
}

static void put_in_bucket(KeyIndex *index, IndexedKey *key)
{
    IndexedKey **bucket = &index->buckets[key->hash & index->mask];
    key->next = *bucket;
    *bucket = key;
}

/* Growing visits every key, so it is done in large steps. */
static void grow(KeyIndex *index)
{
    g_autofree IndexedKey **old = index->buckets;
    size_t old_count = index->mask + 1;
    index->mask = old_count * 4 - 1;
    index->buckets = g_new0(IndexedKey *, index->mask + 1);
    for (size_t i = 0; i < old_count; i++) {
        for (IndexedKey *key = old[i], *next = NULL; key; key = next) {
            next = key->next;
            put_in_bucket(index, key);
        }
    }
}

void key_index_add(KeyIndex *index, IndexedKey *added)
{
    if (index->count++ > index->mask)
        grow(index);
    put_in_bucket(index, added);
}

void key_index_remove(KeyIndex *index, const IndexedKey *removed)
{
    IndexedKey **link = &index->buckets[removed->hash & index->mask];
    while (*link != removed)
        link = &(*link)->next;
    *link = removed->next;
    index->count--;
}
