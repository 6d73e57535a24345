/* Reads chosen partitions from chosen offsets. When it is not asked, it stops fetching by itself.
 * One thread at a time. */
#pragma once

#include "daemon/bell.h"
#include "daemon/kafka/client.h"
#include "lib/event/message.h"

typedef struct Fetcher Fetcher;

typedef enum {
    FETCH_ONWARDS, /* follows the log; an offset outside it is an error */
    FETCH_AGAIN,   /* reads short stretches; an offset that has left the log moves to its start */
} FetchPurpose;

typedef struct {
    /* Their bytes last until this returns. */
    void (*messages)(void *context, const Message *messages, size_t count);
    /* There is nothing more below `offset`, which for now is the partition's end. */
    void (*end)(void *context, int32_t partition, int64_t offset);
    void *context;
    /* Optional. Called first whenever what has arrived could be from another log of the same name,
     * since the client follows a re-created topic without a word. */
    bool (*check_log)(void *context, GError **error);
} FetchHandler;

/* For about that many partitions at once. Holds about `memory_bytes` of prefetched messages, and
 * rings `wake` when some arrive. */
Fetcher *fetcher_new(const PipelineSettings *pipeline, FetchPurpose purpose, size_t partitions,
                     size_t memory_bytes, const Bell *wake, GError **error);
void fetcher_free(Fetcher *fetcher);

/* Forgets what was being read. NULL reads nothing. */
bool fetcher_start(Fetcher *fetcher, const PartitionList *positions, GError **error);

/* Leaves off reading one of the partitions that were started, or goes on where it left off. A
 * change drops what was prefetched of all of them. */
bool fetcher_pause(Fetcher *fetcher, int32_t partition, bool is_paused, GError **error);

/* Hands over some of what has arrived, without waiting, and returns how much. The bell rings
 * again only after that was 0. After -1, nothing more can be trusted. */
ssize_t fetcher_read(Fetcher *fetcher, const FetchHandler *handler, GError **error);

/* Whether the partition has been read as far as the broker allows, which is short of its end: an
 * open transaction holds back the rest. */
bool fetcher_is_held_back(const Fetcher *fetcher, int32_t partition);

/* Call now and then while it is not being read. */
void fetcher_tend(Fetcher *fetcher);
