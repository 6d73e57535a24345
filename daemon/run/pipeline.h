/* A running pipeline: its workers, a thread that watches the topic, and one for periodic jobs. */
#pragma once

#include "daemon/positions.h"
#include "daemon/run/board.h"
#include "daemon/run/membership.h"
#include "daemon/thread.h"

typedef struct Worker Worker;
typedef struct Jobs Jobs;
typedef struct Watcher Watcher;

/* What `run --drain` must get past. */
typedef struct {
    int32_t partitions;
    int64_t ends[];
} DrainTarget;

typedef struct {
    const PipelineSettings *settings;
    Board *board;
    Bell stop;
    Membership *membership;
    Cluster *cluster;    /* NULL if there is no topic */
    atomic_bool has_run; /* the settings have fitted the table at least once */

    bool drains;
    atomic_bool has_sound_positions;
    _Atomic(DrainTarget *) drain_target; /* set after that, once every partition is in reach */
    atomic_int_least64_t left_to_drain;  /* -1 until known */

    Settings *file; /* keeps `settings` alive */
    GPtrArray *workers;
    Watcher *watcher;
    Jobs *jobs;
    bool is_started; /* all of those are */
} Pipeline;

Pipeline *pipeline_new(const PipelineSettings *settings, bool drains);

/* Starts those of its threads that have not started. If one cannot, the pipeline shows why, and
 * waits for the next call. */
void pipeline_start(Pipeline *pipeline);

/* Has the workers write what is queued, and returns at once. */
void pipeline_stop(Pipeline *pipeline);

/* After that, waits until they have. */
void pipeline_await_workers(Pipeline *pipeline);

/* Stops it, waits, and frees it. */
void pipeline_free(Pipeline *pipeline);

/* For its own threads. */

/* Loads the target, with the daemon's tables made ready. The first time, it logs any warnings. */
Target *pipeline_open_target(Pipeline *pipeline, Db *db, GError **error);

/* Under --drain, takes these ends for the target, if it is time for one and there is none. */
void pipeline_aim_drain(Pipeline *pipeline, const LogExtent *extent);

/* Shows why a part cannot go on and, if waiting will not help, stops the whole pipeline.
 * `failures` is how many it had before this one, since it last made progress. */
void pipeline_report(Pipeline *pipeline, size_t part, const GError *error, int failures);

/* How long events may be held up on the side of Kafka before that is worth showing. */
int64_t pipeline_patience_us(const Pipeline *pipeline);

/* How long to wait after `failures` in a row. */
int64_t pipeline_retry_delay_us(int failures);

/* "host:pid" */
char *instance_name(void);
