/* What PostgreSQL's catalog says about a table. */
#pragma once

#include "daemon/postgres/fingerprint.h"
#include "lib/plan/table.h"

/* A constraint that a query can check as surely as a write would: a CHECK or a foreign key. */
typedef struct {
    char *name;
    GStrv columns;
    char *expression;  /* of a CHECK */
    char *parent;      /* of a foreign key, as in SQL */
    GStrv referenced;  /* the parent's columns */
    GStrv comparisons; /* the operator for each, with the parent's on its left */
    bool is_to_itself;
    /* A query cannot judge a row otherwise than the write would: a CHECK of built-in functions, on
     * a table whose every trigger the fingerprint would show. */
    bool is_self_contained;
} Constraint;

typedef struct {
    Table *table;
    char *schema; /* the two parts of its name, unquoted */
    char *name;
    bool has_heirs;
    bool has_children; /* partitions or heirs, among which a ctid is not unique */
    bool has_triggers; /* a foreign key has some too */
    bool has_rules;
    GHashTable *equality;   /* column name -> the operator that its index uses */
    GHashTable *index_key;  /* "schema.name" of a unique index, here or on a partition -> GStrv */
    GPtrArray *constraints; /* of Constraint; none if a trigger or rule could decide otherwise */
    Fingerprint *fingerprint;
} Catalog;

/* `table` is spelled as in SQL. If there is none, or the server is too old, fails with
 * FAULT_MISMATCH. Call it in a transaction. */
Catalog *catalog_load(Db *db, const char *table, GError **error);
void catalog_free(Catalog *catalog);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Catalog, catalog_free)

/* catalog_columns.c, for catalog_load(): the columns, their types, and their domains' checks. */
bool catalog_load_columns(Db *db, Catalog *catalog, const char *oid, GError **error);
