/* What the test tools share: a Kafka client, and giving up with a message. */
#pragma once

#include <glib.h>
#include <librdkafka/rdkafka.h>

/* Prints the message and exits with status 1. */
G_NORETURN void die(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Dies unless librdkafka accepts the property. */
void client_set(rd_kafka_conf_t *conf, const char *name, const char *value);

/* Takes `conf`, and returns a producer or dies. */
rd_kafka_t *client_new(rd_kafka_conf_t *conf);
