/* What becomes of a key after an attempt to write it: backing off, waiting, giving up.
 * The limits run on `uptime_us`, a clock that stands still during outages. */
#pragma once

#include "lib/queue/queue.h"
#include "lib/write/batch.h"

/* Describes a key just taken from the queue, for a writer. */
Item retry_prepare(const Plan *plan, Queue *queue, Entry *entry, int64_t uptime_us);

/* Gives the key back to the queue, as the item's outcome asks. */
void retry_settle(const Plan *plan, Queue *queue, const Item *item, GRand *jitter, int64_t now_us,
                  int64_t uptime_us);
