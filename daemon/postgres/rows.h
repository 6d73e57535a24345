/* The statements that read and write the target's rows, each for a whole transaction at once.
 * Each function fills in `params`, which starts empty, and returns SQL for the caller to free. */
#pragma once

#include "daemon/postgres/ids.h"
#include "daemon/postgres/target.h"
#include "lib/write/store.h"

/* The rows of a transaction that one statement is about. */
typedef struct {
    const Target *target;
    const Plan *plan;
    GPtrArray *rows;
} Selection;

/* rows_read.c */

/* Gives the number of each row whose lock was not had. Under LOCK_WAIT it waits instead. */
char *rows_advisory_lock_sql(const Target *target, const Transaction *transaction, Params *params);

char *rows_read_sql(const Target *target, const Transaction *transaction, Params *params);
StoreResult rows_take_read(Transaction *transaction, const PGresult *result);

/* NULL if the plan needs no defaults. */
char *rows_defaults_sql(const Plan *plan);
bool rows_take_defaults(Transaction *transaction, const PGresult *result);

/* rows_write.c: deletes and updates touch only rows that are as they were read. */

char *rows_delete_sql(const Selection *selection, Params *params);
char *rows_update_sql(const Selection *selection, Params *params);

/* The exception: for rows that are ROW_PRESUMED. It touches only those that are as presumed. */
char *rows_update_unread_sql(const Selection *selection, Params *params);

/* Counts the rows that are still as they were read, and those of them that an update would leave
 * so. */
char *rows_count_passed_over_sql(const Selection *selection, bool are_updates, Params *params);

/* Adds what the condition needs that `t` is the very row version that was read. */
char *rows_add_unchanged_match(const Selection *selection, Params *params);

/* The expression for a merged column, or NULL if no row writes it. Rows that do not write it get
 * `otherwise`, which may be NULL. */
char *rows_add_column(const Selection *selection, size_t index, const char *otherwise,
                      Params *params);

/* `ids` is used if the plan has an id column. */
char *rows_insert_sql(const Selection *selection, IdPool *ids, Params *params);

/* rows.c */

/* An expression as a value of the type. The cast has no length, so it cannot cut. */
char *rows_cast(const char *expression, const Type *type);

/* The value of that type in the column u.c<number>. */
char *rows_parameter(int number, const Type *type);

/* Adds each row's value of a key column, and returns the expression that gives it. */
char *rows_add_key(const Selection *selection, size_t column, Params *params);

/* Adds all key columns, and returns the condition that joins `t` to them. */
char *rows_add_key_match(const Selection *selection, Params *params);
