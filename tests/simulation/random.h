/* SplitMix64: the same numbers from a seed on every machine, and nothing to set up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} Random;

/* From `low` to `high`, both included. */
static inline int random_between(Random *random, int low, int high)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return low + (int)((bits >> 32) * (uint64_t)(high - low + 1) >> 32);
}

static inline bool random_one_in(Random *random, int times)
{
    return random_between(random, 1, times) == 1;
}
