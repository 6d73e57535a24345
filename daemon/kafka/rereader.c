#include "daemon/kafka/rereader.h"

#include "daemon/kafka/fetcher.h"

#include <poll.h>

#define SILENCE_LIMIT_US (30 * G_TIME_SPAN_SECOND)

enum {
    LONGEST_READ_GAP = 50000 /* seeking is faster than reading past more offsets than this */
};

typedef struct {
    Log log;
    const PipelineSettings *pipeline;
    size_t memory_bytes;
    const Bell *cancel;
    Bell arrival;
    Fetcher *fetcher;
} Rereader;

/* A stretch of one partition being read. */
typedef struct {
    Single **wanted;
    Single **end;
    bool has_ended_early;
} Scan;

/* What lies below `offset` and was not seen has been compacted or deleted. */
static void pass_below(Scan *scan, int64_t offset)
{
    while (scan->wanted < scan->end && (*scan->wanted)->message.offset < offset)
        scan->wanted++;
}

static void on_messages(void *context, const Message *messages, size_t count)
{
    Scan *scan = context;
    for (const Message *message = messages; message < messages + count; message++) {
        pass_below(scan, message->offset);
        if (scan->wanted < scan->end && (*scan->wanted)->message.offset == message->offset)
            **scan->wanted++ = (Single){.message = message_copy(message), .is_found = true};
    }
}

static void on_end(void *context, int32_t partition G_GNUC_UNUSED, int64_t offset)
{
    Scan *scan = context;
    pass_below(scan, offset);
    scan->has_ended_early = scan->wanted < scan->end;
}

static bool read_stretch(Rereader *rereader, Scan scan, GError **error)
{
    const Message *first = &(*scan.wanted)->message;
    g_autoptr(PartitionList) position = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(position, rereader->pipeline->topic, first->partition)
        ->offset = first->offset;
    if (!fetcher_start(rereader->fetcher, position, error))
        return false;

    int64_t deadline_us = g_get_monotonic_time() + SILENCE_LIMIT_US;
    while (scan.wanted < scan.end) {
        if (scan.has_ended_early)
            return kafka_fail(error, "read events again", "the log has been cut short");
        if (bell_is_rung(rereader->cancel) || g_get_monotonic_time() >= deadline_us)
            return kafka_fail(error, "read events again", "no answer");
        bell_silence(&rereader->arrival);
        ssize_t count =
            fetcher_read(rereader->fetcher, &(FetchHandler){on_messages, on_end, &scan}, error);
        if (count < 0)
            return false;
        if (count > 0)
            deadline_us = g_get_monotonic_time() + SILENCE_LIMIT_US;
        else
            bell_wait(rereader->cancel, rereader->arrival.fd, POLLIN, deadline_us);
    }
    return true;
}

static bool read_stretches(Rereader *rereader, Single **singles, size_t count, GError **error)
{
    if (!rereader->fetcher)
        rereader->fetcher = fetcher_new(rereader->pipeline, FETCH_AGAIN, 1, rereader->memory_bytes,
                                        &rereader->arrival, error);
    if (!rereader->fetcher)
        return false;
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count &&
               singles[end]->message.offset - singles[end - 1]->message.offset <= LONGEST_READ_GAP)
            end++;
        if (!read_stretch(rereader, (Scan){singles + start, singles + end}, error))
            return false;
    }
    return fetcher_start(rereader->fetcher, NULL, error);
}

static bool read_again(Log *log, Single **singles, size_t count, Refusal *failure)
{
    g_autoptr(GError) error = NULL;
    return read_stretches((Rereader *)log, singles, count, &error) ||
           REFUSE(failure, SQLSTATE_NO_CONNECTION, "%s", error->message);
}

Log *rereader_new(const PipelineSettings *pipeline, size_t memory_bytes, const Bell *cancel)
{
    Rereader *rereader = g_new(Rereader, 1);
    *rereader = (Rereader){{read_again}, pipeline, memory_bytes, cancel};
    bell_init(&rereader->arrival);
    return &rereader->log;
}

void rereader_rest(Log *log)
{
    g_clear_pointer(&((Rereader *)log)->fetcher, fetcher_free);
}

void rereader_free(Log *log)
{
    rereader_rest(log);
    bell_clear(&((Rereader *)log)->arrival);
    g_free(log);
}
