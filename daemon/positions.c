#include "daemon/positions.h"

#include "daemon/compaction.h"

#include <inttypes.h>

bool positions_demand_reset(const PipelineSettings *pipeline, const char *cause, GError **error)
{
    return FAIL(error, FAULT_OPERATOR,
                "%s; choose where to go on with "
                "`coalesced offsets reset --pipeline %s --to earliest|latest|TIME|group:NAME`",
                cause, pipeline->name);
}

static bool differ(const char *stored, const char *present)
{
    return *stored && *present && !g_str_equal(stored, present);
}

/* How the log differs from the checkpoint's, or NULL. */
static char *tell_apart(const StoredCheckpoint *stored, const char *name, const TopicInfo *topic)
{
    if (!g_str_equal(stored->topic, name))
        return g_strdup_printf("its checkpoints are for topic \"%s\", not \"%s\"", stored->topic,
                               name);
    if (differ(stored->cluster_id, topic->cluster_id))
        return g_strdup_printf("this is another Kafka cluster: its id is %s, but the checkpoints "
                               "are for %s",
                               topic->cluster_id, stored->cluster_id);
    if (differ(stored->topic_id, topic->topic_id))
        return g_strdup_printf("topic \"%s\" has been deleted and re-created: its id is %s, but "
                               "the checkpoints are for %s",
                               name, topic->topic_id, stored->topic_id);
    return NULL;
}

bool positions_are_of(const StoredCheckpoint *stored, const char *topic_name,
                      const TopicInfo *topic)
{
    g_autofree char *difference = tell_apart(stored, topic_name, topic);
    return !difference;
}

static bool check_stored(const PipelineSettings *pipeline, const StoredCheckpoint *stored,
                         const LogExtent *extent, GError **error)
{
    const Checkpoint *checkpoint = &stored->checkpoint;
    int32_t partition = checkpoint->partition;
    g_autofree char *cause = tell_apart(stored, pipeline->topic, &extent->topic);
    if (cause)
        return positions_demand_reset(pipeline, cause, error);
    if (partition >= extent->topic.partitions)
        return FAIL(error, FAULT_OUTAGE, "Kafka does not list partition %d, which has a checkpoint",
                    partition);

    int64_t reached = MAX(checkpoint->base, checkpoint->witness_offset + 1);
    if (extent->ends[partition] < 0 || reached <= extent->ends[partition])
        return true;
    cause = g_strdup_printf("the stored position is outside the log: partition %d was read up to "
                            "offset %" PRId64 ", but has been truncated to %" PRId64,
                            partition, reached, extent->ends[partition]);
    return positions_demand_reset(pipeline, cause, error);
}

bool positions_check_retained(const PipelineSettings *pipeline, const Checkpoint *checkpoint,
                              const OffsetSet *finished, const LogExtent *extent, GError **error)
{
    int64_t needed = offset_set_next_missing(finished, checkpoint->base);
    int64_t start = extent->starts[checkpoint->partition];
    if (needed >= start)
        return true;
    g_autofree char *cause =
        g_strdup_printf("the stored position is outside the log: partition %d is at offset %" PRId64
                        ", but Kafka has deleted all below %" PRId64,
                        checkpoint->partition, needed, start);
    return positions_demand_reset(pipeline, cause, error);
}

static bool is_below_the_log(const Checkpoint *checkpoint, const LogExtent *extent)
{
    return checkpoint->partition < extent->topic.partitions &&
           checkpoint->base < extent->starts[checkpoint->partition];
}

/* `earlier` was read before the extent, so it only tells whether to look again. */
static bool check_all_retained(Db *db, const PipelineSettings *pipeline, const GArray *earlier,
                               const LogExtent *extent, GError **error)
{
    bool is_in_doubt = false;
    for (guint i = 0; i < earlier->len; i++)
        is_in_doubt |=
            is_below_the_log(&g_array_index(earlier, StoredCheckpoint, i).checkpoint, extent);
    if (!is_in_doubt)
        return true;
    g_autoptr(GArray) stored = checkpoints_read(db, pipeline->name, true, error);
    for (guint i = 0; stored && i < stored->len; i++) {
        const Checkpoint *checkpoint = &g_array_index(stored, StoredCheckpoint, i).checkpoint;
        if (!is_below_the_log(checkpoint, extent))
            continue;
        g_autoptr(OffsetSet) finished =
            checkpoints_read_finished(db, pipeline->name, checkpoint, error);
        if (!finished || !positions_check_retained(pipeline, checkpoint, finished, extent, error))
            return false;
    }
    return stored != NULL;
}

static bool check_no_predecessor(Db *db, const Target *target, GError **error)
{
    const PipelineSettings *pipeline = target->pipeline;
    g_autoptr(PGresult) others = db_query(db, error,
                                          "SELECT DISTINCT pipeline FROM " OURS "checkpoints "
                                          "WHERE topic = $1 AND target = $2",
                                          pipeline->topic, target->catalog->table->name, NULL);
    for (int row = 0; row < PQntuples(others); row++) {
        const char *other = db_text(others, row, 0);
        if (settings_find_pipeline(pipeline->settings, other))
            continue;
        return FAIL(error, FAULT_OPERATOR,
                    "pipeline \"%s\", which is not in the file, has applied this topic to this "
                    "table, so starting anew could apply events twice; take over its position with "
                    "`coalesced offsets rename %s %s`, or choose one with "
                    "`coalesced offsets reset --pipeline %s --to ...`",
                    other, other, pipeline->name, pipeline->name);
    }
    return others != NULL;
}

static bool check_group_is_new(Cluster *cluster, const PipelineSettings *pipeline,
                               int32_t partitions, GError **error)
{
    g_autofree int64_t *offsets =
        cluster_group_offsets(cluster, partitions, pipeline->group, error);
    for (int32_t i = 0; offsets && i < partitions; i++) {
        if (offsets[i] < 0)
            continue;
        g_autofree char *cause =
            g_strdup_printf("Kafka group \"%s\" has offsets but the database has no checkpoint, so "
                            "starting anew could apply events twice",
                            pipeline->group);
        return positions_demand_reset(pipeline, cause, error);
    }
    return offsets != NULL;
}

static GArray *read_stored(Db *db, const PipelineSettings *pipeline, PositionsMode mode,
                           GError **error)
{
    if (mode == POSITIONS_NOT_STORED)
        return g_array_new(false, false, sizeof(StoredCheckpoint));
    db_begin(db);
    GArray *stored = checkpoints_read(db, pipeline->name, false, error);
    db_roll_back(db);
    return stored;
}

/* A partition that is added later starts at offset 0, whatever `start` says, so it is noticed if
 * Kafka has already deleted some of it. */
static bool create_missing(Db *db, const Target *target, const LogExtent *extent, GError **error)
{
    const PipelineSettings *pipeline = target->pipeline;
    g_autofree char *lock = g_strconcat("checkpoints of ", pipeline->name, NULL);
    db_lock_name(db, lock);
    g_autoptr(GArray) stored = checkpoints_read(db, pipeline->name, false, error);
    int32_t known = 0;
    if (!stored || !checkpoints_check_table(db, target, error) ||
        !checkpoints_count_known(db, pipeline->name, &known, error))
        return false;
    int32_t count = extent->topic.partitions;
    bool is_late = stored->len == 0 && pipeline->start == START_LATEST;
    if (is_late && !log_extent_check_whole(extent, error))
        return false;
    g_autofree int64_t *offsets =
        g_memdup2(is_late ? extent->ends : extent->starts, (size_t)count * sizeof(int64_t));
    for (int32_t i = known; known && i < count; i++)
        offsets[i] = 0;
    for (guint i = 0; i < stored->len; i++) {
        int32_t partition = g_array_index(stored, StoredCheckpoint, i).checkpoint.partition;
        if (partition >= count)
            return FAIL(error, FAULT_OUTAGE, "the topic's partitions are changing");
        offsets[partition] = -1;
    }
    checkpoints_send_reset(db, pipeline, target->catalog->table->name, &extent->topic, offsets);
    return db_commit(db, error);
}

/* Whoever commits offsets to the group has stored checkpoints first. So if a second look finds
 * some, a sibling has just started the pipeline, and those offsets are ours. */
static bool check_first_start(Db *db, Cluster *cluster, const Target *target, PositionsMode mode,
                              int32_t partitions, GError **error)
{
    g_autoptr(GError) objection = NULL;
    if (mode != POSITIONS_NOT_STORED) {
        db_begin(db);
        check_no_predecessor(db, target, &objection);
        db_roll_back(db);
    }
    if (!objection && check_group_is_new(cluster, target->pipeline, partitions, &objection))
        return true;
    g_autoptr(GArray) stored = read_stored(db, target->pipeline, mode, error);
    if (stored && stored->len == 0)
        g_propagate_error(error, g_steal_pointer(&objection));
    return stored && stored->len > 0;
}

static bool survey(Cluster *cluster, PositionsMode mode, guint checkpoints, LogExtent *extent,
                   GError **error)
{
    if (mode == POSITIONS_ONLY_CHECK || mode == POSITIONS_NOT_STORED)
        return cluster_read_extent(cluster, extent, error);
    if (mode == POSITIONS_CREATE_HASTY && checkpoints) {
        if (!log_extent_survey(extent, cluster, SURVEY_HASTY, error))
            return false;
        if (checkpoints >= (guint)extent->topic.partitions)
            return true;
    }
    return log_extent_survey(extent, cluster, SURVEY_PATIENT, error);
}

bool positions_prepare(Db *db, Cluster *cluster, const Target *target, PositionsMode mode,
                       LogFacts *facts, GError **error)
{
    /* Read after the checkpoints, the log's end cannot be behind them by being older. */
    const PipelineSettings *pipeline = target->pipeline;
    const LogExtent *extent = &facts->extent;
    g_autoptr(GArray) stored = read_stored(db, pipeline, mode, error);
    if (!stored || !survey(cluster, mode, stored->len, &facts->extent, error) ||
        !compaction_check(cluster, pipeline, &facts->may_be_compacted, error))
        return false;
    int32_t partitions = extent->topic.partitions;
    if (stored->len == 0 && !check_first_start(db, cluster, target, mode, partitions, error))
        return false;
    for (guint i = 0; i < stored->len; i++)
        if (!check_stored(pipeline, &g_array_index(stored, StoredCheckpoint, i), extent, error))
            return false;
    if (mode == POSITIONS_NOT_STORED)
        return true;

    db_begin(db);
    bool is_sound = checkpoints_check_table(db, target, error);
    if (is_sound && mode == POSITIONS_ONLY_CHECK)
        is_sound = check_all_retained(db, pipeline, stored, extent, error);
    else if (is_sound && stored->len < (guint)partitions)
        is_sound = create_missing(db, target, extent, error);
    db_roll_back(db);
    return is_sound;
}
