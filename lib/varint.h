/* Unsigned LEB128, for lists of offsets. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    VARINT_MAX_BYTES = 10
};

/* Returns the number of bytes written. */
static inline size_t varint_write(uint8_t *out, uint64_t number)
{
    size_t length = 0;
    for (; number >= 0x80; number >>= 7)
        out[length++] = (uint8_t)(number | 0x80);
    out[length++] = (uint8_t)number;
    return length;
}

/* Advances `*at`. Fails on a number that is cut short or too long. */
static inline bool varint_read(const uint8_t **at, const uint8_t *end, uint64_t *number)
{
    *number = 0;
    for (unsigned shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}
