#include "daemon/kafka/fetch_size.h"

enum {
    /* How many times its size a reply may take once unpacked: from several brokers before any has
     * been seen, and at the least, to leave room for a change in the stream. */
    UNKNOWN_GROWTH = 2048,
    LEAST_GROWTH = 64,
    SMALLEST_REPLY_BYTES = 4 << 10,
    SMALLEST_CEILING_BYTES = 16 << 10,
    /* Larger replies fall out of the processor's cache, but a request costs by the partition. */
    USUAL_REPLY_BYTES = 256 << 10,
    REPLY_BYTES_PER_PARTITION = 32 << 10,
    LARGEST_REPLY_BYTES = 1 << 20,
    PARTITION_HEADER_BYTES = 48,
    MESSAGE_OVERHEAD_BYTES = 512, /* which librdkafka's own limit in bytes leaves out */
    BUFFER_SLACK = 3,             /* it unpacks into buffers that it triples until the batch fits */
    PREFETCHED_REPLIES = 8,
    MOST_PREFETCHED_MESSAGES = 16384,
    REPLIES_PER_REVIEW = 16,
};

static size_t affordable_bytes(const FetchSize *size)
{
    return CLAMP(size->memory_bytes / LEAST_GROWTH, SMALLEST_CEILING_BYTES, LARGEST_REPLY_BYTES);
}

static size_t usual_bytes(const FetchSize *size)
{
    return MIN(affordable_bytes(size), USUAL_REPLY_BYTES);
}

static size_t ceiling_bytes(const FetchSize *size)
{
    return CLAMP(size->partitions * REPLY_BYTES_PER_PARTITION, usual_bytes(size),
                 affordable_bytes(size));
}

FetchSize fetch_size_first(size_t partitions, size_t memory_bytes)
{
    FetchSize size = {partitions, memory_bytes};
    size.reply_bytes =
        CLAMP(memory_bytes / UNKNOWN_GROWTH, SMALLEST_REPLY_BYTES, ceiling_bytes(&size));
    return size;
}

GStrv fetch_size_properties(const FetchSize *size)
{
    size_t messages =
        CLAMP(size->memory_bytes / 4 / MESSAGE_OVERHEAD_BYTES, 1, MOST_PREFETCHED_MESSAGES);
    size_t per_partition = MIN(size->reply_bytes, usual_bytes(size));
    g_autofree char *text = g_strdup_printf(
        "fetch.max.bytes=%zu max.partition.fetch.bytes=%zu "
        "queued.min.messages=%zu queued.max.messages.kbytes=%zu",
        size->reply_bytes, per_partition, messages, per_partition * PREFETCHED_REPLIES / 1024);
    return g_strsplit(text, " ", -1);
}

void fetch_size_count(FetchSize *size, size_t messages, size_t bytes)
{
    size->messages += messages;
    size->unpacked_bytes += bytes * BUFFER_SLACK + messages * MESSAGE_OVERHEAD_BYTES;
}

/* What the replies since the last review have come to, whether read by now or not. */
static size_t take_unpacked_bytes(FetchSize *size, rd_kafka_queue_t *queue)
{
    size_t ahead = rd_kafka_queue_length(queue) * (size->unpacked_bytes / size->messages);
    size_t total = size->unpacked_bytes + ahead;
    size_t unpacked = total - MIN(size->counted_ahead_bytes, total);
    size->messages = size->unpacked_bytes = 0;
    size->counted_ahead_bytes = ahead;
    return unpacked;
}

bool fetch_size_review(FetchSize *size, Traffic *traffic, rd_kafka_queue_t *queue)
{
    bool is_due =
        traffic->fetch_replies >= REPLIES_PER_REVIEW || size->unpacked_bytes >= size->memory_bytes;
    if (!is_due || size->messages == 0 || traffic->fetch_replies == 0)
        return false;
    size_t replies = atomic_exchange(&traffic->fetch_replies, 0);
    size_t fetched = atomic_exchange(&traffic->fetched_bytes, 0);
    size_t brokers = (size_t)__builtin_popcountll(traffic->fetched_from);
    size_t headers = replies * size->partitions * PARTITION_HEADER_BYTES / brokers;
    size_t packed = fetched - MIN(headers, fetched);
    size_t unpacked = take_unpacked_bytes(size, queue);
    /* Replies far from full are of a trickle, which packs too loosely to tell of a backlog. */
    if (packed / replies < MIN(size->reply_bytes, usual_bytes(size)) / 4)
        return false;

    /* A reply that is being unpacked counts in one review as packed, and in the next as not. */
    size->past_packed_bytes = size->past_packed_bytes / 4 * 3 + packed;
    size->past_unpacked_bytes = size->past_unpacked_bytes / 4 * 3 + unpacked;
    size_t growth = size->past_unpacked_bytes / size->past_packed_bytes + 1;
    /* From each broker, one reply is being read while the next is unpacked. */
    size_t fitting =
        CLAMP(size->memory_bytes / 2 / brokers / growth, SMALLEST_REPLY_BYTES, ceiling_bytes(size));
    /* A new client costs a pause, which a small change does not repay. */
    if (fitting < size->reply_bytes * 2 && fitting > size->reply_bytes / 2)
        return false;
    *size = (FetchSize){size->partitions, size->memory_bytes, fitting};
    return true;
}
