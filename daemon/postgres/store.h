/* The engine's Store on PostgreSQL. */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/write/batch.h"

/* Where a store's events come from decides how they are marked as finished, and how a dead letter
 * is kept: checkpoints for Kafka, deletions for deltas and for dead letters that are retried. */
typedef struct Ledger Ledger;

struct Ledger {
    /* Queues the statements for the transaction's letters and advances. */
    void (*send)(Ledger *ledger, Db *db, const Transaction *transaction);
    /* Sets the advances' claims from their results. */
    void (*receive)(Ledger *ledger, const Db *db, Transaction *transaction);
};

/* For one of the target's plans. Borrows all four. Without a ledger the store can only read, and
 * leaves the daemon's own tables alone. Discard it after any STORE_FAILED. */
Store *store_new(Db *db, const Target *target, const Plan *plan, Ledger *ledger);
void store_free(Store *store);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/* Between the daemon's errors and the failures that the engine carries. */
void store_note_error(const GError *error, Refusal *failure);
void store_set_error(BatchResult result, const Refusal *failure, GError **error);
