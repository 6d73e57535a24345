#include "lib/engine/parts.h"
#include "lib/queue/retry.h"

/* A key is held up once it has been failing for this many windows, within these limits. */
#define WINDOWS_BEFORE_HOLDUP 3
#define SOONEST_HOLDUP_US (2 * G_TIME_SPAN_SECOND)
#define LATEST_HOLDUP_US (10 * G_TIME_SPAN_SECOND)
/* Shorter locks on a table are routine, and so are shorter writes under a backlog. */
#define LONG_STALL_US G_TIME_SPAN_SECOND
#define LONG_WRITE_US (10 * G_TIME_SPAN_SECOND)

enum {
    FIRST_GUESS_ROW_BYTES = 64 << 10
};

Engine *engine_new(const Plan *plan, EngineOptions options)
{
    Engine *engine = g_new0(Engine, 1);
    engine->plan = plan;
    engine->ties = ties_new(plan);
    engine->options = options;
    engine->row_bytes = plan->reads_documents ? FIRST_GUESS_ROW_BYTES : 0;
    engine->decoder = decoder_new(plan);
    engine->queue = queue_new(plan, CHANGE_SHARE(options.memory_bytes));
    engine->line = line_new(plan, engine->ties);
    engine->jitter = g_rand_new_with_seed(options.seed);
    engine->partitions = g_ptr_array_new_with_free_func((GDestroyNotify)progress_free);
    engine->errands = g_array_new(false, false, sizeof(Errand));
    return engine;
}

void engine_free(Engine *engine)
{
    g_assert(engine->errands->len == 0);
    g_array_unref(engine->errands);
    g_ptr_array_unref(engine->partitions);
    g_rand_free(engine->jitter);
    line_free(engine->line);
    queue_free(engine->queue);
    refusal_clear(&engine->refusal);
    refusal_clear(&engine->halt.cause);
    refusal_clear(&engine->stall);
    decoder_free(engine->decoder);
    ties_free(engine->ties);
    g_free(engine);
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

bool engine_any_is_behind(const Engine *engine)
{
    for (int32_t i = 0; i < (int32_t)engine->partitions->len; i++)
        if (is_behind(progress_of(engine, i)))
            return true;
    return false;
}

size_t engine_queued_bytes(const Engine *engine)
{
    LineSize line = line_size(engine->line);
    size_t bytes =
        queue_size(engine->queue).bytes + line.bytes[LINE_FRESH] + line.bytes[LINE_ASIDE];
    for (int32_t i = 0; i < (int32_t)engine->partitions->len; i++)
        if (progress_of(engine, i))
            bytes += offset_set_bytes(progress_of(engine, i)->open);
    return bytes;
}

EngineState engine_state(const Engine *engine)
{
    QueueSize queue = queue_size(engine->queue);
    LineSize line = line_size(engine->line);
    EngineState state = {
        .queue = {queue.keys + line.keys, queue.troubled_keys + line.keys_aside,
                  engine_queued_bytes(engine),
                  message_earlier_ms(queue.oldest_timestamp_ms, line.oldest_timestamp_ms)},
        .is_writing = queue.keys > queue.troubled_keys || line.bytes[LINE_FRESH] ||
                      engine->batches_out[LANE_PROMPT] || engine_any_is_behind(engine),
    };
    state.is_finished =
        !state.is_writing && queue.keys == 0 && !line.bytes[LINE_ASIDE] && !engine->halt.kind;
    return state;
}

const char *engine_stall(const Engine *engine, int64_t now_us)
{
    return now_us - engine->stalled_since_us >= LONG_STALL_US ? engine->stall.reason : NULL;
}

/* Until a write ends, it is not known which of its keys is at fault. */
static char *describe_long_write(const Engine *engine, int64_t now_us)
{
    for (guint i = 0; i < engine->errands->len; i++) {
        const Errand *errand = &g_array_index(engine->errands, Errand, i);
        if (errand->key && now_us - errand->taken_us >= LONG_WRITE_US)
            return holdup_new(engine->plan, errand->key, errand->at,
                              errand->batch->kind == BATCH_TO_REREAD
                                  ? "reading its events from Kafka again is taking long"
                                  : "the write of its batch is taking long",
                              errand->taken_us)
                .text;
    }
    return NULL;
}

char *engine_describe_holdup(const Engine *engine, int64_t now_us)
{
    g_auto(Holdup) queued = retry_holdup(engine->plan, engine->queue);
    const Holdup *longest = line_holdup(engine->line);
    if (!longest->text || (queued.text && queued.since_us < longest->since_us))
        longest = &queued;
    int64_t limit_us = CLAMP(WINDOWS_BEFORE_HOLDUP * engine->plan->spec->window_us,
                             SOONEST_HOLDUP_US, LATEST_HOLDUP_US);
    if (!longest->text || now_us - engine->excused_us - longest->since_us < limit_us)
        return describe_long_write(engine, now_us);
    bool has_paused = engine_queued_bytes(engine) >= QUEUE_SHARE(engine->options.memory_bytes);
    return g_strconcat(longest->text, has_paused ? "; memory is full, so reading has paused" : NULL,
                       NULL);
}

Tally engine_take_tally(Engine *engine)
{
    Tally tally = engine->tally;
    engine->tally = (Tally){0};
    return tally;
}

void engine_take_counts(Engine *engine, CountListener listener)
{
    decoder_take_counts(engine->decoder, listener);
}
