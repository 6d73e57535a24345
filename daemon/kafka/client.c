#include "daemon/kafka/client.h"

#include "daemon/log.h"

#include <pthread.h>
#include <string.h>

#define COMPLAINT_LIFE_US G_TIME_SPAN_MINUTE

enum {
    METADATA_API_KEY = 3
};

static const struct {
    const char *name;
    const char *reason;
} refused_properties[] = {
    {"enable.auto.commit", "positions are committed with the rows"},
    {"auto.commit.enable", "positions are committed with the rows"},
    {"enable.auto.offset.store", "positions are committed with the rows"},
    {"auto.offset.reset", "a jump in the log would lose or repeat events; see start"},
    {"isolation.level", "aborted records must not be applied"},
    {"enable.partition.eof", "the end of a partition must be known"},
    {"check.crcs", "damaged records must not be applied"},
    {"group.id", "set group in the pipeline"},
    {"group.protocol", "only the classic group protocol is supported"},
    {"group.instance.id", "workers would share it and shut each other out"},
    {"bootstrap.servers", "set kafka.brokers"},
    {"metadata.broker.list", "set kafka.brokers"},
};

static const char *const common_tuning[] = {
    "client.id=coalesced",
    "socket.keepalive.enable=true",
    "log.connection.close=false",
    "log.thread.name=false",
    "reconnect.backoff.max.ms=2000",
    "enable.metrics.push=false",
    NULL,
};

static pthread_mutex_t complaint_mutex = PTHREAD_MUTEX_INITIALIZER;
static char complaint[512];
static int64_t complaint_us;

/* Returns librdkafka's objection, or NULL. */
static char *set_property(rd_kafka_conf_t *conf, const char *property)
{
    g_auto(GStrv) parts = g_strsplit(property, "=", 2);
    char objection[256];
    if (rd_kafka_conf_set(conf, g_strstrip(parts[0]), g_strchug(parts[1]), objection,
                          sizeof objection) == RD_KAFKA_CONF_OK)
        return NULL;
    return g_strdup(objection);
}

char *kafka_check_property(const char *property)
{
    if (!g_regex_match_simple("^ *[a-z0-9._]+ *=", property, 0, 0))
        return g_strdup("each entry must be \"name=value\", with the name in lower case");
    g_autofree char *name = g_strstrip(g_strndup(property, strcspn(property, "=")));
    const char *bare = g_str_has_prefix(name, "topic.") ? name + strlen("topic.") : name;
    for (size_t i = 0; i < G_N_ELEMENTS(refused_properties); i++)
        if (g_str_equal(bare, refused_properties[i].name))
            return g_strdup_printf("%s cannot be set: %s", name, refused_properties[i].reason);

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    char *objection = set_property(conf, property);
    rd_kafka_conf_destroy(conf);
    return objection;
}

/* Errors are kept for kafka_fail(), since most pass by themselves. */
static void on_log(const rd_kafka_t *client G_GNUC_UNUSED, int level, const char *facility,
                   const char *text)
{
    /* A failed commit costs nothing: the group's offsets are only a mirror. */
    static const char *const unremarkable[] = {"ERROR", "CONFWARN", "COMMITFAIL", NULL};
    if (level == LOG_DEBUG) {
        log_line(LOG_DEBUG, "kafka: %s: %s", facility, text);
    } else if (level <= LOG_WARNING && g_str_equal(facility, "FAIL")) {
        pthread_mutex_lock(&complaint_mutex);
        g_strlcpy(complaint, text, sizeof complaint);
        complaint_us = g_get_monotonic_time();
        pthread_mutex_unlock(&complaint_mutex);
    } else if (level <= LOG_WARNING && !g_strv_contains(unremarkable, facility)) {
        log_limited(LOG_WARNING, "kafka", "%s", text);
    }
}

bool kafka_fail(GError **error, const char *doing, const char *cause)
{
    pthread_mutex_lock(&complaint_mutex);
    bool is_recent = *complaint && g_get_monotonic_time() - complaint_us < COMPLAINT_LIFE_US;
    g_set_error(error, FAULT, FAULT_OUTAGE, "Kafka: cannot %s: %s%s%s", doing, cause,
                is_recent ? "; " : "", is_recent ? complaint : "");
    pthread_mutex_unlock(&complaint_mutex);
    return false;
}

static rd_kafka_resp_err_t on_response(rd_kafka_t *client G_GNUC_UNUSED, int fd G_GNUC_UNUSED,
                                       const char *broker G_GNUC_UNUSED,
                                       int32_t broker_id G_GNUC_UNUSED, int16_t api_key,
                                       int16_t version G_GNUC_UNUSED, int32_t request G_GNUC_UNUSED,
                                       size_t size G_GNUC_UNUSED, int64_t delay_us G_GNUC_UNUSED,
                                       rd_kafka_resp_err_t code, void *has_new_metadata)
{
    if (api_key == METADATA_API_KEY && !code)
        *(atomic_bool *)has_new_metadata = true;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *client, const rd_kafka_conf_t *conf G_GNUC_UNUSED,
                                  void *has_new_metadata, char *objection G_GNUC_UNUSED,
                                  size_t size G_GNUC_UNUSED)
{
    return rd_kafka_interceptor_add_on_response_received(client, "metadata", on_response,
                                                         has_new_metadata);
}

rd_kafka_t *kafka_consumer_new(const KafkaSettings *settings, const char *const *tuning,
                               const char *const *fixed, int events, atomic_bool *has_new_metadata,
                               GError **error)
{
    g_autofree char *brokers = g_strconcat("bootstrap.servers=", settings->brokers, NULL);
    const char *const ours[] = {brokers, "enable.auto.commit=false",
                                "enable.auto.offset.store=false", NULL};
    const char *const *lists[] = {common_tuning, tuning, (const char *const *)settings->properties,
                                  ours, fixed};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const char *const *property = lists[i]; property && *property; property++) {
            g_autofree char *objection = set_property(conf, *property);
            g_assert(!objection);
        }
    }
    if (settings->password)
        rd_kafka_conf_set(conf, "sasl.password", settings->password, NULL, 0);
    rd_kafka_conf_set_log_cb(conf, on_log);
    rd_kafka_conf_set_events(conf, events);
    if (has_new_metadata)
        rd_kafka_conf_interceptor_add_on_new(conf, "metadata", on_new, has_new_metadata);

    char objection[512];
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_CONSUMER, conf, objection, sizeof objection);
    if (!client) {
        rd_kafka_conf_destroy(conf);
        g_set_error(error, FAULT, FAULT_MISMATCH, "kafka.properties: %s", objection);
    }
    return client;
}

void kafka_ring_on_arrival(rd_kafka_queue_t *queue, int fd)
{
    static const uint64_t one_ring = 1;
    rd_kafka_queue_io_event_enable(queue, fd, &one_ring, sizeof one_ring);
}
