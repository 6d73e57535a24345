/* What steps become in each kind of sink. */
#pragma once

#include "lib/merge/row.h"

typedef struct {
    /* As step_can_fold(). */
    bool (*can_fold)(const Plan *plan, const Step *step, const Step *later);
    /* As row_apply(). */
    bool (*apply)(const Plan *plan, const Defaults *defaults, Row *row, const Step *step,
                  Tally *tally, Refusal *refusal);
    bool has_row_per_step; /* otherwise per key */
} Sink;

extern const Sink sinks[SINKS];

static inline const Sink *sink_of(const Plan *plan)
{
    return &sinks[plan->method->sink];
}
