/*
 * Reads a topic and does nothing with it: the most that any user of librdkafka could reach.
 * Prints the time at which it had all the events, in microseconds since 1970.
 */
#include "tests/tools/client.h"

#include <inttypes.h>

enum {
    BATCH_MESSAGES = 1000,
    BATCH_TIMEOUT_MS = 10,
    ERROR_SIZE = 512,
};

static rd_kafka_t *consumer_new(char **properties)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    for (; properties[0] && properties[1]; properties += 2)
        client_set(conf, properties[0], properties[1]);

    char error[ERROR_SIZE];
    rd_kafka_t *consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, error, sizeof error);
    if (!consumer)
        die("%s", error);
    return consumer;
}

static void subscribe(rd_kafka_t *consumer, const char *topic)
{
    rd_kafka_topic_partition_list_t *topics = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(topics, topic, RD_KAFKA_PARTITION_UA);
    rd_kafka_resp_err_t error = rd_kafka_subscribe(consumer, topics);
    if (error)
        die("%s: %s", topic, rd_kafka_err2str(error));
    rd_kafka_topic_partition_list_destroy(topics);
}

static void consume(rd_kafka_queue_t *queue, int64_t events)
{
    while (events > 0) {
        rd_kafka_message_t *messages[BATCH_MESSAGES];
        size_t wanted = (size_t)MIN(events, BATCH_MESSAGES);
        ssize_t count = rd_kafka_consume_batch_queue(queue, BATCH_TIMEOUT_MS, messages, wanted);
        if (count < 0)
            die("%s", rd_kafka_err2str(rd_kafka_last_error()));
        for (ssize_t i = 0; i < count; i++) {
            if (messages[i]->err)
                die("%s", rd_kafka_message_errstr(messages[i]));
            rd_kafka_message_destroy(messages[i]);
        }
        events -= count;
    }
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc % 2 == 0)
        die("usage: consume TOPIC EVENTS [PROPERTY VALUE]...");
    rd_kafka_t *consumer = consumer_new(argv + 3);
    rd_kafka_queue_t *queue = rd_kafka_queue_get_consumer(consumer);

    subscribe(consumer, argv[1]);
    consume(queue, g_ascii_strtoll(argv[2], NULL, 10));
    g_print("finished at %" PRId64 "\n", g_get_real_time());

    rd_kafka_queue_destroy(queue);
    rd_kafka_destroy(consumer);
    return 0;
}
