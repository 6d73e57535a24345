/* What makes the updates of a table dearer than they need be: whatever keeps PostgreSQL from
 * making them HOT, that is, within the row's page and without new index entries. */
#pragma once

#include "daemon/postgres/db.h"

/* Returns a printable line for each cause, with its remedy. `table` is spelled as in SQL, and
 * `columns` has the names of those that updates change. It uses a transaction of its own, and
 * cannot fail: what the server does not tell is left out. */
GPtrArray *advice_on_updates(Db *db, const char *table, const GPtrArray *columns);
