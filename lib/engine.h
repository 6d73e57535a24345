/* One owner's work on its partitions, from its claim until anything is in doubt.
 *
 * Messages go in, batches come out for batch_write(), and their outcomes come back. The caller
 * brings the time, which only has to be monotonic, and calls from one thread. After a batch
 * fails, the only way on is a new engine from the stored checkpoints. */
#pragma once

#include "lib/queue/queue.h"
#include "lib/write/batch.h"

typedef struct Engine Engine;

typedef struct {
    int64_t claim;       /* what the store must hold for each partition, or we are fenced */
    size_t memory_bytes; /* for all that is queued or being written */
    size_t batch_rows;   /* in one transaction */
    size_t writers;      /* of prompt batches, at once */
    uint32_t seed;       /* of the jitter */
} EngineOptions;

Engine *engine_new(const Plan *plan, EngineOptions options);

/* Every batch must have been settled first. */
void engine_free(Engine *engine);

/* Takes over `finished`: what the store has above the checkpoint's base. */
void engine_add_partition(Engine *engine, const Checkpoint *checkpoint, OffsetSet *finished);

/* Takes each partition's messages in order; any that are already finished are passed over. */
void engine_feed(Engine *engine, const Message *messages, size_t count, int64_t now_us);

/* The partition has no more messages below `offset`. */
void engine_reach(Engine *engine, int32_t partition, int64_t offset);

typedef enum {
    HALT_NONE,
    HALT_REWRITTEN, /* the log is no longer the one that the checkpoint was made from */
    HALT_UNFIT,     /* a message cannot be taken until the set-up is mended */
} HaltKind;

/* Why an engine takes no more messages. It goes on writing those that came before. */
typedef struct {
    HaltKind kind;
    Position at;
    Refusal cause; /* for HALT_UNFIT */
} Halt;

const Halt *engine_halt(const Engine *engine);

/* Whether to stop feeding until a batch has been settled. */
bool engine_is_full(const Engine *engine);

/* Whether to stop feeding this partition for now. So much of it waits that it would crowd out the
 * others, which may hold what it waits for. */
bool engine_is_jammed(const Engine *engine, int32_t partition);

/* From now on no key waits for its window. */
void engine_hurry(Engine *engine);

/* The soonest that engine_take() may give a batch, unless more is fed or settled. */
int64_t engine_next_due(const Engine *engine, Lane lane);

/* Returns NULL if the lane has nothing to write. */
Batch *engine_take(Engine *engine, Lane lane, int64_t now_us);

/* Takes back a batch, written or failed, and frees it. */
void engine_settle(Engine *engine, Batch *batch, int64_t now_us);

/* NULL for a partition that is not ours. */
const Progress *engine_progress(const Engine *engine, int32_t partition);

typedef struct {
    QueueSize queue;
    bool is_writing;  /* some key is on its way, other than troubled ones */
    bool is_finished; /* all that was fed is committed, and the stored bases say so */
} EngineState;

EngineState engine_state(const Engine *engine);

/* Why no row can be written, if a locked table has been the cause for a while; or NULL. */
const char *engine_stall(const Engine *engine, int64_t now_us);

/* Names a key that has stayed unwritten for several windows, and the cause. Returns NULL if there
 * is none. The caller frees the text. It may walk the queue, so ask about once a second. */
char *engine_describe_holdup(const Engine *engine, int64_t now_us);

/* What has happened since the last call. */
Tally engine_take_tally(Engine *engine);

/* Likewise for the events' fields. It takes time in the number of columns. */
void engine_take_counts(Engine *engine, CountListener listener);
