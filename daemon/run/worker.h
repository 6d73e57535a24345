/* A thread that keeps a session open on the partitions that it is dealt. Workers share nothing but
 * their pipeline's board, and its place in the consumer group. */
#pragma once

#include "daemon/run/pipeline.h"

/* It runs until the pipeline's stop bell rings, and then writes what is queued. */
Worker *worker_start(Pipeline *pipeline, size_t number, size_t part, GError **error);

/* Waits for that. */
void worker_await(Worker *worker);

/* Workers wake each other, so await all of a pipeline's before freeing any. */
void worker_free(Worker *worker);
