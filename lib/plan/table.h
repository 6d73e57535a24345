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

/* A constraint between rows of the one table: a unique index, an exclusion constraint, or a foreign
 * key to itself. */
typedef struct {
    GStrv columns;    /* whose values it compares, also through an expression */
    GStrv conditions; /* the columns that decide which rows a partial index holds; or NULL */
    GStrv referenced; /* by a foreign key; otherwise NULL */
    bool is_plain;    /* a unique index on the columns as they are */
    bool is_opaque;   /* values that differ in more than letter case can collide */
    bool cascades;    /* a delete changes the rows that refer to it */
} Tie;

typedef struct {
    char *name;             /* as in SQL, with its schema */
    GPtrArray *columns;     /* of Column */
    GPtrArray *unique_keys; /* of GStrv; the primary key first, if there is one */
    bool has_primary_key;
    GPtrArray *checks; /* of Check */
    GPtrArray *ties;   /* of Tie */
} Table;

Table *table_new(const char *name);
void table_free(Table *table);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Takes over `type`. The caller fills in the rest of the column. */
Column *table_add_column(Table *table, const char *name, Type *type);
void table_add_check(Table *table, const char *name, const char *expression, const char *column);

/* Takes over the tie's lists. */
void table_add_tie(Table *table, Tie tie);

const Column *table_find_column(const Table *table, const char *name);
