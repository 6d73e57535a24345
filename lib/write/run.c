/* The slow path: an ordered run. One pass takes all its events. Then each row whose event failed
 * may get a second try, with that event and the row's later ones, which the pass left behind. */
#include "lib/write/pass.h"
#include "lib/write/writer.h"

/* A row's second try is an array of its events, of which the first is the one that failed. */
static RunEvent *head_of(const GPtrArray *row)
{
    return row->pdata[0];
}

static bool is_obstacle(StoreResult setback)
{
    return setback == STORE_BLOCKED || setback == STORE_SLOW;
}

static bool is_overdue(const Batch *batch, const RunEvent *event, StoreResult setback)
{
    return !(batch->is_patient && setback == STORE_BLOCKED) &&
           setback_has_lasted(batch->plan->spec, setback, event->waited_us);
}

/* Of GPtrArray. Each ends before the first event that must wait for another row's. */
static GPtrArray *list_failed_rows(const Pass *pass)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) growing = g_hash_table_new(NULL, NULL); /* Token -> one of those */
    GPtrArray *events = pass->batch->events;
    for (guint i = 0; i < events->len; i++) {
        RunEvent *event = events->pdata[i];
        if (event->state == RUN_DONE || !event->step)
            continue;
        Token token = event->stakes[0].holds;
        GPtrArray *row = g_hash_table_lookup(growing, token);
        if (!row && event->state == RUN_FAILED && !holds_block(pass->holds, event)) {
            g_ptr_array_add(rows, row = g_ptr_array_new());
            g_hash_table_insert(growing, token, row);
        }
        if (row && row->len && holds_block_across_rows(pass->holds, event))
            g_hash_table_remove(growing, token);
        else if (row)
            g_ptr_array_add(row, event);
    }
    return rows;
}

/* Passes over some of the events again, by themselves. */
static void repeat(const Pass *first, GPtrArray *events, LockMode lock)
{
    g_auto(Pass) pass = pass_new(first->batch, first->store, lock, first->holds);
    for (guint i = 0; i < events->len; i++) {
        RunEvent *event = events->pdata[i];
        event->state = RUN_UNTRIED;
        event->is_due = true;
    }
    pass_write(&pass, (RunEvent **)events->pdata, events->len);
}

/* A later event may undo what is wrong with the first, as when a child's parent has come and gone.
 * Returns whether one transaction took them. */
static bool write_together(const Pass *pass, const GPtrArray *row)
{
    if (row->len < 2 || !batch_can_go_on(pass->batch))
        return false;
    g_autoptr(Holds) holds = holds_new();
    g_auto(Span) span;
    span_init(&span, pass->batch, holds);
    for (guint i = 0; i < row->len && span_add(&span, row->pdata[i]); i++)
        ((RunEvent *)row->pdata[i])->state = RUN_UNTRIED;
    g_auto(Attempt) attempt = span_write(&span, pass->store, LOCK_SKIP);
    for (guint i = 0; i < span.events->len && attempt.result != STORE_OK; i++) {
        RunEvent *event = span.events->pdata[i];
        event->state = event == head_of(row) ? RUN_FAILED : RUN_BEHIND;
    }
    return attempt.result == STORE_OK;
}

static void refuse_overdue(RunEvent *event, StoreResult setback)
{
    g_auto(Refusal) obstacle = setback_obstacle(setback);
    if (!event->is_refused)
        refusal_set(&event->refusal, obstacle.sqlstate, "not written within retry.give_up: %s",
                    obstacle.reason);
    event->is_refused = true;
}

/* What stops one event of a row stops the next, so those that have waited as long are not tried.
 * But a write may be slow because of one event's value, and so the rest get one try. */
static void give_up(const Pass *pass, const GPtrArray *row, GPtrArray *letters)
{
    StoreResult setback = head_of(row)->retries.setback;
    refuse_overdue(head_of(row), setback);
    if (setback == STORE_SLOW && write_together(pass, row))
        return;
    for (guint i = 0; i < row->len && is_overdue(pass->batch, row->pdata[i], setback); i++) {
        refuse_overdue(row->pdata[i], setback);
        g_ptr_array_add(letters, row->pdata[i]);
    }
}

static int compare_lock_waits(gconstpointer left, gconstpointer right)
{
    uint32_t waits[] = {head_of(*(GPtrArray *const *)left)->retries.lock_waits,
                        head_of(*(GPtrArray *const *)right)->retries.lock_waits};
    return (waits[0] > waits[1]) - (waits[0] < waits[1]);
}

/* Rows take turns at waiting, so that one that stays held cannot starve a busy one. */
static void wait_for_locks(const Pass *pass, GPtrArray *rows)
{
    g_ptr_array_sort(rows, compare_lock_waits);
    for (guint i = 0; i < MIN(rows->len, WAITS_PER_BATCH) && batch_can_go_on(pass->batch); i++) {
        RunEvent *head = head_of(rows->pdata[i]);
        head->retries.lock_waits++;
        repeat(pass, rows->pdata[i], LOCK_WAIT);
        if (head->state == RUN_FAILED && head->retries.setback == STORE_BLOCKED)
            break;
    }
}

void run_write(Batch *batch, Store *store)
{
    g_auto(Pass) pass = pass_new(batch, store, batch->lock, NULL);
    pass_write(&pass, (RunEvent **)batch->events->pdata, batch->events->len);

    g_autoptr(GPtrArray) rows = list_failed_rows(&pass);
    g_autoptr(GPtrArray) letters = g_ptr_array_new();
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (guint i = 0; i < rows->len; i++) {
        GPtrArray *row = rows->pdata[i];
        const RunEvent *head = head_of(row);
        StoreResult setback = head->retries.setback;
        if (is_obstacle(setback) && is_overdue(batch, head, setback))
            give_up(&pass, row, letters);
        else if (setback == STORE_BLOCKED && head->must_wait)
            g_ptr_array_add(waiting, row);
        else if ((setback == STORE_UNMET || setback == STORE_UNREADY) &&
                 (ties_exist(batch->ties) || !pass_has_halved_row(&pass, head)))
            write_together(&pass, row);
    }
    if (batch_can_go_on(batch))
        repeat(&pass, letters, LOCK_SKIP);
    wait_for_locks(&pass, waiting);
}
