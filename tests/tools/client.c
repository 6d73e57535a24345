#include "client.h"

#include <stdlib.h>

enum {
    ERROR_SIZE = 512
};

void die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_printerr("%s\n", g_strdup_vprintf(format, arguments));
    va_end(arguments);
    /* Exit handlers would pull OpenSSL from under librdkafka's threads. */
    _Exit(EXIT_FAILURE);
}

void client_set(rd_kafka_conf_t *conf, const char *name, const char *value)
{
    char error[ERROR_SIZE];
    if (rd_kafka_conf_set(conf, name, value, error, sizeof error) != RD_KAFKA_CONF_OK)
        die("%s", error);
}

rd_kafka_t *client_new(rd_kafka_conf_t *conf)
{
    char error[ERROR_SIZE];
    rd_kafka_t *client = rd_kafka_new(RD_KAFKA_PRODUCER, conf, error, sizeof error);
    if (!client)
        die("%s", error);
    return client;
}
