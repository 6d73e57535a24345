/* What PostgreSQL's catalog says about a table. */
#pragma once

#include "daemon/postgres/db.h"
#include "lib/plan/table.h"

typedef struct {
    Table *table;
    char *schema; /* the two parts of its name, unquoted */
    char *name;
    bool has_children;     /* partitions or heirs, among which a ctid is not unique */
    bool has_hooks;        /* triggers, foreign keys or rules, now or once */
    GHashTable *equality;  /* column name -> the operator that its index uses */
    GHashTable *index_key; /* name of a unique index, here or on a partition -> its GStrv */
    char *fingerprint;
} Catalog;

/* `table` is spelled as in SQL. If there is none, fails with FAULT_MISMATCH.
 * Call it in a transaction. */
Catalog *catalog_load(Db *db, const char *table, GError **error);
void catalog_free(Catalog *catalog);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* Queues a query for one text that changes when the table's definition does, and when the server
 * is restarted or replaced, which a pooler would hide. */
Ticket catalog_send_fingerprint(Db *db, const char *table);
