#include "daemon/kafka/cluster.h"

#include <string.h>

#define READING_POLICY "see whether the topic is compacted"

enum {
    REQUEST_TIMEOUT_MS = 5000,
    CANCEL_CHECK_MS = 100,
    NO_BROKER = -1,
};

struct Cluster {
    rd_kafka_t *client;
    const char *topic;
    const Bell *cancel;
    atomic_int broker; /* the one that is asked, until it fails to answer */
};

/* One request to the admin interface. */
typedef struct {
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *replies;
    rd_kafka_resp_err_t harmless; /* a reply with this error is not a failure */
} Request;

Cluster *cluster_new(const PipelineSettings *pipeline, const Bell *cancel, GError **error)
{
    /* The end of a partition is then its true end, also behind an open transaction. */
    static const char *const fixed[] = {"isolation.level=read_uncommitted",
                                        "allow.auto.create.topics=false", NULL};
    rd_kafka_t *client =
        kafka_consumer_new(&pipeline->settings->kafka, NULL, fixed, 0, NULL, error);
    if (!client)
        return NULL;
    return g_memdup2(&(Cluster){client, pipeline->topic, cancel, NO_BROKER}, sizeof(Cluster));
}

void cluster_free(Cluster *cluster)
{
    if (cluster)
        rd_kafka_destroy(cluster->client);
    g_free(cluster);
}

static Request request_begin(Cluster *cluster)
{
    Request request = {rd_kafka_AdminOptions_new(cluster->client, RD_KAFKA_ADMIN_OP_ANY),
                       rd_kafka_queue_new(cluster->client)};
    rd_kafka_AdminOptions_set_request_timeout(request.options, REQUEST_TIMEOUT_MS, NULL, 0);
    return request;
}

/* Left alone, the client would wait for a controller, which not every cluster names. */
static Request request_begin_at_broker(Cluster *cluster)
{
    Request request = request_begin(cluster);
    rd_kafka_AdminOptions_set_broker(request.options, cluster->broker, NULL, 0);
    return request;
}

static bool choose_broker(Cluster *cluster, GError **error)
{
    if (cluster->broker != NO_BROKER)
        return true;
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(cluster->client, false, NULL, &metadata, REQUEST_TIMEOUT_MS);
    if (code)
        return kafka_fail(error, "reach the brokers", rd_kafka_err2str(code));
    int count = metadata->broker_cnt;
    if (count)
        cluster->broker = metadata->brokers[g_random_int_range(0, count)].id;
    rd_kafka_metadata_destroy(metadata);
    return count || kafka_fail(error, "reach the brokers", "none is ready");
}

static rd_kafka_event_t *request_end(Cluster *cluster, Request request, const char *doing,
                                     GError **error)
{
    rd_kafka_event_t *reply = NULL;
    while (!reply && !bell_is_rung(cluster->cancel))
        reply = rd_kafka_queue_poll(request.replies, CANCEL_CHECK_MS);
    rd_kafka_AdminOptions_destroy(request.options);
    rd_kafka_queue_destroy(request.replies);
    if (!reply ||
        (rd_kafka_event_error(reply) && rd_kafka_event_error(reply) != request.harmless)) {
        kafka_fail(error, doing, reply ? rd_kafka_event_error_string(reply) : "stopping");
        g_clear_pointer(&reply, rd_kafka_event_destroy);
        cluster->broker = NO_BROKER;
    }
    return reply;
}

static bool read_description(Cluster *cluster, const rd_kafka_TopicDescription_t *description,
                             TopicInfo *topic, GError **error)
{
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(description));
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
        return FAIL(error, FAULT_TOPIC,
                    "Kafka has no topic \"%s\"; create it, or correct the topic setting",
                    cluster->topic);
    if (code)
        return kafka_fail(error, "describe the topic", rd_kafka_err2str(code));

    size_t partitions = 0;
    rd_kafka_TopicDescription_partitions(description, &partitions);
    *topic = (TopicInfo){.partitions = (int32_t)partitions};
    const rd_kafka_Uuid_t *id = rd_kafka_TopicDescription_topic_id(description);
    if (rd_kafka_Uuid_most_significant_bits(id) || rd_kafka_Uuid_least_significant_bits(id))
        g_strlcpy(topic->topic_id, rd_kafka_Uuid_base64str(id), sizeof topic->topic_id);
    return partitions || kafka_fail(error, "describe the topic", "it has no partitions yet");
}

/* The id of the cluster that answers now, which the client would remember from an earlier one. */
static bool read_cluster_id(Cluster *cluster, TopicInfo *topic, GError **error)
{
    Request request = request_begin_at_broker(cluster);
    rd_kafka_DescribeCluster(cluster->client, request.options, request.replies);
    g_autoptr(rd_kafka_event_t) reply =
        request_end(cluster, request, "describe the cluster", error);
    const char *id = reply ? rd_kafka_DescribeCluster_result_cluster_id(
                                 rd_kafka_event_DescribeCluster_result(reply))
                           : NULL;
    g_strlcpy(topic->cluster_id, id ? id : "", sizeof topic->cluster_id);
    return reply != NULL;
}

bool cluster_describe(Cluster *cluster, TopicInfo *topic, GError **error)
{
    if (!choose_broker(cluster, error))
        return false;
    rd_kafka_TopicCollection_t *topics =
        rd_kafka_TopicCollection_of_topic_names(&cluster->topic, 1);
    Request request = request_begin_at_broker(cluster);
    rd_kafka_DescribeTopics(cluster->client, topics, request.options, request.replies);
    rd_kafka_TopicCollection_destroy(topics);
    g_autoptr(rd_kafka_event_t) reply = request_end(cluster, request, "reach the brokers", error);
    if (!reply)
        return false;

    size_t count = 0;
    const rd_kafka_TopicDescription_t **descriptions =
        rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(reply), &count);
    if (count != 1)
        return kafka_fail(error, "describe the topic", "the reply is empty");
    return read_description(cluster, descriptions[0], topic, error) &&
           read_cluster_id(cluster, topic, error);
}

static bool read_cleanup_policy(const rd_kafka_ConfigResource_t *topic, bool *is_compacted,
                                GError **error)
{
    rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(topic);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return FAIL(error, FAULT_TOPIC,
                    "Kafka will not say whether topic \"%s\" is compacted, which add and count "
                    "must know; allow DescribeConfigs on it",
                    rd_kafka_ConfigResource_name(topic));
    if (code)
        return kafka_fail(error, READING_POLICY, rd_kafka_err2str(code));
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(topic, &count);
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (g_str_equal(rd_kafka_ConfigEntry_name(entries[i]), "cleanup.policy"))
            *is_compacted = value && strstr(value, "compact");
    }
    return true;
}

bool cluster_read_compaction(Cluster *cluster, bool *is_compacted, GError **error)
{
    rd_kafka_ConfigResource_t *topic =
        rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, cluster->topic);
    Request request = request_begin_at_broker(cluster);
    request.harmless = RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE;
    rd_kafka_DescribeConfigs(cluster->client, &topic, 1, request.options, request.replies);
    rd_kafka_ConfigResource_destroy(topic);
    g_autoptr(rd_kafka_event_t) reply = request_end(cluster, request, READING_POLICY, error);
    if (!reply)
        return false;

    *is_compacted = false;
    if (rd_kafka_event_error(reply))
        return true;
    size_t count = 0;
    const rd_kafka_ConfigResource_t **resources = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(reply), &count);
    if (count != 1)
        return kafka_fail(error, READING_POLICY, "the reply is empty");
    return read_cleanup_policy(resources[0], is_compacted, error);
}

static PartitionList *list_partitions(const Cluster *cluster, int32_t partitions, int64_t offset)
{
    PartitionList *list = rd_kafka_topic_partition_list_new(partitions);
    for (int32_t i = 0; i < partitions; i++)
        rd_kafka_topic_partition_list_add(list, cluster->topic, i)->offset = offset;
    return list;
}

static int64_t *read_offsets(const PartitionList *list, int32_t partitions, const char *doing,
                             GError **error)
{
    g_autofree int64_t *offsets = g_new(int64_t, (size_t)partitions);
    for (int32_t i = 0; i < partitions; i++)
        offsets[i] = -1;
    for (int i = 0; list && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *found = &list->elems[i];
        if (found->err) {
            kafka_fail(error, doing, rd_kafka_err2str(found->err));
            return NULL;
        }
        if (found->partition >= 0 && found->partition < partitions)
            offsets[found->partition] = MAX(found->offset, -1);
    }
    return g_steal_pointer(&offsets);
}

int64_t *cluster_offsets(Cluster *cluster, int32_t partitions, int64_t time_ms, GError **error)
{
    static const char doing[] = "read the topic's offsets";
    g_autoptr(PartitionList) list = list_partitions(cluster, partitions, time_ms);
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(cluster->client, list, REQUEST_TIMEOUT_MS);
    if (code) {
        kafka_fail(error, doing, rd_kafka_err2str(code));
        return NULL;
    }
    g_autofree int64_t *offsets = read_offsets(list, partitions, doing, error);
    g_autofree int64_t *ends = NULL;
    for (int32_t i = 0; offsets && i < partitions; i++) {
        if (offsets[i] >= 0)
            continue;
        if (time_ms < 0) {
            kafka_fail(error, doing, "a partition has no leader");
            return NULL;
        }
        if (!ends && !(ends = cluster_offsets(cluster, partitions, RD_KAFKA_OFFSET_END, error)))
            return NULL;
        offsets[i] = ends[i];
    }
    return g_steal_pointer(&offsets);
}

void log_extent_clear(LogExtent *extent)
{
    g_clear_pointer(&extent->starts, g_free);
    g_clear_pointer(&extent->ends, g_free);
}

bool cluster_read_extent(Cluster *cluster, LogExtent *extent, GError **error)
{
    log_extent_clear(extent);
    if (!cluster_describe(cluster, &extent->topic, error))
        return false;
    int32_t count = extent->topic.partitions;
    extent->starts = cluster_offsets(cluster, count, RD_KAFKA_OFFSET_BEGINNING, error);
    if (extent->starts)
        extent->ends = cluster_offsets(cluster, count, RD_KAFKA_OFFSET_END, error);
    return extent->ends != NULL;
}

int64_t *cluster_group_offsets(Cluster *cluster, int32_t partitions, const char *group,
                               GError **error)
{
    static const char doing[] = "read the group's offsets";
    g_autoptr(PartitionList) list = list_partitions(cluster, partitions, RD_KAFKA_OFFSET_INVALID);
    rd_kafka_ListConsumerGroupOffsets_t *wanted =
        rd_kafka_ListConsumerGroupOffsets_new(group, list);
    Request request = request_begin(cluster);
    rd_kafka_ListConsumerGroupOffsets(cluster->client, &wanted, 1, request.options,
                                      request.replies);
    rd_kafka_ListConsumerGroupOffsets_destroy(wanted);
    g_autoptr(rd_kafka_event_t) reply = request_end(cluster, request, doing, error);
    if (!reply)
        return NULL;

    size_t count = 0;
    const rd_kafka_group_result_t **groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
        rd_kafka_event_ListConsumerGroupOffsets_result(reply), &count);
    const rd_kafka_error_t *refusal = count ? rd_kafka_group_result_error(groups[0]) : NULL;
    if (!count || refusal) {
        kafka_fail(error, doing, refusal ? rd_kafka_error_string(refusal) : "the reply is empty");
        return NULL;
    }
    return read_offsets(rd_kafka_group_result_partitions(groups[0]), partitions, doing, error);
}
