/* One event, or several folded into one where that loses nothing.
 *
 * Each merged column has a cell of one to three slots. The first holds its value, or is absent.
 * The others keep what applying the events one at a time would have depended on. */
#pragma once

#include "lib/plan/plan.h"

enum {
    /* add: the extremes of the running sum; absent while there is one addend */
    CELL_LOWEST = 1,
    CELL_HIGHEST = 2,
    /* last, patch, under `order`: the order value of the event that set the cell */
    CELL_ORDER = 1,
    /* first, min, max, union, with a default: present if the step's first event had no value,
     * in which case a new row holds the default by the time that the value meets it */
    CELL_MEETS_DEFAULT = 1,
};

/* Why an event is refused if its row does not exist. */
typedef enum {
    NEEDS_NO_ROW,
    NEEDS_ROW_FOR_VALUE, /* it lacks a value that it only says is unchanged */
    NEEDS_ROW_FOR_KEY,   /* its row may be there under another key */
} RowNeed;

typedef struct Step {
    struct Step *next;
    uint64_t events;
    uint32_t late_events; /* below the `order` value of an earlier event of this step */
    bool is_delete : 1;
    /* A row that a snapshot has read, where `order` is a position in the source's log. Changes
     * that follow it may have lower positions, so it does not raise the row's. It may have none. */
    bool is_snapshot : 1;
    /* Of the first event, since the others meet the row that it leaves. */
    uint8_t need;            /* a RowNeed */
    uint16_t lacking_column; /* for NEEDS_ROW_FOR_VALUE, its index in the plan */
    Value slots[];
} Step;

size_t step_slots_for(const Plan *plan, const PlanColumn *column);

/* Without its values' buffers. */
size_t step_size(const Plan *plan);

Step *step_new(const Plan *plan);
Step *step_copy(const Plan *plan, const Step *step);

/* Frees the step and all that follow it. */
void step_free(const Plan *plan, Step *step);

/* Copies it into step_size() zeroed bytes. Returns how much memory the copy takes in all. */
size_t step_copy_to(const Plan *plan, Step *blank, const Step *step);

/* To make a step of one event: begin, set the first slot of each cell, end. */
void step_begin_event(const Plan *plan, Step *step);
void step_end_event(const Plan *plan, Step *step);

bool step_can_fold(const Plan *plan, const Step *step, const Step *later);

/* Folds in the step that follows. Returns how many bytes the step grew by. */
size_t step_fold(const Plan *plan, Step *step, const Step *later);
