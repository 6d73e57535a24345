/* Work for one writer, and afterwards what became of it.
 * A batch shares nothing that changes with its engine, so another thread may write it. */
#pragma once

#include "lib/queue/queue.h"
#include "lib/run/event.h"
#include "lib/write/store.h"

typedef enum {
    BATCH_OF_KEYS,   /* writes each item's merged change; with no items, only checkpoints */
    BATCH_TO_REREAD, /* reads each item's first events from the log again, into `events` */
    BATCH_OF_EVENTS, /* an ordered run: applies `events` one at a time, in log order */
} BatchKind;

/* One key's change. */
typedef struct {
    Entry *entry;
    const Key *key;
    const Change *change;
    size_t step_bytes; /* of the change */
    uint64_t events;   /* how many of its first ones the batch is about */
    Retries retries;   /* before this batch; the writer counts the turns */

    bool is_done;
    StoreResult setback; /* STORE_OK if it is done, or was not tried */
} Item;

typedef struct {
    Checkpoint checkpoint;
    bool must_be_stored; /* even if the batch finishes none of its events */
    int64_t horizon;     /* in a run, the first unfinished offset that is not the run's */
} BatchPartition;

typedef enum {
    BATCH_OK,
    BATCH_FAILED,
    BATCH_FENCED, /* another has claimed one of our partitions */
} BatchResult;

typedef struct {
    const Plan *plan;
    const Ties *ties;
    BatchKind kind;
    Lane lane;
    int64_t claim;
    LockMode lock;   /* of the first attempt */
    bool is_patient; /* a row that stays held makes no dead letters */
    size_t transaction_rows;
    size_t memory_bytes; /* for the steps or events of one transaction */
    size_t row_bytes;    /* what a stored row took lately, where whole documents are read */
    GArray *items;       /* of Item */
    GPtrArray *events;   /* of RunEvent, owned */
    GArray *partitions;  /* of BatchPartition, by number */

    BatchResult result;
    Refusal failure;
    Refusal stall;     /* the store's answer, if that was STORE_STALLED */
    int64_t outage_us; /* set by the caller: how long the store was silent */
    GArray *committed; /* of Advance */
    Tally tally;
    Refusal last_letter; /* and its position, for the log */
    Position last_letter_at;
} Batch;

/* Borrows both. */
Batch *batch_new(const Plan *plan, const Ties *ties);

/* A run of messages from elsewhere than the log, such as deltas or dead letters. Each is copied,
 * and given partition 0 and its index as offset. The claim is 0. `listener` may be NULL. */
Batch *batch_from_messages(const Plan *plan, const Ties *ties, const Message *messages,
                           size_t count, const CountListener *listener);

void batch_free(Batch *batch);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/* Does as much as it can, in as few transactions as it can, and sets the outcomes. `log` may be
 * NULL unless the batch is to be read again. */
void batch_write(Batch *batch, Store *store, Log *log);

/* Whether it is to write events, and not only to read them or to store checkpoints. */
static inline bool batch_writes_events(const Batch *batch)
{
    return batch->kind == BATCH_OF_EVENTS || (batch->kind == BATCH_OF_KEYS && batch->items->len);
}

/* Whether another transaction is worth trying. */
static inline bool batch_can_go_on(const Batch *batch)
{
    return batch->result == BATCH_OK && !batch->stall.reason;
}
