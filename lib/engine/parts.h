/* The inside of an engine, for its own files: intake.c feeds it, dispatch.c hands out its batches
 * and takes them back, and engine.c tells how it is doing. */
#pragma once

#include "lib/engine.h"
#include "lib/run/line.h"

/* Parts of the memory budget. A batch is copied twice on its way to the database. */
#define QUEUE_SHARE(bytes) ((bytes) / 4 * 3)
#define EARLY_WRITE_SHARE(bytes) ((bytes) / 2)
#define ASIDE_SHARE(bytes) ((bytes) / 4)
#define WAITING_SHARE(bytes) ((bytes) / 16 * 3) /* of that, for keys that are likely to stay */
#define BATCH_SHARE(bytes) ((bytes) / 32)
#define CHANGE_SHARE(bytes) ((bytes) / 128)

/* A batch that is being written. */
typedef struct {
    const Batch *batch;
    int64_t taken_us;
    const Key *key; /* of its first event; NULL if it has none */
    Position at;
} Errand;

struct Engine {
    const Plan *plan;
    Ties *ties;
    EngineOptions options;
    Decoder *decoder;
    Refusal refusal;
    Halt halt;
    Queue *queue;
    Line *line;
    GRand *jitter;
    GPtrArray *partitions; /* of Progress or NULL, by number */
    Tally tally;

    GArray *errands; /* of Errand, oldest first */
    size_t batches_out[LANES];
    int64_t next_tick_us[LANES];
    int64_t last_prompt_us;
    int64_t contended_until_us;
    size_t row_bytes;
    bool keys_go_next[LANES]; /* a lane's keys and its run alternate */

    /* Outages count towards no retry limit. A locked table is one. */
    int64_t excused_us;
    int64_t last_excused_us;
    Refusal stall;
    int64_t stalled_since_us;
    int64_t last_stall_us;

    bool may_be_behind; /* a base may have moved since it was stored */
    bool is_hurried;
};

static inline Progress *progress_of(const Engine *engine, int32_t partition)
{
    return (guint)partition < engine->partitions->len ? engine->partitions->pdata[partition] : NULL;
}

static inline bool is_behind(const Progress *progress)
{
    return progress && progress_base(progress) > progress->stored.base;
}

/* engine.c */
bool engine_any_is_behind(const Engine *engine);
size_t engine_queued_bytes(const Engine *engine);
