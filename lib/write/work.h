/* The part of a transaction that needs no store: its rows, and the steps applied to them. */
#pragma once

#include "lib/merge/sink.h"
#include "lib/write/batch.h"

typedef struct {
    Transaction transaction;
    Batch *batch;
    Value *values; /* of all rows, and then the defaults */
    const Value **writes;
    OffsetSet **finished; /* per partition */
    Tally tally;
    bool has_refused; /* some step */
} Work;

/* With room for that many rows. */
Work work_new(Batch *batch, size_t rows, LockMode lock);
void work_clear(Work *work);

/* Before the read: the rows in key order, and each step whose `dedupe` id is to be looked up. */
void work_add_row(Work *work, const Key *key);
void work_expect_step(Work *work, const Step *step);

/* After the read: has the sink apply the step, unless its id has been seen. */
bool work_apply(Work *work, Row *row, const Step *step, Refusal *refusal);

/* Takes back the ids of all but the first `count` that were applied. */
void work_forget_ids(Work *work, guint count);

/* The event at that position is finished if the transaction commits. */
void work_finish(Work *work, Position position);
