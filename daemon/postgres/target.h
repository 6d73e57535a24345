/* A pipeline's settings bound to its table as it stands now. It never changes, so threads share
 * it; when the table does change, writes fail as stale and a new target is loaded. */
#pragma once

#include "daemon/postgres/catalog.h"
#include "lib/plan/plan.h"

/* A format that takes the table's name twice. */
#define UNLOGGED_PROBLEM                                                                    \
    "%s is not logged, so a crash of PostgreSQL would empty it while the position stayed; " \
    "run ALTER TABLE %s SET LOGGED"

typedef struct {
    const PipelineSettings *pipeline;
    Catalog *catalog;
    Plan *plan; /* NULL for a refresh on a timer */
    /* Only with strategy delta. The names are as in SQL. */
    Plan *fold_plan;
    Spec *fold_spec; /* also merges the columns that other settings have left in the delta table */
    char *delta_table;
    char *delta_view;
    GPtrArray *view_columns;  /* of const PlanColumn: the merged ones, in the view's order */
    GPtrArray *delta_columns; /* the names of those that the delta table had, rules or none */
} Target;

/* Changes nothing. Adds each mistake in the settings to `problems`, which starts empty or is NULL.
 * If any is fatal, fails with a FAULT_MISMATCH that lists those. */
Target *target_load(Db *db, const PipelineSettings *pipeline, GPtrArray *problems, GError **error);

/* Also creates the daemon's tables and the pipeline's delta table. */
Target *target_open(Db *db, const PipelineSettings *pipeline, GPtrArray *problems, GError **error);

void target_free(Target *target);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Target, target_free)
