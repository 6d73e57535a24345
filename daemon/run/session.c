#include "daemon/run/session.h"

#include "daemon/log.h"
#include "daemon/run/reading.h"
#include "daemon/run/writers.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

/* With nothing to write, an outage is taken to be over after this long. */
#define PROBATION_US (2 * G_TIME_SPAN_SECOND)
/* How long a flush waits for a commit: if keys are on their way, and if all are held up. */
#define FLUSH_PATIENCE_US (10 * G_TIME_SPAN_SECOND)
#define HELD_KEY_PATIENCE_US (2 * G_TIME_SPAN_SECOND)
#define LOOK_EVERY_US (500 * G_TIME_SPAN_MILLISECOND)

/* Parts of a worker's memory. The rest is for the allocator's slack. */
#define ENGINE_SHARE(bytes) ((bytes) / 8 * 5)
#define PREFETCH_SHARE(bytes) ((bytes) / 4)
#define REREAD_SHARE(bytes) ((bytes) / 16)

struct Session {
    Owner *owner;
    Target *target;
    Engine *engine;
    Reading *reading;
    Writers *writers;
    GArray *partitions;
    int64_t now_us;
    int64_t opened_us;
    int64_t last_commit_us;
    int64_t next_look_us; /* for a key that is held up, and at the fields' counts */
    bool is_reading;
    bool is_proven;
};

static Target *prepare(Owner *owner, Db *db, LogFacts *facts, GError **error)
{
    Pipeline *pipeline = owner->pipeline;
    PositionsMode mode = owner->has_failed_to_read ? POSITIONS_CREATE : POSITIONS_CREATE_HASTY;
    g_autoptr(Target) target = pipeline_open_target(pipeline, db, error);
    if (!target || !positions_prepare(db, pipeline->cluster, target, mode, facts, error))
        return NULL;
    owner->has_failed_to_read = false;
    if (log_extent_check_whole(&facts->extent, NULL))
        board_set_ends(pipeline->board, facts->extent.ends, facts->extent.topic.partitions);
    pipeline->has_sound_positions = true;
    pipeline_aim_drain(pipeline, &facts->extent);
    return g_steal_pointer(&target);
}

static Db *connect_for(const Owner *owner)
{
    return db_new(&owner->pipeline->file->database, "coalesced", &owner->pipeline->stop);
}

bool session_prepare(Owner *owner, GError **error)
{
    g_autoptr(Db) db = connect_for(owner);
    g_auto(LogFacts) facts = {0};
    g_autoptr(Target) target = prepare(owner, db, &facts, error);
    return target != NULL;
}

/* A counter could be issued twice by a standby that missed the first time. */
static bool draw_claim(int64_t *claim, GError **error)
{
    uint64_t random = 0;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return FAIL(error, FAULT_OUTAGE, "cannot get a random number: %s", g_strerror(errno));
    *claim = (int64_t)(random >> 1 | 1);
    return true;
}

static bool take_over(Session *session, Db *db, const StoredCheckpoint *stored,
                      const LogFacts *facts, GError **error)
{
    const PipelineSettings *settings = session->owner->pipeline->settings;
    const Checkpoint *checkpoint = &stored->checkpoint;
    g_autoptr(OffsetSet) finished =
        checkpoints_read_finished(db, settings->name, checkpoint, error);
    if (!finished ||
        !positions_check_retained(settings, checkpoint, finished, &facts->extent, error))
        return false;
    reading_add(session->reading, stored, g_steal_pointer(&finished), facts);
    g_array_append_val(session->partitions, checkpoint->partition);
    return true;
}

/* Only a partition that is out of reach may lack a checkpoint. */
static bool claim_partitions(Session *session, Db *db, const GArray *partitions, int64_t claim,
                             const LogFacts *facts, GError **error)
{
    const LogExtent *extent = &facts->extent;
    Claimant claimant = {claim, session->owner->name, &extent->topic, facts->may_be_compacted};
    db_begin(db);
    g_autoptr(GArray) claimed =
        checkpoints_claim(db, session->target, partitions, &claimant, error);
    if (!claimed)
        return false;
    for (guint i = 0, next = 0; i < partitions->len; i++) {
        int32_t partition = g_array_index(partitions, int32_t, i);
        const StoredCheckpoint *stored =
            next < claimed->len ? &g_array_index(claimed, StoredCheckpoint, next) : NULL;
        bool is_claimed = stored && stored->checkpoint.partition == partition;
        if (partition >= extent->topic.partitions ||
            (is_claimed
                 ? !positions_are_of(stored, session->target->pipeline->topic, &extent->topic)
                 : extent->ends[partition] >= 0))
            return FAIL(error, FAULT_STALE, "the checkpoints changed while being claimed");
        if (!is_claimed)
            reading_await(session->reading, partition);
        else if (!take_over(session, db, stored, facts, error))
            return false;
        next += is_claimed;
    }
    return (claimed->len || log_extent_check_whole(extent, error)) && db_commit(db, error);
}

static void post_positions(const Session *session)
{
    for (guint i = 0; i < session->partitions->len; i++) {
        int32_t partition = g_array_index(session->partitions, int32_t, i);
        board_set_position(session->owner->pipeline->board, partition,
                           engine_progress(session->engine, partition)->stored.base);
    }
}

Session *session_open(Owner *owner, const GArray *partitions, GError **error)
{
    Pipeline *pipeline = owner->pipeline;
    const PipelineSettings *settings = pipeline->settings;
    g_autoptr(Db) db = connect_for(owner);
    g_auto(LogFacts) facts = {0};
    int64_t claim = 0;
    g_autoptr(Target) target = draw_claim(&claim, error) ? prepare(owner, db, &facts, error) : NULL;
    if (!target)
        return NULL;

    size_t memory = settings_worker_memory(pipeline->file);
    Writers *writers = writers_new(target, claim, REREAD_SHARE(memory), &owner->wake, error);
    if (!writers)
        return NULL;
    EngineOptions options = {
        .claim = claim,
        .memory_bytes = ENGINE_SHARE(memory),
        .batch_rows = (size_t)settings->batch_rows,
        .writers = (size_t)settings->writers,
        .seed = g_random_int(),
    };
    Session *session = g_new(Session, 1);
    *session = (Session){
        .owner = owner,
        .engine = engine_new(target->plan, options),
        .writers = writers,
        .partitions = g_array_new(false, false, sizeof(int32_t)),
        .opened_us = g_get_monotonic_time(),
        .is_reading = true,
    };
    session->target = g_steal_pointer(&target);
    session->reading =
        reading_new(owner, session->engine, &facts, partitions->len, PREFETCH_SHARE(memory), error);
    if (!session->reading || !claim_partitions(session, db, partitions, claim, &facts, error) ||
        !reading_start(session->reading, error)) {
        session_close(session);
        return NULL;
    }
    post_positions(session);
    return session;
}

static bool has_read_to_drain_target(const Session *session)
{
    const DrainTarget *target = session->owner->pipeline->drain_target;
    for (guint i = 0; target && i < session->partitions->len; i++) {
        int32_t partition = g_array_index(session->partitions, int32_t, i);
        if (partition < target->partitions &&
            engine_progress(session->engine, partition)->next_offset < target->ends[partition])
            return false;
    }
    return target != NULL;
}

/* What came before an unfit message is written first, or it would wait as long. */
static bool obey_halt(Session *session, const Halt *halt, GError **error)
{
    if (halt->kind == HALT_UNFIT) {
        engine_hurry(session->engine);
        return engine_state(session->engine).is_writing ||
               FAIL(error, FAULT_OUTAGE, "partition %d, offset %" PRId64 ": %s", halt->at.partition,
                    halt->at.offset, halt->cause.reason);
    }
    g_autofree char *cause =
        g_strdup_printf("partition %d has been truncated or re-created, and written again, so its "
                        "offsets now belong to other events",
                        halt->at.partition);
    return positions_demand_reset(session->owner->pipeline->settings, cause, error);
}

static bool read_some(Session *session, int64_t *next_us, GError **error)
{
    if (engine_halt(session->engine)->kind)
        return obey_halt(session, engine_halt(session->engine), error);
    if (!reading_step(session->reading, session->now_us, next_us, error))
        return false;
    if (has_read_to_drain_target(session))
        engine_hurry(session->engine);
    return true;
}

/* Sets `*error` for the first batch that failed. */
static void settle(Session *session, Batch *batch, int64_t duration_us, GError **error)
{
    const Pipeline *pipeline = session->owner->pipeline;
    if (batch->last_letter.reason)
        log_limited(LOG_WARNING, pipeline->settings->name,
                    "%" PRIu64 " dead letter(s), the last from partition %d offset %" PRId64
                    ": %s (SQLSTATE %s)",
                    batch->tally.dead_letters, batch->last_letter_at.partition,
                    batch->last_letter_at.offset, batch->last_letter.reason,
                    batch->last_letter.sqlstate);
    if (batch->result == BATCH_OK && batch_writes_events(batch)) {
        board_count_write(pipeline->board, duration_us);
        session->is_proven = true;
    }
    if (batch->tally.transactions)
        session->last_commit_us = session->now_us;
    if (batch->result != BATCH_OK && error && !*error)
        store_set_error(batch->result, &batch->failure, error);
    engine_settle(session->engine, batch, session->now_us);
}

static void post_progress(Session *session)
{
    const Owner *owner = session->owner;
    Tally tally = engine_take_tally(session->engine);
    EngineState state = engine_state(session->engine);
    board_count(owner->pipeline->board, &tally);
    board_set_queue(owner->pipeline->board, owner->part, state.queue);
    if (tally.transactions)
        post_positions(session);
    if (session->now_us >= session->next_look_us) {
        g_autofree char *holdup = engine_describe_holdup(session->engine, session->now_us);
        board_set_holdup(owner->pipeline->board, owner->part, HOLDUP_KEYS, holdup);
        engine_take_counts(session->engine, board_count_listener(owner->pipeline->board));
        session->next_look_us = session->now_us + LOOK_EVERY_US;
    }
    session->is_proven |= state.is_finished && session->now_us - session->opened_us >= PROBATION_US;
}

bool session_step(Session *session, int64_t *next_us, GError **error)
{
    session->now_us = g_get_monotonic_time();
    g_autoptr(GError) failure = NULL;
    int64_t duration_us = 0;
    for (Batch *batch = NULL; (batch = writers_collect(session->writers, &duration_us));)
        settle(session, batch, duration_us, &failure);
    if (failure) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (session->is_reading && !read_some(session, next_us, error))
        return false;

    for (Lane lane = 0; lane < LANES; lane++) {
        Batch *batch = NULL;
        while (writers_have_room(session->writers, lane) &&
               (batch = engine_take(session->engine, lane, session->now_us)))
            writers_submit(session->writers, batch);
        if (writers_have_room(session->writers, lane))
            *next_us = MIN(*next_us, engine_next_due(session->engine, lane));
    }
    post_progress(session);
    return true;
}

bool session_is_proven(const Session *session)
{
    return session->is_proven && !engine_halt(session->engine)->kind;
}

const char *session_stall(const Session *session)
{
    return engine_stall(session->engine, session->now_us);
}

void session_flush(Session *session, int64_t longest_us)
{
    session->is_reading = false;
    engine_hurry(session->engine);
    session->last_commit_us = g_get_monotonic_time();
    int64_t deadline_us = session->last_commit_us + longest_us;
    g_autoptr(GError) error = NULL;
    for (;;) {
        int64_t next_us = deadline_us;
        bell_silence(&session->owner->wake);
        if (!session_step(session, &next_us, &error))
            break;
        EngineState state = engine_state(session->engine);
        if (state.is_finished)
            return;
        int64_t patience_us = state.is_writing ? FLUSH_PATIENCE_US : HELD_KEY_PATIENCE_US;
        int64_t give_up_us = MIN(deadline_us, session->last_commit_us + patience_us);
        if (session->now_us >= give_up_us)
            break;
        bell_wait(&session->owner->wake, -1, 0, MIN(next_us, give_up_us));
    }
    log_limited(LOG_NOTICE, session->owner->pipeline->settings->name,
                "%zu key(s) could not be written now, and will be read again%s%s",
                engine_state(session->engine).queue.keys, error ? ": " : "",
                error ? error->message : "");
}

PartitionList *session_positions(const Session *session)
{
    PartitionList *positions = rd_kafka_topic_partition_list_new((int)session->partitions->len);
    for (guint i = 0; i < session->partitions->len; i++) {
        int32_t partition = g_array_index(session->partitions, int32_t, i);
        rd_kafka_topic_partition_list_add(positions, session->target->pipeline->topic, partition)
            ->offset = engine_progress(session->engine, partition)->stored.base;
    }
    return positions;
}

void session_close(Session *session)
{
    writers_cancel(session->writers);
    int64_t duration_us = 0;
    for (Batch *batch = NULL; (batch = writers_collect(session->writers, &duration_us));)
        settle(session, batch, duration_us, NULL);
    Tally tally = engine_take_tally(session->engine);
    Board *board = session->owner->pipeline->board;
    board_count(board, &tally);
    engine_take_counts(session->engine, board_count_listener(board));
    board_set_queue(board, session->owner->part, (QueueSize){.oldest_timestamp_ms = -1});
    board_set_holdup(board, session->owner->part, HOLDUP_KEYS, NULL);

    writers_free(session->writers);
    reading_free(session->reading);
    engine_free(session->engine);
    target_free(session->target);
    g_array_unref(session->partitions);
    g_free(session);
}
