/* Strategy delta: its table and its view. */
#pragma once

#include "daemon/postgres/target.h"

/* Comments by which the daemon knows what it has made. Each goes on with a particular. */
#define DELTA_VIEW_MARK "Rows plus their deltas; kept by coalesced. "
#define DELTA_TABLE_MARK "Kept by coalesced; the deltas of "
#define DELTA_COLUMN_MARK "Kept by coalesced; folded with "

/* delta_load.c */

/* Sets the target's members for this strategy, and finds what would mix up or lose deltas. Call it
 * in a transaction. */
bool delta_load(Db *db, Target *target, GPtrArray *problems, GError **error);
void delta_unload(Target *target);

/* Fails if a delta, as JSON, has a value that the fold's plan would drop: with FAULT_STALE if its
 * column is newer than the target. */
bool delta_check_columns(const Target *target, const char *json, size_t length, GError **error);

/* delta_ddl.c */

/* Whether the table and view are as the settings need them. Call it in a transaction. */
bool delta_is_current(Db *db, const Target *target, bool *is_current, GError **error);

/* The statements that make them so. The caller frees the list. */
GPtrArray *delta_ddl(const Target *target);

/* Runs those if need be, in a transaction of its own. */
bool delta_ensure(Db *db, const Target *target, GError **error);
