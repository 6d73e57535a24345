/* Whose fault a failed statement is. */
#pragma once

#include "daemon/postgres/target.h"
#include "lib/write/store.h"

/* Each of these is about the connection's last failure. */

bool verdict_is_denial(const Db *db);

/* The CHECK or foreign key that our own statement broke, or NULL. */
const char *verdict_broken_constraint(const Db *db);

/* What it means for a write. Sets `refusal` from it and from `error`. To tell a locked table from a
 * held row it asks the server, in a transaction that replaces the failed one. */
StoreResult verdict_of_failure(Db *db, const Target *target, const GError *error, Refusal *refusal);

/* db_sync(), and STORE_OK or the verdict on its failure. */
StoreResult verdict_of_sync(Db *db, const Target *target, Refusal *refusal);

/* Takes the outcome of queued SQL that the user wrote in a setting, and adds a mistake to
 * `problems`. Returns false only for an outage. */
bool verdict_judge_sql(Db *db, const char *setting, GPtrArray *problems, GError **error);
