/* When a writer skips the read, because its rows are likely to be like the last ones. The read is
 * a third of a row's cost, and a wrong guess costs a whole write. */
#pragma once

#include "daemon/postgres/catalog.h"
#include "lib/write/store.h"

/* It starts zeroed. */
typedef struct {
    size_t streaks[GUESSES]; /* rows in a row for which each would have been right */
    int doubts[GUESSES];     /* how often it has been wrong of late */
} Guesser;

Guess guesser_choose(const Guesser *guesser, const Catalog *catalog,
                     const Transaction *transaction);

/* Hears how a transaction that was begun with that guess has ended. `committed` is NULL if it was
 * rolled back. */
void guesser_learn(Guesser *guesser, Guess guess, const Transaction *committed);
