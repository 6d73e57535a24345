/* The target table, as the catalog describes it. */
#pragma once

#include "lib/value/type.h"

typedef struct {
    char *name;
    char *expression; /* as pg_get_expr() prints it */
    char *column;     /* for a domain's check, the column that VALUE stands for */
} Check;

typedef struct {
    char *name;
    Type *type;
    bool not_null;
    bool is_computed;        /* GENERATED ALWAYS AS (...) */
    bool is_always_identity; /* GENERATED ALWAYS AS IDENTITY */
    char *default_sql;       /* or NULL */
} Column;

typedef struct {
    char *name;             /* as in SQL, with its schema */
    GPtrArray *columns;     /* of Column */
    GPtrArray *unique_keys; /* of GStrv; the primary key first, if there is one */
    bool has_primary_key;
    GPtrArray *checks; /* of Check */
} Table;

Table *table_new(const char *name);
void table_free(Table *table);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Takes over `type`. The caller fills in the rest of the column. */
Column *table_add_column(Table *table, const char *name, Type *type);
void table_add_check(Table *table, const char *name, const char *expression, const char *column);

const Column *table_find_column(const Table *table, const char *name);
