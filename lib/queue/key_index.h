/* A hash table of keys that live inside their owners. It is on every event's path, where
 * GHashTable's indirect calls, division and separate arrays showed in the profile. */
#pragma once

#include "lib/event/key.h"

typedef struct IndexedKey {
    Key key;
    uint64_t hash;
    struct IndexedKey *next; /* in its bucket */
} IndexedKey;

typedef struct {
    IndexedKey **buckets;
    size_t mask; /* one less than their number, which is a power of two */
    size_t count;
    uint64_t seed; /* so that no producer can know which keys collide */
} KeyIndex;

void key_index_init(KeyIndex *index);
void key_index_clear(KeyIndex *index);

/* Returns NULL if the key is not there. Either way it sets `*hash`, for adding it. */
IndexedKey *key_index_find(const KeyIndex *index, const Key *key, uint64_t *hash);

void key_index_add(KeyIndex *index, IndexedKey *added);
void key_index_remove(KeyIndex *index, const IndexedKey *removed);
