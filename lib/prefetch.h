/* Starts loading memory that is needed soon. Any address will do. */
#pragma once

#include <stddef.h>

enum {
    CACHE_LINE_BYTES = 64
};

static inline void prefetch(const void *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + at);
    /* Without this, GCC drops a function that only prefetches, for having no effect. */
    __asm__ volatile("");
}
