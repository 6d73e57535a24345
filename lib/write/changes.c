#include "lib/write/changes.h"

#include "lib/prefetch.h"

typedef struct {
    Cargo cargo;
    Item **items;
    size_t count;
    StoreResult *results; /* per item, if the transaction commits */
} Changes;

static size_t count_rows(const Plan *plan, const Item *item)
{
    if (!sink_of(plan)->has_row_per_step)
        return 1;
    size_t rows = 0;
    for (const Step *step = change_first(item->change); step; step = step->next)
        rows++;
    return rows;
}

/* In key order the items lie scattered over memory, so each is fetched some turns ahead. */
static void prefetch_after(const Changes *changes, size_t index)
{
    size_t near = index + PREFETCH_DISTANCE;
    size_t far = near + PREFETCH_DISTANCE;
    if (far >= changes->count)
        return;
    prefetch(changes->items[far], sizeof(Item) + CACHE_LINE_BYTES);
    prefetch(changes->items[near]->entry, ENTRY_START_BYTES);
}

static void lay_out(Cargo *cargo, Work *work)
{
    const Changes *changes = (Changes *)cargo;
    const Plan *plan = work->batch->plan;
    for (size_t i = 0; i < changes->count; i++) {
        const Item *item = changes->items[i];
        prefetch_after(changes, i);
        for (size_t rows = count_rows(plan, item); rows > 0; rows--)
            work_add_row(work, item->key);
        for (const Step *step = plan->dedupe ? change_first(item->change) : NULL; step;
             step = step->next)
            work_expect_step(work, step);
    }
}

static StoreResult apply_change(Work *work, Row *row, const Change *change)
{
    Tally before = work->tally;
    guint ids_before = work->transaction.ids->len;
    g_auto(Refusal) refusal = {0};
    Row *first = row;
    for (const Step *step = change_first(change); step; step = step->next) {
        if (!work_apply(work, row, step, &refusal)) {
            while (first <= row)
                row_abandon(first++);
            work->tally = before;
            work_forget_ids(work, ids_before);
            return STORE_REFUSED;
        }
        row += sink_of(work->batch->plan)->has_row_per_step;
    }
    for (PositionReader reader = {.positions = &change->positions}; positions_next(&reader);)
        work_finish(work, reader.current);
    return STORE_OK;
}

static void apply(Cargo *cargo, Work *work)
{
    Changes *changes = (Changes *)cargo;
    Row *row = work->transaction.rows;
    for (size_t i = 0; i < changes->count; i++) {
        const Item *item = changes->items[i];
        prefetch_after(changes, i);
        changes->results[i] =
            row->state == ROW_HELD ? STORE_BLOCKED : apply_change(work, row, item->change);
        row += count_rows(work->batch->plan, item);
    }
}

/* Those items leave the list. Returns how many rows the rest have. */
static size_t withdraw_objected(const Plan *plan, Changes *changes, const GArray *objections)
{
    size_t staying = 0;
    size_t staying_rows = 0;
    size_t end = 0;
    guint next = 0;
    for (size_t i = 0; i < changes->count; i++) {
        Item *item = changes->items[i];
        size_t rows = count_rows(plan, item);
        guint first = next;
        for (end += rows;
             next < objections->len && g_array_index(objections, Objection, next).row < end; next++)
            item->setback = g_array_index(objections, Objection, next).result;
        if (next == first) {
            changes->items[staying++] = item;
            staying_rows += rows;
        }
    }
    changes->count = staying;
    return staying_rows;
}

Attempt changes_write(Batch *batch, Store *store, Item **items, size_t *count, LockMode lock)
{
    g_autofree StoreResult *results = g_new0(StoreResult, *count);
    Changes changes = {{0, lay_out, apply}, items, *count, results};
    for (size_t i = 0; i < changes.count; i++)
        changes.cargo.rows += count_rows(batch->plan, items[i]);
    Attempt attempt = transaction_run(batch, store, &changes.cargo, lock);
    if (attempt.result == STORE_OBJECTED) {
        changes.cargo.rows = withdraw_objected(batch->plan, &changes, attempt.objections);
        changes.cargo.is_screened = true;
        attempt_clear(&attempt);
        attempt =
            changes.count ? transaction_run(batch, store, &changes.cargo, lock) : (Attempt){0};
    }
    *count = changes.count;
    for (size_t i = 0; i < changes.count && attempt.result == STORE_OK; i++) {
        items[i]->is_done = results[i] == STORE_OK;
        items[i]->setback = results[i];
        batch->tally.conflicts += results[i] == STORE_BLOCKED;
    }
    return attempt;
}
