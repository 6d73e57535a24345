#include "daemon/kafka/fetcher.h"

#include "lib/prefetch.h"

enum {
    MESSAGES_PER_READ = 1024,
    MESSAGES_PER_CALL = 32,
    PREFETCHED_BYTES = 256,
    MESSAGE_OVERHEAD_BYTES = 512, /* which librdkafka's own limit in bytes leaves out */
    /* A reply is unpacked whole, and small compressed messages can grow this much. */
    REPLY_GROWTH = 64,
    SMALLEST_REPLY_BYTES = 16 << 10,
    /* Larger replies fall out of the processor's cache, but a request costs by the partition. */
    USUAL_REPLY_BYTES = 256 << 10,
    REPLY_BYTES_PER_PARTITION = 32 << 10,
    LARGEST_REPLY_BYTES = 1 << 20,
    MOST_PREFETCHED_MESSAGES = 16384,
    /* A request that happens to hold only silent partitions keeps the busy ones waiting so long. */
    EMPTY_FETCH_MS = 100,
    EMPTY_FETCH_AGAIN_MS = 10,
};

struct Fetcher {
    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *arrivals;
    atomic_bool has_new_metadata;
    rd_kafka_message_t *records[MESSAGES_PER_READ];
};

static GStrv tune(FetchPurpose purpose, size_t partitions, size_t memory_bytes)
{
    size_t affordable =
        CLAMP(memory_bytes / REPLY_GROWTH, SMALLEST_REPLY_BYTES, LARGEST_REPLY_BYTES);
    size_t usual = MIN(affordable, USUAL_REPLY_BYTES);
    size_t reply = CLAMP(partitions * REPLY_BYTES_PER_PARTITION, usual, affordable);
    size_t messages = CLAMP(memory_bytes / 4 / MESSAGE_OVERHEAD_BYTES, 1, MOST_PREFETCHED_MESSAGES);
    g_autofree char *text = g_strdup_printf(
        "fetch.max.bytes=%zu max.partition.fetch.bytes=%zu "
        "queued.min.messages=%zu queued.max.messages.kbytes=%zu fetch.queue.backoff.ms=1 "
        "fetch.wait.max.ms=%d",
        reply, usual, messages, usual * 8 / 1024,
        purpose == FETCH_AGAIN ? EMPTY_FETCH_AGAIN_MS : EMPTY_FETCH_MS);
    return g_strsplit(text, " ", -1);
}

Fetcher *fetcher_new(const PipelineSettings *pipeline, FetchPurpose purpose, size_t partitions,
                     size_t memory_bytes, const Bell *wake, GError **error)
{
    g_auto(GStrv) tuning = tune(purpose, partitions, memory_bytes);
    /* librdkafka wants a group for assign(), but does not join it. */
    g_autofree char *group = g_strconcat("group.id=", pipeline->group, NULL);
    const char *const fixed[] = {
        group,
        "isolation.level=read_committed",
        "enable.partition.eof=true",
        "check.crcs=true",
        "message.max.bytes=16384", /* for producers, yet it may not exceed fetch.max.bytes */
        purpose == FETCH_AGAIN ? "auto.offset.reset=earliest" : "auto.offset.reset=error",
        NULL,
    };
    Fetcher *fetcher = g_new0(Fetcher, 1);
    fetcher->client = kafka_consumer_new(&pipeline->settings->kafka, (const char *const *)tuning,
                                         fixed, 0, &fetcher->has_new_metadata, error);
    if (!fetcher->client) {
        g_free(fetcher);
        return NULL;
    }
    /* This asks for the leaders now. After assign() alone, a client that has already connected
     * waits up to a second to ask. */
    fetcher->topic = rd_kafka_topic_new(fetcher->client, pipeline->topic, NULL);
    g_assert(fetcher->topic); /* only a name too long for any broker is refused */
    fetcher->arrivals = rd_kafka_queue_get_consumer(fetcher->client);
    kafka_ring_on_arrival(fetcher->arrivals, wake->fd);
    return fetcher;
}

void fetcher_free(Fetcher *fetcher)
{
    if (!fetcher)
        return;
    rd_kafka_queue_io_event_enable(fetcher->arrivals, -1, NULL, 0);
    rd_kafka_queue_destroy(fetcher->arrivals);
    rd_kafka_topic_destroy(fetcher->topic);
    rd_kafka_destroy_flags(fetcher->client, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    g_free(fetcher);
}

bool fetcher_start(Fetcher *fetcher, const PartitionList *positions, GError **error)
{
    rd_kafka_resp_err_t code = rd_kafka_assign(fetcher->client, positions);
    return !code || kafka_fail(error, "start reading", rd_kafka_err2str(code));
}

/* Hands over the first records, up to one that is not a message. Returns how many. */
static size_t hand_over_messages(rd_kafka_message_t **records, size_t count,
                                 const FetchHandler *handler)
{
    Message messages[MESSAGES_PER_CALL];
    size_t taken = 0;
    for (; taken < MIN(count, MESSAGES_PER_CALL) && !records[taken]->err; taken++) {
        const rd_kafka_message_t *record = records[taken];
        prefetch(record->payload, MIN(record->len, PREFETCHED_BYTES)); /* another core has them */
        messages[taken] = (Message){
            .partition = record->partition,
            .leader_epoch = rd_kafka_message_leader_epoch(record),
            .offset = record->offset,
            .timestamp_ms = rd_kafka_message_timestamp(record, NULL),
            .key = record->key,
            .key_length = record->key_len,
            .value = record->payload,
            .value_length = record->len,
        };
    }
    handler->messages(handler->context, messages, taken);
    return taken;
}

/* The client may already have moved past what it could not read, so any error ends the reading. */
static bool hand_over(rd_kafka_message_t **records, size_t count, const FetchHandler *handler,
                      GError **error)
{
    for (size_t i = 0; i < count;) {
        const rd_kafka_message_t *record = records[i];
        if (!record->err) {
            i += hand_over_messages(records + i, count - i, handler);
        } else if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            handler->end(handler->context, record->partition, record->offset);
            i++;
        } else {
            g_autofree char *doing = g_strdup_printf("read partition %d", record->partition);
            return kafka_fail(error, doing, rd_kafka_message_errstr(record));
        }
    }
    return true;
}

ssize_t fetcher_read(Fetcher *fetcher, const FetchHandler *handler, GError **error)
{
    ssize_t count =
        rd_kafka_consume_batch_queue(fetcher->arrivals, 0, fetcher->records, MESSAGES_PER_READ);
    bool is_sound =
        count >= 0 || kafka_fail(error, "read", rd_kafka_err2str(rd_kafka_last_error()));
    if (count > 0 && handler->check_log && atomic_exchange(&fetcher->has_new_metadata, false))
        is_sound = handler->check_log(handler->context, error);
    is_sound = is_sound && hand_over(fetcher->records, (size_t)count, handler, error);
    for (ssize_t i = 0; i < count; i++)
        rd_kafka_message_destroy(fetcher->records[i]);
    return is_sound ? count : -1;
}
