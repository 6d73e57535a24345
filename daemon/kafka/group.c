#include "daemon/kafka/group.h"

#define LEAVE_TIMEOUT_US (3 * G_TIME_SPAN_SECOND)

enum {
    LEAVE_POLL_MS = 10
};

struct Group {
    rd_kafka_t *client;
    rd_kafka_queue_t *events;
    rd_kafka_event_t *change; /* not yet accepted */
    GArray *partitions;
    bool is_settled;
};

Group *group_join(const PipelineSettings *pipeline, const Bell *wake, GError **error)
{
    /* A crashed instance's partitions wait this long, and added ones up to the refresh. */
    static const char *const tuning[] = {"session.timeout.ms=10000", "heartbeat.interval.ms=1000",
                                         "topic.metadata.refresh.interval.ms=10000",
                                         "metadata.max.age.ms=900000", NULL};
    g_autofree char *id = g_strconcat("group.id=", pipeline->group, NULL);
    rd_kafka_t *client =
        kafka_consumer_new(&pipeline->settings->kafka, tuning, (const char *const[]){id, NULL},
                           RD_KAFKA_EVENT_REBALANCE, NULL, error);
    if (!client)
        return NULL;

    Group *group = g_new0(Group, 1);
    group->client = client;
    group->events = rd_kafka_queue_get_consumer(client);
    group->partitions = g_array_new(false, false, sizeof(int32_t));
    kafka_ring_on_arrival(group->events, wake->fd);

    g_autoptr(PartitionList) topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, pipeline->topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t code = rd_kafka_subscribe(client, topics);
    if (code) {
        kafka_fail(error, "join the group", rd_kafka_err2str(code));
        g_clear_pointer(&group, group_leave);
    }
    return group;
}

static GroupNews poll_for(Group *group, int timeout_ms, GError **error)
{
    while (!group->change) {
        g_autoptr(rd_kafka_event_t) event = rd_kafka_queue_poll(group->events, timeout_ms);
        if (!event)
            return GROUP_UNCHANGED;
        if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_REBALANCE) {
            group->change = g_steal_pointer(&event);
        } else if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) {
            g_clear_error(error);
            kafka_fail(error, "stay in the group", rd_kafka_event_error_string(event));
            if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__FATAL)
                return GROUP_FAILED;
        }
    }
    return rd_kafka_assignment_lost(group->client) ? GROUP_LOST : GROUP_CHANGING;
}

GroupNews group_poll(Group *group, GError **error)
{
    kafka_drop_events(group->client);
    return poll_for(group, 0, error);
}

static int compare_numbers(gconstpointer left, gconstpointer right)
{
    return *(const int32_t *)left - *(const int32_t *)right;
}

void group_accept_change(Group *group)
{
    g_autoptr(rd_kafka_event_t) change = g_steal_pointer(&group->change);
    bool is_gain = rd_kafka_event_error(change) == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
    const PartitionList *list = rd_kafka_event_topic_partition_list(change);
    for (int i = 0; i < list->cnt; i++) {
        int32_t partition = list->elems[i].partition;
        guint index = 0;
        bool is_ours =
            g_array_binary_search(group->partitions, &partition, compare_numbers, &index);
        if (is_gain && !is_ours)
            g_array_sort(g_array_append_val(group->partitions, partition), compare_numbers);
        else if (!is_gain && is_ours)
            g_array_remove_index(group->partitions, index);
    }
    group->is_settled = is_gain;

    /* This client is given nothing to fetch. */
    g_autoptr(PartitionList) nothing = rd_kafka_topic_partition_list_new(0);
    if (g_strcmp0(rd_kafka_rebalance_protocol(group->client), "COOPERATIVE") == 0)
        rd_kafka_error_destroy((is_gain ? rd_kafka_incremental_assign
                                        : rd_kafka_incremental_unassign)(group->client, nothing));
    else
        rd_kafka_assign(group->client, is_gain ? nothing : NULL);
}

void group_leave(Group *group)
{
    if (group->change)
        group_accept_change(group);
    rd_kafka_queue_io_event_enable(group->events, -1, NULL, 0);
    rd_kafka_queue_t *own_events = group->events;
    group->events = rd_kafka_queue_new(group->client);
    rd_kafka_error_t *refusal = rd_kafka_consumer_close_queue(group->client, group->events);
    int64_t deadline_us = g_get_monotonic_time() + LEAVE_TIMEOUT_US;
    while (!refusal && !rd_kafka_consumer_closed(group->client) &&
           g_get_monotonic_time() < deadline_us) {
        poll_for(group, LEAVE_POLL_MS, NULL);
        if (group->change)
            group_accept_change(group);
    }
    rd_kafka_error_destroy(refusal);
    rd_kafka_queue_destroy(group->events);
    rd_kafka_queue_destroy(own_events);
    rd_kafka_destroy_flags(group->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    g_array_unref(group->partitions);
    g_free(group);
}

const GArray *group_partitions(const Group *group)
{
    return group->partitions;
}

bool group_is_settled(const Group *group)
{
    return group->is_settled;
}

void group_mirror(Group *group, const PartitionList *positions)
{
    rd_kafka_commit(group->client, positions, true);
}
