/* Events of an ordered run as the cargo of one transaction. It reads their rows, applies the events
 * one at a time, and writes each row once. One that the rules refuse becomes a dead letter. */
#pragma once

#include "lib/queue/key_index.h"
#include "lib/run/holds.h"
#include "lib/write/transaction.h"

typedef struct {
    Cargo cargo;
    Batch *batch;
    Holds *holds;
    GPtrArray *events; /* in log order */
    GPtrArray *firsts; /* of each row, its first event */
    KeyIndex keys;     /* of those */
    size_t row_bytes;
    size_t event_bytes;
} Span;

/* Borrows both. */
void span_init(Span *span, Batch *batch, Holds *holds);
void span_clear(Span *span);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Span, span_clear)

/* Adds an untried event, or returns false if the transaction cannot take it. */
bool span_add(Span *span, RunEvent *event);

/* How many events of that one's row it has. */
size_t span_count_row(const Span *span, RunEvent *event);

/* The events of held rows, and those that must wait for them, are set aside and leave the span. On
 * STORE_OK the rest are done. */
Attempt span_write(Span *span, Store *store, LockMode lock);

/* Notes an event's setback, and sets it aside. `refusal` may be NULL unless that is a refusal. */
void span_set_back(Span *span, RunEvent *event, StoreResult setback, const Refusal *refusal);
