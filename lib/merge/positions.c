#include "lib/merge/positions.h"

#include "lib/varint.h"

#include <string.h>

/* No two events share an offset, so this is never a distance. */
enum {
    NEW_PARTITION = 0
};

void positions_add(Positions *positions, Position position)
{
    Position last = positions->last;
    positions->last = position;
    if (positions->count++ == 0) {
        positions->first = position;
        return;
    }
    Value *rest = &positions->rest;
    size_t needed = (size_t)rest->length + 1 + 2 * (size_t)VARINT_MAX_BYTES;
    if (needed >= value_capacity(rest))
        value_reserve(rest, needed + rest->length / 2);

    uint8_t *out = (uint8_t *)rest->bytes + rest->length;
    if (position.partition == last.partition) {
        out += varint_write(out, (uint64_t)(position.offset - last.offset));
    } else {
        *out++ = NEW_PARTITION;
        out += varint_write(out, (uint64_t)position.partition);
        out += varint_write(out, (uint64_t)position.offset);
    }
    rest->length = (uint32_t)(out - (uint8_t *)rest->bytes);
}

static uint64_t read_number(PositionReader *reader)
{
    const uint8_t *start = (const uint8_t *)reader->positions->rest.bytes;
    const uint8_t *at = start + reader->read_bytes;
    uint64_t number = 0;
    varint_read(&at, start + reader->positions->rest.length, &number);
    reader->read_bytes = (size_t)(at - start);
    return number;
}

bool positions_next(PositionReader *reader)
{
    if (reader->taken == reader->positions->count)
        return false;
    if (reader->taken++ == 0) {
        reader->current = reader->positions->first;
        return true;
    }
    uint64_t distance = read_number(reader);
    if (distance == NEW_PARTITION) {
        reader->current.partition = (int32_t)read_number(reader);
        reader->current.offset = (int64_t)read_number(reader);
    } else {
        reader->current.offset += (int64_t)distance;
    }
    return true;
}

void positions_add_all(Positions *positions, const Positions *more)
{
    for (PositionReader reader = {.positions = more}; positions_next(&reader);)
        positions_add(positions, reader.current);
}

void positions_drop_first(Positions *positions, uint64_t count)
{
    if (count >= positions->count) {
        positions_clear(positions);
        return;
    }
    PositionReader reader = {.positions = positions};
    while (reader.taken <= count)
        positions_next(&reader);
    positions->first = reader.current;
    positions->count -= count;
    Value *rest = &positions->rest;
    rest->length -= (uint32_t)reader.read_bytes;
    if (rest->length)
        memmove(rest->bytes, rest->bytes + reader.read_bytes, rest->length);
}

void positions_clear(Positions *positions)
{
    value_clear(&positions->rest);
    *positions = (Positions){0};
}
