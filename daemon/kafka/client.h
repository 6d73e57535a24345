/* librdkafka handles, configured from the settings. */
#pragma once

#include "daemon/fault.h"
#include "daemon/settings/settings.h"

#include <librdkafka/rdkafka.h>
#include <stdatomic.h>

typedef rd_kafka_topic_partition_list_t PartitionList;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PartitionList, rd_kafka_topic_partition_list_destroy)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(rd_kafka_event_t, rd_kafka_event_destroy)

/* What is wrong with a user's "name=value", or NULL. It never repeats a secret. */
char *kafka_check_property(const char *property);

/* What a client's threads have received. */
typedef struct {
    atomic_bool has_new_metadata; /* it is about to learn where and what its topics are */
    atomic_size_t fetch_replies;
    atomic_size_t fetched_bytes;
    atomic_uint_least64_t fetched_from; /* a bit for each broker, by its id modulo 64 */
} Traffic;

/* Each list holds "name=value" and ends with NULL. The user's properties override `tuning`,
 * and `fixed` overrides those. `events` are RD_KAFKA_EVENT_ flags. `traffic` may be NULL.
 * Call kafka_drop_events() now and then. */
rd_kafka_t *kafka_consumer_new(const KafkaSettings *settings, const char *const *tuning,
                               const char *const *fixed, int events, Traffic *traffic,
                               GError **error);

/* Empties the client's main queue, where it leaves word of each connection that fails. */
void kafka_drop_events(rd_kafka_t *client);

/* Makes the queue ring an eventfd when it stops being empty. */
void kafka_ring_on_arrival(rd_kafka_queue_t *queue, int fd);

/* Sets an outage that says what failed, with the client's latest complaint, which is usually the
 * cause. Returns false. */
bool kafka_fail(GError **error, const char *doing, const char *cause);
