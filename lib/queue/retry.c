#include "lib/queue/retry.h"

#define LONGEST_BACKOFF_US G_TIME_SPAN_SECOND

enum {
    MOST_DOUBLINGS = 16,
    WAITS_PER_LIMIT = 32, /* the precision to which events' waits are kept */
};

/* How many of the oldest events have been failing for `limit_us`. */
static uint64_t count_older(const Trouble *trouble, int64_t limit_us, int64_t now_us)
{
    uint64_t events = 0;
    for (guint i = 0; i < trouble->waits->len; i++) {
        const Wait *wait = &g_array_index(trouble->waits, Wait, i);
        if (now_us - wait->since_us >= limit_us)
            events = wait->events;
    }
    return events;
}

static int64_t constraint_patience_us(const Plan *plan)
{
    return MIN(plan->spec->retry.constraints_us, plan->spec->retry.give_up_us);
}

/* Events are timed from the first failure that is noted after they arrive, so never too soon. */
static void note_failure(const Plan *plan, Trouble *trouble, uint64_t events, int64_t now_us)
{
    GArray *waits = trouble->waits;
    const Wait *last = waits->len ? &g_array_index(waits, Wait, waits->len - 1) : NULL;
    if (!last || (events > last->events &&
                  now_us - last->since_us >= constraint_patience_us(plan) / WAITS_PER_LIMIT))
        g_array_append_vals(waits, &(Wait){events, now_us}, 1);
}

static void note_progress(Trouble *trouble, uint64_t finished)
{
    GArray *waits = trouble->waits;
    guint over = 0;
    for (guint i = 0; i < waits->len; i++) {
        Wait *wait = &g_array_index(waits, Wait, i);
        over += wait->events <= finished;
        wait->events -= MIN(wait->events, finished);
    }
    g_array_remove_range(waits, 0, over);
    *trouble =
        (Trouble){.overdue = trouble->overdue - MIN(trouble->overdue, finished), .waits = waits};
}

/* Pessimistic writes have already waited once by the time that they conflict. */
static bool must_wait(const Plan *plan, const Trouble *trouble)
{
    int attempts = plan->strategy == STRATEGY_PESSIMISTIC ? 1 : plan->spec->retry.attempts;
    return trouble->conflicts >= attempts;
}

static int64_t back_off_us(const Plan *plan, Trouble *trouble, GRand *jitter)
{
    int64_t first_us = plan->spec->retry.backoff_us;
    double longest_us = (double)first_us * (1 << trouble->rounds);
    longest_us = MIN(longest_us, (double)MAX(first_us, LONGEST_BACKOFF_US));
    trouble->rounds = MIN(trouble->rounds + 1, MOST_DOUBLINGS);
    return (int64_t)(longest_us * g_rand_double_range(jitter, 0.5, 1));
}

Item retry_prepare(const Plan *plan, Queue *queue, Entry *entry, int64_t now_us)
{
    const Change *change = entry_change(entry);
    Item item = {
        .entry = entry,
        .key = entry_key(entry),
        .change = change,
        .events = change->positions.count,
    };
    const Trouble *trouble = entry_trouble(queue, entry, false);
    if (trouble) {
        item.overdue = change->is_unmerged ? trouble->overdue : 0;
        item.out_of_patience = count_older(trouble, constraint_patience_us(plan), now_us);
        item.must_wait = must_wait(plan, trouble);
        item.turns = trouble->turns;
    }
    return item;
}

void retry_settle(const Plan *plan, Queue *queue, const Item *item, GRand *jitter, int64_t now_us)
{
    Entry *entry = item->entry;
    Trouble *trouble = entry_trouble(queue, entry, false);
    if (trouble && item->finished)
        note_progress(trouble, item->finished);
    if (item->outcome == OUTCOME_DONE) {
        queue_finish(queue, entry);
        return;
    }

    trouble = entry_trouble(queue, entry, true);
    Change *change = entry_change(entry);
    Lane lane = LANE_ISOLATE;
    int64_t delay_us = 0;
    if (item->outcome == OUTCOME_CONFLICT || item->outcome == OUTCOME_UNMET)
        note_failure(plan, trouble, entry_events(entry) - item->finished, now_us);

    if (item->outcome == OUTCOME_NEEDS_EVENTS) {
        change->is_unmerged = true;
    } else if (item->outcome == OUTCOME_UNMET) {
        trouble->conflicts = 0;
        delay_us = back_off_us(plan, trouble, jitter);
    } else if (item->outcome == OUTCOME_CONFLICT) {
        trouble->conflicts += !must_wait(plan, trouble);
        trouble->turns = item->turns;
        trouble->overdue = count_older(trouble, plan->spec->retry.give_up_us, now_us);
        change->is_unmerged |= trouble->overdue > 0;
        bool waits = must_wait(plan, trouble);
        if (!change->is_unmerged)
            lane = waits ? LANE_WAIT : LANE_RETRY;
        /* A wait for the lock paces itself, but one that ends at once must not spin. */
        delay_us = waits ? MIN(plan->spec->retry.backoff_us, LONGEST_BACKOFF_US)
                         : back_off_us(plan, trouble, jitter);
    }
    queue_return(queue, entry, item->finished, lane, now_us + delay_us);
}
