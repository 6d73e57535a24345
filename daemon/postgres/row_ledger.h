/* The ledger of messages that were read from a table: deltas, and dead letters to retry. Such a
 * message is finished by deleting its row. If one is gone already, someone else has finished it,
 * and the transaction is fenced. */
#pragma once

#include "daemon/postgres/store.h"

typedef struct {
    Ledger ledger; /* its `receive` is row_ledger_receive() */
    /* Borrowed while a batch is written. */
    const PGresult *rows;   /* in binary */
    const GArray *messages; /* of Message: the batch's, with their numbers in `rows` as offsets */
    /* Set by the ledger's `send`. */
    Ticket deletion;
    size_t expected;
} RowLedger;

/* Of int64_t: the offsets in the batch that the transaction finishes. The caller frees it. */
GArray *row_ledger_finished(const Transaction *transaction);

/* Puts a field of the row behind an offset in the batch, as an array's next element. */
void row_ledger_put(const RowLedger *self, int64_t offset, int field, Params *params);

void row_ledger_receive(Ledger *ledger, const Db *db, Transaction *transaction);
