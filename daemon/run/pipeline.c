#include "daemon/run/pipeline.h"

#include "daemon/log.h"
#include "daemon/run/jobs.h"
#include "daemon/run/watcher.h"
#include "daemon/run/worker.h"

#include <string.h>
#include <unistd.h>

#define FIRST_RETRY_US (50 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_RETRY_US (2 * G_TIME_SPAN_SECOND)
#define SHORTEST_PATIENCE_US (5 * G_TIME_SPAN_SECOND)
#define LONGEST_PATIENCE_US G_TIME_SPAN_MINUTE

enum {
    PATIENT_WINDOWS = 3,
    ROUTINE_RESTARTS = 3, /* in a row, as a migration of several steps may cause */
};

/* The board's parts. The workers follow. */
enum {
    PART_START,
    PART_WATCHER,
    PART_JOBS,
    PART_FIRST_WORKER,
};

char *instance_name(void)
{
    return g_strdup_printf("%s:%d", g_get_host_name(), getpid());
}

int64_t pipeline_retry_delay_us(int failures)
{
    int64_t longest_us = MIN(FIRST_RETRY_US << MIN(failures, 10), LONGEST_RETRY_US);
    return g_random_int_range((int)longest_us / 2, (int)longest_us);
}

int64_t pipeline_patience_us(const Pipeline *pipeline)
{
    int64_t window_us = MIN(pipeline->settings->spec.window_us, LONGEST_PATIENCE_US);
    return CLAMP(PATIENT_WINDOWS * window_us, SHORTEST_PATIENCE_US, LONGEST_PATIENCE_US);
}

void pipeline_report(Pipeline *pipeline, size_t part, const GError *error, int failures)
{
    if (bell_is_rung(&pipeline->stop))
        return;
    if (error->code == FAULT_STALE || error->code == FAULT_FENCED) {
        g_autofree char *cause =
            g_strconcat("it keeps starting afresh without progress: ", error->message, NULL);
        if (failures < ROUTINE_RESTARTS)
            log_limited(LOG_INFO, pipeline->settings->name, "starting afresh: %s", error->message);
        else
            board_set_state(pipeline->board, part, STATE_WAITING, cause);
        return;
    }
    bool stops = error->code == FAULT_OPERATOR ||
                 (error->code == FAULT_MISMATCH && !pipeline->has_run) ||
                 (error->code == FAULT_TOPIC && pipeline->drains);
    board_set_state(pipeline->board, part, stops ? STATE_STOPPED : STATE_WAITING, error->message);
    if (stops)
        pipeline_stop(pipeline);
}

Target *pipeline_open_target(Pipeline *pipeline, Db *db, GError **error)
{
    g_autoptr(GPtrArray) problems = problems_new();
    Target *target = target_open(db, pipeline->settings, problems, error);
    if (!target || atomic_exchange(&pipeline->has_run, true))
        return target;
    for (guint i = 0; i < problems->len; i++) {
        g_autofree char *warning = settings_locate(pipeline->settings, problems->pdata[i]);
        log_line(LOG_WARNING, "%s", warning);
    }
    return target;
}

void pipeline_aim_drain(Pipeline *pipeline, const LogExtent *extent)
{
    if (!pipeline->drains || !pipeline->has_sound_positions ||
        !log_extent_check_whole(extent, NULL))
        return;
    size_t bytes = (size_t)extent->topic.partitions * sizeof(int64_t);
    DrainTarget *target = g_malloc(sizeof *target + bytes);
    target->partitions = extent->topic.partitions;
    memcpy(target->ends, extent->ends, bytes);
    if (!atomic_compare_exchange_strong(&pipeline->drain_target, &(DrainTarget *){NULL}, target))
        g_free(target);
}

static size_t count_workers(const PipelineSettings *settings)
{
    return settings->topic ? (size_t)settings->workers : 0;
}

Pipeline *pipeline_new(const PipelineSettings *settings, bool drains)
{
    Pipeline *pipeline = g_new0(Pipeline, 1);
    pipeline->settings = settings;
    pipeline->file = settings_ref(settings->settings);
    pipeline->board = board_new(settings->name, PART_FIRST_WORKER + count_workers(settings));
    pipeline->stop.fd = -1;
    pipeline->membership = membership_new(settings);
    pipeline->drains = drains;
    pipeline->left_to_drain = -1;
    pipeline->workers = g_ptr_array_new_with_free_func((GDestroyNotify)worker_free);
    if (!settings->topic)
        board_set_state(pipeline->board, PART_WATCHER, STATE_RUNNING, NULL);
    return pipeline;
}

static bool start_watcher(Pipeline *pipeline, GError **error)
{
    if (!pipeline->cluster)
        pipeline->cluster = cluster_new(pipeline->settings, &pipeline->stop, error);
    if (pipeline->cluster && !pipeline->watcher)
        pipeline->watcher = watcher_start(pipeline, PART_WATCHER, error);
    return pipeline->watcher != NULL;
}

static bool start_threads(Pipeline *pipeline, GError **error)
{
    if (pipeline->stop.fd < 0 && !bell_init(&pipeline->stop, error))
        return false;
    if (pipeline->settings->topic && !start_watcher(pipeline, error))
        return false;
    for (size_t i = pipeline->workers->len; i < count_workers(pipeline->settings); i++) {
        Worker *worker = worker_start(pipeline, i, PART_FIRST_WORKER + i, error);
        if (!worker)
            return false;
        g_ptr_array_add(pipeline->workers, worker);
    }
    return jobs_start(pipeline, PART_JOBS, &pipeline->jobs, error);
}

void pipeline_start(Pipeline *pipeline)
{
    if (pipeline->is_started || bell_is_rung(&pipeline->stop))
        return;
    g_autoptr(GError) error = NULL;
    pipeline->is_started = start_threads(pipeline, &error);
    if (pipeline->is_started)
        board_set_state(pipeline->board, PART_START, STATE_RUNNING, NULL);
    else
        pipeline_report(pipeline, PART_START, error, 0);
}

void pipeline_stop(Pipeline *pipeline)
{
    bell_ring(&pipeline->stop);
}

void pipeline_await_workers(Pipeline *pipeline)
{
    for (guint i = 0; i < pipeline->workers->len; i++)
        worker_await(pipeline->workers->pdata[i]);
    g_ptr_array_set_size(pipeline->workers, 0);
}

void pipeline_free(Pipeline *pipeline)
{
    pipeline_stop(pipeline);
    pipeline_await_workers(pipeline);
    g_ptr_array_unref(pipeline->workers);
    membership_free(pipeline->membership);
    jobs_join(pipeline->jobs);
    watcher_join(pipeline->watcher);
    cluster_free(pipeline->cluster);
    bell_clear(&pipeline->stop);
    board_free(pipeline->board);
    settings_unref(pipeline->file);
    g_free(pipeline->drain_target);
    g_free(pipeline);
}
