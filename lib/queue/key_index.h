/* A hash table of keys that live inside their owners. It is on every event's path, where
 * GHashTable's indirect calls and division showed in the profile. Only a key whose hash matches is
 * ever visited, since under a backlog each visit misses the cache. */
#pragma once

#include "lib/event/key.h"

typedef struct {
    uint32_t *hashes; /* 0 for a free slot */
    Key **keys;
    size_t mask; /* one less than the number of slots, which is a power of two */
    size_t count;
    uint64_t seed; /* so that no producer can know which keys collide */
} KeyIndex;

void key_index_init(KeyIndex *index);
void key_index_clear(KeyIndex *index);

uint32_t key_index_hash(const KeyIndex *index, const Key *key);

/* The key that equals `key`, or NULL. */
Key *key_index_find(const KeyIndex *index, const Key *key, uint32_t hash);

/* The first key with this hash, or NULL, without a visit to it. */
Key *key_index_guess(const KeyIndex *index, uint32_t hash);

void key_index_add(KeyIndex *index, Key *added, uint32_t hash);

/* `old` is the very key that is in the index. With a NULL `successor` it is only removed. */
void key_index_replace(KeyIndex *index, const Key *old, uint32_t hash, Key *successor);

/* Says that a key with this hash will be asked for soon. */
void key_index_prefetch(const KeyIndex *index, uint32_t hash);
