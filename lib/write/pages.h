/* Applies messages that are stored in a table, such as deltas or dead letters, a page at a time.
 * Each page is an ordered run. What one has to leave behind, no later page overtakes. */
#pragma once

#include "lib/queue/holdup.h"
#include "lib/write/batch.h"

typedef struct {
    GArray *messages;  /* of Message, in order; their bytes last until the next page is read */
    GArray *waited_us; /* of int64_t: how long each has had to meet a constraint, or NEVER */
    bool is_last;
} Page;

typedef struct Pages Pages;

struct Pages {
    /* Fills an empty page with what follows the one before. The store's ledger is told of its
     * messages by their indexes, as offsets. */
    bool (*read)(Pages *pages, Page *page, Refusal *failure);
    bool waits_for_locks; /* for a moment */
};

/* It starts zeroed. */
typedef struct {
    BatchResult result; /* a page that is not BATCH_OK is the last */
    Refusal failure;
    Tally tally;
    uint64_t finished;
    uint64_t left;
    Refusal last_letter;
    Holdup holdup; /* of the message left that has waited longest: since that long before 0 */
} PagesOutcome;

void pages_write(const Plan *plan, Pages *pages, Store *store, PagesOutcome *outcome);
void pages_outcome_clear(PagesOutcome *outcome);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PagesOutcome, pages_outcome_clear)
