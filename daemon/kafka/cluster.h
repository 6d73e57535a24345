/* Questions about one pipeline's topic. Any thread may ask; each call ends within seconds. */
#pragma once

#include "daemon/bell.h"
#include "daemon/kafka/client.h"

typedef struct Cluster Cluster;

/* What tells this log from another of the same name. */
typedef struct {
    char cluster_id[128]; /* empty if the brokers are too old to have one */
    char topic_id[32];    /* likewise */
    int32_t partitions;
} TopicInfo;

/* A topic's partitions as they stand. */
typedef struct {
    TopicInfo topic;
    int64_t *starts;
    int64_t *ends;
} LogExtent;

void log_extent_clear(LogExtent *extent);

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LogExtent, log_extent_clear)

/* Connects when first asked. Calls give up early if `cancel`, which may be NULL, rings. */
Cluster *cluster_new(const PipelineSettings *pipeline, const Bell *cancel, GError **error);
void cluster_free(Cluster *cluster);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_free)

/* Fails with FAULT_TOPIC if there is none. */
bool cluster_describe(Cluster *cluster, TopicInfo *topic, GError **error);

/* Fails if the brokers will not say. One that has no topic settings at all compacts nothing. */
bool cluster_read_compaction(Cluster *cluster, bool *is_compacted, GError **error);

/* Per partition, the first offset at or after a time in milliseconds since 1970, or else the end.
 * The time may be RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. The caller frees the array. */
int64_t *cluster_offsets(Cluster *cluster, int32_t partitions, int64_t time_ms, GError **error);

/* Describes the topic, and reads where its partitions start and end. Failure leaves no `ends`. */
bool cluster_read_extent(Cluster *cluster, LogExtent *extent, GError **error);

/* Per partition, what a group has committed, or -1. The caller frees the array. */
int64_t *cluster_group_offsets(Cluster *cluster, int32_t partitions, const char *group,
                               GError **error);
