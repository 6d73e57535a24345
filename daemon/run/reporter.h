/* The process's own line to the database. It stores each pipeline's state for `coalesced status`
 * and, under --drain, follows the checkpoints, which other instances may be moving too. */
#pragma once

#include "daemon/run/pipeline.h"

/* A report older than this is from an instance that is gone, or cut off. */
#define REPORT_LIFE "interval '15 seconds'"

typedef struct Reporter Reporter;

/* Borrows the settings and the pipelines, which must not change while it runs. Fails if there is
 * no file or thread to be had. */
Reporter *reporter_start(const Settings *settings, const GPtrArray *pipelines, GError **error);

/* With `is_leaving` it takes back its reports, except those that say why a pipeline stopped. */
void reporter_stop(Reporter *reporter, bool is_leaving);

/* What the pipelines' boards say, as from reports_new(). */
GArray *reporter_read(const GPtrArray *pipelines);
