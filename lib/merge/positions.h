/* Where in the log a key's events are, in the order that they were read: a byte or two each. */
#pragma once

#include "lib/value/value.h"

/* Every waiting key holds two, so it has no padding. */
typedef struct __attribute__((packed, aligned(4))) {
    int32_t partition;
    int64_t offset;
} Position;

/* Zeroed, it is empty. */
typedef struct {
    uint64_t count;
    Position first;
    Position last;
    Value rest; /* after the first: a distance, or a new partition and offset */
} Positions;

typedef struct {
    const Positions *positions;
    uint64_t taken;
    size_t read_bytes;
    Position current;
} PositionReader;

void positions_add(Positions *positions, Position position);
void positions_add_all(Positions *positions, const Positions *more);
void positions_drop_first(Positions *positions, uint64_t count);
void positions_clear(Positions *positions);

/* Moves `reader->current` on. Start with `{.positions = ...}`. */
bool positions_next(PositionReader *reader);
