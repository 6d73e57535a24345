/* Strategy delta: its table and view (delta.c), and appending to the table (append.c). */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/write/store.h"

/* Sets the target's names, and finds relations of those names that are not ours to change.
 * Call it in a transaction. */
bool delta_resolve_names(Db *db, Target *target, GPtrArray *problems, GError **error);

/* Whether the table and view are as the settings need them. Call it in a transaction. */
bool delta_is_current(Db *db, const Target *target, bool *is_current, GError **error);

/* The statements that make them so. The caller frees the list. */
GPtrArray *delta_ddl(const Target *target);

/* Runs those if need be, in a transaction of its own. */
bool delta_ensure(Db *db, const Target *target, GError **error);

/* Appends a delta for each row that is marked. It runs what is queued first. */
bool delta_append(Db *db, const Target *target, const Transaction *transaction, GError **error);
