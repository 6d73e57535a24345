/* Notices when a table is no longer as it was loaded: its definition, its columns' types, or the
 * server itself, whose restart or replacement a pooler would hide. */
#pragma once

#include "daemon/postgres/db.h"

/* For a row `t` of pg_type, a number that changes when the type or one of its members does. */
#define TYPE_STAMP                                                              \
    "t.xmin::text::bigint + coalesce((SELECT sum(xmin::text::bigint * attnum) " \
    "FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0), 0)"

typedef struct Fingerprint Fingerprint;

/* Take it before loading what it covers, so that a change in between makes it stale. `table` is
 * spelled as in SQL, and need not exist. Call it in a transaction. */
Fingerprint *fingerprint_take(Db *db, const char *table, GError **error);
void fingerprint_free(Fingerprint *fingerprint);

/* Makes it cover a type too, with the TYPE_STAMP that this had before it was loaded. */
void fingerprint_add_type(Fingerprint *fingerprint, uint32_t oid, int64_t stamp);

/* The table, or a partition or heir of it, that a crash would empty; or NULL. */
const char *fingerprint_unlogged(const Fingerprint *fingerprint);

/* Queues the query whose result fingerprint_matches() takes. */
Ticket fingerprint_send(const Fingerprint *fingerprint, Db *db);
bool fingerprint_matches(const Fingerprint *fingerprint, const PGresult *result);
