#include "lib/write/work.h"

#include "lib/prefetch.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static guint id_hash(gconstpointer data)
{
    const Value *id = data;
    return (guint)XXH3_64bits(id->bytes, id->length);
}

static gboolean id_equal(gconstpointer left, gconstpointer right)
{
    const Value *ids[] = {left, right};
    return ids[0]->length == ids[1]->length &&
           memcmp(ids[0]->bytes, ids[1]->bytes, ids[0]->length) == 0;
}

static void letter_clear(gpointer letter)
{
    refusal_clear(&((Letter *)letter)->refusal);
}

/* A delta is refused whole when it is folded, so each step becomes a delta of its own. */
static bool has_row_per_step(const Plan *plan)
{
    return plan->strategy == STRATEGY_DELTA;
}

static size_t count_rows(const Plan *plan, const Item *item)
{
    if (!item->singles && !has_row_per_step(plan))
        return 1;
    size_t rows = 0;
    for (uint64_t i = item->finished; item->singles && i < item->limit; i++)
        rows += item->singles[i].step != NULL;
    for (const Step *step = item->singles ? NULL : change_first(item->change); step;
         step = step->next)
        rows++;
    return has_row_per_step(plan) ? rows : MIN(rows, 1);
}

static const Value *id_of(const Plan *plan, const Step *step)
{
    const Value *id = step && plan->dedupe ? &step->slots[plan->id_slot] : NULL;
    return id && value_is_set(id) ? id : NULL;
}

static void want_id(Transaction *transaction, const Step *step)
{
    const Value *id = id_of(transaction->plan, step);
    if (id)
        g_ptr_array_add(transaction->ids, (gpointer)id);
}

static void want_ids(Transaction *transaction, const Item *item)
{
    for (uint64_t i = item->finished; item->singles && i < item->limit; i++)
        want_id(transaction, item->singles[i].step);
    for (const Step *step = item->singles ? NULL : change_first(item->change); step;
         step = step->next)
        want_id(transaction, step);
}

/* In key order the items lie scattered over memory, so each is fetched some turns ahead. */
static void prefetch_after(const Work *work, size_t index)
{
    size_t near = index + PREFETCH_DISTANCE;
    size_t far = near + PREFETCH_DISTANCE;
    if (far >= work->count)
        return;
    prefetch(work->items[far], sizeof(Item) + CACHE_LINE_BYTES);
    prefetch(work->items[near]->entry, ENTRY_START_BYTES);
}

static void allocate(Work *work, LockMode lock)
{
    const Plan *plan = work->batch->plan;
    work->first_rows = g_new(size_t, work->count + 1);
    size_t rows = 0;
    for (size_t i = 0; i < work->count; i++) {
        work->first_rows[i] = rows;
        rows += count_rows(plan, work->items[i]);
    }
    work->first_rows[work->count] = rows;

    size_t columns = plan->column_count;
    work->outcomes = g_new0(Outcome, work->count);
    work->values = g_new0(Value, (rows + 1) * columns);
    work->writes = g_malloc0_n(rows * columns, sizeof *work->writes);
    work->finished = g_new0(OffsetSet *, work->batch->partitions->len);

    Transaction *transaction = &work->transaction;
    *transaction = (Transaction){
        .plan = plan,
        .lock = lock,
        .rows = g_new(Row, rows + 1), /* never NULL */
        .row_count = rows,
        .defaults.values = work->values + rows * columns,
        .ids = g_ptr_array_new(),
        .taken_ids = g_hash_table_new(id_hash, id_equal),
        .letters = g_array_new(false, false, sizeof(Letter)),
        .advances = g_array_new(false, false, sizeof(Advance)),
    };
    g_array_set_clear_func(transaction->letters, letter_clear);
}

Work work_new(Batch *batch, Item **items, size_t count, LockMode lock)
{
    Work work = {.batch = batch, .items = items, .count = count};
    allocate(&work, lock);
    const Plan *plan = batch->plan;
    for (size_t i = 0; i < count; i++) {
        prefetch_after(&work, i);
        for (size_t j = work.first_rows[i]; j < work.first_rows[i + 1]; j++) {
            Row *row = &work.transaction.rows[j];
            *row = (Row){.key = items[i]->key,
                         .values = work.values + j * plan->column_count,
                         .writes = work.writes + j * plan->column_count};
            key_decode(plan, row->key, row->values);
        }
        if (plan->dedupe)
            want_ids(&work.transaction, items[i]);
    }
    return work;
}

void work_clear(Work *work)
{
    Transaction *transaction = &work->transaction;
    for (size_t i = 0; i < transaction->row_count; i++)
        value_clear(&transaction->rows[i].deleted_at);
    value_clear_all(work->values, (transaction->row_count + 1) * transaction->plan->column_count);
    for (guint i = 0; i < work->batch->partitions->len; i++)
        offset_set_free(work->finished[i]);
    g_free(work->first_rows);
    g_free(work->outcomes);
    g_free(work->values);
    g_free(work->writes);
    g_free(work->finished);
    g_free(transaction->rows);
    g_ptr_array_unref(transaction->ids);
    g_hash_table_unref(transaction->taken_ids);
    g_array_unref(transaction->letters);
    g_array_unref(transaction->advances);
}

static void finish(Work *work, Position position)
{
    OffsetSet **set = &work->finished[position.partition];
    if (!*set)
        *set = offset_set_new();
    offset_set_add(*set, position.offset);
}

/* An id is taken only by an event that is applied. */
static bool apply(Transaction *transaction, Row *row, const Step *step, Tally *tally,
                  Refusal *refusal)
{
    const Value *id = id_of(transaction->plan, step);
    if (id && g_hash_table_contains(transaction->taken_ids, id)) {
        tally->skipped[SKIPPED_DUPLICATE]++;
        return true;
    }
    uint64_t applied = tally->applied;
    if (!row_apply(transaction->plan, &transaction->defaults, row, step, tally, refusal))
        return false;
    if (id && tally->applied > applied) {
        g_hash_table_add(transaction->taken_ids, (gpointer)id);
        g_ptr_array_add(transaction->ids, (gpointer)id);
    }
    return true;
}

static Outcome apply_merged(Work *work, Row *row, const Change *change)
{
    Transaction *transaction = &work->transaction;
    Tally before = work->tally;
    guint ids_before = transaction->ids->len;
    g_auto(Refusal) refusal = {0};
    Row *first = row;
    for (const Step *step = change_first(change); step; step = step->next) {
        if (apply(transaction, row, step, &work->tally, &refusal)) {
            row += has_row_per_step(transaction->plan);
            continue;
        }
        while (first <= row)
            row_abandon(first++);
        work->tally = before;
        while (transaction->ids->len > ids_before)
            g_hash_table_remove(
                transaction->taken_ids,
                g_ptr_array_steal_index(transaction->ids, transaction->ids->len - 1));
        return OUTCOME_NEEDS_EVENTS;
    }
    for (PositionReader reader = {.positions = &change->positions}; positions_next(&reader);)
        finish(work, reader.current);
    return OUTCOME_DONE;
}

static Outcome apply_singles(Work *work, Row *row, const Item *item)
{
    for (uint64_t i = item->finished; i < item->limit; i++) {
        const Single *single = &item->singles[i];
        Letter letter = {.message = &single->message};
        if (single->step) {
            apply(&work->transaction, row, single->step, &work->tally, &letter.refusal);
            row += has_row_per_step(work->transaction.plan);
        } else if (single->refusal.reason) {
            refusal_set(&letter.refusal, single->refusal.sqlstate, "%s", single->refusal.reason);
        }
        if (letter.refusal.reason)
            g_array_append_val(work->transaction.letters, letter);
        finish(work, (Position){single->message.partition, single->message.offset});
    }
    return OUTCOME_DONE;
}

static int compare_letters(gconstpointer left, gconstpointer right)
{
    return message_compare(((const Letter *)left)->message, ((const Letter *)right)->message);
}

void work_apply(Work *work)
{
    g_ptr_array_set_size(work->transaction.ids, 0);
    for (size_t i = 0; i < work->count; i++) {
        const Item *item = work->items[i];
        prefetch_after(work, i);
        bool has_rows = work->first_rows[i] < work->first_rows[i + 1];
        Row *row = &work->transaction.rows[work->first_rows[i]];
        if (has_rows && row->state == ROW_HELD)
            work->outcomes[i] = OUTCOME_CONFLICT;
        else if (item->singles)
            work->outcomes[i] = apply_singles(work, row, item);
        else
            work->outcomes[i] = apply_merged(work, row, item->change);
    }
    for (size_t i = 0; i < work->transaction.row_count; i++) {
        const Row *row = &work->transaction.rows[i];
        work->tally.rows_written += row->deletes || row->inserts || row->updates;
    }
    g_array_sort(work->transaction.letters, compare_letters);
    work->tally.dead_letters = work->transaction.letters->len;
}
