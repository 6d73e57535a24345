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

/* Connects when first asked. Calls give up early if `cancel`, which may be NULL, rings. */
Cluster *cluster_new(const PipelineSettings *pipeline, const Bell *cancel, GError **error);
void cluster_free(Cluster *cluster);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cluster, cluster_free)

/* Fails with FAULT_TOPIC if there is none. */
bool cluster_describe(Cluster *cluster, TopicInfo *topic, GError **error);

/* Likewise, and returns each partition's leader, or -1. The caller frees the array. */
int32_t *cluster_read_leaders(Cluster *cluster, TopicInfo *topic, GError **error);

/* Fails with FAULT_TOPIC if the brokers will not say. One that has no topic settings at all
 * compacts nothing. */
bool cluster_read_compaction(Cluster *cluster, bool *is_compacted, GError **error);

/* Looks up an offset for each of the partitions, of int32_t, and sets `offsets[partition]`: the
 * first at or after a time in milliseconds since 1970, or -1 if there is none. The time may be
 * RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END. It sets all of them, or none. */
bool cluster_look_up(Cluster *cluster, const GArray *partitions, int64_t time_ms, int timeout_ms,
                     int64_t *offsets, GError **error);

/* Per partition, what a group has committed, or -1. The caller frees the array. */
int64_t *cluster_group_offsets(Cluster *cluster, int32_t partitions, const char *group,
                               GError **error);
