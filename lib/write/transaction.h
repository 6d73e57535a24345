/* One transaction: read the rows, apply their events here, write if nothing has changed, and
 * commit together with the offsets that this finishes. */
#pragma once

#include "lib/write/batch.h"

typedef struct {
    StoreResult result;
    bool failed_to_read; /* so it is no one row's doing, unless the read waited for locks */
    Refusal refusal;
} Attempt;

/* Takes each item's merged change, or its singles from `finished` to `limit`. The items are in
 * key order. On STORE_OK every item has an outcome; otherwise none has changed, and on
 * STORE_FAILED the batch has its result. The caller clears the refusal. */
Attempt transaction_run(Batch *batch, Store *store, Item **items, size_t count, LockMode lock);
