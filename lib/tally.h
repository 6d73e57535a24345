/* Counts of what happened. An event ends up in one of `applied`, `dead_letters` and `skipped` when
 * its transaction commits. One that reaches no row is skipped at once, each time that it is read.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    SKIPPED_UNMATCHED,
    SKIPPED_TOMBSTONE,
    SKIPPED_MISSING_ROW,
    SKIPPED_DUPLICATE,
    SKIPPED_BEFORE_DELETE,
    SKIPPED_BY_TRIGGER,
    SKIP_CAUSES,
} SkipCause;

typedef struct {
    uint64_t events;
    uint64_t applied;
    uint64_t skipped[SKIP_CAUSES];
    uint64_t dead_letters;
    uint64_t late; /* at least this many applied events were below their row's `order` value */
    uint64_t rows_written;
    uint64_t transactions;
    uint64_t conflicts;
    uint64_t retries;
} Tally;

static inline void tally_add(Tally *total, const Tally *more)
{
    total->events += more->events;
    total->applied += more->applied;
    for (size_t i = 0; i < SKIP_CAUSES; i++)
        total->skipped[i] += more->skipped[i];
    total->dead_letters += more->dead_letters;
    total->late += more->late;
    total->rows_written += more->rows_written;
    total->transactions += more->transactions;
    total->conflicts += more->conflicts;
    total->retries += more->retries;
}
