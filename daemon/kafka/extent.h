/* Where a topic's partitions start and end. One that is out of reach need not hide the others. */
#pragma once

#include "daemon/kafka/cluster.h"

typedef struct {
    TopicInfo topic;
    /* By partition. A leader is -1 if there is none, and offsets are -1 if it has not answered. */
    int32_t *leaders;
    int64_t *starts;
    int64_t *ends;
} LogExtent;

void log_extent_clear(LogExtent *extent);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogExtent, log_extent_clear)

typedef enum {
    SURVEY_PATIENT,
    SURVEY_HASTY,     /* gives a leader only a moment, if others answer */
    SURVEY_ONLY_ENDS, /* patient, and leaves no `starts` */
} Survey;

/* Describes the topic, and reads what its leaders tell. It fails if none does, and then leaves no
 * `ends`. */
bool log_extent_survey(LogExtent *extent, Cluster *cluster, Survey survey, GError **error);

/* Which partitions are out of reach, and why; or NULL. The caller frees it. */
char *log_extent_tell_gaps(const LogExtent *extent);

/* Fails with FAULT_OUTAGE if there are any. */
bool log_extent_check_whole(const LogExtent *extent, GError **error);

/* A survey that must reach every partition. Failure leaves no `ends`. */
bool cluster_read_extent(Cluster *cluster, LogExtent *extent, GError **error);

/* Per partition of a whole extent, the first offset at or after a time as for cluster_look_up(), or
 * else the end. The caller frees the array. */
int64_t *log_extent_find_time(const LogExtent *extent, Cluster *cluster, int64_t time_ms,
                              GError **error);
