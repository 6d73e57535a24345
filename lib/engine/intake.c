/* From messages to the queue, or to the line. */
#include "lib/engine/parts.h"

enum {
    LARGE_MESSAGE_BYTES = 16 << 10
};

/* Tied rows are valid only in log order, so their events are not folded by key. */
static bool folds_keys(const Engine *engine)
{
    return !ties_exist(engine->ties);
}

static void add_to_line(Engine *engine, RunEvent *event, int64_t now_us)
{
    line_add_fresh(engine->line, event,
                   now_us + (folds_keys(engine) ? 0 : engine->plan->spec->window_us));
}

/* Returns whether the message is an event to queue. */
static bool decode(Engine *engine, const Message *message, Event *events, size_t place,
                   int64_t now_us)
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
        add_to_line(engine, run_event_new_rowless(message, &engine->refusal), now_us);
        break;
    case DECODED_UNFIT: /* it stays open, so that no base passes it */
        engine->halt = (Halt){HALT_UNFIT, {message->partition, message->offset}};
        refusal_copy(&engine->halt.cause, &engine->refusal);
        break;
    case DECODED_EVENT:
        if (!folds_keys(engine))
            add_to_line(engine, run_event_new(engine->plan, engine->ties, &events[place]), now_us);
        break;
    }
    offset_set_add(progress_of(engine, message->partition)->open, message->offset);
    return decoded == DECODED_EVENT && folds_keys(engine);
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
            decoded += decode(engine, message, events, decoded, now_us);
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

bool engine_is_full(const Engine *engine)
{
    size_t budget = engine->options.memory_bytes;
    return line_size(engine->line).waiting_bytes >= BATCH_SHARE(budget) ||
           engine_queued_bytes(engine) >= QUEUE_SHARE(budget);
}

/* Where keys are folded, what finds no room aside stays in the log. */
bool engine_is_jammed(const Engine *engine, int32_t partition)
{
    size_t aside = line_size(engine->line).bytes[LINE_ASIDE];
    return !folds_keys(engine) && aside >= ASIDE_SHARE(engine->options.memory_bytes) &&
           line_partition_bytes_aside(engine->line, partition) >=
               aside / engine->partitions->len / 2;
}
