/* batch_write(): when a transaction fails, halving finds the row, and then the event, at fault.
 * Each half is a transaction of its own, since savepoints slow down every other session. */
#include "lib/write/replay.h"
#include "lib/write/transaction.h"

enum {
    /* Enough to find three rows among thousands. Any more are left to the isolating lane. */
    FAILURES_PER_BATCH = 40,
    WAITS_PER_BATCH = 16,
};

typedef struct {
    Batch *batch;
    Store *store;
    size_t failures_left;
} Writer;

static bool is_refusal(StoreResult result)
{
    return result == STORE_REFUSED || result == STORE_UNMET;
}

static void refuse_single(const Plan *plan, Single *single, const char *sqlstate,
                          const char *reason)
{
    step_free(plan, g_steal_pointer(&single->step));
    refusal_set(&single->refusal, sqlstate, "%s", reason);
}

static void note_conflict(Writer *writer, Item *item)
{
    item->outcome = OUTCOME_CONFLICT;
    writer->batch->tally.conflicts++;
}

/* Tries the singles in order, in spans that halve when refused and double when accepted. */
static void write_singles(Writer *writer, Item *item, LockMode lock)
{
    uint64_t span = MAX((item->single_count - item->finished) / 2, 1);
    while (item->finished < item->single_count) {
        item->limit = MIN(item->finished + span, item->single_count);
        span = item->limit - item->finished;
        Attempt attempt = transaction_run(writer->batch, writer->store, &item, 1, lock);
        g_auto(Refusal) refusal = attempt.refusal;

        if (attempt.result == STORE_OK && item->outcome != OUTCOME_CONFLICT) {
            span *= item->singles[item->finished - 1].step ? 2 : 1;
        } else if (!is_refusal(attempt.result)) {
            if (attempt.result == STORE_BLOCKED)
                note_conflict(writer, item);
            break;
        } else if (span > 1) {
            span /= 2;
        } else if (attempt.result == STORE_UNMET && item->finished >= item->out_of_patience) {
            item->outcome = OUTCOME_UNMET;
            break;
        } else {
            refuse_single(writer->batch->plan, &item->singles[item->finished], refusal.sqlstate,
                          refusal.reason);
        }
    }
    item->limit = item->single_count;
}

static void handle_refusal(Writer *writer, Item *item, StoreResult result, LockMode lock)
{
    if (item->singles)
        write_singles(writer, item, MAX(lock, LOCK_SKIP));
    else if (result == STORE_UNMET && item->events == 1 && !item->out_of_patience)
        item->outcome = OUTCOME_UNMET;
    else
        item->outcome = OUTCOME_NEEDS_EVENTS;
}

static void write_items(Writer *writer, Item **items, size_t count, LockMode lock)
{
    if (writer->batch->result != BATCH_OK || writer->failures_left == 0)
        return;
    Attempt attempt = transaction_run(writer->batch, writer->store, items, count, lock);
    refusal_clear(&attempt.refusal);
    if (attempt.result == STORE_OK || attempt.result == STORE_FAILED)
        return;
    writer->failures_left--;

    bool is_blocked = attempt.result == STORE_BLOCKED;
    if (is_blocked && lock < LOCK_SKIP) {
        writer->batch->tally.conflicts++;
        write_items(writer, items, count, LOCK_SKIP);
    } else if (is_blocked && (count == 1 || attempt.failed_to_read)) {
        for (size_t i = 0; i < count; i++)
            note_conflict(writer, items[i]);
    } else if (count == 1) {
        handle_refusal(writer, items[0], attempt.result, lock);
    } else {
        write_items(writer, items, count / 2, lock);
        write_items(writer, items + count / 2, count - count / 2, lock);
    }
}

/* These go first and alone, since their rows are still held. */
static void bury_overdue(Writer *writer, GPtrArray *items)
{
    g_autoptr(GPtrArray) overdue = g_ptr_array_new();
    for (guint i = 0; i < items->len; i++) {
        Item *item = items->pdata[i];
        item->limit = MIN(item->overdue, item->single_count);
        for (uint64_t j = 0; j < item->limit; j++)
            if (item->singles[j].step)
                refuse_single(writer->batch->plan, &item->singles[j], SQLSTATE_LOCK_NOT_AVAILABLE,
                              "not written within retry.give_up: other transactions held the "
                              "row, or a lock that the write needs, all that time");
        if (item->limit)
            g_ptr_array_add(overdue, item);
    }
    if (overdue->len)
        write_items(writer, (Item **)overdue->pdata, overdue->len, LOCK_SKIP);
}

static int compare_turns(gconstpointer left, gconstpointer right)
{
    uint64_t turns[] = {(*(Item *const *)left)->turns, (*(Item *const *)right)->turns};
    return (turns[0] > turns[1]) - (turns[0] < turns[1]);
}

/* Keys take turns at waiting, so that one row that stays held cannot starve a busy one. */
static void wait_for_locks(Writer *writer, GPtrArray *items)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    for (guint i = 0; i < items->len; i++) {
        Item *item = items->pdata[i];
        if (item->must_wait && item->outcome == OUTCOME_CONFLICT)
            g_ptr_array_add(waiting, item);
    }
    g_ptr_array_sort(waiting, compare_turns);
    writer->failures_left = SIZE_MAX;
    for (guint i = 0; i < MIN(waiting->len, WAITS_PER_BATCH); i++) {
        Item *item = waiting->pdata[i];
        item->turns++;
        write_items(writer, &item, 1, LOCK_WAIT);
        if (item->outcome == OUTCOME_CONFLICT)
            break;
    }
}

static int compare_keys(gconstpointer left, gconstpointer right)
{
    const Key *keys[] = {(*(Item *const *)left)->key, (*(Item *const *)right)->key};
    return keys[0] && keys[1] ? key_compare(keys[0], keys[1]) : !keys[1] - !keys[0];
}

static bool has_work(Item *item)
{
    item->limit = item->single_count;
    return item->singles ? item->finished < item->single_count : !item->change->is_unmerged;
}

void batch_write(Batch *batch, Store *store, Log *log)
{
    if (!replay_batch(batch, log)) {
        batch->result = BATCH_FAILED;
        return;
    }
    Writer writer = {batch, store, batch->lane == LANE_ISOLATE ? SIZE_MAX : FAILURES_PER_BATCH};
    g_autoptr(GPtrArray) all = g_ptr_array_sized_new(batch->items->len);
    for (guint i = 0; i < batch->items->len; i++)
        g_ptr_array_add(all, &g_array_index(batch->items, Item, i));
    g_ptr_array_sort(all, compare_keys);
    bury_overdue(&writer, all);

    g_autoptr(GPtrArray) ready = g_ptr_array_sized_new(all->len);
    for (guint i = 0; i < all->len; i++)
        if (has_work(all->pdata[i]))
            g_ptr_array_add(ready, all->pdata[i]);
    if (ready->len || all->len == 0)
        write_items(&writer, (Item **)ready->pdata, ready->len, batch->lock);
    wait_for_locks(&writer, ready);
}
