#include "lib/queue/retry.h"

enum {
    WAITS_PER_LIMIT = 32 /* the precision to which events' waits are kept */
};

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
    trouble->retries = (Retries){0};
}

int64_t retry_failing_since(Queue *queue, Entry *entry, uint64_t index, Moment moment)
{
    const GArray *waits = entry_trouble(queue, entry, true)->waits;
    for (guint i = 0; i < waits->len; i++)
        if (g_array_index(waits, Wait, i).events > index)
            return g_array_index(waits, Wait, i).since_us;
    return moment.uptime_us;
}

Item retry_prepare(Queue *queue, Entry *entry)
{
    const Change *change = entry_change(entry);
    const Trouble *trouble = entry_trouble(queue, entry, false);
    return (Item){
        .entry = entry,
        .key = entry_key(entry),
        .change = change,
        .step_bytes = change->step_bytes,
        .events = change->positions.count,
        .retries = trouble ? trouble->retries : (Retries){0},
    };
}

void retry_divert(const Plan *plan, Queue *queue, Entry *entry, StoreResult refusal, Moment moment)
{
    Trouble *trouble = entry_trouble(queue, entry, true);
    note_failure(plan, trouble, entry_events(entry), moment.uptime_us);
    trouble->retries.setback = refusal;
    entry_change(entry)->is_unmerged = true;
    queue_return(queue, entry, 0, false, LANE_ISOLATE, moment.now_us);
}

void retry_postpone(const Plan *plan, Queue *queue, Entry *entry, GRand *jitter, Moment moment)
{
    Trouble *trouble = entry_trouble(queue, entry, true);
    note_failure(plan, trouble, entry_events(entry), moment.uptime_us);
    int64_t pause_us = retries_back_off(&trouble->retries, plan->spec, jitter);
    queue_return(queue, entry, 0, true, LANE_ISOLATE, moment.now_us + pause_us);
}

static Lane choose_lane(const Plan *plan, const Trouble *trouble)
{
    const Retries *retries = &trouble->retries;
    return retries->setback == STORE_SLOW || retries_must_wait(retries, plan->spec) ? LANE_WAIT
                                                                                    : LANE_RETRY;
}

static void back_off(const Plan *plan, Queue *queue, const Item *item, GRand *jitter, Moment moment)
{
    Entry *entry = item->entry;
    Trouble *trouble = entry_trouble(queue, entry, true);
    if (item->setback != STORE_STALLED)
        note_failure(plan, trouble, entry_events(entry), moment.uptime_us);
    int64_t waited_us = moment.uptime_us - retry_failing_since(queue, entry, 0, moment);
    trouble->retries.lock_waits = item->retries.lock_waits;
    int64_t pause_us =
        retries_note(&trouble->retries, plan->spec, item->setback, waited_us, jitter);

    Lane lane = choose_lane(plan, trouble);
    /* A dead letter needs its bytes. And steps that cannot fold would fill the memory, and so stop
     * every other key. */
    if (setback_has_lasted(plan->spec, item->setback, waited_us) ||
        (lane == LANE_WAIT && item->setback != STORE_STALLED && entry_is_overgrown(entry))) {
        entry_change(entry)->is_unmerged = true;
        lane = LANE_ISOLATE;
    }
    queue_return(queue, entry, 0, true, lane, moment.now_us + pause_us);
}

void retry_settle(const Plan *plan, Queue *queue, const Item *item, GRand *jitter, Moment moment)
{
    Entry *entry = item->entry;
    if (item->is_done) {
        retry_hand_over(queue, item, moment);
    } else if (item->setback == STORE_OK) {
        Lane lane = choose_lane(plan, entry_trouble(queue, entry, true));
        queue_return(queue, entry, 0, false, lane, moment.now_us);
    } else if (setback_is_refusal(item->setback)) {
        retry_divert(plan, queue, entry, item->setback, moment);
    } else {
        back_off(plan, queue, item, jitter, moment);
    }
}

void retry_hand_over(Queue *queue, const Item *item, Moment moment)
{
    Trouble *trouble = entry_trouble(queue, item->entry, false);
    if (trouble)
        note_progress(trouble, item->events);
    if (item->events == item->change->positions.count)
        queue_finish(queue, item->entry);
    else
        queue_return(queue, item->entry, item->events, false, LANE_ISOLATE, moment.now_us);
}

Holdup retry_holdup(const Plan *plan, Queue *queue)
{
    Entry *entry = queue_oldest_troubled(queue);
    const Trouble *trouble = entry ? entry_trouble(queue, entry, false) : NULL;
    if (!trouble || trouble->waits->len == 0)
        return (Holdup){0};
    const Change *change = entry_change(entry);
    if (trouble->retries.setback == STORE_OK && !change->is_unmerged)
        return (Holdup){0}; /* its earlier events were stuck, but these have yet to be tried */
    g_auto(Refusal) obstacle = setback_obstacle(trouble->retries.setback);
    const char *cause = change->is_unmerged
                            ? "its events wait to be read from Kafka again and tried one at a time"
                            : obstacle.reason;
    return holdup_new(plan, entry_key(entry), change->positions.first, cause,
                      g_array_index(trouble->waits, Wait, 0).since_us);
}
