/* The fast path: folded keys, in key order. When a transaction fails, and the store cannot name
 * the keys at fault, halving finds them. Each half is a transaction of its own, since savepoints
 * slow down every other session. */
#include "lib/write/changes.h"
#include "lib/write/order.h"
#include "lib/write/writer.h"

/* Enough to find three rows among thousands. The rest go back to the queue. */
enum {
    FAILURES_PER_TRANSACTION = 40
};

typedef struct {
    Batch *batch;
    Store *store;
    size_t failures_left;
} KeyWriter;

static void set_back(Batch *batch, Item **items, size_t count, StoreResult setback)
{
    for (size_t i = 0; i < count; i++)
        items[i]->setback = setback;
    batch->tally.conflicts += setback == STORE_BLOCKED || setback == STORE_STALLED ? count : 0;
}

/* How many of the items go into the next transaction. */
static size_t measure_transaction(const Batch *batch, Item **items, size_t count)
{
    size_t most_bytes = transaction_most_bytes(batch);
    size_t taken = 0;
    for (size_t bytes = 0; taken < MIN(count, batch->transaction_rows) && bytes < most_bytes;
         taken++)
        bytes += batch->row_bytes + items[taken]->step_bytes;
    return taken;
}

static void write_items(KeyWriter *writer, Item **items, size_t count, LockMode lock)
{
    Batch *batch = writer->batch;
    if (batch->stall.reason)
        set_back(batch, items, count, STORE_STALLED);
    if (!batch_can_go_on(batch) || writer->failures_left == 0)
        return;
    Attempt attempt = changes_write(batch, writer->store, items, &count, lock);
    attempt_clear(&attempt);
    if (attempt.result == STORE_OK || attempt.result == STORE_FAILED)
        return;
    writer->failures_left--;

    bool is_blocked = attempt.result == STORE_BLOCKED;
    if (attempt.result == STORE_OVERSIZED) {
        for (size_t written = 0, taken = 0; written < count; written += taken) {
            taken = measure_transaction(batch, items + written, MIN(count - written, count - 1));
            write_items(writer, items + written, taken, lock);
        }
    } else if (is_blocked && lock < LOCK_SKIP) {
        batch->tally.conflicts++;
        write_items(writer, items, count, LOCK_SKIP);
    } else if (count == 1 || (is_blocked && attempt.failed_to_read)) {
        set_back(batch, items, count, attempt.result);
    } else {
        write_items(writer, items, count / 2, lock);
        write_items(writer, items + count / 2, count - count / 2, lock);
    }
}

/* Even with no items there is one, for the checkpoints. */
static void write_in_transactions(KeyWriter *writer, Item **items, size_t count)
{
    Batch *batch = writer->batch;
    size_t written = 0;
    do {
        size_t taken = measure_transaction(batch, items + written, count - written);
        bool has_met_a_rival = batch->lock == LOCK_NONE && batch->tally.conflicts;
        writer->failures_left = FAILURES_PER_TRANSACTION;
        write_items(writer, items + written, taken, has_met_a_rival ? LOCK_SKIP : batch->lock);
        written += taken;
    } while (written < count);
}

/* It would make any transaction that it shared time out. */
static bool is_known_slow(const Item *item)
{
    return item->retries.setback == STORE_SLOW;
}

static int compare_lock_waits(gconstpointer left, gconstpointer right)
{
    uint32_t waits[] = {(*(Item *const *)left)->retries.lock_waits,
                        (*(Item *const *)right)->retries.lock_waits};
    return (waits[0] > waits[1]) - (waits[0] < waits[1]);
}

/* Keys take turns at waiting, so that one row that stays held cannot starve a busy one. */
static void write_alone(KeyWriter *writer)
{
    g_autoptr(GPtrArray) waiting = g_ptr_array_new();
    const Batch *batch = writer->batch;
    for (guint i = 0; i < batch->items->len; i++) {
        Item *item = &g_array_index(batch->items, Item, i);
        if (is_known_slow(item) || (item->setback == STORE_BLOCKED &&
                                    retries_must_wait(&item->retries, batch->plan->spec)))
            g_ptr_array_add(waiting, item);
    }
    g_ptr_array_sort(waiting, compare_lock_waits);
    writer->failures_left = SIZE_MAX;
    for (guint i = 0; i < MIN(waiting->len, WAITS_PER_BATCH); i++) {
        Item *item = waiting->pdata[i];
        item->retries.lock_waits++;
        write_items(writer, &item, 1, LOCK_WAIT);
        if (item->setback == STORE_BLOCKED || item->setback == STORE_SLOW)
            break;
    }
}

static const Key *key_of_item(gconstpointer item)
{
    return ((const Item *)item)->key;
}

void keys_write(Batch *batch, Store *store)
{
    /* The spare place keeps its data from being NULL. */
    g_autoptr(GPtrArray) together = g_ptr_array_sized_new(batch->items->len + 1);
    for (guint i = 0; i < batch->items->len; i++)
        if (!is_known_slow(&g_array_index(batch->items, Item, i)))
            g_ptr_array_add(together, &g_array_index(batch->items, Item, i));
    sort_by_key(together, key_of_item);

    KeyWriter writer = {batch, store};
    if (together->len || batch->items->len == 0)
        write_in_transactions(&writer, (Item **)together->pdata, together->len);
    write_alone(&writer);
}
