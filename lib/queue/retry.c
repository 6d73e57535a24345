#include "lib/queue/retry.h"

#define LONGEST_BACKOFF_US G_TIME_SPAN_SECOND

enum {
    MOST_DOUBLINGS = 16,
    WAITS_PER_LIMIT = 32, /* the precision to which events' waits are kept */
};

/* How many of the oldest events have been failing for `limit_us`. */
static uint64_t count_older(const Trouble *trouble, int64_t limit_us, int64_t uptime_us)
{
    uint64_t events = 0;
    for (guint i = 0; i < trouble->waits->len; i++) {
        const Wait *wait = &g_array_index(trouble->waits, Wait, i);
        if (uptime_us - wait->since_us >= limit_us)
            events = wait->events;
    }
    return events;
}

/* Events are timed from the first failure that is noted after they arrive, so never too soon. */
static void note_failure(const Plan *plan, Trouble *trouble, uint64_t events, int64_t uptime_us)
{
    GArray *waits = trouble->waits;
    const Wait *last = waits->len ? &g_array_index(waits, Wait, waits->len - 1) : NULL;
    int64_t precision_us = spec_constraint_patience_us(plan->spec) / WAITS_PER_LIMIT;
    if (!last || (events > last->events && uptime_us - last->since_us >= precision_us))
        g_array_append_vals(waits, &(Wait){events, uptime_us}, 1);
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

Item retry_prepare(const Plan *plan, Queue *queue, Entry *entry, int64_t uptime_us)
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
        item.out_of_patience =
            count_older(trouble, spec_constraint_patience_us(plan->spec), uptime_us);
        item.must_wait = must_wait(plan, trouble);
        item.turns = trouble->turns;
    }
    return item;
}

/* Returns the pause before the next attempt. */
static int64_t handle_conflict(const Plan *plan, Trouble *trouble, const Item *item, GRand *jitter,
                               int64_t uptime_us)
{
    trouble->conflicts += !must_wait(plan, trouble);
    trouble->turns = item->turns;
    trouble->overdue = count_older(trouble, plan->spec->retry.give_up_us, uptime_us);
    bool waits = must_wait(plan, trouble);
    /* Steps that cannot fold would fill the memory, and so stop every other key. */
    entry_change(item->entry)->is_unmerged |=
        trouble->overdue > 0 || (waits && entry_is_overgrown(item->entry));
    /* A wait for the lock paces itself, but one that ends at once must not spin. */
    return waits ? MIN(plan->spec->retry.backoff_us, LONGEST_BACKOFF_US)
                 : back_off_us(plan, trouble, jitter);
}

static Lane choose_lane(const Plan *plan, const Trouble *trouble, const Item *item)
{
    if (item->change->is_unmerged || item->outcome == OUTCOME_UNMET)
        return LANE_ISOLATE;
    return must_wait(plan, trouble) ? LANE_WAIT : LANE_RETRY;
}

void retry_settle(const Plan *plan, Queue *queue, const Item *item, GRand *jitter, int64_t now_us,
                  int64_t uptime_us)
{
    Entry *entry = item->entry;
    if (item->outcome == OUTCOME_DONE) {
        Trouble *past = entry_trouble(queue, entry, false);
        if (past)
            note_progress(past, item->finished);
        queue_finish(queue, entry);
        return;
    }

    Trouble *trouble = entry_trouble(queue, entry, true);
    g_assert(trouble);
    if (item->finished)
        note_progress(trouble, item->finished);
    bool is_stuck = item->outcome == OUTCOME_CONFLICT || item->outcome == OUTCOME_UNMET;
    if (is_stuck)
        note_failure(plan, trouble, entry_events(entry) - item->finished, uptime_us);

    int64_t pause_us = 0;
    if (item->outcome == OUTCOME_NEEDS_EVENTS) {
        entry_change(entry)->is_unmerged = true;
    } else if (item->outcome == OUTCOME_UNMET) {
        trouble->conflicts = 0;
        pause_us = back_off_us(plan, trouble, jitter);
    } else if (item->outcome == OUTCOME_CONFLICT) {
        pause_us = handle_conflict(plan, trouble, item, jitter, uptime_us);
    }
    queue_return(queue, entry, item->finished, is_stuck, choose_lane(plan, trouble, item),
                 now_us + pause_us);
}
