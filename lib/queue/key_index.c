#include "lib/queue/key_index.h"

#include "lib/prefetch.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    FIRST_SLOTS = 1024
};

#define SLOT_IN_USE (UINT32_C(1) << 31)

static void allocate(KeyIndex *index, size_t slots)
{
    index->hashes = g_new0(uint32_t, slots);
    index->keys = g_new(Key *, slots);
    index->mask = slots - 1;
}

void key_index_init(KeyIndex *index)
{
    *index = (KeyIndex){.seed = (uint64_t)g_random_int() << 32 | g_random_int()};
    allocate(index, FIRST_SLOTS);
}

void key_index_clear(KeyIndex *index)
{
    g_clear_pointer(&index->hashes, g_free);
    g_clear_pointer(&index->keys, g_free);
}

uint32_t key_index_hash(const KeyIndex *index, const Key *key)
{
    return (uint32_t)XXH3_64bits_withSeed(key->bytes, key->identity_length, index->seed) |
           SLOT_IN_USE;
}

void key_index_prefetch(const KeyIndex *index, uint32_t hash)
{
    prefetch(&index->hashes[hash & index->mask], 1);
    prefetch(&index->keys[hash & index->mask], 1);
}

static size_t after(const KeyIndex *index, size_t slot)
{
    return (slot + 1) & index->mask;
}

Key *key_index_guess(const KeyIndex *index, uint32_t hash)
{
    size_t slot = hash & index->mask;
    while (index->hashes[slot] && index->hashes[slot] != hash)
        slot = after(index, slot);
    return index->hashes[slot] ? index->keys[slot] : NULL;
}

Key *key_index_find(const KeyIndex *index, const Key *key, uint32_t hash)
{
    for (size_t slot = hash & index->mask; index->hashes[slot]; slot = after(index, slot))
        if (index->hashes[slot] == hash && key_compare(index->keys[slot], key) == 0)
            return index->keys[slot];
    return NULL;
}

static void put(KeyIndex *index, Key *key, uint32_t hash)
{
    size_t slot = hash & index->mask;
    while (index->hashes[slot])
        slot = after(index, slot);
    index->hashes[slot] = hash;
    index->keys[slot] = key;
}

static void grow(KeyIndex *index)
{
    KeyIndex old = *index;
    allocate(index, 2 * (old.mask + 1));
    for (size_t slot = 0; slot <= old.mask; slot++)
        if (old.hashes[slot])
            put(index, old.keys[slot], old.hashes[slot]);
    key_index_clear(&old);
}

void key_index_add(KeyIndex *index, Key *added, uint32_t hash)
{
    if (++index->count > index->mask / 4 * 3)
        grow(index);
    put(index, added, hash);
}

/* A later key moves into the gap if a search for it would stop there. */
static void close_gap(KeyIndex *index, size_t gap)
{
    for (size_t slot = after(index, gap); index->hashes[slot]; slot = after(index, slot)) {
        if (((slot - index->hashes[slot]) & index->mask) >= ((slot - gap) & index->mask)) {
            index->hashes[gap] = index->hashes[slot];
            index->keys[gap] = index->keys[slot];
            gap = slot;
        }
    }
    index->hashes[gap] = 0;
    index->count--;
}

void key_index_replace(KeyIndex *index, const Key *old, uint32_t hash, Key *successor)
{
    size_t slot = hash & index->mask;
    while (index->keys[slot] != old)
        slot = after(index, slot);
    index->keys[slot] = successor;
    if (!successor)
        close_gap(index, slot);
}
