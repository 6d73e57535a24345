/* The steps of plan_new(), for its own files. */
#pragma once

#include "lib/plan/plan.h"

/* bind_columns.c: the key, the version and each column's rule. */
void bind_columns(Plan *plan, PlanPurpose purpose, GPtrArray *problems);

/* The table's column, or NULL after adding a problem with the nearest name. */
const Column *bind_find_column(const Plan *plan, const char *name, const char *setting,
                               GPtrArray *problems);

PlanColumn *bind_find_bound(const Plan *plan, const Column *column);

/* bind_sources.c: where in an event each value is, and what new rows start from. */
void bind_sources(Plan *plan, PlanPurpose purpose, GPtrArray *problems);

/* review.c: settings that each make sense, but would together lose or refuse events. */
void review_plan(const Plan *plan, GPtrArray *problems);

/* unread.c: sets `can_write_unread`, and what goes with it. */
void bind_unread(Plan *plan);
