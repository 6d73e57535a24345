#include "daemon/run/watcher.h"

#include "daemon/compaction.h"

#define LOOK_EVERY_US (2 * G_TIME_SPAN_SECOND)
#define POLICY_EVERY_US (5 * G_TIME_SPAN_SECOND)

struct Watcher {
    Pipeline *pipeline;
    size_t part;
    Periodic *thread;
    GArray *known_ends; /* of int64_t: for the lag, the last that each partition told */
    bool had_gaps;
    int64_t policy_due_us;

    pthread_mutex_t mutex; /* over these two */
    LogExtent extent;
    int64_t looked_us;
};

static void post_ends(Watcher *watcher, const LogExtent *extent)
{
    int32_t count = extent->topic.partitions;
    g_array_set_size(watcher->known_ends, (guint)count);
    int64_t *ends = &g_array_index(watcher->known_ends, int64_t, 0);
    for (int32_t i = 0; i < count; i++)
        if (extent->ends[i] >= 0)
            ends[i] = extent->ends[i];
    board_set_ends(watcher->pipeline->board, ends, count);
}

/* A gap that is gone by the next look was only a change of leader. */
static void post_gaps(Watcher *watcher, const LogExtent *extent)
{
    g_autofree char *gaps = log_extent_tell_gaps(extent);
    board_set_holdup(watcher->pipeline->board, watcher->part, HOLDUP_PARTITIONS,
                     watcher->had_gaps ? gaps : NULL);
    watcher->had_gaps = gaps != NULL;
}

static bool check_policy(Watcher *watcher, int64_t now_us, GError **error)
{
    const Pipeline *pipeline = watcher->pipeline;
    bool may_be_compacted = false;
    if (now_us < watcher->policy_due_us || !compaction_spoils(&pipeline->settings->spec))
        return true;
    if (!compaction_check(pipeline->cluster, pipeline->settings, &may_be_compacted, error))
        return false;
    watcher->policy_due_us = now_us + POLICY_EVERY_US;
    return true;
}

static int64_t look(void *context)
{
    Watcher *watcher = context;
    Pipeline *pipeline = watcher->pipeline;
    int64_t now_us = g_get_monotonic_time();
    g_autoptr(GError) error = NULL;
    LogExtent extent = {0};
    if (log_extent_survey(&extent, pipeline->cluster, SURVEY_ONLY_ENDS, &error)) {
        post_ends(watcher, &extent);
        post_gaps(watcher, &extent);
        pipeline_aim_drain(pipeline, &extent);
        check_policy(watcher, now_us, &error);
    }
    if (error)
        pipeline_report(pipeline, watcher->part, error, 0);
    else
        board_set_state(pipeline->board, watcher->part, STATE_RUNNING, NULL);

    pthread_mutex_lock(&watcher->mutex);
    log_extent_clear(&watcher->extent);
    watcher->extent = extent;
    watcher->looked_us = now_us;
    pthread_mutex_unlock(&watcher->mutex);
    return LOOK_EVERY_US;
}

int64_t watcher_end(Watcher *watcher, int32_t partition, int64_t since_us)
{
    pthread_mutex_lock(&watcher->mutex);
    const LogExtent *extent = &watcher->extent;
    bool is_known =
        extent->ends && partition < extent->topic.partitions && watcher->looked_us >= since_us;
    int64_t end = is_known ? extent->ends[partition] : -1;
    pthread_mutex_unlock(&watcher->mutex);
    return end;
}

Watcher *watcher_start(Pipeline *pipeline, size_t part, GError **error)
{
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){
        .pipeline = pipeline,
        .part = part,
        .known_ends = g_array_new(false, true, sizeof(int64_t)),
        .policy_due_us = g_get_monotonic_time() + POLICY_EVERY_US,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    watcher->thread = periodic_start("watcher", look, watcher, &pipeline->stop, error);
    if (!watcher->thread)
        g_clear_pointer(&watcher, watcher_join);
    return watcher;
}

void watcher_join(Watcher *watcher)
{
    if (!watcher)
        return;
    periodic_join(watcher->thread);
    log_extent_clear(&watcher->extent);
    pthread_mutex_destroy(&watcher->mutex);
    g_array_unref(watcher->known_ends);
    g_free(watcher);
}
