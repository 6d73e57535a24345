#include "lib/write/pass.h"

/* After this many retries, which take some seconds, an objection is put to the test once. */
enum {
    ROUNDS_BEFORE_TRIAL = 10
};

Pass pass_new(Batch *batch, Store *store, LockMode lock, const Holds *earlier)
{
    return (Pass){batch, store, lock, holds_new(), earlier, g_hash_table_new(NULL, NULL)};
}

void pass_clear(Pass *pass)
{
    holds_free(pass->holds);
    g_hash_table_unref(pass->limits);
}

/* 0 for none. */
static size_t limit_of(const Pass *pass, const RunEvent *event)
{
    return g_hash_table_size(pass->limits) && run_event_has_row(event)
               ? GPOINTER_TO_SIZE(g_hash_table_lookup(pass->limits, token_of_key(&event->key)))
               : 0;
}

static void set_limit(Pass *pass, const RunEvent *event, size_t limit)
{
    g_hash_table_insert(pass->limits, token_of_key(&event->key), GSIZE_TO_POINTER(limit));
}

bool pass_has_halved_row(const Pass *pass, const RunEvent *event)
{
    return limit_of(pass, event) > 0;
}

/* Whether every earlier event of its partition is finished, in this run or elsewhere. */
static bool has_its_turn(const Pass *pass, const RunEvent *event)
{
    const Message *message = &event->message;
    GArray *partitions = pass->batch->partitions;
    return message->offset <
               g_array_index(partitions, BatchPartition, message->partition).horizon &&
           holds_is_first(pass->holds, event) &&
           (!pass->earlier || holds_is_first(pass->earlier, event));
}

/* Whether a refusal would make a dead letter once the event has its turn. A foreign key may be met
 * from elsewhere, so it is retried for a while even then. */
static bool is_final_in_turn(const Pass *pass, const RunEvent *event, StoreResult refusal)
{
    return refusal == STORE_VETOED ||
           setback_has_lasted(pass->batch->plan->spec, refusal, event->waited_us);
}

/* Whether an earlier event might yet make this one valid. With tied rows that is waited for as
 * long as it takes; of a trigger it is only a guess. */
static bool needs_its_turn(const Pass *pass, const RunEvent *event, StoreResult refusal)
{
    if (refusal != STORE_VETOED && refusal != STORE_UNMET)
        return false;
    return ties_exist(pass->batch->ties) ||
           !setback_has_lasted(pass->batch->plan->spec, refusal, event->waited_us);
}

static void judge_alone(const Pass *pass, Span *span, RunEvent *event, StoreResult result,
                        const Refusal *refusal)
{
    bool is_final = setback_is_refusal(result) && is_final_in_turn(pass, event, result);
    event->awaits_turn =
        is_final && needs_its_turn(pass, event, result) && !has_its_turn(pass, event);
    if (is_final && !event->awaits_turn) {
        refusal_copy(&event->refusal, refusal);
        event->is_refused = true;
    } else {
        span_set_back(span, event, result, refusal);
    }
}

/* Returns whether it could be judged. An event's turn cannot be told while an earlier one is still
 * untried. */
static bool judge_objection(const Pass *pass, Span *span, RunEvent *event,
                            const Objection *objection, bool follows_untried)
{
    bool may_be_final = is_final_in_turn(pass, event, objection->result);
    bool waits_for_turn = may_be_final && needs_its_turn(pass, event, objection->result);
    if (waits_for_turn && follows_untried)
        return false;
    bool is_final = may_be_final && (!waits_for_turn || has_its_turn(pass, event));
    if (!objection->is_certain && (is_final || event->retries.rounds == ROUNDS_BEFORE_TRIAL))
        event->needs_trial = true;
    else
        judge_alone(pass, span, event, objection->result, &objection->refusal);
    return true;
}

/* Returns whether the next span will differ. */
static bool judge_objections(Pass *pass, Span *span, const GArray *objections)
{
    g_autofree const Objection **by_row = g_new0(const Objection *, span->firsts->len);
    for (guint i = 0; i < objections->len; i++)
        by_row[g_array_index(objections, Objection, i).row] =
            &g_array_index(objections, Objection, i);

    bool will_differ = false;
    bool follows_untried = false;
    for (guint i = 0; i < span->events->len; i++) {
        RunEvent *event = span->events->pdata[i];
        bool is_first = run_event_has_row(event) && span->firsts->pdata[event->row] == event;
        const Objection *objection = is_first ? by_row[event->row] : NULL;
        if (objection && holds_block(pass->holds, event)) {
            will_differ = true;
        } else if (objection && event->row_events > 1) {
            set_limit(pass, event, event->row_events / 2);
            will_differ = true;
        } else if (objection) {
            will_differ |= judge_objection(pass, span, event, objection, follows_untried);
        }
        follows_untried |= event->state == RUN_UNTRIED && run_event_has_row(event);
    }
    return will_differ;
}

static void raise_limits(Pass *pass, const Span *span)
{
    for (guint i = 0; i < span->firsts->len; i++) {
        const RunEvent *first = span->firsts->pdata[i];
        if (limit_of(pass, first) == first->row_events)
            set_limit(pass, first, 2 * first->row_events);
    }
}

static void set_back_all(Span *span, RunEvent **events, size_t count, StoreResult setback,
                         const Refusal *refusal)
{
    for (size_t i = 0; i < count; i++) {
        if (events[i]->state != RUN_UNTRIED)
            continue;
        if (holds_block(span->holds, events[i]))
            holds_set_aside(span->holds, events[i], RUN_BEHIND);
        else
            span_set_back(span, events[i], setback, refusal);
    }
}

/* It would make any transaction that it shared time out, or fail. */
static bool goes_alone(const RunEvent *event)
{
    return run_event_has_row(event) && (event->retries.setback == STORE_SLOW || event->needs_trial);
}

/* Adds an event that may be tried now, unless its row has all that it may. Returns whether a later
 * one may still join the span. */
static bool offer(const Pass *pass, Span *span, RunEvent *event)
{
    size_t limit = limit_of(pass, event);
    if (limit && span_count_row(span, event) >= limit)
        return !ties_exist(pass->batch->ties);
    if (goes_alone(event) && span->events->len)
        return false;
    return span_add(span, event) && !goes_alone(event);
}

/* Adds up to `most` events, and sets aside those on the way that may not be tried now. */
static void fill(const Pass *pass, Span *span, RunEvent **events, size_t count, size_t most)
{
    for (size_t i = 0; i < count && span->events->len < most; i++) {
        RunEvent *event = events[i];
        if (event->state != RUN_UNTRIED)
            continue;
        if (holds_block(pass->holds, event))
            holds_set_aside(pass->holds, event, RUN_BEHIND);
        else if (!event->is_due && !(event->awaits_turn && has_its_turn(pass, event)))
            holds_set_aside(pass->holds, event, RUN_RESTING);
        else if (!offer(pass, span, event))
            return;
    }
}

/* Writes one span, and returns how many events the next may have. */
static size_t write_span(Pass *pass, RunEvent **events, size_t count, size_t most)
{
    g_auto(Span) span;
    span_init(&span, pass->batch, pass->holds);
    fill(pass, &span, events, count, most);
    if (span.events->len == 0)
        return most;
    g_auto(Attempt) attempt = span_write(&span, pass->store, pass->lock);
    RunEvent **tried = (RunEvent **)span.events->pdata;
    size_t length = span.events->len;

    bool is_blocked = attempt.result == STORE_BLOCKED;
    if (attempt.result == STORE_OK) {
        raise_limits(pass, &span);
        return span.firsts->len && most < count ? 2 * most : most;
    }
    if (attempt.result == STORE_FAILED || length == 0)
        return most;
    if (attempt.result == STORE_OBJECTED)
        return judge_objections(pass, &span, attempt.objections) ? most : MAX(length / 2, 1);
    if (attempt.result == STORE_STALLED) {
        set_back_all(&span, events, count, STORE_STALLED, &attempt.refusal);
    } else if (is_blocked && pass->lock < LOCK_SKIP) {
        pass->batch->tally.conflicts++;
        pass->lock = LOCK_SKIP;
    } else if (is_blocked && (attempt.failed_to_read || pass->lock == LOCK_WAIT)) {
        set_back_all(&span, tried, length, STORE_BLOCKED, NULL);
    } else if (length == 1) {
        judge_alone(pass, &span, tried[0], attempt.result, &attempt.refusal);
    } else {
        return length / 2;
    }
    return most;
}

void pass_write(Pass *pass, RunEvent **events, size_t count)
{
    size_t most = count;
    for (size_t next = 0; next < count && batch_can_go_on(pass->batch);) {
        if (events[next]->state == RUN_UNTRIED)
            most = write_span(pass, events + next, count - next, most);
        else
            next++;
    }
}
