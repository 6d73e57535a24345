/* Which events must keep their order. Those of one row always do. In a table whose rows are tied by
 * a constraint, so do those that give a unique index the same value, and the delete of a row and an
 * event that refers to it. An event that leaves its value in doubt counts as having every value.
 * Order holds only within a partition. */
#pragma once

#include "lib/event/decoder.h"

/* Stands for a row or a value. It is a hash: a collision only makes an event wait needlessly. */
typedef gpointer Token;

/* An event may not overtake an earlier one that holds a token that it needs. */
typedef struct {
    Token holds;
    Token needs;
} Stake;

typedef struct Ties Ties;

/* Those of the table's ties that the plan's events can affect. Borrows the plan. Threads may share
 * it. */
Ties *ties_new(const Plan *plan);
void ties_free(Ties *ties);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ties, ties_free)

/* Whether there are any. If so, whether an event is valid can depend on events of other rows. */
bool ties_exist(const Ties *ties);

/* Whether one transaction may take both. It sees nothing of what its own deletes cascade to. */
bool ties_let_merge(const Ties *ties, const Step *one, const Step *other);

size_t ties_most_stakes(const Ties *ties);

/* Sets an event's stakes, and returns how many. The first is for its row. */
size_t ties_find_stakes(const Ties *ties, const Event *event, Stake *stakes);

/* The same in every partition. */
Token token_of_key(const Key *key);
