/* A run of one key's events, merged: their steps and their positions, but not their bytes. */
#pragma once

#include "lib/event/decoder.h"
#include "lib/merge/positions.h"

/* Zeroed, it is empty. */
typedef struct {
    Step *first;
    Step *last;
    size_t step_bytes;
    Positions positions;
    uint32_t longest_message; /* bounds what reading the events again takes */
    /* The events must be read again and taken singly. The steps then only describe the change
     * as it stood, in case its events have left the log. */
    bool is_unmerged;
} Change;

void change_add(const Plan *plan, Change *change, const Step *event, const Message *message);

/* Moves all of `later` to the end of `change`, and leaves it empty. */
void change_absorb(const Plan *plan, Change *change, Change *later);

void change_clear(const Plan *plan, Change *change);

static inline size_t change_bytes(const Change *change)
{
    return change->step_bytes + value_capacity(&change->positions.rest);
}

/* Appends {"key": {...}, "events": 3, "steps": [{"add": {"likes": 3}}, {"delete": true}]}. */
void change_describe(GString *out, const Plan *plan, const Key *key, const Change *change);
