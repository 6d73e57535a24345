/* A run of one key's events, merged: their steps and their positions, but not their bytes. */
#pragma once

#include "lib/event/decoder.h"
#include "lib/merge/positions.h"

/* It lies at the start of change_size() bytes, with its first step behind it. So it cannot be a
 * variable. Those bytes zeroed are an empty one.
 */
typedef struct {
    Step *last;
    size_t step_bytes;
    Positions positions;
    uint32_t longest_message; /* bounds what reading the events again takes */
    /* The events must be read again and taken singly. The steps then only describe the change
     * as it stood, in case its events have left the log. */
    bool is_unmerged;
} Change;

size_t change_size(const Plan *plan);

/* An empty one on the heap, for change_free(). */
Change *change_new(const Plan *plan);
void change_free(const Plan *plan, Change *change);

/* Frees all that it holds outside its own bytes, after which it cannot be used. */
void change_clear(const Plan *plan, Change *change);

void change_add(const Plan *plan, Change *change, const Step *event, const Message *message);

/* Adds all that `later` holds. */
void change_absorb(const Plan *plan, Change *change, const Change *later);

/* NULL if it is empty. */
static inline Step *change_first(const Change *change)
{
    return change->last ? (Step *)(change + 1) : NULL;
}

static inline size_t change_bytes(const Change *change)
{
    return change->step_bytes + value_capacity(&change->positions.rest);
}

/* Appends {"key": {...}, "events": 3, "steps": [{"add": {"likes": 3}}, {"delete": true}]}. */
void change_describe(GString *out, const Plan *plan, const Key *key, const Change *change);
