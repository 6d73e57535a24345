/* A pipeline's settings bound to its table as it stands now. It never changes, so threads share
 * it; when the table does change, writes fail as stale and a new target is loaded. */
#pragma once

#include "daemon/postgres/catalog.h"
#include "lib/plan/plan.h"

typedef struct {
    const PipelineSettings *pipeline;
    Catalog *catalog;
    Plan *plan; /* NULL for a refresh on a timer */
    /* Only with strategy delta. The names are as in SQL. */
    Plan *fold_plan;
    char *delta_table;
    char *delta_view;
    GPtrArray *view_columns; /* of const PlanColumn: the merged ones, in the view's order */
} Target;

/* Changes nothing. Adds each mistake in the settings to `problems`, which starts empty or is NULL.
 * If any is fatal, fails with a FAULT_MISMATCH that lists those. */
Target *target_load(Db *db, const PipelineSettings *pipeline, GPtrArray *problems, GError **error);

/* Also creates the daemon's tables and the pipeline's delta table. */
Target *target_open(Db *db, const PipelineSettings *pipeline, GPtrArray *problems, GError **error);

void target_free(Target *target);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)
