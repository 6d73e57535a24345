/* The daemon's own tables, and the version of their format. */
#pragma once

#include "daemon/postgres/db.h"

#define ADMINISTRATOR_HINT "an administrator can run what `coalesced schema --role ROLE` prints"

enum {
    SCHEMA_FORMAT = 2
};

/* Sets 0 if they do not exist. Fails with FAULT_OPERATOR if a newer release wrote them.
 * Call it in a transaction. */
bool schema_read_format(Db *db, const DatabaseSettings *settings, int *format, GError **error);

/* Creates or migrates them, in a transaction of its own. Runs no DDL if they are current. */
bool schema_ensure(Db *db, const DatabaseSettings *settings, GError **error);

/* Appends the statements that do the same from any earlier format. */
void schema_write_ddl(GString *out, const DatabaseSettings *settings);

/* A transaction for DDL of ours, of which one runs at a time among all instances. If the server
 * refuses it, the error names `what` and the remedy. */
void schema_begin_ddl(Db *db);
bool schema_commit_ddl(Db *db, const char *what, GError **error);
