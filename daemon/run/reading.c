#include "daemon/run/reading.h"

#include "daemon/kafka/fetcher.h"
#include "daemon/run/watcher.h"

#define INSPECT_EVERY_US G_TIME_SPAN_SECOND
/* After a longer break in reading, a topic may have been made anew without the client noticing. */
#define LONGEST_BREAK_US (2 * G_TIME_SPAN_SECOND)

enum {
    /* Compaction may have taken the witness. The epochs of records before it then stand in. */
    COMPACTED_LOOK_BACK = 100
};

typedef struct {
    int32_t number;
    int64_t stalled_offset;
    int64_t stalled_since_us; /* or NEVER while it moves, or has no more */
} Partition;

struct Reading {
    Owner *owner;
    Engine *engine;
    Fetcher *fetcher;
    TopicInfo topic;
    GArray *partitions; /* of Partition */
    GArray *awaited;    /* of int32_t */
    PartitionList *starts;
    int64_t opened_us;
    int64_t now_us;
    int64_t last_read_us;
    int64_t inspect_us;
    bool has_run_dry;      /* since the last inspection */
    bool doubts_the_topic; /* it has no id, and may be another by now */
};

Reading *reading_new(Owner *owner, Engine *engine, const LogFacts *facts, size_t partitions,
                     size_t memory_bytes, GError **error)
{
    Fetcher *fetcher = fetcher_new(owner->pipeline->settings, FETCH_ONWARDS, partitions,
                                   memory_bytes, &owner->wake, error);
    if (!fetcher)
        return NULL;
    Reading *reading = g_new(Reading, 1);
    *reading = (Reading){
        .owner = owner,
        .engine = engine,
        .fetcher = fetcher,
        .topic = facts->extent.topic,
        .partitions = g_array_new(false, false, sizeof(Partition)),
        .awaited = g_array_new(false, false, sizeof(int32_t)),
        .starts = rd_kafka_topic_partition_list_new((int)partitions),
        .opened_us = g_get_monotonic_time(),
    };
    return reading;
}

static void show_holdup(const Reading *reading, const char *cause)
{
    const Owner *owner = reading->owner;
    board_set_holdup(owner->pipeline->board, owner->part, HOLDUP_PARTITIONS, cause);
}

void reading_free(Reading *reading)
{
    if (!reading)
        return;
    show_holdup(reading, NULL);
    fetcher_free(reading->fetcher);
    rd_kafka_topic_partition_list_destroy(reading->starts);
    g_array_unref(reading->awaited);
    g_array_unref(reading->partitions);
    g_free(reading);
}

static void add_start(Reading *reading, int32_t partition, int64_t offset)
{
    const char *topic = reading->owner->pipeline->settings->topic;
    rd_kafka_topic_partition_list_add(reading->starts, topic, partition)->offset = offset;
}

/* Reading starts at the witness, if that is earlier, to see that it is still the same record. If
 * the log's start is not known and the witness is gone, the fetch fails, and the next session
 * knows. */
void reading_add(Reading *reading, const StoredCheckpoint *stored, OffsetSet *finished,
                 const LogFacts *facts)
{
    Checkpoint checkpoint = stored->checkpoint;
    int64_t log_start = MAX(facts->extent.starts[checkpoint.partition], 0);
    int64_t first = checkpoint.base;
    if (checkpoint.witness_offset >= log_start) {
        checkpoint.expects_witness = !facts->may_be_compacted && !stored->was_compacted;
        first = MIN(first, checkpoint.witness_offset -
                               (checkpoint.expects_witness ? 0 : COMPACTED_LOOK_BACK));
    }
    add_start(reading, checkpoint.partition, MAX(first, log_start));
    engine_add_partition(reading->engine, &checkpoint, finished);
    g_array_append_vals(reading->partitions, &(Partition){checkpoint.partition, -1, NEVER}, 1);
}

void reading_await(Reading *reading, int32_t partition)
{
    g_array_append_val(reading->awaited, partition);
}

bool reading_start(Reading *reading, GError **error)
{
    reading->last_read_us = g_get_monotonic_time();
    return fetcher_start(reading->fetcher, reading->starts, error);
}

static bool check_same_ids(const Reading *reading, const TopicInfo *topic, GError **error)
{
    return (g_str_equal(topic->topic_id, reading->topic.topic_id) &&
            g_str_equal(topic->cluster_id, reading->topic.cluster_id)) ||
           FAIL(error, FAULT_STALE, "the topic or the cluster has another id");
}

/* Without an id, only the witnesses can tell that the topic is the same. */
static bool return_to_witnesses(Reading *reading, GError **error)
{
    g_auto(LogExtent) extent = {0};
    if (!log_extent_survey(&extent, reading->owner->pipeline->cluster, SURVEY_HASTY, error) ||
        !check_same_ids(reading, &extent.topic, error))
        return false;
    rd_kafka_topic_partition_list_destroy(reading->starts);
    reading->starts = rd_kafka_topic_partition_list_new((int)reading->partitions->len);
    for (guint i = 0; i < reading->partitions->len; i++) {
        int32_t partition = g_array_index(reading->partitions, Partition, i).number;
        if (partition >= extent.topic.partitions)
            return FAIL(error, FAULT_STALE, "the topic has lost partitions");
        const Progress *progress = engine_progress(reading->engine, partition);
        int64_t witness = progress->stored.witness_offset;
        bool sees_witness = witness >= MAX(extent.starts[partition], 0);
        add_start(reading, partition,
                  sees_witness ? MIN(witness, progress->next_offset) : progress->next_offset);
    }
    reading->doubts_the_topic = false;
    return reading_start(reading, error);
}

static void on_messages(void *context, const Message *messages, size_t count)
{
    const Reading *reading = context;
    if (!reading->doubts_the_topic)
        engine_feed(reading->engine, messages, count, reading->now_us);
}

static void on_end(void *context, int32_t partition, int64_t offset)
{
    const Reading *reading = context;
    if (!reading->doubts_the_topic)
        engine_reach(reading->engine, partition, offset);
}

static bool check_log(void *context, GError **error)
{
    Reading *reading = context;
    TopicInfo topic;
    reading->doubts_the_topic = !*reading->topic.topic_id;
    return reading->doubts_the_topic ||
           (cluster_describe(reading->owner->pipeline->cluster, &topic, error) &&
            check_same_ids(reading, &topic, error));
}

/* Why Kafka has long kept back events of the partition, or NULL. */
static char *find_holdup(Reading *reading, Partition *partition)
{
    Pipeline *pipeline = reading->owner->pipeline;
    int64_t offset = engine_progress(reading->engine, partition->number)->next_offset;
    bool is_stalled = offset == partition->stalled_offset && reading->has_run_dry &&
                      watcher_end(pipeline->watcher, partition->number, 0) > offset;
    partition->stalled_offset = offset;
    partition->stalled_since_us =
        is_stalled ? MIN(partition->stalled_since_us, reading->now_us) : NEVER;
    if (reading->now_us - partition->stalled_since_us < pipeline_patience_us(pipeline))
        return NULL;
    if (engine_is_jammed(reading->engine, partition->number))
        return g_strdup_printf("partition %d is not being read, since so many of its events wait",
                               partition->number);
    if (fetcher_is_held_back(reading->fetcher, partition->number))
        return g_strdup_printf("a producer's open transaction holds back partition %d until it "
                               "commits, aborts or times out",
                               partition->number);
    return g_strdup_printf("Kafka has more in partition %d, but does not deliver it",
                           partition->number);
}

static bool inspect(Reading *reading, GError **error)
{
    g_autoptr(GString) causes = g_string_new(NULL);
    for (guint i = 0; i < reading->partitions->len; i++) {
        g_autofree char *cause =
            find_holdup(reading, &g_array_index(reading->partitions, Partition, i));
        if (cause)
            g_string_append_printf(causes, "%s%s", causes->len ? "; " : "", cause);
    }
    show_holdup(reading, causes->len ? causes->str : NULL);
    fetcher_tend(reading->fetcher);
    reading->has_run_dry = false;
    reading->inspect_us = reading->now_us + INSPECT_EVERY_US;

    for (guint i = 0; i < reading->awaited->len; i++) {
        int32_t partition = g_array_index(reading->awaited, int32_t, i);
        if (watcher_end(reading->owner->pipeline->watcher, partition, reading->opened_us) >= 0)
            return FAIL(error, FAULT_STALE, "partition %d has come within reach", partition);
    }
    return true;
}

/* Resuming is dear, so it is left to the inspections. */
static bool pause_jammed(Reading *reading, bool resumes, GError **error)
{
    for (guint i = 0; i < reading->partitions->len; i++) {
        int32_t partition = g_array_index(reading->partitions, Partition, i).number;
        bool is_jammed = engine_is_jammed(reading->engine, partition);
        if ((is_jammed || resumes) && !fetcher_pause(reading->fetcher, partition, is_jammed, error))
            return false;
    }
    return true;
}

bool reading_step(Reading *reading, int64_t now_us, int64_t *next_us, GError **error)
{
    reading->now_us = now_us;
    bool inspects = now_us >= reading->inspect_us;
    if ((inspects && !inspect(reading, error)) || !pause_jammed(reading, inspects, error))
        return false;
    if (engine_is_full(reading->engine))
        return true;

    if (!*reading->topic.topic_id && now_us - reading->last_read_us > LONGEST_BREAK_US)
        reading->doubts_the_topic = true;
    reading->last_read_us = now_us;
    FetchHandler handler = {on_messages, on_end, reading, check_log};
    ssize_t count = fetcher_read(reading->fetcher, &handler, error);
    if (count < 0) {
        reading->owner->has_failed_to_read = true;
        return false;
    }
    reading->has_run_dry |= count == 0;
    if (count > 0 || reading->doubts_the_topic)
        *next_us = 0;
    return !reading->doubts_the_topic || return_to_witnesses(reading, error);
}
