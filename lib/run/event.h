/* One event of an ordered run. Unlike those of a folded key, it keeps its own step and its bytes.
 */
#pragma once

#include "lib/queue/setback.h"
#include "lib/run/ties.h"

/* What has become of an event in the run that it is in. */
typedef enum {
    RUN_UNTRIED,
    RUN_DONE,    /* applied, skipped or made a dead letter, and committed */
    RUN_FAILED,  /* it was tried, and had a setback */
    RUN_RESTING, /* it was not due, or waits for one outside this run */
    RUN_BEHIND,  /* it may not overtake an event that is not done */
} RunState;

typedef struct {
    Key key; /* first, so that a KeyIndex leads to the event; empty if there is no step */
    Message message;
    Step *step; /* NULL if the message is no event for any row */
    Stake *stakes;
    size_t stake_count;
    size_t bytes; /* all the memory that it takes */

    /* Kept from run to run. */
    Retries retries;
    int64_t failing_since_us; /* of uptime */
    int64_t due_us;
    Refusal refusal;  /* why it last failed */
    bool is_refused;  /* that is final: it is to become a dead letter */
    bool awaits_turn; /* that would have been final, had no earlier event been unfinished */

    /* Set for each run. */
    bool is_due;    /* its backoff is over, and no event outside the run is in its way */
    bool must_wait; /* for its row's lock */
    int64_t waited_us;
    bool needs_trial; /* it is to be written alone, whatever the store objects */
    RunState state;
    size_t row;        /* in the transaction under way */
    size_t row_events; /* how many that has there, if this is the first */
} RunEvent;

/* Each of these copies the message. The second is skipped if `refusal` is NULL. */
RunEvent *run_event_new(const Plan *plan, const Ties *ties, const Event *event);
RunEvent *run_event_new_rowless(const Message *message, const Refusal *refusal);

void run_event_free(const Plan *plan, RunEvent *event);

/* Frees the events of an array, and the array, which may be NULL. */
void run_events_free(const Plan *plan, GPtrArray *events);

/* The most `bytes` to expect of an event whose message has this many. */
size_t run_event_estimate(const Plan *plan, size_t message_bytes);

/* For sort_by_key(). */
static inline const Key *run_event_key(gconstpointer event)
{
    return &((const RunEvent *)event)->key;
}

/* Whether it is to be applied to a row. */
static inline bool run_event_has_row(const RunEvent *event)
{
    return event->step && !event->is_refused;
}
