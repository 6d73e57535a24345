/* Asking before halving. Once a write has broken a CHECK or a foreign key, the following ones first
 * ask which of their rows would: one query finds them all, and no transaction fails. */
#pragma once

#include "daemon/postgres/rows.h"

typedef struct Screen Screen;

/* Borrows both. */
Screen *screen_new(Db *db, const Target *target);
void screen_free(Screen *screen);

/* Hears of the connection's last failure. Returns whether it has found a new constraint to ask
 * about. */
bool screen_learn(Screen *screen, const Plan *plan);

/* Adds the transaction's objections. Returns STORE_OBJECTED if there are any, or if asking has
 * failed and the transaction is to be run again without. */
StoreResult screen_rows(Screen *screen, Transaction *transaction);
