#include "lib/write/pass.h"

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

static void judge_alone(const Pass *pass, Span *span, RunEvent *event, const Attempt *attempt)
{
    StoreResult result = attempt->result;
    bool is_final = setback_is_refusal(result) && is_final_in_turn(pass, event, result);
    event->awaits_turn =
        is_final && needs_its_turn(pass, event, result) && !has_its_turn(pass, event);
    if (is_final && !event->awaits_turn) {
        refusal_copy(&event->refusal, &attempt->refusal);
        event->is_refused = true;
    } else {
        span_set_back(span, event, result, &attempt->refusal);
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

/* It would make any transaction that it shared time out. */
static bool is_known_slow(const RunEvent *event)
{
    return run_event_has_row(event) && event->retries.setback == STORE_SLOW;
}

/* Adds up to `most` of the events that may be tried now, and sets aside those that it passes. */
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
        else if ((is_known_slow(event) && span->events->len) || !span_add(span, event) ||
                 is_known_slow(event))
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
    Attempt attempt = span_write(&span, pass->store, pass->lock);
    g_auto(Refusal) refusal = attempt.refusal;
    RunEvent **tried = (RunEvent **)span.events->pdata;
    size_t length = span.events->len;

    bool is_blocked = attempt.result == STORE_BLOCKED;
    if (attempt.result == STORE_OK)
        return span.firsts->len && most < count ? 2 * most : most;
    if (attempt.result == STORE_FAILED || length == 0)
        return most;
    if (attempt.result == STORE_STALLED) {
        set_back_all(&span, events, count, STORE_STALLED, &refusal);
    } else if (is_blocked && pass->lock < LOCK_SKIP) {
        pass->batch->tally.conflicts++;
        pass->lock = LOCK_SKIP;
    } else if (is_blocked && (attempt.failed_to_read || pass->lock == LOCK_WAIT)) {
        set_back_all(&span, tried, length, STORE_BLOCKED, NULL);
    } else if (length == 1) {
        judge_alone(pass, &span, tried[0], &attempt);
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
