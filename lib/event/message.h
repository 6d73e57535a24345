/* A record of the log. Its bytes are borrowed, unless it was made by message_copy(). */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
    int32_t partition;
    int32_t leader_epoch; /* -1 if unknown */
    int64_t offset;
    int64_t timestamp_ms; /* since 1970; -1 if unknown */
    const char *key;      /* NULL for none */
    size_t key_length;
    const char *value; /* NULL for a tombstone */
    size_t value_length;
} Message;

/* By partition, and then by offset. */
int message_compare(const Message *left, const Message *right);

/* The earlier of two timestamps, of which either may be unknown. */
static inline int64_t message_earlier_ms(int64_t left_ms, int64_t right_ms)
{
    return left_ms < 0 || right_ms < 0 ? MAX(left_ms, right_ms) : MIN(left_ms, right_ms);
}

Message message_copy(const Message *message);

/* Frees the bytes of a copy. */
void message_clear(Message *copy);
