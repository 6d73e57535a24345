#include "daemon/run/writers.h"

#include "daemon/kafka/rereader.h"
#include "daemon/postgres/checkpoints.h"
#include "daemon/thread.h"

#include <poll.h>

#define IDLE_CONNECTION_US (30 * G_TIME_SPAN_SECOND)

/* Two that wait let a busy row through while another stays held. */
static const Lane lanes_for_trouble[] = {LANE_RETRY, LANE_WAIT, LANE_WAIT, LANE_ISOLATE};

typedef struct {
    Writers *all;
    Lane lane;
    bool is_busy;
    Thread *thread; /* NULL until it is needed */
    Bell wake;
    _Atomic(Batch *) to_write;
    _Atomic(Batch *) written;
    int64_t duration_us;
} Writer;

struct Writers {
    const Target *target;
    char *label;
    size_t memory_bytes;
    Bell *wake;
    Bell cancel;
    size_t count;
    Writer each[];
};

static void write_batches(void *argument)
{
    Writer *writer = argument;
    Writers *all = writer->all;
    const PipelineSettings *pipeline = all->target->pipeline;
    g_autoptr(Db) db = db_new(&pipeline->settings->database, all->label, &all->cancel);
    CheckpointLedger ledger = checkpoints_ledger(pipeline);
    g_autoptr(Store) store = store_new(db, all->target, all->target->plan, &ledger.ledger);
    Log *log = rereader_new(pipeline, all->memory_bytes, &all->cancel);

    int64_t rest_us = NEVER;
    for (bool is_last_round = false; !is_last_round;) {
        bell_wait(&all->cancel, writer->wake.fd, POLLIN, rest_us);
        bell_silence(&writer->wake);
        is_last_round = bell_is_rung(&all->cancel);
        Batch *batch = atomic_exchange(&writer->to_write, NULL);
        int64_t start_us = g_get_monotonic_time();
        if (batch) {
            batch_write(batch, store, log);
            batch->outage_us = db_take_silence_us(db);
            writer->duration_us = g_get_monotonic_time() - start_us;
            rest_us = start_us + writer->duration_us + IDLE_CONNECTION_US;
            writer->written = batch;
            bell_ring(all->wake);
        } else if (start_us >= rest_us) {
            db_disconnect(db);
            rereader_rest(log);
            rest_us = NEVER;
        }
    }
    rereader_free(log);
}

Writers *writers_new(const Target *target, int64_t claim, size_t memory_bytes, Bell *wake,
                     GError **error)
{
    size_t prompt = (size_t)target->pipeline->writers;
    size_t count = prompt + G_N_ELEMENTS(lanes_for_trouble);
    Writers *writers = g_malloc0(sizeof *writers + count * sizeof(Writer));
    writers->count = count;
    for (size_t i = 0; i < count; i++)
        writers->each[i].lane = i < prompt ? LANE_PROMPT : lanes_for_trouble[i - prompt];
    writers->target = target;
    writers->label = checkpoints_label(target->pipeline->name, claim);
    writers->memory_bytes = memory_bytes;
    writers->wake = wake;
    if (!bell_init(&writers->cancel, error))
        g_clear_pointer(&writers, writers_free);
    return writers;
}

void writers_cancel(Writers *writers)
{
    bell_ring(&writers->cancel);
    for (Writer *writer = writers->each; writer < writers->each + writers->count; writer++) {
        if (writer->thread) {
            thread_join(writer->thread);
            bell_clear(&writer->wake);
        }
    }
}

void writers_free(Writers *writers)
{
    bell_clear(&writers->cancel);
    g_free(writers->label);
    g_free(writers);
}

/* The first that is free, so that a light load keeps to one connection. */
static size_t find_free(const Writers *writers, Lane lane)
{
    size_t index = 0;
    while (index < writers->count &&
           (writers->each[index].lane != lane || writers->each[index].is_busy))
        index++;
    return index;
}

bool writers_have_room(const Writers *writers, Lane lane)
{
    return find_free(writers, lane) < writers->count;
}

static bool start(Writers *writers, Writer *writer, GError **error)
{
    writer->all = writers;
    if (bell_init(&writer->wake, error))
        writer->thread = thread_start("writer", write_batches, writer, error);
    if (!writer->thread)
        bell_clear(&writer->wake);
    return writer->thread != NULL;
}

void writers_submit(Writers *writers, Batch *batch)
{
    size_t index = find_free(writers, batch->lane);
    g_assert(index < writers->count);
    Writer *writer = &writers->each[index];
    writer->is_busy = true;
    g_autoptr(GError) error = NULL;
    if (writer->thread || start(writers, writer, &error)) {
        writer->to_write = batch;
        bell_ring(&writer->wake);
        return;
    }
    batch->result = BATCH_FAILED;
    refusal_set(&batch->failure, SQLSTATE_NO_CONNECTION, "%s", error->message);
    writer->written = batch;
    bell_ring(writers->wake);
}

Batch *writers_collect(Writers *writers, int64_t *duration_us)
{
    for (Writer *writer = writers->each; writer < writers->each + writers->count; writer++) {
        if (writer->is_busy && writer->written) {
            writer->is_busy = false;
            *duration_us = writer->duration_us;
            return atomic_exchange(&writer->written, NULL);
        }
    }
    return NULL;
}
