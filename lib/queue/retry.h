/* What becomes of a folded key after an attempt to write it. One whose row is in the way backs off
 * and goes on merging. One whose change is refused, or has waited too long, is to be read again. */
#pragma once

#include "lib/queue/holdup.h"
#include "lib/queue/queue.h"
#include "lib/write/batch.h"

/* Describes a key just taken from the queue, for a writer. */
Item retry_prepare(Queue *queue, Entry *entry);

/* Gives the key back to the queue, as the item's outcome asks. */
void retry_settle(const Plan *plan, Queue *queue, const Item *item, GRand *jitter, Moment moment);

/* Gives back a key just taken, to be read again instead of written. `refusal` is STORE_OK if it was
 * not tried. */
void retry_divert(const Plan *plan, Queue *queue, Entry *entry, StoreResult refusal, Moment moment);

/* Gives back a key that there is no room to read again yet. */
void retry_postpone(const Plan *plan, Queue *queue, Entry *entry, GRand *jitter, Moment moment);

/* Since when the key's event at that index has been failing, in uptime. */
int64_t retry_failing_since(Queue *queue, Entry *entry, uint64_t index, Moment moment);

/* Gives back a key whose item's events leave the queue: written, or read again. */
void retry_hand_over(Queue *queue, const Item *item, Moment moment);

/* Of the key that has been failing for longest. */
Holdup retry_holdup(const Plan *plan, Queue *queue);
