/*
 * Serves librdkafka's mock cluster on loopback until standard input ends.
 *
 * It prints its address first. The mock takes no CreateTopics request, so each input line
 * "NAME PARTITIONS" creates a topic, and is answered with "created NAME".
 */
#include "client.h"

#include <librdkafka/rdkafka_mock.h>
#include <stdio.h>

static void create_topic(rd_kafka_mock_cluster_t *cluster, char *line)
{
    g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", 2);
    gint64 partitions;
    if (g_strv_length(words) != 2 ||
        !g_ascii_string_to_signed(words[1], 10, 1, G_MAXINT, &partitions, NULL))
        die("expected NAME PARTITIONS, not \"%s\"", line);

    rd_kafka_resp_err_t error = rd_kafka_mock_topic_create(cluster, words[0], (int)partitions, 1);
    if (error)
        die("cannot create %s: %s", words[0], rd_kafka_err2str(error));
    g_print("created %s\n", words[0]);
}

int main(void)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    client_set(conf, "log_level", "4"); /* hides the notice that this client has no brokers */
    rd_kafka_t *host = client_new(conf);
    rd_kafka_mock_cluster_t *cluster = rd_kafka_mock_cluster_new(host, 1);
    if (!cluster)
        die("cannot start the mock cluster");
    g_print("%s\n", rd_kafka_mock_cluster_bootstraps(cluster));

    char line[BUFSIZ];
    while (fgets(line, sizeof line, stdin))
        create_topic(cluster, line);

    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return 0;
}
