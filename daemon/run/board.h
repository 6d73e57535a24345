/* Where a pipeline's threads post how they are doing, for metrics, status and systemd.
 * Any thread may call. Changes of state are logged here. */
#pragma once

#include "lib/engine.h"

typedef enum {
    STATE_RUNNING,
    STATE_STARTING,
    STATE_WAITING, /* for an outage to end */
    STATE_STOPPED, /* until an operator acts */
    STATES,
} State;

const char *state_name(State state);

enum {
    LATENCY_BUCKETS = 12
};

extern const int64_t latency_limits_us[LATENCY_BUCKETS];

typedef struct {
    uint64_t counts[LATENCY_BUCKETS];
    int64_t total_us;
} Latency;

typedef struct {
    char *name;
    uint64_t values;
} NamedCount;

typedef struct {
    char *name;
    State state;
    char *cause; /* why it waits or has stopped; or else what holds up some events; or NULL */
    Tally tally;
    GArray *ignored_fields; /* of NamedCount */
    GArray *fed_columns;    /* likewise */
    uint64_t restarts;
    Latency write_latency;
    QueueSize queue;
    uint64_t partitions;
    uint64_t lag;
    uint64_t oldest_age_us;
} Report;

/* An array that frees the Reports in it. */
GArray *reports_new(void);

typedef struct Board Board;

/* Each of `parts` is a thread with a state of its own. The worst is the pipeline's. */
Board *board_new(const char *name, size_t parts);
void board_free(Board *board);

/* A part that has stopped stays so. */
void board_set_state(Board *board, size_t part, State state, const char *cause);

/* What keeps some of a part's events unwritten while the others go on. */
typedef enum {
    HOLDUP_KEYS,
    HOLDUP_PARTITIONS,
    HOLDUP_KINDS,
} HoldupKind;

/* `cause` names the key or partition; NULL says that there is none. It is logged when it changes,
 * so it should hold no age or count. */
void board_set_holdup(Board *board, size_t part, HoldupKind kind, const char *cause);

void board_set_queue(Board *board, size_t part, QueueSize queue);

void board_count(Board *board, const Tally *tally);
void board_count_restart(Board *board);
void board_count_write(Board *board, int64_t duration_us);

/* A partition's checkpoint, or -1 once it is not ours. */
void board_set_position(Board *board, int32_t partition, int64_t offset);
void board_set_ends(Board *board, const int64_t *ends, int32_t partitions);

/* Counts into the board, which logs each ignored field once. */
CountListener board_count_listener(Board *board);

/* Its strings and arrays are copies: put it into an array from reports_new(). */
Report board_read(Board *board);
