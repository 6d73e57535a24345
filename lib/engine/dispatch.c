/* What each lane writes next, and what follows when it has. */
#include "lib/engine/parts.h"
#include "lib/prefetch.h"
#include "lib/queue/retry.h"

/* Keys that fall due within this part of the window leave together, early rather than late. */
#define EARLY_SHARE(window_us) ((window_us) / 10)
/* Those that fall due again within one tick share a transaction too. */
#define LONGEST_TICK_US (10 * G_TIME_SPAN_MILLISECOND)
/* With no rows to write, a base that has moved is stored this soon, and our claim is checked
 * this often. */
#define CHECKPOINT_DELAY_US (250 * G_TIME_SPAN_MILLISECOND)
#define CLAIM_CHECK_US (5 * G_TIME_SPAN_SECOND)
/* After an unlocked write met a rival, rows are locked as they are read for this long. */
#define CONTENDED_US G_TIME_SPAN_SECOND
#define STALL_MEMORY_US (2 * G_TIME_SPAN_SECOND)

enum {
    MOST_TRANSACTIONS_PER_BATCH = 8
};

static Moment moment_at(const Engine *engine, int64_t now_us)
{
    return (Moment){now_us, now_us - engine->excused_us};
}

void engine_hurry(Engine *engine)
{
    engine->is_hurried = true;
}

static bool writes_early(const Engine *engine)
{
    return engine->is_hurried ||
           engine_queued_bytes(engine) >= EARLY_WRITE_SHARE(engine->options.memory_bytes);
}

static bool has_room_aside(const Engine *engine)
{
    return line_size(engine->line).bytes[LINE_ASIDE] < ASIDE_SHARE(engine->options.memory_bytes);
}

static bool has_room_to_wait(const Engine *engine)
{
    return line_size(engine->line).bytes[LINE_ASIDE] < WAITING_SHARE(engine->options.memory_bytes);
}

static int64_t checkpoint_due_us(const Engine *engine)
{
    if (engine->batches_out[LANE_PROMPT])
        return NEVER;
    if (!engine->may_be_behind)
        return engine->last_prompt_us + CLAIM_CHECK_US;
    return engine->last_prompt_us + (engine->is_hurried ? 0 : CHECKPOINT_DELAY_US);
}

static int64_t keys_due_us(const Engine *engine, Lane lane)
{
    int64_t due_us = queue_next_due(engine->queue, lane);
    if (lane == LANE_ISOLATE && !has_room_aside(engine))
        return NEVER;
    return lane == LANE_PROMPT && due_us != NEVER && writes_early(engine) ? 0 : due_us;
}

static LinePart part_of(Lane lane)
{
    return lane == LANE_PROMPT ? LINE_FRESH : LINE_ASIDE;
}

static int64_t run_due_us(const Engine *engine, Lane lane)
{
    if (lane != LANE_PROMPT && lane != LANE_ISOLATE)
        return NEVER;
    int64_t due_us = line_next_due(engine->line, part_of(lane));
    bool is_early =
        lane == LANE_PROMPT && due_us != NEVER && (writes_early(engine) || engine_is_full(engine));
    return is_early ? 0 : due_us;
}

int64_t engine_next_due(const Engine *engine, Lane lane)
{
    int64_t due_us = MIN(keys_due_us(engine, lane), run_due_us(engine, lane));
    if (lane == LANE_PROMPT)
        due_us = MIN(due_us, checkpoint_due_us(engine));
    return MAX(due_us, engine->next_tick_us[lane]);
}

static LockMode first_lock_mode(const Engine *engine, Lane lane, int64_t now_us)
{
    const LockPolicy *policy = &engine->plan->method->locks;
    if (lane != LANE_PROMPT)
        return LOCK_SKIP;
    return now_us < engine->contended_until_us ? policy->contended : policy->calm;
}

/* A prompt batch also stores each base that has moved, or else checks one partition's claim. */
static void attach_checkpoints(const Engine *engine, Batch *batch)
{
    bool is_prompt = batch->lane == LANE_PROMPT;
    bool needs_any = is_prompt && !batch_writes_events(batch) && !engine_any_is_behind(engine);
    g_array_set_size(batch->partitions, engine->partitions->len);
    for (int32_t i = 0; i < (int32_t)engine->partitions->len; i++) {
        const Progress *progress = progress_of(engine, i);
        if (!progress)
            continue;
        BatchPartition *partition = &g_array_index(batch->partitions, BatchPartition, i);
        partition->checkpoint = progress->stored;
        partition->checkpoint.base = progress_base(progress);
        partition->must_be_stored = needs_any || (is_prompt && is_behind(progress));
        needs_any = false;
    }
}

static int64_t next_open(const Engine *engine, int32_t partition, int64_t offset)
{
    const Progress *progress = progress_of(engine, partition);
    int64_t next = progress ? offset_set_next(progress->open, offset) : -1;
    return next < 0 ? INT64_MAX : next;
}

/* A horizon is the partition's first unfinished event that is not in the run. With no room aside,
 * that one may be waiting for the run's events to leave, so then they must not wait for it. */
static void attach_horizons(const Engine *engine, Batch *batch)
{
    bool is_crowded = batch->lane == LANE_ISOLATE && !has_room_to_wait(engine);
    BatchPartition *partitions = (BatchPartition *)batch->partitions->data;
    for (int32_t i = 0; i < (int32_t)batch->partitions->len; i++)
        partitions[i].horizon = is_crowded ? INT64_MAX : next_open(engine, i, 0);
    for (guint i = 0; i < batch->events->len; i++) {
        const Message *message = &((const RunEvent *)batch->events->pdata[i])->message;
        if (message->offset == partitions[message->partition].horizon)
            partitions[message->partition].horizon =
                next_open(engine, message->partition, message->offset + 1);
    }
}

static void take_run(Engine *engine, Batch *batch, Moment moment)
{
    batch->kind = BATCH_OF_EVENTS;
    batch->events = line_take(engine->line, part_of(batch->lane), moment);
    for (guint i = 0; i < batch->events->len; i++) {
        const RunEvent *event = batch->events->pdata[i];
        engine->tally.retries += event->is_due && event->retries.setback != STORE_OK;
    }
}

/* Under a backlog a batch spans several transactions. Sorted together, their rows lie close in the
 * table and its index, so PostgreSQL visits far fewer pages. The other writers get their share. */
static size_t most_keys(const Engine *engine, Lane lane)
{
    size_t rows = engine->options.batch_rows;
    size_t share =
        lane == LANE_PROMPT ? queue_size(engine->queue).keys / (engine->options.writers + 1) : 0;
    return CLAMP(share, rows, rows * MOST_TRANSACTIONS_PER_BATCH);
}

/* The latest time at which a key may be due, to be taken now. */
static int64_t reach_us(const Engine *engine, Lane lane, int64_t now_us)
{
    if (lane != LANE_PROMPT)
        return now_us;
    return writes_early(engine) ? NEVER : now_us + EARLY_SHARE(engine->plan->spec->window_us);
}

/* Returns whether the batch filled up. */
static bool take_keys(Engine *engine, Batch *batch, Moment moment)
{
    int64_t due_us = reach_us(engine, batch->lane, moment.now_us);
    size_t most = most_keys(engine, batch->lane);
    /* Room for all at once, instead of copies at each doubling. */
    g_array_set_size(batch->items, (guint)MIN(most, queue_size(engine->queue).keys));
    g_array_set_size(batch->items, 0);
    for (size_t bytes = 0; bytes < batch->memory_bytes * (most / batch->transaction_rows);) {
        if (batch->items->len == most)
            return true;
        Entry *entry = queue_take(engine->queue, batch->lane, due_us);
        if (!entry)
            return false;
        if (line_bytes_aside(engine->line, entry_key(entry))) {
            retry_divert(engine->plan, engine->queue, entry, STORE_OK, moment);
            due_us = reach_us(engine, batch->lane, moment.now_us); /* that took memory */
            continue;
        }
        Item item = retry_prepare(engine->queue, entry);
        g_array_append_val(batch->items, item);
        bytes += item.step_bytes;
    }
    return true;
}

/* No one key may take more room aside than one batch, or it would keep the others out. Returns
 * whether the batch filled up. */
static bool take_rereads(Engine *engine, Batch *batch, Moment moment)
{
    batch->kind = BATCH_TO_REREAD;
    for (size_t bytes = 0; bytes < batch->memory_bytes;) {
        Entry *entry = queue_take(engine->queue, batch->lane, moment.now_us);
        if (!entry)
            return false;
        size_t aside = line_bytes_aside(engine->line, entry_key(entry));
        Item item = retry_prepare(engine->queue, entry);
        bool will_wait = aside || setback_may_pass(item.retries.setback);
        if (aside >= batch->memory_bytes || (will_wait && !has_room_to_wait(engine))) {
            retry_postpone(engine->plan, engine->queue, entry, engine->jitter, moment);
            continue;
        }
        size_t each = run_event_estimate(engine->plan, item.change->longest_message);
        item.events = CLAMP((batch->memory_bytes - MAX(aside, bytes)) / each, 1, item.events);
        g_array_append_val(batch->items, item);
        bytes += item.events * each;
    }
    return true;
}

/* Returns whether more may be due. */
static bool fill(Engine *engine, Batch *batch, Moment moment)
{
    Lane lane = batch->lane;
    bool takes_run = run_due_us(engine, lane) <= moment.now_us;
    bool has_keys = keys_due_us(engine, lane) <= moment.now_us;
    bool is_full = false;
    if (has_keys && (engine->keys_go_next[lane] || !takes_run))
        is_full = lane == LANE_ISOLATE ? take_rereads(engine, batch, moment)
                                       : take_keys(engine, batch, moment);
    takes_run &= batch->items->len == 0;
    if (takes_run)
        take_run(engine, batch, moment);
    engine->keys_go_next[lane] = takes_run;
    return is_full || batch->kind == BATCH_TO_REREAD || (takes_run && lane == LANE_PROMPT);
}

static bool has_checkpoint_work(Engine *engine, int64_t now_us)
{
    if (now_us < checkpoint_due_us(engine))
        return false;
    engine->may_be_behind = engine_any_is_behind(engine);
    return now_us >= checkpoint_due_us(engine);
}

static void add_errand(Engine *engine, const Batch *batch, int64_t now_us)
{
    Errand errand = {batch, now_us};
    if (batch->items->len) {
        const Item *item = &g_array_index(batch->items, Item, 0);
        errand.key = item->key;
        errand.at = item->change->positions.first;
    } else if (batch->events) {
        const RunEvent *event = batch->events->pdata[0];
        errand.key = event->step ? &event->key : NULL;
        errand.at = (Position){event->message.partition, event->message.offset};
    }
    g_array_append_val(engine->errands, errand);
    engine->batches_out[batch->lane]++;
}

Batch *engine_take(Engine *engine, Lane lane, int64_t now_us)
{
    if (now_us < engine_next_due(engine, lane))
        return NULL;
    Batch *batch = batch_new(engine->plan, engine->ties);
    batch->lane = lane;
    batch->claim = engine->options.claim;
    batch->lock = first_lock_mode(engine, lane, now_us);
    batch->row_bytes = engine->row_bytes;
    batch->transaction_rows = engine->options.batch_rows;
    batch->memory_bytes = BATCH_SHARE(engine->options.memory_bytes);

    bool more_is_due = fill(engine, batch, moment_at(engine, now_us));
    bool has_events = batch->items->len || batch->events;
    if (!has_events && !(lane == LANE_PROMPT && has_checkpoint_work(engine, now_us))) {
        batch_free(batch);
        return NULL;
    }

    attach_checkpoints(engine, batch);
    if (batch->events)
        attach_horizons(engine, batch);
    if (!more_is_due && !engine->is_hurried && has_events)
        engine->next_tick_us[lane] =
            now_us + MIN(engine->plan->spec->window_us / 4, LONGEST_TICK_US);
    if (lane == LANE_PROMPT)
        engine->last_prompt_us = now_us;
    else
        engine->tally.retries += batch->items->len;
    add_errand(engine, batch, now_us);
    return batch;
}

static void remove_errand(Engine *engine, const Batch *batch)
{
    guint index = 0;
    while (g_array_index(engine->errands, Errand, index).batch != batch)
        index++;
    g_array_remove_index(engine->errands, index);
    engine->batches_out[batch->lane]--;
}

static void excuse_outages(Engine *engine, const Batch *batch, int64_t now_us)
{
    int64_t outage_us = engine->stall.reason ? NEVER : batch->outage_us;
    if (outage_us || batch->stall.reason) {
        /* Several writers sit through the same one. */
        engine->excused_us += MIN(outage_us, now_us - engine->last_excused_us);
        engine->last_excused_us = now_us;
    }
}

/* A stall is over when no key is in trouble, or none has met it for longer than they back off. */
static void follow_stall(Engine *engine, const Batch *batch, int64_t now_us)
{
    if (batch->stall.reason) {
        if (!engine->stall.reason)
            engine->stalled_since_us = now_us;
        engine->last_stall_us = now_us;
        refusal_copy(&engine->stall, &batch->stall);
    } else if (engine->stall.reason && (now_us - engine->last_stall_us >= STALL_MEMORY_US ||
                                        engine_state(engine).queue.troubled_keys == 0)) {
        refusal_clear(&engine->stall);
    }
}

static void settle_keys(Engine *engine, const Batch *batch, Moment moment)
{
    for (guint i = 0; i < batch->items->len; i++) {
        const Item *item = &g_array_index(batch->items, Item, i);
        if (i + PREFETCH_DISTANCE < batch->items->len)
            queue_prefetch(engine->queue, item[PREFETCH_DISTANCE].entry);
        retry_settle(engine->plan, engine->queue, item, engine->jitter, moment);
    }
}

static void settle_rereads(Engine *engine, Batch *batch, Moment moment)
{
    g_autoptr(GPtrArray) events = g_steal_pointer(&batch->events);
    guint next = 0;
    for (guint i = 0; i < batch->items->len; i++) {
        const Item *item = &g_array_index(batch->items, Item, i);
        for (uint64_t j = 0; j < item->events; j++)
            line_add_aside(engine->line, events->pdata[next++],
                           retry_failing_since(engine->queue, item->entry, j, moment));
        retry_hand_over(engine->queue, item, moment);
    }
}

static void settle_events(Engine *engine, Batch *batch, Moment moment)
{
    if (batch->kind == BATCH_OF_KEYS)
        settle_keys(engine, batch, moment);
    else if (batch->kind == BATCH_TO_REREAD)
        settle_rereads(engine, batch, moment);
    else
        line_settle(engine->line, part_of(batch->lane), g_steal_pointer(&batch->events), moment,
                    engine->jitter);
}

void engine_settle(Engine *engine, Batch *batch, int64_t now_us)
{
    remove_errand(engine, batch);
    excuse_outages(engine, batch, now_us);
    engine->row_bytes = batch->row_bytes;
    for (guint i = 0; i < batch->committed->len; i++) {
        const Advance *advance = &g_array_index(batch->committed, Advance, i);
        Progress *progress = progress_of(engine, advance->checkpoint.partition);
        offset_set_subtract(progress->open, advance->finished);
        progress->stored.base = MAX(progress->stored.base, advance->checkpoint.base);
    }
    if (batch->result == BATCH_OK)
        settle_events(engine, batch, moment_at(engine, now_us));
    follow_stall(engine, batch, now_us);
    if (batch->tally.conflicts && batch->lane == LANE_PROMPT)
        engine->contended_until_us = now_us + CONTENDED_US;
    tally_add(&engine->tally, &batch->tally);
    engine->may_be_behind = true;
    batch_free(batch);
}
