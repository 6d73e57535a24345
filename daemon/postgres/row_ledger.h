/* The source and the ledger of messages that are rows of a table: deltas, and dead letters to
 * retry. Such a message is finished by deleting its row. If one is gone already, someone else has
 * finished it, and the transaction is fenced. */
#pragma once

#include "daemon/postgres/store.h"
#include "lib/write/pages.h"

typedef struct RowLedger RowLedger;

/* Reads the rows that follow `self->rows`, turns the page, and adds those that are to be applied.
 */
typedef bool RowReader(RowLedger *self, Page *page, GError **error);

struct RowLedger {
    Ledger ledger;
    Pages pages;
    RowReader *read;
    /* While it writes: the page's rows, in binary, and which of them each message is. */
    PGresult *rows;
    GArray *numbers; /* of int */
    /* Set by the ledger's `send`. */
    Ticket deletion;
    size_t expected;
};

RowLedger row_ledger_new(void (*send)(Ledger *ledger, Db *db, const Transaction *transaction),
                         RowReader *read);

/* Applies every page, through a store that has this ledger. */
void row_ledger_write(RowLedger *self, const Plan *plan, Store *store, PagesOutcome *outcome);

/* For `read`. The first takes over the rows, which may be NULL, and returns them. */
const PGresult *row_ledger_turn_page(RowLedger *self, PGresult *rows);
void row_ledger_add(RowLedger *self, Page *page, int row, const Message *message,
                    int64_t waited_us);

/* For `send`. Of int64_t: the offsets in the page that the transaction finishes. The caller frees
 * it. */
GArray *row_ledger_finished(const Transaction *transaction);

/* Puts a field of the row behind such an offset, as an array's next element. */
void row_ledger_put(const RowLedger *self, int64_t offset, int field, Params *params);
