/* A session's writer threads, a few to each lane. A thread starts and connects when first needed,
 * and disconnects when it has been idle a while. Call from the session's thread. */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/write/batch.h"

typedef struct Writers Writers;

/* Rings `wake` when a batch has been written. `memory_bytes` is for reading events again. */
Writers *writers_new(const Target *target, int64_t claim, size_t memory_bytes, Bell *wake,
                     GError **error);

/* Breaks off all writing. The batches can then be collected, some as failed. */
void writers_cancel(Writers *writers);

/* After cancelling and collecting. */
void writers_free(Writers *writers);

bool writers_have_room(const Writers *writers, Lane lane);

/* If no thread can be started for it, the batch comes back as failed. */
void writers_submit(Writers *writers, Batch *batch);

/* A batch that has been written, and how long that took; or NULL. */
Batch *writers_collect(Writers *writers, int64_t *duration_us);
