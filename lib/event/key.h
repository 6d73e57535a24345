/* A row's key as bytes, so that keys hash, compare and sort without their types.
 *
 * The first `identity_length` bytes are the same for all keys that PostgreSQL calls equal, and
 * sort integers, times and uuids as it does. Where that loses the spelling (citext, 1.0), the
 * key as written follows. The identity is stored with remembered deletes, so it must not change. */
#pragma once

#include "lib/plan/plan.h"

typedef struct {
    const char *bytes;
    uint32_t length;
    uint32_t identity_length;
} Key;

/* Encodes one value per key column. The key borrows `buffer`. */
Key key_encode(const Plan *plan, const Value *values, GString *buffer);

/* Sets one value per key column. */
void key_decode(const Plan *plan, const Key *key, Value *values);

int key_compare(const Key *left, const Key *right);
