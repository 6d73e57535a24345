#include "daemon/kafka/fetcher.h"

#include "daemon/kafka/fetch_size.h"
#include "lib/prefetch.h"

enum {
    MESSAGES_PER_READ = 1024,
    MESSAGES_PER_CALL = 32,
    PREFETCHED_BYTES = 256,
};

/* How far a partition has been handed over. */
typedef struct {
    bool is_read;
    int64_t next_offset;
    int64_t last_end; /* where the broker last had no more to give, or -1 */
} Cursor;

struct Fetcher {
    const PipelineSettings *pipeline;
    FetchPurpose purpose;
    const Bell *wake;
    FetchSize size;
    GArray *cursors; /* by partition */

    rd_kafka_t *client;
    rd_kafka_topic_t *topic;
    rd_kafka_queue_t *arrivals;
    Traffic traffic;
    rd_kafka_message_t *records[MESSAGES_PER_READ];
};

static GStrv tune(const Fetcher *fetcher)
{
    g_auto(GStrv) sizes = fetch_size_properties(&fetcher->size);
    g_autoptr(GStrvBuilder) tuning = g_strv_builder_new();
    g_strv_builder_addv(tuning, (const char **)sizes);
    g_strv_builder_add(tuning, "fetch.queue.backoff.ms=1");
    /* A request that happens to hold only silent partitions keeps the busy ones waiting so long. */
    g_strv_builder_add(tuning, fetcher->purpose == FETCH_AGAIN ? "fetch.wait.max.ms=10"
                                                               : "fetch.wait.max.ms=100");
    return g_strv_builder_end(tuning);
}

static bool open_client(Fetcher *fetcher, GError **error)
{
    const PipelineSettings *pipeline = fetcher->pipeline;
    g_auto(GStrv) tuning = tune(fetcher);
    /* librdkafka wants a group for assign(), but does not join it. */
    g_autofree char *group = g_strconcat("group.id=", pipeline->group, NULL);
    const char *const fixed[] = {
        group,
        "isolation.level=read_committed",
        "enable.partition.eof=true",
        "check.crcs=true",
        "message.max.bytes=1000", /* for producers, yet it may not exceed fetch.max.bytes */
        fetcher->purpose == FETCH_AGAIN ? "auto.offset.reset=earliest" : "auto.offset.reset=error",
        NULL,
    };
    fetcher->traffic = (Traffic){0};
    fetcher->client = kafka_consumer_new(&pipeline->settings->kafka, (const char *const *)tuning,
                                         fixed, 0, &fetcher->traffic, error);
    if (!fetcher->client)
        return false;
    fetcher->arrivals = rd_kafka_queue_get_consumer(fetcher->client);
    kafka_ring_on_arrival(fetcher->arrivals, fetcher->wake->fd);
    /* This asks for the leaders now. After assign() alone, a client that has already connected
     * waits up to a second to ask. */
    fetcher->topic = rd_kafka_topic_new(fetcher->client, pipeline->topic, NULL);
    return fetcher->topic ||
           kafka_fail(error, "open the topic", rd_kafka_err2str(rd_kafka_last_error()));
}

static void close_client(Fetcher *fetcher)
{
    if (!fetcher->client)
        return;
    rd_kafka_queue_io_event_enable(fetcher->arrivals, -1, NULL, 0);
    rd_kafka_queue_destroy(fetcher->arrivals);
    g_clear_pointer(&fetcher->topic, rd_kafka_topic_destroy);
    rd_kafka_destroy_flags(g_steal_pointer(&fetcher->client), RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

Fetcher *fetcher_new(const PipelineSettings *pipeline, FetchPurpose purpose, size_t partitions,
                     size_t memory_bytes, const Bell *wake, GError **error)
{
    Fetcher *fetcher = g_new(Fetcher, 1);
    *fetcher = (Fetcher){pipeline, purpose, wake, fetch_size_first(partitions, memory_bytes),
                         g_array_new(false, true, sizeof(Cursor))};
    if (!open_client(fetcher, error))
        g_clear_pointer(&fetcher, fetcher_free);
    return fetcher;
}

void fetcher_free(Fetcher *fetcher)
{
    if (!fetcher)
        return;
    close_client(fetcher);
    g_array_unref(fetcher->cursors);
    g_free(fetcher);
}

static Cursor *cursor_of(const Fetcher *fetcher, int32_t partition)
{
    if ((guint)partition >= fetcher->cursors->len)
        g_array_set_size(fetcher->cursors, (guint)partition + 1);
    return &g_array_index(fetcher->cursors, Cursor, partition);
}

static PartitionList *list_cursors(const Fetcher *fetcher)
{
    PartitionList *positions = rd_kafka_topic_partition_list_new(1);
    for (int32_t i = 0; i < (int32_t)fetcher->cursors->len; i++)
        if (cursor_of(fetcher, i)->is_read)
            rd_kafka_topic_partition_list_add(positions, fetcher->pipeline->topic, i)->offset =
                cursor_of(fetcher, i)->next_offset;
    return positions;
}

static bool assign(Fetcher *fetcher, GError **error)
{
    if (!fetcher->client && !open_client(fetcher, error))
        return false;
    g_autoptr(PartitionList) positions = list_cursors(fetcher);
    rd_kafka_resp_err_t code = rd_kafka_assign(fetcher->client, positions->cnt ? positions : NULL);
    return !code || kafka_fail(error, "start reading", rd_kafka_err2str(code));
}

bool fetcher_start(Fetcher *fetcher, const PartitionList *positions, GError **error)
{
    g_array_set_size(fetcher->cursors, 0);
    for (int i = 0; positions && i < positions->cnt; i++)
        *cursor_of(fetcher, positions->elems[i].partition) =
            (Cursor){true, positions->elems[i].offset, -1};
    return assign(fetcher, error);
}

/* The client's own pause would resume from its own idea of the position. */
bool fetcher_pause(Fetcher *fetcher, int32_t partition, bool is_paused, GError **error)
{
    Cursor *cursor = cursor_of(fetcher, partition);
    if (cursor->is_read == !is_paused)
        return true;
    cursor->is_read = !is_paused;
    return assign(fetcher, error);
}

/* A client's settings cannot change, so another takes over where it has got to. */
static bool replace_client(Fetcher *fetcher, GError **error)
{
    close_client(fetcher);
    return assign(fetcher, error);
}

/* Hands over the first records, as long as they are messages of one partition. Returns how many. */
static size_t hand_over_messages(Fetcher *fetcher, rd_kafka_message_t **records, size_t count,
                                 const FetchHandler *handler)
{
    Message messages[MESSAGES_PER_CALL];
    size_t taken = 0;
    size_t bytes = 0;
    for (; taken < MIN(count, MESSAGES_PER_CALL); taken++) {
        const rd_kafka_message_t *record = records[taken];
        if (record->err || record->partition != records[0]->partition)
            break;
        bytes += record->key_len + record->len;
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
    fetch_size_count(&fetcher->size, taken, bytes);
    cursor_of(fetcher, records[0]->partition)->next_offset = records[taken - 1]->offset + 1;
    handler->messages(handler->context, messages, taken);
    return taken;
}

/* The client may already have moved past what it could not read, so any error ends the reading. */
static bool hand_over(Fetcher *fetcher, size_t count, const FetchHandler *handler, GError **error)
{
    rd_kafka_message_t **records = fetcher->records;
    for (size_t i = 0; i < count;) {
        const rd_kafka_message_t *record = records[i];
        if (!record->err) {
            i += hand_over_messages(fetcher, records + i, count - i, handler);
        } else if (record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            Cursor *cursor = cursor_of(fetcher, record->partition);
            cursor->next_offset = cursor->last_end = record->offset;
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
    if (count > 0 && handler->check_log &&
        atomic_exchange(&fetcher->traffic.has_new_metadata, false))
        is_sound = handler->check_log(handler->context, error);
    is_sound = is_sound && hand_over(fetcher, (size_t)count, handler, error);
    for (ssize_t i = 0; i < count; i++)
        rd_kafka_message_destroy(fetcher->records[i]);
    if (count == 0)
        fetcher_tend(fetcher);
    else if (is_sound && fetch_size_review(&fetcher->size, &fetcher->traffic, fetcher->arrivals))
        is_sound = replace_client(fetcher, error);
    return is_sound ? count : -1;
}

bool fetcher_is_held_back(const Fetcher *fetcher, int32_t partition)
{
    const Cursor *cursor = cursor_of(fetcher, partition);
    int64_t start = 0;
    int64_t end = 0;
    return cursor->next_offset == cursor->last_end &&
           !rd_kafka_get_watermark_offsets(fetcher->client, fetcher->pipeline->topic, partition,
                                           &start, &end) &&
           end > cursor->last_end;
}

void fetcher_tend(Fetcher *fetcher)
{
    kafka_drop_events(fetcher->client);
}
