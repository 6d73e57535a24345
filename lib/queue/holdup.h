/* What keeps a key from being written, in words for an operator. */
#pragma once

#include "lib/merge/change.h"

/* Zeroed, it is none. */
typedef struct {
    char *text; /* owned; it stays the same while the cause does */
    int64_t since_us;
} Holdup;

/* `at` is where the key's oldest unwritten event is, with a negative partition for nowhere. */
Holdup holdup_new(const Plan *plan, const Key *key, Position at, const char *cause,
                  int64_t since_us);
void holdup_clear(Holdup *holdup);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Holdup, holdup_clear)
