/* Work for one writer: keys that are due, and afterwards what became of each.
 * A batch shares nothing that changes with its engine, so another thread may write it. */
#pragma once

#include "lib/queue/queue.h"
#include "lib/write/store.h"

typedef enum {
    OUTCOME_UNFINISHED, /* nothing is known to be wrong with what is left of it */
    OUTCOME_DONE,
    OUTCOME_CONFLICT,
    OUTCOME_UNMET,        /* a constraint that is worth trying again */
    OUTCOME_NEEDS_EVENTS, /* the merged change is refused */
} Outcome;

/* One key's events: as a merged change, as singles, or as a change to read singles for. */
typedef struct {
    Entry *entry;
    const Key *key; /* NULL if the singles are all refused or skipped */
    const Change *change;
    size_t step_bytes; /* of the change */
    uint64_t events;
    Single *singles; /* owned; the first of the events */
    size_t single_count;

    /* Each of these counts from the first event. */
    uint64_t overdue;         /* to become dead letters untried */
    uint64_t out_of_patience; /* for which an unmet constraint is final */
    uint64_t finished;
    uint64_t limit; /* the singles before this go into the next transaction */

    bool must_wait;
    uint64_t turns;
    Outcome outcome;
} Item;

typedef struct {
    Checkpoint checkpoint;
    bool must_be_stored; /* even if the batch finishes none of its events */
} BatchPartition;

typedef enum {
    BATCH_OK,
    BATCH_FAILED,
    BATCH_FENCED, /* another has claimed one of our partitions */
} BatchResult;

typedef struct {
    const Plan *plan;
    Lane lane;
    int64_t claim;
    LockMode lock; /* of the first attempt */
    size_t transaction_rows;
    size_t memory_bytes; /* for the steps of one transaction, or events that are read again */
    size_t row_bytes;    /* what a stored row took lately, where whole documents are read */
    GArray *items;       /* of Item */
    GArray *partitions;  /* of BatchPartition, by number */
    GPtrArray *keys;     /* those that no queue owns */

    BatchResult result;
    Refusal failure;
    int64_t outage_us; /* set by the caller: how long the store was silent */
    GArray *committed; /* of Advance */
    Tally tally;
    Refusal last_letter; /* and its position, for the log */
    Position last_letter_at;
} Batch;

/* What a Single takes beyond its message's bytes, roughly. */
enum {
    SINGLE_OVERHEAD_BYTES = 512
};

Batch *batch_new(const Plan *plan);

/* A batch of messages from elsewhere than the log, such as deltas or dead letters. Each is given
 * partition 0 and its index as offset, and the claim is 0. An unmet constraint is final for the
 * first `out_of_patience` of them. The messages are copied. */
Batch *batch_from_messages(const Plan *plan, const Message *messages, size_t count,
                           size_t out_of_patience, NameListener listener);

void batch_free(Batch *batch);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batch, batch_free)

/* Writes as much as it can, in as few transactions as it can, and sets the outcomes.
 * `log` is used only if a change is unmerged. */
void batch_write(Batch *batch, Store *store, Log *log);

void single_clear(const Plan *plan, Single *single);
