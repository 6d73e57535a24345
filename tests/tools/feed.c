/*
 * Produces a seeded stream of events, each stored exactly once even if the broker restarts, and
 * writes the totals that each key must end with. SIGINT or SIGTERM ends the stream early.
 */
#include "client.h"
#include "stream.h"
#include "template.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

#define DEFAULT_VALUE                                         \
    "{\"id\":$key,\"amount\":$amount,\"sequence\":$sequence," \
    "\"source\":\"storefront\",\"at\":\"2026-01-01T00:00:00Z\"}"

enum {
    BURST_EVENTS = 1000, /* the most that is sent between two looks at the clock */
    PAUSE_US = 500,
    LOOKUP_TIMEOUT_MS = 60000,
};

static struct {
    char *brokers, *topic, *totals, *key;
    char **values, **properties;
    gint64 count, first_key;
    double rate, seconds, zipf;
    int keys, seed;
    gboolean distinct, unkeyed;
} options = {.count = G_MAXINT64, .seconds = G_MAXDOUBLE, .first_key = 1, .keys = 100, .seed = 1};

static const GOptionEntry option_entries[] = {
    {"brokers", 0, 0, G_OPTION_ARG_FILENAME, &options.brokers, "Bootstrap list", "LIST"},
    {"topic", 0, 0, G_OPTION_ARG_FILENAME, &options.topic, "An existing topic", "NAME"},
    {"count", 0, 0, G_OPTION_ARG_INT64, &options.count, "End after so many events", "N"},
    {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &options.seconds, "End after so long", "S"},
    {"rate", 0, 0, G_OPTION_ARG_DOUBLE, &options.rate, "Events a second (unlimited)", "N"},
    {"keys", 0, 0, G_OPTION_ARG_INT, &options.keys, "Number of keys (100)", "N"},
    {"first-key", 0, 0, G_OPTION_ARG_INT64, &options.first_key, "Lowest key (1)", "N"},
    {"zipf", 0, 0, G_OPTION_ARG_DOUBLE, &options.zipf, "Skew towards low keys (0)", "EXPONENT"},
    {"distinct", 0, 0, G_OPTION_ARG_NONE, &options.distinct, "Use every key in turn", NULL},
    {"seed", 0, 0, G_OPTION_ARG_INT, &options.seed, "Seed (1)", "N"},
    {"value", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.values, "Message value", "TEMPLATE"},
    {"key", 0, 0, G_OPTION_ARG_FILENAME, &options.key, "Message key ($key)", "TEMPLATE"},
    {"unkeyed", 0, 0, G_OPTION_ARG_NONE, &options.unkeyed, "No keys, random partitions", NULL},
    {"totals", 0, 0, G_OPTION_ARG_FILENAME, &options.totals, "Write the totals as CSV", "FILE"},
    {"property", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.properties, "For librdkafka", "K=V"},
    {0},
};

static atomic_bool interrupted;

static void on_signal(int number G_GNUC_UNUSED)
{
    interrupted = true;
}

static void parse_options(int argc, char **argv)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_add_main_entries(context, option_entries, NULL);
    g_option_context_set_description(
        context, "Each event takes one of the values that are given, at random.\n"
                 "Templates may hold $key, $uuid, $amount, $sequence and $now. The default value:\n"
                 "  " DEFAULT_VALUE "\n");
    GError *error = NULL;
    if (!g_option_context_parse(context, &argc, &argv, &error))
        die("%s", error->message);
    if (!options.brokers || !options.topic)
        die("--brokers and --topic are required");
    if (options.keys < 1 || options.first_key < 0)
        die("--keys must be positive, and --first-key not negative");
}

static void on_delivery(rd_kafka_t *producer G_GNUC_UNUSED, const rd_kafka_message_t *message,
                        void *context G_GNUC_UNUSED)
{
    if (message->err)
        die("an event was not stored: %s", rd_kafka_err2str(message->err));
}

static rd_kafka_t *producer_new(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    client_set(conf, "bootstrap.servers", options.brokers);
    client_set(conf, "enable.idempotence", "true");
    client_set(conf, "message.timeout.ms", "0");
    client_set(conf, "reconnect.backoff.max.ms", "500");
    client_set(conf, "delivery.report.only.error", "true");
    client_set(conf, "sticky.partitioning.linger.ms", "0");
    for (char **property = options.properties; property && *property; property++) {
        g_auto(GStrv) parts = g_strsplit(*property, "=", 2);
        if (g_strv_length(parts) != 2)
            die("expected NAME=VALUE, not \"%s\"", *property);
        client_set(conf, parts[0], parts[1]);
    }
    rd_kafka_conf_set_dr_msg_cb(conf, on_delivery);
    return client_new(conf);
}

/* Looks the topic up at once, so that the first events do not wait for that. */
static rd_kafka_topic_t *open_topic(rd_kafka_t *producer)
{
    rd_kafka_topic_t *topic = rd_kafka_topic_new(producer, options.topic, NULL);
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t error = rd_kafka_metadata(producer, 0, topic, &metadata, LOOKUP_TIMEOUT_MS);
    if (error || metadata->topics[0].err)
        die("%s: %s", options.topic, rd_kafka_err2str(error ? error : metadata->topics[0].err));
    rd_kafka_metadata_destroy(metadata);
    return topic;
}

static void send_message(rd_kafka_t *producer, rd_kafka_topic_t *topic, const GString *key,
                         const GString *value)
{
    while (rd_kafka_produce(topic, RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, value->str,
                            value->len, key ? key->str : NULL, key ? key->len : 0, NULL) != 0) {
        if (rd_kafka_last_error() != RD_KAFKA_RESP_ERR__QUEUE_FULL)
            die("cannot produce: %s", rd_kafka_err2str(rd_kafka_last_error()));
        rd_kafka_poll(producer, 1);
    }
}

/* How many events should have been sent by the end of the next burst. */
static int64_t burst_end(int64_t sent, double elapsed_s)
{
    int64_t end = MIN(sent + BURST_EVENTS, options.count);
    return options.rate > 0 ? MIN(end, (int64_t)(elapsed_s * options.rate)) : end;
}

static GPtrArray *value_templates_new(void)
{
    GPtrArray *templates = g_ptr_array_new();
    for (char **text = options.values; text && *text; text++)
        g_ptr_array_add(templates, template_new(*text));
    if (templates->len == 0)
        g_ptr_array_add(templates, template_new(DEFAULT_VALUE));
    return templates;
}

static void send_stream(rd_kafka_t *producer, Stream *stream)
{
    rd_kafka_topic_t *topic = open_topic(producer);
    Template *key = template_new(options.key ? options.key : "$key");
    g_autoptr(GPtrArray) values = value_templates_new();
    /* Apart from the stream's, so that the number of values changes no key and no amount. */
    g_autoptr(GRand) random = g_rand_new_with_seed(~(uint32_t)options.seed);
    g_print("feeding %s\n", options.topic);

    g_autoptr(GTimer) timer = g_timer_new();
    int64_t sent = 0;
    while (sent < options.count && g_timer_elapsed(timer, NULL) < options.seconds && !interrupted) {
        int64_t end = burst_end(sent, g_timer_elapsed(timer, NULL));
        if (end - sent < BURST_EVENTS)
            g_usleep(PAUSE_US);
        for (; sent < end; sent++) {
            StreamEvent event = stream_next(stream);
            Template *value = values->pdata[g_rand_int(random) % values->len];
            send_message(producer, topic, options.unkeyed ? NULL : template_fill(key, &event),
                         template_fill(value, &event));
        }
        rd_kafka_poll(producer, 0);
    }
    while (rd_kafka_outq_len(producer) > 0)
        rd_kafka_poll(producer, 1);
    g_print("sent %" PRId64 " events in %.3f s\n", sent, g_timer_elapsed(timer, NULL));

    for (guint i = 0; i < values->len; i++)
        template_free(values->pdata[i]);
    template_free(key);
    rd_kafka_topic_destroy(topic);
}

static void write_totals(const Stream *stream)
{
    FILE *file = fopen(options.totals, "w");
    if (file)
        stream_write_totals(stream, file);
    if (!file || fclose(file) != 0)
        die("%s: %s", options.totals, g_strerror(errno));
}

int main(int argc, char **argv)
{
    parse_options(argc, argv);
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);

    Stream *stream = stream_new((StreamShape){
        .first_key = options.first_key,
        .keys = options.keys,
        .zipf = options.zipf,
        .distinct = options.distinct,
        .seed = (uint32_t)options.seed,
    });
    rd_kafka_t *producer = producer_new();
    send_stream(producer, stream);
    if (options.totals)
        write_totals(stream);

    rd_kafka_destroy(producer);
    stream_free(stream);
    return 0;
}
