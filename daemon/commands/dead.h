/* What the `dead` commands share. */
#pragma once

#include "daemon/commands/commands.h"
#include "daemon/postgres/db.h"

/* The filters as an SQL condition on dead letters, or NULL after logging a mistake in them. */
char *dead_filter(const Arguments *arguments);

/* Begins a transaction. Where the daemon has never run, `*exists` is false. */
bool dead_begin(Db *db, const Settings *settings, bool *exists, GError **error);
