#include "daemon/kafka/extent.h"

#include "daemon/kafka/admin.h"

enum {
    HASTY_TIMEOUT_MS = 250,
    MOST_GAPS_TOLD = 5,
    ANY_LEADER = -2,
};

void log_extent_clear(LogExtent *extent)
{
    g_clear_pointer(&extent->leaders, g_free);
    g_clear_pointer(&extent->starts, g_free);
    g_clear_pointer(&extent->ends, g_free);
}

/* One round of looking up offsets. */
typedef struct {
    Cluster *cluster;
    const LogExtent *extent;
    int64_t time_ms;
    int64_t *offsets;
    GError *failure; /* the latest */
} Round;

/* A leader that did not tell where a partition starts is not asked where it ends. */
static bool is_wanted(const Round *round, int32_t partition)
{
    const LogExtent *extent = round->extent;
    return extent->leaders[partition] >= 0 && (!extent->starts || extent->starts[partition] >= 0);
}

static bool ask_leader(Round *round, int32_t leader, int timeout_ms)
{
    g_autoptr(GArray) partitions = g_array_new(false, false, sizeof(int32_t));
    for (int32_t i = 0; i < round->extent->topic.partitions; i++)
        if (is_wanted(round, i) && (leader == ANY_LEADER || leader == round->extent->leaders[i]))
            g_array_append_val(partitions, i);
    g_clear_error(&round->failure);
    return partitions->len ? cluster_look_up(round->cluster, partitions, round->time_ms, timeout_ms,
                                             round->offsets, &round->failure)
                           : log_extent_check_whole(round->extent, &round->failure);
}

/* Returns whether any answered. */
static bool ask_each_leader(Round *round, int timeout_ms)
{
    const int32_t *leaders = round->extent->leaders;
    bool has_any = false;
    for (int32_t i = 0; i < round->extent->topic.partitions; i++) {
        bool is_first_of_leader = is_wanted(round, i);
        for (int32_t j = 0; is_first_of_leader && j < i; j++)
            is_first_of_leader = leaders[j] != leaders[i] || !is_wanted(round, j);
        if (is_first_of_leader)
            has_any |= ask_leader(round, leaders[i], timeout_ms);
    }
    return has_any;
}

/* A lookup fails as a whole, so if asking all leaders at once does, they are asked one by one. */
static int64_t *read_offsets(const LogExtent *extent, Cluster *cluster, int64_t time_ms,
                             Survey survey, GError **error)
{
    g_autofree int64_t *offsets = g_new(int64_t, (size_t)extent->topic.partitions);
    for (int32_t i = 0; i < extent->topic.partitions; i++)
        offsets[i] = -1;
    Round round = {cluster, extent, time_ms, offsets};
    bool has_any = ask_leader(&round, ANY_LEADER, HASTY_TIMEOUT_MS) ||
                   (survey == SURVEY_HASTY && ask_each_leader(&round, HASTY_TIMEOUT_MS)) ||
                   ask_each_leader(&round, REQUEST_TIMEOUT_MS);
    if (!has_any)
        g_propagate_error(error, g_steal_pointer(&round.failure));
    g_clear_error(&round.failure);
    return has_any ? g_steal_pointer(&offsets) : NULL;
}

bool log_extent_survey(LogExtent *extent, Cluster *cluster, Survey survey, GError **error)
{
    log_extent_clear(extent);
    extent->leaders = cluster_read_leaders(cluster, &extent->topic, error);
    if (!extent->leaders)
        return false;
    if (survey != SURVEY_ONLY_ENDS &&
        !(extent->starts = read_offsets(extent, cluster, RD_KAFKA_OFFSET_BEGINNING, survey, error)))
        return false;
    extent->ends = read_offsets(extent, cluster, RD_KAFKA_OFFSET_END, survey, error);
    for (int32_t i = 0; extent->starts && extent->ends && i < extent->topic.partitions; i++)
        if (extent->ends[i] < 0)
            extent->starts[i] = -1;
    return extent->ends != NULL;
}

char *log_extent_tell_gaps(const LogExtent *extent)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int32_t i = 0, told = 0; i < extent->topic.partitions && told <= MOST_GAPS_TOLD; i++) {
        if (extent->ends && extent->ends[i] >= 0)
            continue;
        g_string_append(text, told ? ", " : "");
        if (told++ == MOST_GAPS_TOLD)
            g_string_append(text, "and so on");
        else if (extent->leaders[i] < 0)
            g_string_append_printf(text, "partition %d has no leader", i);
        else
            g_string_append_printf(text, "broker %d does not answer for partition %d",
                                   extent->leaders[i], i);
    }
    return text->len ? g_strdup(text->str) : NULL;
}

bool log_extent_check_whole(const LogExtent *extent, GError **error)
{
    g_autofree char *gaps = log_extent_tell_gaps(extent);
    return !gaps || kafka_fail(error, "read the topic's offsets", gaps);
}

bool cluster_read_extent(Cluster *cluster, LogExtent *extent, GError **error)
{
    if (log_extent_survey(extent, cluster, SURVEY_PATIENT, error) &&
        log_extent_check_whole(extent, error))
        return true;
    log_extent_clear(extent);
    return false;
}

int64_t *log_extent_find_time(const LogExtent *extent, Cluster *cluster, int64_t time_ms,
                              GError **error)
{
    g_autofree int64_t *offsets = g_new(int64_t, (size_t)extent->topic.partitions);
    Round round = {cluster, extent, time_ms, offsets};
    if (!ask_leader(&round, ANY_LEADER, REQUEST_TIMEOUT_MS)) {
        g_propagate_error(error, round.failure);
        return NULL;
    }
    for (int32_t i = 0; i < extent->topic.partitions; i++)
        if (offsets[i] < 0)
            offsets[i] = extent->ends[i];
    return g_steal_pointer(&offsets);
}
