/* Starts loading memory that is needed soon. Any address will do, and NULL. */
#pragma once

#include <stddef.h>

enum {
    CACHE_LINE_BYTES = 64,
    PREFETCH_DISTANCE = 8, /* how many turns of a loop it takes for memory to arrive */
};

static inline void prefetch(const void *start, size_t bytes)
{
    for (size_t at = 0; start && at < bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + at);
    /* Without this, GCC drops a function that only prefetches, for having no effect. */
    __asm__ volatile("");
}
