/* Merged changes as the cargo of one transaction. */
#pragma once

#include "lib/write/transaction.h"

/* The items are in key order. On STORE_OK each is done, or has a setback of its own: its row is
 * held, or the rules refuse its change. Otherwise none has changed, except that those that the
 * store objects to have that setback, and leave the list. */
Attempt changes_write(Batch *batch, Store *store, Item **items, size_t *count, LockMode lock);
