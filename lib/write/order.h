/* Rows are written in key order, which visits fewer pages and avoids deadlocks. */
#pragma once

#include "lib/write/batch.h"

/* Of Item, never with NULL data: those of the batch that are chosen. The one that has no key comes
 * first. */
GPtrArray *items_in_key_order(Batch *batch, bool (*is_chosen)(const Plan *plan, Item *item));
