/* A client for librdkafka's admin interface, which no single broker can keep waiting.
 * Any thread may call; each call ends within seconds. */
#pragma once

#include "daemon/bell.h"
#include "daemon/kafka/client.h"

enum {
    REQUEST_TIMEOUT_MS = 5000
};

typedef struct Admin Admin;

/* Connects when first asked. `group` is NULL, or the one that it will be asked about. Calls give
 * up early if `cancel`, which may be NULL, rings. */
Admin *admin_new(const KafkaSettings *settings, const char *group, const Bell *cancel,
                 GError **error);
void admin_free(Admin *admin);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Admin, admin_free)

rd_kafka_t *admin_client(const Admin *admin);

typedef struct {
    const char *doing; /* follows "cannot" */
    /* Sends the request. It may be called several times. */
    void (*send)(rd_kafka_t *client, const void *subject, const rd_kafka_AdminOptions_t *options,
                 rd_kafka_queue_t *replies);
    const void *subject;
    rd_kafka_resp_err_t harmless; /* a reply with this error is not a failure */
} Question;

/* Asks the broker that answered last and, if that is slow or fails, the others too. Returns the
 * first good reply. */
rd_kafka_event_t *admin_ask_any_broker(Admin *admin, const Question *question, GError **error);

/* For a request that librdkafka takes to the right broker itself. */
rd_kafka_event_t *admin_ask(Admin *admin, const Question *question, GError **error);

/* Replaces the list of brokers to ask. */
void admin_set_brokers(Admin *admin, const rd_kafka_Node_t **brokers, size_t count);
