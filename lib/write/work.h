/* The part of a transaction that needs no store: its rows, and the events applied to them. */
#pragma once

#include "lib/write/batch.h"

/* A transaction, and what becomes of its items if it commits. */
typedef struct {
    Transaction transaction;
    Batch *batch;
    Item **items;
    size_t count;
    size_t *first_rows; /* per item and one more: where its rows start, and so where they end */
    Outcome *outcomes;  /* per item; OUTCOME_DONE if it takes part */
    Value *values;      /* of all rows, and then the defaults */
    const Value **writes;
    OffsetSet **finished; /* per partition */
    Tally tally;
} Work;

/* Lays out a row for each key, and lists the ids to look up. */
Work work_new(Batch *batch, Item **items, size_t count, LockMode lock);

/* After the read: applies the items to the rows, and sets all that follows from that. */
void work_apply(Work *work);

void work_clear(Work *work);
