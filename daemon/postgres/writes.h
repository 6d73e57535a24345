/* Writing the rows that a transaction has marked. */
#pragma once

#include "daemon/postgres/rows.h"

typedef enum {
    WRITE_DELETES,
    WRITE_UPDATES,
    WRITE_INSERTS,
    WRITE_KINDS,
} WriteKind;

typedef struct {
    Db *db;
    Transaction *transaction;
    Selection selections[WRITE_KINDS];
    Ticket tickets[WRITE_KINDS];
} Writes;

Writes writes_select(Db *db, const Target *target, Transaction *transaction);
void writes_clear(Writes *writes);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Writes, writes_clear)

/* Queues the statements. `ids` is used if the plan has an id column. */
void writes_send(Writes *writes, IdPool *ids);

/* After the sync: STORE_BLOCKED if a row was no longer as it was read. Sets `cancelled_rows`. It
 * may run a statement, and so end the life of that sync's results. */
StoreResult writes_check(const Writes *writes);
