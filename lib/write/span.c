#include "lib/write/span.h"

#include "lib/write/order.h"

static RunEvent *find_first(const Span *span, RunEvent *event)
{
    if (sink_of(span->batch->plan)->has_row_per_step)
        return event;
    return (RunEvent *)key_index_find(&span->keys, &event->key,
                                      key_index_hash(&span->keys, &event->key));
}

static void lay_out(Cargo *cargo, Work *work)
{
    const Span *span = (Span *)cargo;
    for (guint i = 0; i < span->firsts->len; i++) {
        RunEvent *first = span->firsts->pdata[i];
        first->row = i;
        work_add_row(work, &first->key);
    }
    for (guint i = 0; i < span->events->len; i++) {
        RunEvent *event = span->events->pdata[i];
        if (run_event_has_row(event)) {
            event->row = find_first(span, event)->row;
            work_expect_step(work, event->step);
        }
    }
}

static void apply_event(Span *span, Work *work, RunEvent *event)
{
    Row *row = run_event_has_row(event) ? &work->transaction.rows[event->row] : NULL;
    if (holds_block(span->holds, event)) {
        holds_set_aside(span->holds, event, RUN_BEHIND);
        return;
    }
    if (row && row->state == ROW_HELD) {
        span_set_back(span, event, STORE_BLOCKED, NULL);
        return;
    }
    Letter letter = {.message = &event->message};
    if (event->is_refused)
        refusal_copy(&letter.refusal, &event->refusal);
    if (row ? !work_apply(work, row, event->step, &letter.refusal) : event->is_refused)
        g_array_append_val(work->transaction.letters, letter);
    work_finish(work, (Position){event->message.partition, event->message.offset});
}

static void apply(Cargo *cargo, Work *work)
{
    Span *span = (Span *)cargo;
    for (guint i = 0; i < span->events->len; i++)
        apply_event(span, work, span->events->pdata[i]);
}

void span_init(Span *span, Batch *batch, Holds *holds)
{
    *span = (Span){{0, lay_out, apply}, batch, holds, g_ptr_array_new(), g_ptr_array_new()};
    key_index_init(&span->keys);
}

void span_clear(Span *span)
{
    g_ptr_array_unref(span->events);
    g_ptr_array_unref(span->firsts);
    key_index_clear(&span->keys);
}

bool span_add(Span *span, RunEvent *event)
{
    const Batch *batch = span->batch;
    RunEvent *first = run_event_has_row(event) ? find_first(span, event) : NULL;
    bool has_own_row = run_event_has_row(event) && (!first || first == event);
    bool has_all_rows = span->firsts->len >= batch->transaction_rows ||
                        span->row_bytes >= transaction_most_bytes(batch);
    if (span->events->len &&
        (span->event_bytes >= batch->memory_bytes || (has_own_row && has_all_rows)))
        return false;
    if (span->firsts->len && run_event_has_row(event) &&
        !ties_let_merge(batch->ties, ((const RunEvent *)span->firsts->pdata[0])->step, event->step))
        return false;

    g_ptr_array_add(span->events, event);
    span->event_bytes += event->bytes;
    if (first && !has_own_row)
        first->row_events++;
    if (has_own_row) {
        event->row_events = 1;
        g_ptr_array_add(span->firsts, event);
        key_index_add(&span->keys, &event->key, key_index_hash(&span->keys, &event->key));
        span->row_bytes += batch->row_bytes + event->message.value_length + step_size(batch->plan);
    }
    return true;
}

size_t span_count_row(const Span *span, RunEvent *event)
{
    const RunEvent *first = find_first(span, event);
    return first && first != event ? first->row_events : 0;
}

Attempt span_write(Span *span, Store *store, LockMode lock)
{
    sort_by_key(span->firsts, run_event_key);
    span->cargo.rows = span->firsts->len;
    span->cargo.is_screened =
        span->events->len == 1 && ((RunEvent *)span->events->pdata[0])->needs_trial;
    Attempt attempt = transaction_run(span->batch, store, &span->cargo, lock);

    guint staying = 0;
    for (guint i = 0; i < span->events->len; i++) {
        RunEvent *event = span->events->pdata[i];
        if (event->state != RUN_UNTRIED)
            continue;
        span->events->pdata[staying++] = event;
        if (attempt.result == STORE_OK)
            event->state = RUN_DONE;
    }
    g_ptr_array_set_size(span->events, (gint)staying);
    return attempt;
}

void span_set_back(Span *span, RunEvent *event, StoreResult setback, const Refusal *refusal)
{
    g_auto(Refusal) obstacle = setback_obstacle(setback);
    if (!event->is_refused)
        refusal_copy(&event->refusal,
                     setback == STORE_BLOCKED || setback == STORE_SLOW ? &obstacle : refusal);
    event->retries.setback = setback;
    span->batch->tally.conflicts += setback == STORE_BLOCKED || setback == STORE_STALLED;
    holds_set_aside(span->holds, event, RUN_FAILED);
}
