/* The least privileges that a pipeline needs: for `schema` to print, and `check` to look for. */
#pragma once

#include "daemon/postgres/target.h"

/* Appends the GRANT statements for all pipelines. `targets` has those that have a delta table. */
void grants_write(GString *out, const Settings *settings, const GPtrArray *targets,
                  const char *role);

/* Adds a problem for each that the connected role lacks. Call it in a transaction. */
bool grants_check(Db *db, const Target *target, GPtrArray *problems, GError **error);
