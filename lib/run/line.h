/* Where the events of ordered runs wait. It has two parts, and one run of each is out at a time.
 *
 *   messages that are no events ──┐
 *   every event, if rows are tied ┴─▶ fresh ──▶ run ──▶ done
 *                                                │ set aside
 *                                                ▼
 *   a refused key's events, read again ──────▶ aside ──▶ run ──▶ done
 *                                                ▲        │ set aside again
 *                                                └────────┘
 */
#pragma once

#include "lib/queue/holdup.h"
#include "lib/run/event.h"

typedef enum {
    LINE_FRESH,
    LINE_ASIDE,
    LINE_PARTS,
} LinePart;

typedef struct Line Line;

Line *line_new(const Plan *plan, const Ties *ties);
void line_free(Line *line);

/* Each of these takes over the event. A key's events must come in their order. */
void line_add_fresh(Line *line, RunEvent *event, int64_t due_us);
void line_add_aside(Line *line, RunEvent *event, int64_t failing_since_us);

/* NEVER while the part is empty, or its run is out. */
int64_t line_next_due(const Line *line, LinePart part);

/* Hands over all of the part, of RunEvent, in log order, and ready for a run. */
GPtrArray *line_take(Line *line, LinePart part, Moment moment);

/* Takes back that array after its run. */
void line_settle(Line *line, LinePart part, GPtrArray *events, Moment moment, GRand *jitter);

/* The memory that a key's events take among those set aside. While there are any, its later events
 * must come through the line too. */
size_t line_bytes_aside(const Line *line, const Key *key);

size_t line_partition_bytes_aside(const Line *line, int32_t partition);

typedef struct {
    size_t keys;
    size_t keys_aside;
    size_t waiting_bytes;        /* of the fresh events that are not out */
    size_t bytes[LINE_PARTS];    /* also of those that are */
    int64_t oldest_timestamp_ms; /* -1 if there is none */
} LineSize;

LineSize line_size(const Line *line);

/* Of the event that has been failing for longest. */
const Holdup *line_holdup(const Line *line);
