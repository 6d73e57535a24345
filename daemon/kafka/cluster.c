#include "daemon/kafka/cluster.h"

#include "daemon/kafka/admin.h"
#include "daemon/pulse.h"

#include <string.h>

#define READING_POLICY "see whether the topic is compacted"
#define READING_GROUP "read the group's offsets"
#define COORDINATOR_PAUSE_US (200 * G_TIME_SPAN_MILLISECOND)

struct Cluster {
    Admin *admin;
    const KafkaSettings *settings;
    const char *topic;
    const Bell *cancel;
};

Cluster *cluster_new(const PipelineSettings *pipeline, const Bell *cancel, GError **error)
{
    const KafkaSettings *settings = &pipeline->settings->kafka;
    Admin *admin = admin_new(settings, NULL, cancel, error);
    if (!admin)
        return NULL;
    return g_memdup2(&(Cluster){admin, settings, pipeline->topic, cancel}, sizeof(Cluster));
}

void cluster_free(Cluster *cluster)
{
    if (cluster)
        admin_free(cluster->admin);
    g_free(cluster);
}

static int32_t *read_description(Cluster *cluster, const rd_kafka_TopicDescription_t *description,
                                 TopicInfo *topic, GError **error)
{
    rd_kafka_resp_err_t code = rd_kafka_error_code(rd_kafka_TopicDescription_error(description));
    size_t count = 0;
    const rd_kafka_TopicPartitionInfo_t **partitions =
        rd_kafka_TopicDescription_partitions(description, &count);
    if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
        g_set_error(error, FAULT, FAULT_TOPIC,
                    "Kafka has no topic \"%s\"; create it, or correct the topic setting",
                    cluster->topic);
        return NULL;
    }
    if (code || count == 0) {
        kafka_fail(error, "describe the topic",
                   code ? rd_kafka_err2str(code) : "it has no partitions yet");
        return NULL;
    }

    *topic = (TopicInfo){.partitions = (int32_t)count};
    const rd_kafka_Uuid_t *id = rd_kafka_TopicDescription_topic_id(description);
    if (rd_kafka_Uuid_most_significant_bits(id) || rd_kafka_Uuid_least_significant_bits(id))
        g_strlcpy(topic->topic_id, rd_kafka_Uuid_base64str(id), sizeof topic->topic_id);
    int32_t *leaders = g_new(int32_t, count);
    for (size_t i = 0; i < count; i++)
        leaders[i] = -1;
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_Node_t *leader = rd_kafka_TopicPartitionInfo_leader(partitions[i]);
        size_t number = (size_t)rd_kafka_TopicPartitionInfo_partition(partitions[i]);
        if (leader && number < count)
            leaders[number] = rd_kafka_Node_id(leader);
    }
    return leaders;
}

static void describe_cluster(rd_kafka_t *client, const void *nothing G_GNUC_UNUSED,
                             const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *replies)
{
    rd_kafka_DescribeCluster(client, options, replies);
}

/* The id of the cluster that answers now, which the client would remember from an earlier one. */
static bool read_cluster_id(Cluster *cluster, TopicInfo *topic, GError **error)
{
    Question question = {"describe the cluster", describe_cluster};
    g_autoptr(rd_kafka_event_t) reply = admin_ask_any_broker(cluster->admin, &question, error);
    if (!reply)
        return false;
    const rd_kafka_DescribeCluster_result_t *result = rd_kafka_event_DescribeCluster_result(reply);
    const char *id = rd_kafka_DescribeCluster_result_cluster_id(result);
    g_strlcpy(topic->cluster_id, id ? id : "", sizeof topic->cluster_id);
    size_t count = 0;
    const rd_kafka_Node_t **brokers = rd_kafka_DescribeCluster_result_nodes(result, &count);
    admin_set_brokers(cluster->admin, brokers, count);
    return true;
}

static void describe_topic(rd_kafka_t *client, const void *name,
                           const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *replies)
{
    rd_kafka_TopicCollection_t *topics =
        rd_kafka_TopicCollection_of_topic_names((const char *[]){name}, 1);
    rd_kafka_DescribeTopics(client, topics, options, replies);
    rd_kafka_TopicCollection_destroy(topics);
}

int32_t *cluster_read_leaders(Cluster *cluster, TopicInfo *topic, GError **error)
{
    Question question = {"reach the brokers", describe_topic, cluster->topic};
    g_autoptr(rd_kafka_event_t) reply = admin_ask_any_broker(cluster->admin, &question, error);
    if (!reply)
        return NULL;
    size_t count = 0;
    const rd_kafka_TopicDescription_t **descriptions =
        rd_kafka_DescribeTopics_result_topics(rd_kafka_event_DescribeTopics_result(reply), &count);
    if (count != 1) {
        kafka_fail(error, "describe the topic", "the reply is empty");
        return NULL;
    }
    g_autofree int32_t *leaders = read_description(cluster, descriptions[0], topic, error);
    return leaders && read_cluster_id(cluster, topic, error) ? g_steal_pointer(&leaders) : NULL;
}

bool cluster_describe(Cluster *cluster, TopicInfo *topic, GError **error)
{
    g_autofree int32_t *leaders = cluster_read_leaders(cluster, topic, error);
    return leaders != NULL;
}

static bool read_cleanup_policy(const rd_kafka_ConfigResource_t *topic, bool *is_compacted,
                                GError **error)
{
    rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(topic);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return FAIL(error, FAULT_TOPIC,
                    "Kafka will not say whether topic \"%s\" is compacted, which this pipeline "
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

static void describe_settings(rd_kafka_t *client, const void *name,
                              const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *replies)
{
    rd_kafka_ConfigResource_t *topic = rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, name);
    rd_kafka_DescribeConfigs(client, &topic, 1, options, replies);
    rd_kafka_ConfigResource_destroy(topic);
}

bool cluster_read_compaction(Cluster *cluster, bool *is_compacted, GError **error)
{
    Question question = {READING_POLICY, describe_settings, cluster->topic,
                         RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE};
    g_autoptr(rd_kafka_event_t) reply = admin_ask_any_broker(cluster->admin, &question, error);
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

bool cluster_look_up(Cluster *cluster, const GArray *partitions, int64_t time_ms, int timeout_ms,
                     int64_t *offsets, GError **error)
{
    static const char doing[] = "read the topic's offsets";
    if (bell_is_rung(cluster->cancel))
        return kafka_fail(error, doing, "stopping");
    g_autoptr(PartitionList) list = rd_kafka_topic_partition_list_new((int)partitions->len);
    for (guint i = 0; i < partitions->len; i++)
        rd_kafka_topic_partition_list_add(list, cluster->topic,
                                          g_array_index(partitions, int32_t, i))
            ->offset = time_ms;
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(admin_client(cluster->admin), list, timeout_ms);
    pulse_beat();
    for (int i = 0; !code && i < list->cnt; i++) {
        code = list->elems[i].err;
        if (!code && time_ms < 0 && list->elems[i].offset < 0)
            code = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
    }
    for (int i = 0; !code && i < list->cnt; i++)
        offsets[list->elems[i].partition] = MAX(list->elems[i].offset, -1);
    return !code || kafka_fail(error, doing, rd_kafka_err2str(code));
}

typedef struct {
    const char *name;
    const PartitionList *partitions;
} GroupSubject;

static void list_group_offsets(rd_kafka_t *client, const void *subject,
                               const rd_kafka_AdminOptions_t *options, rd_kafka_queue_t *replies)
{
    const GroupSubject *group = subject;
    rd_kafka_ListConsumerGroupOffsets_t *wanted =
        rd_kafka_ListConsumerGroupOffsets_new(group->name, group->partitions);
    rd_kafka_ListConsumerGroupOffsets(client, &wanted, 1, options, replies);
    rd_kafka_ListConsumerGroupOffsets_destroy(wanted);
}

static bool read_group_offsets(rd_kafka_event_t *reply, int64_t *offsets, int32_t partitions,
                               GError **error)
{
    size_t count = 0;
    const rd_kafka_group_result_t **groups = rd_kafka_ListConsumerGroupOffsets_result_groups(
        rd_kafka_event_ListConsumerGroupOffsets_result(reply), &count);
    const rd_kafka_error_t *refusal = count ? rd_kafka_group_result_error(groups[0]) : NULL;
    if (!count || refusal)
        return kafka_fail(error, READING_GROUP,
                          refusal ? rd_kafka_error_string(refusal) : "the reply is empty");
    const PartitionList *list = rd_kafka_group_result_partitions(groups[0]);
    for (int i = 0; list && i < list->cnt; i++) {
        const rd_kafka_topic_partition_t *found = &list->elems[i];
        if (found->err)
            return kafka_fail(error, READING_GROUP, rd_kafka_err2str(found->err));
        if (found->partition >= 0 && found->partition < partitions)
            offsets[found->partition] = MAX(found->offset, -1);
    }
    return true;
}

/* A coordinator moves, and takes a moment to load, whenever a broker starts or stops. Each attempt
 * has a client of its own, since one would keep going to the old coordinator. */
int64_t *cluster_group_offsets(Cluster *cluster, int32_t partitions, const char *group,
                               GError **error)
{
    g_autoptr(PartitionList) list = rd_kafka_topic_partition_list_new(partitions);
    rd_kafka_topic_partition_list_add_range(list, cluster->topic, 0, partitions - 1);
    g_autofree int64_t *offsets = g_new(int64_t, (size_t)partitions);
    for (int32_t i = 0; i < partitions; i++)
        offsets[i] = -1;

    Question question = {READING_GROUP, list_group_offsets, &(GroupSubject){group, list}};
    int64_t deadline_us = g_get_monotonic_time() + REQUEST_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
    for (bool is_last = false; !is_last;) {
        g_autoptr(Admin) admin = admin_new(cluster->settings, group, cluster->cancel, error);
        if (!admin)
            return NULL;
        g_autoptr(GError) failure = NULL;
        g_autoptr(rd_kafka_event_t) reply = admin_ask(admin, &question, &failure);
        if (reply && read_group_offsets(reply, offsets, partitions, &failure))
            return g_steal_pointer(&offsets);
        is_last = g_get_monotonic_time() >= deadline_us || bell_is_rung(cluster->cancel);
        if (is_last)
            g_propagate_error(error, g_steal_pointer(&failure));
        else
            bell_wait(cluster->cancel, -1, 0, g_get_monotonic_time() + COORDINATOR_PAUSE_US);
    }
    return NULL;
}
