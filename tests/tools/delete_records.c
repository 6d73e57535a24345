/* Deletes a partition's records below an offset, which Debian 12's Python client cannot do. */
#include "client.h"

int main(int argc, char **argv)
{
    if (argc != 5)
        die("usage: delete-records BROKERS TOPIC PARTITION OFFSET");

    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    client_set(conf, "bootstrap.servers", argv[1]);
    rd_kafka_t *client = client_new(conf);

    rd_kafka_topic_partition_list_t *before = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(before, argv[2], (int32_t)g_ascii_strtoll(argv[3], NULL, 10))
        ->offset = g_ascii_strtoll(argv[4], NULL, 10);
    rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(before);
    rd_kafka_queue_t *replies = rd_kafka_queue_new(client);
    rd_kafka_DeleteRecords(client, &request, 1, NULL, replies);

    rd_kafka_event_t *reply = rd_kafka_queue_poll(replies, -1);
    rd_kafka_resp_err_t error = rd_kafka_event_error(reply);
    if (!error)
        error = rd_kafka_DeleteRecords_result_offsets(reply)->elems[0].err;
    if (error)
        die("cannot delete records: %s", rd_kafka_err2str(error));

    rd_kafka_event_destroy(reply);
    rd_kafka_queue_destroy(replies);
    rd_kafka_DeleteRecords_destroy(request);
    rd_kafka_topic_partition_list_destroy(before);
    rd_kafka_destroy(client);
    return 0;
}
