#include "lib/engine.h"

#include "lib/prefetch.h"
#include "lib/queue/retry.h"

/* Keys that fall due within one tick share a transaction. */
#define LONGEST_TICK_US (10 * G_TIME_SPAN_MILLISECOND)
/* With no rows to write, a base that has moved is stored this soon, and our claim is checked
 * this often. */
#define CHECKPOINT_DELAY_US (250 * G_TIME_SPAN_MILLISECOND)
#define CLAIM_CHECK_US (5 * G_TIME_SPAN_SECOND)
/* After an unlocked write met a rival, rows are locked as they are read for this long. */
#define CONTENDED_US G_TIME_SPAN_SECOND

/* Parts of the memory budget. A batch is copied twice on its way to the database. */
#define QUEUE_SHARE(bytes) ((bytes) / 4 * 3)
#define EARLY_WRITE_SHARE(bytes) ((bytes) / 2)
#define BATCH_SHARE(bytes) ((bytes) / 32)
#define CHANGE_SHARE(bytes) ((bytes) / 128)

enum {
    MOST_TRANSACTIONS_PER_BATCH = 8,
    LARGE_MESSAGE_BYTES = 16 << 10,
    FIRST_GUESS_ROW_BYTES = 64 << 10,
};

struct Engine {
    const Plan *plan;
    EngineOptions options;
    Decoder *decoder;
    Refusal refusal;
    Halt halt;
    Queue *queue;
    GRand *jitter;
    GPtrArray *partitions; /* of Progress or NULL, by number */
    Tally tally;

    /* Messages that could not be decoded. One batch of them at a time keeps them in order. */
    GArray *letters; /* of Single */
    size_t letter_bytes;
    bool is_writing_letters;

    size_t batches_out[LANES];
    int64_t next_tick_us[LANES];
    int64_t last_prompt_us;
    int64_t contended_until_us;
    size_t row_bytes;
    /* Outages count towards no retry limit. */
    int64_t excused_us;
    int64_t last_excused_us;
    bool may_be_behind; /* a base may have moved since it was stored */
    bool is_hurried;
};

Engine *engine_new(const Plan *plan, EngineOptions options)
{
    Engine *engine = g_new0(Engine, 1);
    engine->plan = plan;
    engine->options = options;
    engine->row_bytes = plan->reads_documents ? FIRST_GUESS_ROW_BYTES : 0;
    engine->decoder = decoder_new(plan, options.listener);
    engine->queue = queue_new(plan, CHANGE_SHARE(options.memory_bytes));
    engine->jitter = g_rand_new_with_seed(options.seed);
    engine->partitions = g_ptr_array_new_with_free_func((GDestroyNotify)progress_free);
    engine->letters = g_array_new(false, false, sizeof(Single));
    return engine;
}

void engine_free(Engine *engine)
{
    for (guint i = 0; i < engine->letters->len; i++)
        single_clear(engine->plan, &g_array_index(engine->letters, Single, i));
    g_array_unref(engine->letters);
    g_ptr_array_unref(engine->partitions);
    g_rand_free(engine->jitter);
    queue_free(engine->queue);
    refusal_clear(&engine->refusal);
    refusal_clear(&engine->halt.cause);
    decoder_free(engine->decoder);
    g_free(engine);
}

static Progress *progress_of(const Engine *engine, int32_t partition)
{
    return (guint)partition < engine->partitions->len ? engine->partitions->pdata[partition] : NULL;
}

const Progress *engine_progress(const Engine *engine, int32_t partition)
{
    return progress_of(engine, partition);
}

void engine_add_partition(Engine *engine, const Checkpoint *checkpoint, OffsetSet *finished)
{
    g_assert(!progress_of(engine, checkpoint->partition));
    if ((guint)checkpoint->partition >= engine->partitions->len)
        g_ptr_array_set_size(engine->partitions, checkpoint->partition + 1);
    engine->partitions->pdata[checkpoint->partition] = progress_new(checkpoint, finished);
}

static void keep_as_letter(Engine *engine, const Message *message)
{
    Single letter = {.message = message_copy(message), .refusal = engine->refusal};
    engine->refusal = (Refusal){0};
    g_array_append_val(engine->letters, letter);
    engine->letter_bytes += SINGLE_OVERHEAD_BYTES + message->key_length + message->value_length;
}

/* Returns whether the message is an event to queue. */
static bool decode(Engine *engine, Progress *progress, const Message *message, Event *events,
                   size_t place)
{
    Decoded decoded =
        decoder_decode_at(engine->decoder, place, message, &events[place], &engine->refusal);
    engine->tally.events += decoded != DECODED_UNFIT;
    switch (decoded) {
    case DECODED_UNMATCHED:
        engine->tally.skipped[SKIPPED_UNMATCHED]++;
        return false;
    case DECODED_IGNORED_TOMBSTONE:
        engine->tally.skipped[SKIPPED_TOMBSTONE]++;
        return false;
    case DECODED_REFUSED:
        keep_as_letter(engine, message);
        break;
    case DECODED_UNFIT: /* it stays open, so that no base passes it */
        engine->halt = (Halt){HALT_UNFIT, {message->partition, message->offset}, engine->refusal};
        engine->refusal = (Refusal){0};
        break;
    case DECODED_EVENT:
        break;
    }
    offset_set_add(progress->open, message->offset);
    return decoded == DECODED_EVENT;
}

void engine_feed(Engine *engine, const Message *messages, size_t count, int64_t now_us)
{
    engine->may_be_behind = true;
    Event events[DECODER_PLACES];
    size_t decoded = 0;
    for (size_t i = 0; i < count && !engine->halt.kind; i++) {
        const Message *message = &messages[i];
        Progress *progress = progress_of(engine, message->partition);
        RecordAge age = progress ? progress_read(progress, message) : RECORD_FINISHED;
        if (age == RECORD_REWRITTEN)
            engine->halt = (Halt){HALT_REWRITTEN, {message->partition, message->offset}};
        /* Large events all use the first place, so that only one keeps large buffers. */
        if (decoded == DECODER_PLACES ||
            message->key_length + message->value_length > LARGE_MESSAGE_BYTES) {
            queue_add(engine->queue, events, decoded, now_us);
            decoded = 0;
        }
        if (age == RECORD_NEW)
            decoded += decode(engine, progress, message, events, decoded);
    }
    queue_add(engine->queue, events, decoded, now_us);
}

void engine_reach(Engine *engine, int32_t partition, int64_t offset)
{
    Progress *progress = progress_of(engine, partition);
    if (!progress || engine->halt.kind)
        return;
    engine->may_be_behind |= offset > progress->next_offset;
    if (!progress_reach(progress, offset))
        engine->halt = (Halt){HALT_REWRITTEN, {partition, offset}};
}

const Halt *engine_halt(const Engine *engine)
{
    return &engine->halt;
}

static size_t queued_bytes(const Engine *engine)
{
    size_t bytes = queue_size(engine->queue).bytes + engine->letter_bytes;
    for (int32_t i = 0; i < (int32_t)engine->partitions->len; i++)
        if (progress_of(engine, i))
            bytes += offset_set_bytes(progress_of(engine, i)->open);
    return bytes;
}

bool engine_is_full(const Engine *engine)
{
    size_t budget = engine->options.memory_bytes;
    return engine->letter_bytes >= BATCH_SHARE(budget) ||
           queued_bytes(engine) >= QUEUE_SHARE(budget);
}

void engine_hurry(Engine *engine)
{
    engine->is_hurried = true;
}

static bool writes_early(const Engine *engine)
{
    return engine->is_hurried ||
           queued_bytes(engine) >= EARLY_WRITE_SHARE(engine->options.memory_bytes);
}

static bool has_letters_to_write(const Engine *engine)
{
    return engine->letters->len && !engine->is_writing_letters;
}

static int64_t checkpoint_due_us(const Engine *engine)
{
    if (engine->batches_out[LANE_PROMPT])
        return NEVER;
    if (!engine->may_be_behind)
        return engine->last_prompt_us + CLAIM_CHECK_US;
    return engine->last_prompt_us + (engine->is_hurried ? 0 : CHECKPOINT_DELAY_US);
}

int64_t engine_next_due(const Engine *engine, Lane lane)
{
    int64_t due_us = queue_next_due(engine->queue, lane);
    if (lane == LANE_PROMPT) {
        if (has_letters_to_write(engine) || (due_us != NEVER && writes_early(engine)))
            due_us = 0;
        due_us = MIN(due_us, checkpoint_due_us(engine));
    }
    return MAX(due_us, engine->next_tick_us[lane]);
}

static bool is_behind(const Progress *progress)
{
    return progress && progress_base(progress) > progress->stored.base;
}

static bool any_is_behind(const Engine *engine)
{
    for (int32_t i = 0; i < (int32_t)engine->partitions->len; i++)
        if (is_behind(progress_of(engine, i)))
            return true;
    return false;
}

static LockMode first_lock_mode(const Engine *engine, Lane lane, int64_t now_us)
{
    Strategy strategy = engine->plan->strategy;
    if (lane == LANE_PROMPT && strategy == STRATEGY_PESSIMISTIC)
        return LOCK_BRIEFLY;
    if (lane == LANE_PROMPT && strategy == STRATEGY_OPTIMISTIC &&
        now_us >= engine->contended_until_us)
        return LOCK_NONE;
    return LOCK_SKIP;
}

/* A prompt batch also stores each base that has moved, or else checks one partition's claim. */
static void attach_checkpoints(const Engine *engine, Batch *batch)
{
    bool is_prompt = batch->lane == LANE_PROMPT;
    bool needs_any = batch->items->len == 0 && !any_is_behind(engine);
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

static void take_letters(Engine *engine, Batch *batch)
{
    gsize count = 0;
    Item item = {.singles = g_array_steal(engine->letters, &count)};
    item.events = item.single_count = count;
    g_array_append_val(batch->items, item);
    engine->letter_bytes = 0;
    engine->is_writing_letters = true;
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

/* Returns whether the batch filled up. */
static bool take_keys(Engine *engine, Batch *batch, int64_t now_us)
{
    int64_t due_us = batch->lane == LANE_PROMPT && writes_early(engine) ? NEVER : now_us;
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
        Item item = retry_prepare(engine->plan, engine->queue, entry, now_us - engine->excused_us);
        item.step_bytes = item.change->step_bytes;
        g_array_append_val(batch->items, item);
        bytes += item.step_bytes;
    }
    return true;
}

static bool has_checkpoint_work(Engine *engine, int64_t now_us)
{
    if (now_us < checkpoint_due_us(engine))
        return false;
    engine->may_be_behind = any_is_behind(engine);
    return now_us >= checkpoint_due_us(engine);
}

Batch *engine_take(Engine *engine, Lane lane, int64_t now_us)
{
    if (now_us < engine_next_due(engine, lane))
        return NULL;
    Batch *batch = batch_new(engine->plan);
    batch->lane = lane;
    batch->claim = engine->options.claim;
    batch->lock = first_lock_mode(engine, lane, now_us);
    batch->row_bytes = engine->row_bytes;
    batch->transaction_rows = engine->options.batch_rows;
    batch->memory_bytes = BATCH_SHARE(engine->options.memory_bytes);

    bool more_is_due = true;
    if (lane == LANE_PROMPT && has_letters_to_write(engine))
        take_letters(engine, batch);
    else
        more_is_due = take_keys(engine, batch, now_us);
    if (batch->items->len == 0 && !(lane == LANE_PROMPT && has_checkpoint_work(engine, now_us))) {
        batch_free(batch);
        return NULL;
    }

    attach_checkpoints(engine, batch);
    if (!more_is_due && !engine->is_hurried && batch->items->len)
        engine->next_tick_us[lane] =
            now_us + MIN(engine->plan->spec->window_us / 4, LONGEST_TICK_US);
    if (lane == LANE_PROMPT)
        engine->last_prompt_us = now_us;
    else
        engine->tally.retries += batch->items->len;
    engine->batches_out[lane]++;
    return batch;
}

void engine_settle(Engine *engine, Batch *batch, int64_t now_us)
{
    if (batch->outage_us) {
        /* Several writers sit through the same one. */
        engine->excused_us += MIN(batch->outage_us, now_us - engine->last_excused_us);
        engine->last_excused_us = now_us;
    }
    engine->row_bytes = batch->row_bytes;
    for (guint i = 0; i < batch->committed->len; i++) {
        const Advance *advance = &g_array_index(batch->committed, Advance, i);
        Progress *progress = progress_of(engine, advance->checkpoint.partition);
        offset_set_subtract(progress->open, advance->finished);
        progress->stored.base = MAX(progress->stored.base, advance->checkpoint.base);
    }
    for (guint i = 0; i < batch->items->len && batch->result == BATCH_OK; i++) {
        const Item *item = &g_array_index(batch->items, Item, i);
        if (i + PREFETCH_DISTANCE < batch->items->len && item[PREFETCH_DISTANCE].entry)
            queue_prefetch(engine->queue, item[PREFETCH_DISTANCE].entry);
        if (item->entry)
            retry_settle(engine->plan, engine->queue, item, engine->jitter, now_us,
                         now_us - engine->excused_us);
        else
            engine->is_writing_letters = false;
    }
    if (batch->tally.conflicts && batch->lane == LANE_PROMPT)
        engine->contended_until_us = now_us + CONTENDED_US;
    tally_add(&engine->tally, &batch->tally);
    engine->batches_out[batch->lane]--;
    engine->may_be_behind = true;
    batch_free(batch);
}

EngineState engine_state(const Engine *engine)
{
    EngineState state = {.queue = queue_size(engine->queue)};
    state.queue.bytes = queued_bytes(engine);
    state.is_writing = state.queue.keys > state.queue.troubled_keys || engine->letters->len ||
                       engine->batches_out[LANE_PROMPT] || any_is_behind(engine);
    state.is_finished = !state.is_writing && state.queue.keys == 0 && !engine->halt.kind;
    return state;
}

Tally engine_take_tally(Engine *engine)
{
    Tally tally = engine->tally;
    engine->tally = (Tally){0};
    return tally;
}
