/* Strategy delta: its table and view (delta.c), appending (append.c) and the fold (fold.c). */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/write/store.h"

/* Sets the target's names, and finds relations of those names that are not ours to change.
 * Call it in a transaction. */
bool delta_resolve_names(Db *db, Target *target, GPtrArray *problems, GError **error);

/* Whether the table and view are as the settings need them. Call it in a transaction. */
bool delta_is_current(Db *db, const Target *target, bool *is_current, GError **error);

/* The statements that make them so. The caller frees the list. */
GStrv delta_ddl(const Target *target);

/* Runs those if need be, in a transaction of its own. */
bool delta_ensure(Db *db, const Target *target, GError **error);

/* Appends a delta for each row that is marked. It runs what is queued first. */
bool delta_append(Db *db, const Target *target, const Transaction *transaction, GError **error);

typedef struct Fold Fold;

/* Borrows both. Discard it after a failure. */
Fold *fold_new(Db *db, const Target *target);
void fold_free(Fold *fold);

/* Moves the deltas into their rows, a batch to a transaction, and adds to `tally`. Those of held
 * rows stay for the next time. */
bool fold_run(Fold *fold, Tally *tally, GError **error);
