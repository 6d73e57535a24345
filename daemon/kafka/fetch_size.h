/* How much a fetcher asks a broker for.
 *
 * librdkafka unpacks a reply whole, and one of very compressible events grows a thousandfold. So
 * replies start small enough for that, and are enlarged once a backlog has shown how they grow. */
#pragma once

#include "daemon/kafka/client.h"

typedef struct {
    size_t partitions;
    size_t memory_bytes;
    size_t reply_bytes;
    /* What has been read since the last review. */
    size_t messages;
    size_t unpacked_bytes;
    size_t counted_ahead_bytes; /* what was prefetched at that review, which counted it */
    /* What replies to a backlog took, packed and not. Older ones count for less. */
    size_t past_packed_bytes;
    size_t past_unpacked_bytes;
} FetchSize;

/* For about that many partitions at once, in about that much memory. */
FetchSize fetch_size_first(size_t partitions, size_t memory_bytes);

/* The properties that make a client keep to it. The caller frees them. */
GStrv fetch_size_properties(const FetchSize *size);

/* Counts messages that have been read, with so many bytes of keys and values in all. */
void fetch_size_count(FetchSize *size, size_t messages, size_t bytes);

/* Takes the client's counts from `traffic` if there is enough to go by; `queue` holds what it has
 * prefetched. Returns whether the size has changed, which takes a new client. */
bool fetch_size_review(FetchSize *size, Traffic *traffic, rd_kafka_queue_t *queue);
