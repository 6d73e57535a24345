/* A pipeline's periodic work: folds, a refresh on a timer, and the expiry of its history.
 * A fold or a refresh runs once per period among all instances. */
#pragma once

#include "daemon/run/pipeline.h"

/* Returns NULL if the pipeline has none. They run until its stop bell rings. */
Jobs *jobs_start(Pipeline *pipeline, size_t part);

/* Waits for that, and frees them. NULL is allowed. */
void jobs_join(Jobs *jobs);
