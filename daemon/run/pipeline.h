/* A running pipeline: its workers, a thread that watches the topic, and one for periodic jobs. */
#pragma once

#include "daemon/positions.h"
#include "daemon/run/board.h"
#include "daemon/thread.h"

typedef struct Worker Worker;
typedef struct Jobs Jobs;

/* What `run --drain` must get past. */
typedef struct {
    int32_t partitions;
    int64_t ends[];
} DrainTarget;

typedef struct {
    const PipelineSettings *settings;
    Board *board;
    Bell stop;
    Cluster *cluster;    /* NULL if there is no topic */
    atomic_bool has_run; /* the settings have fitted the table at least once */

    bool drains;
    _Atomic(DrainTarget *) drain_target; /* set once the positions have been found sound */
    atomic_int_least64_t left_to_drain;  /* -1 until known */

    Settings *file; /* keeps `settings` alive */
    GPtrArray *workers;
    atomic_int busy_workers;
    Periodic *watcher;
    Jobs *jobs;
} Pipeline;

Pipeline *pipeline_start(const PipelineSettings *settings, bool drains);

/* Has the workers write what is queued, and returns at once. */
void pipeline_stop(Pipeline *pipeline);
bool pipeline_is_busy(const Pipeline *pipeline);

/* Stops it, waits, and frees it. */
void pipeline_free(Pipeline *pipeline);

/* For its own threads. */

/* Loads the target, with the daemon's tables made ready. The first time, it logs any warnings. */
Target *pipeline_open_target(Pipeline *pipeline, Db *db, GError **error);

/* Shows why a part cannot go on and, if waiting will not help, stops the whole pipeline. */
void pipeline_report(Pipeline *pipeline, size_t part, const GError *error);

/* How long to wait after `failures` in a row. */
int64_t pipeline_retry_delay_us(int failures);

/* "host:pid" */
char *instance_name(void);
