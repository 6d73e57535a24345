#include "lib/write/transaction.h"

/* Larger statements are copied more slowly, on both sides, than a second one is planned. */
enum {
    MOST_TRANSACTION_BYTES = 2 << 20
};

size_t transaction_most_bytes(const Batch *batch)
{
    return MIN(batch->memory_bytes, MOST_TRANSACTION_BYTES);
}

/* The estimate rises at once and falls slowly, since too low a one wastes a read. */
static void measure_rows(Work *work)
{
    const Transaction *transaction = &work->transaction;
    if (transaction->plan->reads_documents && transaction->row_count)
        work->batch->row_bytes = MAX(transaction->document_bytes / transaction->row_count + 1,
                                     work->batch->row_bytes / 2);
}

static int compare_letters(gconstpointer left, gconstpointer right)
{
    return message_compare(((const Letter *)left)->message, ((const Letter *)right)->message);
}

static void count_writes(Work *work)
{
    for (size_t i = 0; i < work->transaction.row_count; i++)
        work->tally.rows_written += row_is_written(&work->transaction.rows[i]);
    g_array_sort(work->transaction.letters, compare_letters);
    work->tally.dead_letters = work->transaction.letters->len;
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
        BatchPartition *partition = &g_array_index(batch->partitions, BatchPartition, number);
        partition->checkpoint = advance->checkpoint;
        partition->must_be_stored = false;
        g_array_append_vals(batch->committed, advance, 1);
        work->finished[number] = NULL;
    }
    GArray *letters = work->transaction.letters;
    if (letters->len) {
        const Letter *last = &g_array_index(letters, Letter, letters->len - 1);
        refusal_copy(&batch->last_letter, &last->refusal);
        batch->last_letter_at = (Position){last->message->partition, last->message->offset};
    }
    work->tally.transactions = 1;
    tally_add(&batch->tally, &work->tally);
}

/* A trigger that drops a merged change may have meant only one of its events. So the write stands
 * only if each row has a single event. */
static StoreResult judge_cancelled(Work *work)
{
    Tally *tally = &work->tally;
    if (tally->applied > tally->rows_written) {
        refusal_set(&work->transaction.refusal, SQLSTATE_BAD_DATA, "a trigger cancelled the write");
        return STORE_REFUSED;
    }
    size_t cancelled = work->transaction.cancelled_rows;
    tally->applied -= cancelled;
    tally->rows_written -= cancelled;
    tally->skipped[SKIPPED_BY_TRIGGER] += cancelled;
    return STORE_OK;
}

static StoreResult write_and_commit(Work *work, Store *store)
{
    Transaction *transaction = &work->transaction;
    /* A row that is only presumed is refused whatever its real values might break. */
    bool is_unproven = !transaction_fits(transaction, transaction->guess) ||
                       (transaction->guess == GUESS_PRESENT && work->has_refused);
    if (is_unproven || transaction->advances->len == 0) {
        store->roll_back(store);
        return is_unproven ? STORE_BLOCKED : STORE_OK;
    }
    StoreResult result = store->write(store, transaction);
    if (result == STORE_OK && is_fenced(work))
        result = STORE_FAILED;
    if (result == STORE_OK && transaction->cancelled_rows)
        result = judge_cancelled(work);
    if (result != STORE_OK) {
        store->roll_back(store);
        return result;
    }
    result = store->commit(store, transaction);
    if (result == STORE_OK)
        record_commit(work);
    return result;
}

static Attempt read_and_write(Work *work, Store *store, Cargo *cargo)
{
    StoreResult result = store->read(store, &work->transaction);
    if (result == STORE_OK || result == STORE_OVERSIZED)
        measure_rows(work);
    if (result != STORE_OK) {
        store->roll_back(store);
        return (Attempt){result, .failed_to_read = true};
    }
    g_ptr_array_set_size(work->transaction.ids, 0);
    cargo->apply(cargo, work);
    count_writes(work);
    list_advances(work);
    return (Attempt){write_and_commit(work, store)};
}

static void objection_clear(gpointer objection)
{
    refusal_clear(&((Objection *)objection)->refusal);
}

void attempt_clear(Attempt *attempt)
{
    refusal_clear(&attempt->refusal);
    g_clear_pointer(&attempt->objections, g_array_unref);
}

/* `*guesses` says whether the store may guess, and afterwards whether it did. */
static Attempt run_once(Batch *batch, Store *store, Cargo *cargo, LockMode lock, bool *guesses)
{
    Work work = work_new(batch, cargo->rows, lock);
    cargo->lay_out(cargo, &work);
    g_assert(work.transaction.row_count == cargo->rows);
    work.transaction.may_guess = *guesses;
    work.transaction.most_document_bytes = 2 * transaction_most_bytes(batch);
    GArray *objections = g_array_new(false, false, sizeof(Objection));
    g_array_set_clear_func(objections, objection_clear);
    work.transaction.objections = cargo->is_screened ? NULL : objections;
    Attempt attempt = read_and_write(&work, store, cargo);
    attempt.objections = objections;
    attempt.refusal = work.transaction.refusal;
    *guesses = work.transaction.guess != GUESS_NONE;
    work_clear(&work);
    return attempt;
}

Attempt transaction_run(Batch *batch, Store *store, Cargo *cargo, LockMode lock)
{
    /* An insert cannot show that the row was deleted, and that remembered, after the read. */
    bool guesses = lock == LOCK_NONE && !batch->plan->remembers_deletes;
    Attempt attempt = run_once(batch, store, cargo, lock, &guesses);
    while ((guesses && attempt.result != STORE_OK && attempt.result != STORE_FAILED) ||
           (attempt.result == STORE_OBJECTED && attempt.objections->len == 0)) {
        attempt_clear(&attempt);
        guesses = false;
        attempt = run_once(batch, store, cargo, lock, &guesses);
    }

    /* With no row in it, there is no event to blame. */
    if (attempt.result != STORE_OK && cargo->rows == 0)
        attempt.result = STORE_FAILED;
    if (attempt.result == STORE_FAILED) {
        batch->result = MAX(batch->result, BATCH_FAILED);
        refusal_copy(&batch->failure, &attempt.refusal);
    } else if (attempt.result == STORE_STALLED) {
        refusal_copy(&batch->stall, &attempt.refusal);
    }
    return attempt;
}
