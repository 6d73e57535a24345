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

/* A stretch of one partition being read: the request's offsets from `next` to `end`. */
typedef struct {
    const LogRequest *request;
    size_t next;
    size_t end;
    bool has_ended_early;
} Scan;

/* What lies below `offset` and was not seen has been compacted or deleted. */
static void pass_below(Scan *scan, int64_t offset)
{
    while (scan->next < scan->end && scan->request->offsets[scan->next] < offset)
        scan->next++;
}

static void on_messages(void *context, const Message *messages, size_t count)
{
    Scan *scan = context;
    const LogRequest *request = scan->request;
    for (const Message *message = messages; message < messages + count; message++) {
        pass_below(scan, message->offset);
        if (scan->next < scan->end && request->offsets[scan->next] == message->offset)
            request->found(request->context, scan->next++, message);
    }
}

static void on_end(void *context, int32_t partition G_GNUC_UNUSED, int64_t offset)
{
    Scan *scan = context;
    pass_below(scan, offset);
    scan->has_ended_early = scan->next < scan->end;
}

static bool read_stretch(Rereader *rereader, Scan scan, GError **error)
{
    g_autoptr(PartitionList) position = rd_kafka_topic_partition_list_new(1);
    rd_kafka_topic_partition_list_add(position, rereader->pipeline->topic, scan.request->partition)
        ->offset = scan.request->offsets[scan.next];
    if (!fetcher_start(rereader->fetcher, position, error))
        return false;

    int64_t deadline_us = g_get_monotonic_time() + SILENCE_LIMIT_US;
    while (scan.next < scan.end) {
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

static bool read_stretches(Rereader *rereader, const LogRequest *request, GError **error)
{
    if (rereader->arrival.fd < 0 && !bell_init(&rereader->arrival, error))
        return false;
    if (!rereader->fetcher)
        rereader->fetcher = fetcher_new(rereader->pipeline, FETCH_AGAIN, 1, rereader->memory_bytes,
                                        &rereader->arrival, error);
    if (!rereader->fetcher)
        return false;
    const int64_t *offsets = request->offsets;
    for (size_t start = 0, end = 1; start < request->count; start = end++) {
        while (end < request->count && offsets[end] - offsets[end - 1] <= LONGEST_READ_GAP)
            end++;
        if (!read_stretch(rereader, (Scan){request, start, end}, error))
            return false;
    }
    return fetcher_start(rereader->fetcher, NULL, error);
}

static bool read_again(Log *log, const LogRequest *request, Refusal *failure)
{
    g_autoptr(GError) error = NULL;
    return read_stretches((Rereader *)log, request, &error) ||
           REFUSE(failure, SQLSTATE_NO_CONNECTION, "%s", error->message);
}

Log *rereader_new(const PipelineSettings *pipeline, size_t memory_bytes, const Bell *cancel)
{
    Rereader *rereader = g_new(Rereader, 1);
    *rereader = (Rereader){{read_again}, pipeline, memory_bytes, cancel, .arrival.fd = -1};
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
