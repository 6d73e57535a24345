/* A seeded stream of events, which keeps the totals of each key. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    int64_t key;
    int64_t amount;   /* from 1 to 9 */
    int64_t sequence; /* the event's place in the stream, from 1 */
} StreamEvent;

typedef struct {
    int64_t first_key;
    int32_t keys;
    double zipf;   /* the nth key's weight is 1 / n^zipf, so 0 weighs all alike */
    bool distinct; /* each key once, in random order, before any comes again */
    uint32_t seed;
} StreamShape;

typedef struct Stream Stream;

/* The same shape always gives the same events. */
Stream *stream_new(StreamShape shape);
void stream_free(Stream *stream);

StreamEvent stream_next(Stream *stream);

/* Writes "key,events,sum of amounts,last sequence" for each key that has occurred. */
void stream_write_totals(const Stream *stream, FILE *file);
