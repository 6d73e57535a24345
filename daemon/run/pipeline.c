#include "daemon/run/pipeline.h"

#include "daemon/log.h"
#include "daemon/run/jobs.h"
#include "daemon/run/worker.h"

#include <unistd.h>

#define WATCH_EVERY_US (2 * G_TIME_SPAN_SECOND)
#define FIRST_RETRY_US (50 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_RETRY_US (2 * G_TIME_SPAN_SECOND)

/* The board's parts. The workers follow. */
enum {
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

void pipeline_report(Pipeline *pipeline, size_t part, const GError *error)
{
    if (bell_is_rung(&pipeline->stop))
        return;
    if (error->code == FAULT_STALE || error->code == FAULT_FENCED) {
        log_limited(LOG_INFO, pipeline->settings->name, "starting afresh: %s", error->message);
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

/* The client that reads hides an outage, and says nothing of the lag. */
static int64_t watch_topic(void *context)
{
    Pipeline *pipeline = context;
    g_autoptr(GError) error = NULL;
    TopicInfo topic;
    g_autofree int64_t *ends = NULL;
    if (cluster_describe(pipeline->cluster, &topic, &error))
        ends = cluster_offsets(pipeline->cluster, topic.partitions, RD_KAFKA_OFFSET_END, &error);
    if (ends) {
        board_set_ends(pipeline->board, ends, topic.partitions);
        board_set_state(pipeline->board, PART_WATCHER, STATE_RUNNING, NULL);
    } else {
        pipeline_report(pipeline, PART_WATCHER, error);
    }
    return WATCH_EVERY_US;
}

Pipeline *pipeline_start(const PipelineSettings *settings, bool drains)
{
    size_t workers = settings->topic ? (size_t)settings->workers : 0;
    Pipeline *pipeline = g_new0(Pipeline, 1);
    pipeline->settings = settings;
    pipeline->file = settings_ref(settings->settings);
    pipeline->board = board_new(settings->name, PART_FIRST_WORKER + workers);
    pipeline->drains = drains;
    pipeline->left_to_drain = -1;
    pipeline->workers = g_ptr_array_new_with_free_func((GDestroyNotify)worker_join);
    bell_init(&pipeline->stop);

    g_autoptr(GError) error = NULL;
    if (!settings->topic) {
        board_set_state(pipeline->board, PART_WATCHER, STATE_RUNNING, NULL);
    } else if ((pipeline->cluster = cluster_new(settings, &pipeline->stop, &error))) {
        pipeline->watcher = periodic_start("watcher", watch_topic, pipeline, &pipeline->stop);
    } else {
        pipeline_report(pipeline, PART_WATCHER, error);
        return pipeline;
    }
    pipeline->jobs = jobs_start(pipeline, PART_JOBS);
    for (size_t i = 0; i < workers; i++)
        g_ptr_array_add(pipeline->workers, worker_start(pipeline, i, PART_FIRST_WORKER + i));
    return pipeline;
}

void pipeline_stop(Pipeline *pipeline)
{
    bell_ring(&pipeline->stop);
}

bool pipeline_is_busy(const Pipeline *pipeline)
{
    return pipeline->busy_workers > 0;
}

void pipeline_free(Pipeline *pipeline)
{
    pipeline_stop(pipeline);
    g_ptr_array_unref(pipeline->workers);
    jobs_join(pipeline->jobs);
    periodic_join(pipeline->watcher);
    cluster_free(pipeline->cluster);
    bell_clear(&pipeline->stop);
    board_free(pipeline->board);
    settings_unref(pipeline->file);
    g_free(pipeline->drain_target);
    g_free(pipeline);
}
