/* One pass over events in log order, in spans that halve when they fail and double when they
 * commit.
 *
 * So a parent comes before its child, and a value is given up before it is taken again. An event
 * that fails alone becomes a dead letter or is set aside, with those that must not overtake it.
 * The rest commit. Where the store names the rows that it objects to, only their own events are
 * halved, all such rows at once. */
#pragma once

#include "lib/write/span.h"

typedef struct {
    Batch *batch;
    Store *store;
    LockMode lock;
    Holds *holds;
    const Holds *earlier; /* of the pass that this one repeats a part of, or NULL */
    GHashTable *limits;   /* token_of_key() -> the most of that row's events in a span */
} Pass;

/* Borrows all but the holds and the limits, which are its own. */
Pass pass_new(Batch *batch, Store *store, LockMode lock, const Holds *earlier);
void pass_clear(Pass *pass);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Pass, pass_clear)

/* Whether the store has objected to several events of that one's row together. */
bool pass_has_halved_row(const Pass *pass, const RunEvent *event);

/* Leaves none of the events untried, unless the batch fails. */
void pass_write(Pass *pass, RunEvent **events, size_t count);
