#include "lib/write/transaction.h"

#include "lib/write/work.h"

/* The estimate rises at once and falls slowly, since too low a one costs memory. */
static void measure_rows(Work *work)
{
    const Transaction *transaction = &work->transaction;
    if (!transaction->plan->reads_documents || transaction->row_count == 0)
        return;
    size_t bytes = 0;
    for (size_t i = 0; i < transaction->row_count * transaction->plan->column_count; i++)
        bytes += value_capacity(&work->values[i]);
    work->batch->row_bytes = MAX(bytes / transaction->row_count, work->batch->row_bytes / 2);
}

static void list_advances(Work *work)
{
    GArray *partitions = work->batch->partitions;
    for (guint i = 0; i < partitions->len; i++) {
        const BatchPartition *partition = &g_array_index(partitions, BatchPartition, i);
        if (!work->finished[i] && !partition->must_be_stored)
            continue;
        if (!work->finished[i])
            work->finished[i] = offset_set_new();
        Advance advance = {.checkpoint = partition->checkpoint, .finished = work->finished[i]};
        advance.checkpoint.base =
            offset_set_next_missing(advance.finished, advance.checkpoint.base);
        g_array_append_val(work->transaction.advances, advance);
    }
}

/* The store holds the checkpoints' locks by now, so no claim can come between this and COMMIT. */
static bool is_fenced(Work *work)
{
    GArray *advances = work->transaction.advances;
    for (guint i = 0; i < advances->len; i++) {
        const Advance *advance = &g_array_index(advances, Advance, i);
        if (advance->claim != work->batch->claim) {
            work->batch->result = BATCH_FENCED;
            refusal_set(&work->transaction.refusal, SQLSTATE_WRONG_VERSION,
                        "partition %d has been claimed by another instance or by offsets reset",
                        advance->checkpoint.partition);
            return true;
        }
    }
    return false;
}

static void record_commit(Work *work)
{
    Batch *batch = work->batch;
    GArray *advances = work->transaction.advances;
    for (guint i = 0; i < advances->len; i++) {
        const Advance *advance = &g_array_index(advances, Advance, i);
        int32_t number = advance->checkpoint.partition;
        g_array_index(batch->partitions, BatchPartition, number) =
            (BatchPartition){.checkpoint = advance->checkpoint};
        g_array_append_vals(batch->committed, advance, 1);
        work->finished[number] = NULL;
    }
    GArray *letters = work->transaction.letters;
    if (letters->len) {
        const Letter *last = &g_array_index(letters, Letter, letters->len - 1);
        refusal_set(&batch->last_letter, last->refusal.sqlstate, "%s", last->refusal.reason);
        batch->last_letter_at = (Position){last->message->partition, last->message->offset};
    }
    work->tally.transactions = 1;
    tally_add(&batch->tally, &work->tally);
}

static void record_outcomes(Work *work)
{
    for (size_t i = 0; i < work->count; i++) {
        Item *item = work->items[i];
        item->outcome = work->outcomes[i];
        work->batch->tally.conflicts += item->outcome == OUTCOME_CONFLICT;
        if (item->outcome != OUTCOME_DONE)
            continue;
        item->finished = item->singles ? item->limit : item->events;
        if (item->finished < item->events)
            item->outcome = OUTCOME_UNFINISHED;
    }
}

static StoreResult write_and_commit(Work *work, Store *store)
{
    Transaction *transaction = &work->transaction;
    bool is_unproven = transaction->is_presumed && !transaction_only_inserts(transaction);
    if (is_unproven || transaction->advances->len == 0) {
        store->roll_back(store);
        return is_unproven ? STORE_BLOCKED : STORE_OK;
    }
    StoreResult result = store->write(store, transaction);
    if (result == STORE_OK && is_fenced(work))
        result = STORE_FAILED;
    if (result != STORE_OK) {
        store->roll_back(store);
        return result;
    }
    result = store->commit(store, transaction);
    if (result == STORE_OK)
        record_commit(work);
    return result;
}

static Attempt run(Work *work, Store *store)
{
    StoreResult result = store->read(store, &work->transaction);
    if (result != STORE_OK) {
        store->roll_back(store);
        return (Attempt){result, .failed_to_read = true};
    }
    work_apply(work);
    measure_rows(work);
    list_advances(work);
    return (Attempt){write_and_commit(work, store)};
}

Attempt transaction_run(Batch *batch, Store *store, Item **items, size_t count, LockMode lock)
{
    Work work = work_new(batch, items, count, lock);
    /* An insert cannot show that the row was deleted, and that remembered, after the read. */
    work.transaction.may_presume = lock == LOCK_NONE && !batch->plan->remembers_deletes;
    Attempt attempt = run(&work, store);
    if (work.transaction.is_presumed && attempt.result != STORE_OK &&
        attempt.result != STORE_FAILED) {
        refusal_clear(&work.transaction.refusal);
        work_clear(&work);
        work = work_new(batch, items, count, lock);
        attempt = run(&work, store);
    }

    /* With no row in it, there is no event to blame. */
    if (attempt.result != STORE_OK && work.transaction.row_count == 0)
        attempt.result = STORE_FAILED;
    attempt.refusal = work.transaction.refusal;
    if (attempt.result == STORE_OK)
        record_outcomes(&work);
    if (attempt.result == STORE_FAILED) {
        batch->result = MAX(batch->result, BATCH_FAILED);
        refusal_set(&batch->failure, attempt.refusal.sqlstate, "%s", attempt.refusal.reason);
    }
    work_clear(&work);
    return attempt;
}
