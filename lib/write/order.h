/* Rows are written in key order, which visits fewer pages and avoids deadlocks. */
#pragma once

#include "lib/write/batch.h"

/* Of Item, never with NULL data: those of the batch that `choose`, which may change them, takes.
 * The one that has no key comes first. */
GPtrArray *items_in_key_order(Batch *batch, bool (*choose)(const Plan *plan, Item *item));
