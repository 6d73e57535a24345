/* A thread that holds a place in the consumer group, and keeps a session open on the partitions
 * that it is dealt. Workers share nothing but their pipeline's board. */
#pragma once

#include "daemon/run/pipeline.h"

/* It runs until the pipeline's stop bell rings, and then writes what is queued. */
Worker *worker_start(Pipeline *pipeline, size_t number, size_t part, GError **error);

/* Waits for that, and frees it. */
void worker_join(Worker *worker);
