/* What the table's CHECK constraints say about one number column, where they compare it with
 * constants. Anything else in a constraint is taken to hold and left to PostgreSQL. */
#pragma once

#include "lib/plan/table.h"

typedef struct Bounds Bounds;

/* NULL if no constraint bounds the column. Borrows the table. */
Bounds *bounds_new(const Table *table, const Column *column);
void bounds_free(Bounds *bounds);

/* A constraint that some number from `low` to `high` may break, or NULL if none can.
 * Where the two are equal, the constraint is certain to be broken. */
const Check *bounds_find_broken(const Bounds *bounds, const Value *low, const Value *high);
