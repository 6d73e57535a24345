/* The events that one run has set aside, and so which of its other events must wait for them. */
#pragma once

#include "lib/run/event.h"

typedef struct Holds Holds;

Holds *holds_new(void);
void holds_free(Holds *holds);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Holds, holds_free)

/* Gives the event that state, and borrows it. Events may come in any order. */
void holds_set_aside(Holds *holds, RunEvent *event, RunState state);

/* Whether an earlier event holds what this one needs. */
bool holds_block(const Holds *holds, const RunEvent *event);

/* The same, counting only the events of other rows. */
bool holds_block_across_rows(const Holds *holds, const RunEvent *event);

/* Whether no earlier event of its partition has been set aside. */
bool holds_is_first(const Holds *holds, const RunEvent *event);
