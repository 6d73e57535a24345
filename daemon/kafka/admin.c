#include "daemon/kafka/admin.h"

#include "daemon/pulse.h"

#include <pthread.h>

/* How long a broker has before the next is asked too. It doubles with each. */
#define HEAD_START_US (100 * G_TIME_SPAN_MILLISECOND)

enum {
    POLL_MS = 50,
    ITS_OWN_BROKER = -1,
};

struct Admin {
    rd_kafka_t *client;
    const Bell *cancel;
    pthread_mutex_t mutex;
    GArray *brokers; /* of int32_t, under the mutex; empty until they are known */
    atomic_int favourite;
};

Admin *admin_new(const KafkaSettings *settings, const char *group, const Bell *cancel,
                 GError **error)
{
    /* librdkafka crashes if a client without a group is told that a coordinator has moved. */
    g_autofree char *group_id = group ? g_strconcat("group.id=", group, NULL) : NULL;
    /* The end of a partition is then its true end, also behind an open transaction. */
    const char *const fixed[] = {"isolation.level=read_uncommitted",
                                 "allow.auto.create.topics=false", group_id, NULL};
    rd_kafka_t *client = kafka_consumer_new(settings, NULL, fixed, 0, NULL, error);
    if (!client)
        return NULL;
    Admin *admin = g_new(Admin, 1);
    *admin = (Admin){client, cancel, PTHREAD_MUTEX_INITIALIZER,
                     g_array_new(false, false, sizeof(int32_t)), ITS_OWN_BROKER};
    return admin;
}

void admin_free(Admin *admin)
{
    if (!admin)
        return;
    rd_kafka_destroy_flags(admin->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    pthread_mutex_destroy(&admin->mutex);
    g_array_unref(admin->brokers);
    g_free(admin);
}

rd_kafka_t *admin_client(const Admin *admin)
{
    return admin->client;
}

void admin_set_brokers(Admin *admin, const rd_kafka_Node_t **brokers, size_t count)
{
    pthread_mutex_lock(&admin->mutex);
    g_array_set_size(admin->brokers, (guint)count);
    for (size_t i = 0; i < count; i++)
        g_array_index(admin->brokers, int32_t, i) = rd_kafka_Node_id(brokers[i]);
    pthread_mutex_unlock(&admin->mutex);
}

static bool discover_brokers(Admin *admin, GArray *brokers, GError **error)
{
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code =
        rd_kafka_metadata(admin->client, false, NULL, &metadata, REQUEST_TIMEOUT_MS);
    pulse_beat();
    if (code)
        return kafka_fail(error, "reach the brokers", rd_kafka_err2str(code));
    for (int i = 0; i < metadata->broker_cnt; i++)
        g_array_append_val(brokers, metadata->brokers[i].id);
    rd_kafka_metadata_destroy(metadata);
    return brokers->len || kafka_fail(error, "reach the brokers", "none is ready");
}

/* Of int32_t, with the favourite first, or else any. */
static GArray *list_brokers(Admin *admin, GError **error)
{
    pthread_mutex_lock(&admin->mutex);
    g_autoptr(GArray) brokers = g_array_copy(admin->brokers);
    pthread_mutex_unlock(&admin->mutex);
    if (brokers->len == 0 && !discover_brokers(admin, brokers, error))
        return NULL;

    int32_t *ids = &g_array_index(brokers, int32_t, 0);
    guint first = (guint)g_random_int_range(0, (int)brokers->len);
    for (guint i = 0; i < brokers->len; i++)
        first = ids[i] == admin->favourite ? i : first;
    int32_t id = ids[first];
    ids[first] = ids[0];
    ids[0] = id;
    return g_steal_pointer(&brokers);
}

static void send_to(Admin *admin, int32_t broker, const Question *question,
                    rd_kafka_queue_t *replies)
{
    rd_kafka_AdminOptions_t *options =
        rd_kafka_AdminOptions_new(admin->client, RD_KAFKA_ADMIN_OP_ANY);
    rd_kafka_AdminOptions_set_request_timeout(options, REQUEST_TIMEOUT_MS, NULL, 0);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the reply hands it back as a number
    rd_kafka_AdminOptions_set_opaque(options, GINT_TO_POINTER(broker));
    if (broker != ITS_OWN_BROKER)
        rd_kafka_AdminOptions_set_broker(options, broker, NULL, 0);
    question->send(admin->client, question->subject, options, replies);
    rd_kafka_AdminOptions_destroy(options);
}

static bool is_good(const Question *question, rd_kafka_event_t *reply)
{
    return reply &&
           (!rd_kafka_event_error(reply) || rd_kafka_event_error(reply) == question->harmless);
}

/* Every request ends with a reply, if only that it timed out. */
static rd_kafka_event_t *ask_in_turn(Admin *admin, const Question *question, const int32_t *brokers,
                                     size_t count, GError **error)
{
    rd_kafka_queue_t *replies = rd_kafka_queue_new(admin->client);
    g_autoptr(rd_kafka_event_t) last = NULL;
    int64_t next_us = 0;
    int64_t give_up_us = g_get_monotonic_time() + REQUEST_TIMEOUT_MS * G_TIME_SPAN_MILLISECOND;
    size_t sent = 0;
    size_t answered = 0;
    while (!is_good(question, last) && !bell_is_rung(admin->cancel)) {
        int64_t now_us = g_get_monotonic_time();
        if (sent < count && now_us < give_up_us && (answered == sent || now_us >= next_us)) {
            next_us = now_us + (HEAD_START_US << MIN(sent - answered, 8));
            send_to(admin, brokers[sent++], question, replies);
        }
        if (answered == sent)
            break;
        rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, POLL_MS);
        pulse_beat();
        if (reply) {
            g_clear_pointer(&last, rd_kafka_event_destroy);
            last = reply;
            answered++;
        }
    }
    rd_kafka_queue_destroy(replies);
    if (is_good(question, last))
        return g_steal_pointer(&last);
    kafka_fail(error, question->doing, last ? rd_kafka_event_error_string(last) : "stopping");
    return NULL;
}

/* Left alone, the client would wait for a controller, which not every cluster names. */
rd_kafka_event_t *admin_ask_any_broker(Admin *admin, const Question *question, GError **error)
{
    kafka_drop_events(admin->client);
    g_autoptr(GArray) brokers = list_brokers(admin, error);
    if (!brokers)
        return NULL;
    rd_kafka_event_t *reply =
        ask_in_turn(admin, question, &g_array_index(brokers, int32_t, 0), brokers->len, error);
    if (reply)
        admin->favourite = GPOINTER_TO_INT(rd_kafka_event_opaque(reply));
    else
        admin_set_brokers(admin, NULL, 0);
    return reply;
}

rd_kafka_event_t *admin_ask(Admin *admin, const Question *question, GError **error)
{
    kafka_drop_events(admin->client);
    return ask_in_turn(admin, question, &(int32_t){ITS_OWN_BROKER}, 1, error);
}
