/* A thread that keeps an eye on a pipeline's topic, since the client that reads hides an outage,
 * and says nothing of the lag or of a change in the topic's settings. */
#pragma once

#include "daemon/run/pipeline.h"

/* It runs until the pipeline's stop bell rings. */
Watcher *watcher_start(Pipeline *pipeline, size_t part, GError **error);

/* Waits for that, and frees it. NULL is allowed. */
void watcher_join(Watcher *watcher);

/* Where the partition ended at the last look, or -1 if it was out of reach, or if that look began
 * before `since_us`. Any thread may ask. */
int64_t watcher_end(Watcher *watcher, int32_t partition, int64_t since_us);
