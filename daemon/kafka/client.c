#include "daemon/kafka/client.h"

#include "daemon/log.h"
#include "daemon/thread.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define COMPLAINT_LIFE_US G_TIME_SPAN_MINUTE

enum {
    FETCH_API_KEY = 1,
    METADATA_API_KEY = 3,
    /* A new client starts three threads, and one for each address. The rest is a margin. */
    THREADS_PER_CLIENT = 6,
    FIRST_TO_LEAVE_INTERCEPTORS = 0x020d0000, /* librdkafka 2.13.0 */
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
    "socket.nagle.disable=true", /* over TLS a request is several writes, and would wait 40 ms */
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
                                       const char *broker G_GNUC_UNUSED, int32_t broker_id,
                                       int16_t api_key, int16_t version G_GNUC_UNUSED,
                                       int32_t request G_GNUC_UNUSED, size_t size,
                                       int64_t delay_us G_GNUC_UNUSED, rd_kafka_resp_err_t code,
                                       void *context)
{
    Traffic *traffic = context;
    if (api_key == METADATA_API_KEY && !code)
        traffic->has_new_metadata = true;
    if (api_key == FETCH_API_KEY && !code) {
        traffic->fetched_from |= UINT64_C(1) << (uint32_t)broker_id % 64;
        traffic->fetched_bytes += size;
        traffic->fetch_replies++;
    }
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

static rd_kafka_resp_err_t on_new(rd_kafka_t *client, const rd_kafka_conf_t *conf G_GNUC_UNUSED,
                                  void *traffic, char *objection G_GNUC_UNUSED,
                                  size_t size G_GNUC_UNUSED)
{
    return rd_kafka_interceptor_add_on_response_received(client, "traffic", on_response, traffic);
}

static rd_kafka_conf_t *configure(const KafkaSettings *settings, const char *const *tuning,
                                  const char *const *fixed, GError **error)
{
    g_autofree char *brokers = g_strconcat("bootstrap.servers=", settings->brokers, NULL);
    /* Nothing would read the statistics, or a queue of log lines. */
    const char *const ours[] = {brokers,
                                "enable.auto.commit=false",
                                "enable.auto.offset.store=false",
                                "statistics.interval.ms=0",
                                "log.queue=false",
                                NULL};
    const char *const *lists[] = {common_tuning, tuning, (const char *const *)settings->properties,
                                  ours, fixed};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (const char *const *property = lists[i]; property && *property; property++) {
            g_autofree char *objection = set_property(conf, *property);
            if (objection) { /* such as a plugin that has gone since the file was read */
                g_set_error(error, FAULT, FAULT_TOPIC, "kafka.properties: %s", objection);
                rd_kafka_conf_destroy(conf);
                return NULL;
            }
        }
    }
    if (settings->password)
        rd_kafka_conf_set(conf, "sasl.password", settings->password, NULL, 0);
    rd_kafka_conf_set_log_cb(conf, on_log);
    return conf;
}

/* One call of rd_kafka_new(). */
typedef struct {
    rd_kafka_conf_t *conf; /* NULL once it is not ours to free */
    bool has_interceptor;
    rd_kafka_t *client;
    char objection[512];
    bool lacks_resources;
} Creation;

/* When an older rd_kafka_new() fails, it frees the interceptors of a configuration that it leaves
 * to us, so that can never be freed. To keep those few, the next client is tried without one. */
static GSList *unfreeable_confs;
static atomic_bool last_creation_failed;

/* Runs in one thread at a time. */
static void create(void *context)
{
    Creation *self = context;
    self->client =
        rd_kafka_new(RD_KAFKA_CONSUMER, self->conf, self->objection, sizeof self->objection);
    self->lacks_resources = rd_kafka_last_error() == RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE;
    last_creation_failed = !self->client;
    if (self->client)
        self->conf = NULL;
    else if (self->has_interceptor && rd_kafka_version() < FIRST_TO_LEAVE_INTERCEPTORS)
        unfreeable_confs = g_slist_prepend(unfreeable_confs, g_steal_pointer(&self->conf));
}

/* Without a file, a client would only ever say that no broker answers. */
static bool check_room_for_files(GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL(error, FAULT_OUTAGE, "cannot open another file: %s", g_strerror(errno));
    close(ends[0]);
    close(ends[1]);
    return true;
}

/* Properties that name files, such as a certificate and its key, can be wrong for a moment. */
static Fault blame(const KafkaSettings *settings, const Creation *creation)
{
    if (creation->lacks_resources)
        return FAULT_OUTAGE;
    for (GStrv property = settings->properties; property && *property; property++)
        if (g_regex_match_simple("^[^=]*\\.location *=", *property, G_REGEX_RAW, 0))
            return FAULT_TOPIC;
    return FAULT_MISMATCH;
}

static rd_kafka_t *try_to_create(const KafkaSettings *settings, const char *const *tuning,
                                 const char *const *fixed, int events, Traffic *traffic,
                                 GError **error)
{
    Creation creation = {configure(settings, tuning, fixed, error), traffic != NULL};
    if (!creation.conf)
        return NULL;
    rd_kafka_conf_set_events(creation.conf, events);
    if (traffic)
        rd_kafka_conf_interceptor_add_on_new(creation.conf, "traffic", on_new, traffic);

    g_auto(GStrv) addresses = g_strsplit(settings->brokers, ",", -1);
    size_t threads = THREADS_PER_CLIENT + g_strv_length(addresses);
    if (check_room_for_files(error) && thread_call_with_room(threads, create, &creation, error) &&
        !creation.client)
        g_set_error(error, FAULT, (int)blame(settings, &creation), "kafka.properties: %s",
                    creation.objection);
    if (creation.conf)
        rd_kafka_conf_destroy(creation.conf);
    return creation.client;
}

rd_kafka_t *kafka_consumer_new(const KafkaSettings *settings, const char *const *tuning,
                               const char *const *fixed, int events, Traffic *traffic,
                               GError **error)
{
    if (traffic && last_creation_failed) {
        rd_kafka_t *trial = try_to_create(settings, tuning, fixed, events, NULL, error);
        if (!trial)
            return NULL;
        rd_kafka_destroy_flags(trial, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    }
    return try_to_create(settings, tuning, fixed, events, traffic, error);
}

void kafka_drop_events(rd_kafka_t *client)
{
    rd_kafka_poll(client, 0);
}

void kafka_ring_on_arrival(rd_kafka_queue_t *queue, int fd)
{
    static const uint64_t one_ring = 1;
    rd_kafka_queue_io_event_enable(queue, fd, &one_ring, sizeof one_ring);
}
