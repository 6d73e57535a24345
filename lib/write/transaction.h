/* One transaction: read the rows, apply their events here, write if nothing has changed, and
 * commit together with the offsets that this finishes. */
#pragma once

#include "lib/write/work.h"

/* What a transaction carries: folded keys, or a span of an ordered run. It may be asked twice. */
typedef struct Cargo Cargo;

struct Cargo {
    size_t rows;
    /* Adds exactly that many rows, and the steps to expect. */
    void (*lay_out)(Cargo *cargo, Work *work);
    /* Applies the steps to the rows as read, adds any letters, and finishes their positions. */
    void (*apply)(Cargo *cargo, Work *work);
    bool is_screened; /* the store is not to look for objections to these rows again */
};

typedef struct {
    StoreResult result;
    bool failed_to_read; /* so it is no one row's doing, unless the read waited for locks */
    Refusal refusal;
    GArray *objections; /* of Objection; at least one with STORE_OBJECTED */
} Attempt;

void attempt_clear(Attempt *attempt);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Attempt, attempt_clear)

/* Records a commit, a failure or a stall in the batch. After STORE_OVERSIZED, fewer rows fit into
 * transaction_most_bytes(). */
Attempt transaction_run(Batch *batch, Store *store, Cargo *cargo, LockMode lock);

/* What a transaction's steps and stored rows should not go far beyond. */
size_t transaction_most_bytes(const Batch *batch);
