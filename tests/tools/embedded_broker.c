/*
 * Serves librdkafka's mock cluster on loopback until standard input ends.
 *
 *     embedded-broker [BROKERS]
 *
 * It prints its addresses first. The mock takes no admin requests, so each input line is one of
 * these commands, and is answered with "done" and the line:
 *
 *     create TOPIC PARTITIONS
 *     lead TOPIC PARTITION BROKER     -1 for no leader
 *     coordinate GROUP BROKER
 *     stop BROKER, start BROKER
 *     fail API_KEY ERROR_CODE         the next request of that kind
 */
#include "client.h"

#include <librdkafka/rdkafka_mock.h>
#include <stdbool.h>
#include <stdio.h>

static int number(const char *word)
{
    gint64 value = 0;
    if (!g_ascii_string_to_signed(word, 10, -1, G_MAXINT16, &value, NULL))
        die("expected a number, not \"%s\"", word);
    return (int)value;
}

static bool is_command(GStrv words, const char *verb, guint operands)
{
    return g_strv_length(words) == operands + 1 && g_str_equal(words[0], verb);
}

static rd_kafka_resp_err_t obey(rd_kafka_mock_cluster_t *cluster, GStrv words)
{
    if (is_command(words, "create", 2))
        return rd_kafka_mock_topic_create(cluster, words[1], number(words[2]), 1);
    if (is_command(words, "lead", 3))
        return rd_kafka_mock_partition_set_leader(cluster, words[1], number(words[2]),
                                                  number(words[3]));
    if (is_command(words, "coordinate", 2))
        return rd_kafka_mock_coordinator_set(cluster, "group", words[1], number(words[2]));
    if (is_command(words, "stop", 1))
        return rd_kafka_mock_broker_set_down(cluster, number(words[1]));
    if (is_command(words, "start", 1))
        return rd_kafka_mock_broker_set_up(cluster, number(words[1]));
    if (!is_command(words, "fail", 2))
        return RD_KAFKA_RESP_ERR__INVALID_ARG;
    rd_kafka_mock_push_request_errors(cluster, (int16_t)number(words[1]), 1, number(words[2]));
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

int main(int argc, char **argv)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    client_set(conf, "log_level", "4"); /* hides the notice that this client has no brokers */
    rd_kafka_t *host = client_new(conf);
    rd_kafka_mock_cluster_t *cluster =
        rd_kafka_mock_cluster_new(host, argc > 1 ? number(argv[1]) : 1);
    if (!cluster)
        die("cannot start the mock cluster");
    g_print("%s\n", rd_kafka_mock_cluster_bootstraps(cluster));

    char line[BUFSIZ];
    while (fgets(line, sizeof line, stdin)) {
        g_auto(GStrv) words = g_strsplit(g_strstrip(line), " ", -1);
        rd_kafka_resp_err_t error = obey(cluster, words);
        if (error)
            die("cannot %s: %s", line, rd_kafka_err2str(error));
        g_print("done %s\n", line);
    }

    rd_kafka_mock_cluster_destroy(cluster);
    rd_kafka_destroy(host);
    return 0;
}
