/* One pass over events in log order, in spans that halve when they fail and double when they
 * commit.
 *
 * So a parent comes before its child, and a value is given up before it is taken again. An event
 * that fails alone becomes a dead letter or is set aside, with those that must not overtake it.
 * The rest commit. */
#pragma once

#include "lib/write/span.h"

typedef struct {
    Batch *batch;
    Store *store;
    LockMode lock;
    Holds *holds;
    const Holds *earlier; /* of the pass that this one repeats a part of, or NULL */
} Pass;

/* Leaves none of the events untried, unless the batch fails. */
void pass_write(Pass *pass, RunEvent **events, size_t count);
