/* Reading the events of unmerged changes from the log again. */
#pragma once

#include "lib/write/batch.h"

/* Gives such items their first events as singles, as many as the batch has memory for, in one
 * scan of each partition. An item may get none. Returns false, with the batch's failure set, if
 * the log could not be read. */
bool replay_batch(Batch *batch, Log *log);
