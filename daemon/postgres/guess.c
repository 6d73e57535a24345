#include "daemon/postgres/guess.h"

enum {
    FEWEST_ROWS = 100,
    /* A wrong insert is an error in the server's log, so its streak must be this much longer. */
    CAUTION_WITH_INSERTS = 4,
    MOST_DOUBTS = 6, /* each doubles the streak that is needed */
};

static bool is_likely(const Guesser *guesser, Guess guess, size_t rows)
{
    return guesser->streaks[guess] >= rows << guesser->doubts[guess];
}

/* A rule or an heir could hide a wrong guess. So could a trigger, from the index that must refuse
 * an insert. */
Guess guesser_choose(const Guesser *guesser, const Catalog *catalog, const Transaction *transaction)
{
    size_t rows = transaction->row_count;
    if (!transaction->may_guess || rows == 0 || catalog->has_rules || catalog->has_heirs)
        return GUESS_NONE;
    if (transaction->plan->can_write_unread &&
        is_likely(guesser, GUESS_PRESENT, MAX(rows, FEWEST_ROWS)))
        return GUESS_PRESENT;
    if (!catalog->has_children && !catalog->has_triggers && rows >= FEWEST_ROWS &&
        is_likely(guesser, GUESS_MISSING, rows * CAUTION_WITH_INSERTS))
        return GUESS_MISSING;
    return GUESS_NONE;
}

void guesser_learn(Guesser *guesser, Guess guess, const Transaction *committed)
{
    guesser->doubts[guess] = CLAMP(guesser->doubts[guess] + (committed ? -1 : 2), 0, MOST_DOUBTS);
    for (Guess other = GUESS_MISSING; other < GUESSES; other++)
        guesser->streaks[other] = committed && transaction_fits(committed, other)
                                      ? guesser->streaks[other] + committed->row_count
                                      : 0;
}
