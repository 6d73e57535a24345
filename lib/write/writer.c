/* batch_write(): when a transaction fails, halving finds the row, and then the event, at fault.
 * Each half is a transaction of its own, since savepoints slow down every other session. */
#include "lib/write/order.h"
#include "lib/write/replay.h"
#include "lib/write/transaction.h"

enum {
    /* Enough to find three rows among thousands. The rest go back to the queue. */
    FAILURES_PER_TRANSACTION = 40,
    WAITS_PER_BATCH = 16,
    /* Larger statements are copied more slowly, on both sides, than a second one is planned. */
    MOST_TRANSACTION_BYTES = 2 << 20,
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

/* These two set the item's limit to the singles that they choose. The overdue ones are refused. */
static bool choose_overdue(const Plan *plan, Item *item)
{
    item->limit = MIN(item->overdue, item->single_count);
    for (uint64_t i = 0; i < item->limit; i++)
        if (item->singles[i].step)
            refuse_single(plan, &item->singles[i], SQLSTATE_LOCK_NOT_AVAILABLE,
                          "not written within retry.give_up: other transactions held the row, or "
                          "a lock that the write needs, all that time");
    return item->limit > 0;
}

static bool choose_untried(const Plan *plan G_GNUC_UNUSED, Item *item)
{
    item->limit = item->single_count;
    return item->singles ? item->finished < item->single_count : !item->change->is_unmerged;
}

static int compare_turns(gconstpointer left, gconstpointer right)
{
    uint64_t turns[] = {(*(Item *const *)left)->turns, (*(Item *const *)right)->turns};
    return (turns[0] > turns[1]) - (turns[0] < turns[1]);
}

/* Keys take turns at waiting, so that one row that stays held cannot starve a busy one. */
static void wait_for_locks(Writer *writer)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    GArray *items = writer->batch->items;
    for (guint i = 0; i < items->len; i++) {
        Item *item = &g_array_index(items, Item, i);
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

/* How many of the items go into the next transaction. */
static size_t measure_transaction(const Batch *batch, Item **items, size_t count)
{
    size_t most_bytes = MIN(batch->memory_bytes, MOST_TRANSACTION_BYTES);
    size_t taken = 0;
    for (size_t bytes = 0; taken < MIN(count, batch->transaction_rows) && bytes < most_bytes;
         taken++)
        bytes += batch->row_bytes + items[taken]->step_bytes;
    return taken;
}

/* Even with no items there is one, for the checkpoints. */
static void write_in_transactions(Writer *writer, Item **items, size_t count)
{
    Batch *batch = writer->batch;
    size_t written = 0;
    do {
        size_t taken = measure_transaction(batch, items + written, count - written);
        bool has_met_a_rival = batch->lock == LOCK_NONE && batch->tally.conflicts;
        writer->failures_left = batch->lane == LANE_ISOLATE ? SIZE_MAX : FAILURES_PER_TRANSACTION;
        write_items(writer, items + written, taken, has_met_a_rival ? LOCK_SKIP : batch->lock);
        written += taken;
    } while (written < count);
}

void batch_write(Batch *batch, Store *store, Log *log)
{
    if (!replay_batch(batch, log)) {
        batch->result = BATCH_FAILED;
        return;
    }
    Writer writer = {batch, store, SIZE_MAX};
    /* These go first and alone, since their rows are still held. */
    g_autoptr(GPtrArray) overdue = items_in_key_order(batch, choose_overdue);
    if (overdue->len)
        write_items(&writer, (Item **)overdue->pdata, overdue->len, LOCK_SKIP);

    g_autoptr(GPtrArray) ready = items_in_key_order(batch, choose_untried);
    if (ready->len || batch->items->len == 0)
        write_in_transactions(&writer, (Item **)ready->pdata, ready->len);
    wait_for_locks(&writer);
}
