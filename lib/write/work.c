#include "lib/write/work.h"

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

Work work_new(Batch *batch, size_t rows, LockMode lock)
{
    size_t columns = batch->plan->column_count;
    Work work = {
        .batch = batch,
        .values = g_new0(Value, (rows + 1) * columns),
        .writes = g_malloc0_n(rows * columns, sizeof *work.writes),
        .finished = g_new0(OffsetSet *, batch->partitions->len),
    };
    work.transaction = (Transaction){
        .plan = batch->plan,
        .lock = lock,
        .rows = g_new(Row, rows + 1), /* never NULL */
        .defaults.values = work.values + rows * columns,
        .ids = g_ptr_array_new(),
        .taken_ids = g_hash_table_new(id_hash, id_equal),
        .letters = g_array_new(false, false, sizeof(Letter)),
        .advances = g_array_new(false, false, sizeof(Advance)),
    };
    g_array_set_clear_func(work.transaction.letters, letter_clear);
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
    g_free(work->values);
    g_free(work->writes);
    g_free(work->finished);
    g_free(transaction->rows);
    g_ptr_array_unref(transaction->ids);
    g_hash_table_unref(transaction->taken_ids);
    g_array_unref(transaction->letters);
    g_array_unref(transaction->advances);
}

void work_add_row(Work *work, const Key *key)
{
    const Plan *plan = work->batch->plan;
    size_t start = work->transaction.row_count * plan->column_count;
    Row *row = &work->transaction.rows[work->transaction.row_count++];
    *row = (Row){.key = key, .values = work->values + start, .writes = work->writes + start};
    key_decode(plan, key, row->values);
}

static const Value *id_of(const Plan *plan, const Step *step)
{
    const Value *id = plan->dedupe ? &step->slots[plan->id_slot] : NULL;
    return id && value_is_set(id) ? id : NULL;
}

void work_expect_step(Work *work, const Step *step)
{
    const Value *id = id_of(work->batch->plan, step);
    if (id)
        g_ptr_array_add(work->transaction.ids, (gpointer)id);
}

/* An id is taken only by an event that is applied. */
bool work_apply(Work *work, Row *row, const Step *step, Refusal *refusal)
{
    Transaction *transaction = &work->transaction;
    const Value *id = id_of(transaction->plan, step);
    if (id && g_hash_table_contains(transaction->taken_ids, id)) {
        work->tally.skipped[SKIPPED_DUPLICATE]++;
        return true;
    }
    uint64_t applied = work->tally.applied;
    if (!sink_of(transaction->plan)
             ->apply(transaction->plan, &transaction->defaults, row, step, &work->tally, refusal)) {
        work->has_refused = true;
        return false;
    }
    if (id && work->tally.applied > applied) {
        g_hash_table_add(transaction->taken_ids, (gpointer)id);
        g_ptr_array_add(transaction->ids, (gpointer)id);
    }
    return true;
}

void work_forget_ids(Work *work, guint count)
{
    GPtrArray *ids = work->transaction.ids;
    while (ids->len > count)
        g_hash_table_remove(work->transaction.taken_ids,
                            g_ptr_array_steal_index(ids, ids->len - 1));
}

void work_finish(Work *work, Position position)
{
    OffsetSet **set = &work->finished[position.partition];
    if (!*set)
        *set = offset_set_new();
    offset_set_add(*set, position.offset);
}
