/* A pipeline's periodic work: folds, a refresh on a timer, and the expiry of its history.
 * A fold or a refresh runs once per period among all instances. */
#pragma once

#include "daemon/run/pipeline.h"

/* Sets `*started`, unless the pipeline has none. They run until its stop bell rings. */
bool jobs_start(Pipeline *pipeline, size_t part, Jobs **started, GError **error);

/* Waits for that, and frees them. NULL is allowed. */
void jobs_join(Jobs *jobs);
