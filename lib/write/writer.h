/* What batch_write() does for each kind of batch. */
#pragma once

#include "lib/write/batch.h"

enum {
    WAITS_PER_BATCH = 16 /* for a lock, if each is had */
};

/* keys.c */
void keys_write(Batch *batch, Store *store);

/* run.c */
void run_write(Batch *batch, Store *store);

/* replay.c: one scan of each partition. An event that has left the log comes back refused. */
void replay_read(Batch *batch, Log *log);
