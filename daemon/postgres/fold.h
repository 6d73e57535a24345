/* Moves deltas into their rows. Each is treated as an event, so a fold has the rules, bounds, locks
 * and isolation of any other write. It deletes exactly the deltas that it read and applied. */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/tally.h"

typedef struct Fold Fold;

/* Borrows both. Discard it after a failure. */
Fold *fold_new(Db *db, const Target *target);
void fold_free(Fold *fold);

/* Folds all deltas, a batch at a time, and adds to `tally`. Those of held rows stay for the next
 * time. */
bool fold_run(Fold *fold, Tally *tally, GError **error);

/* Names a key whose deltas the last run has left although they are old, and the cause; or NULL. */
const char *fold_holdup(const Fold *fold);
