#include "daemon/run/board.h"

#include "daemon/log.h"
#include "lib/text.h"

#include <pthread.h>
#include <string.h>

enum {
    LONGEST_CAUSE = 2000
};

const int64_t latency_limits_us[LATENCY_BUCKETS] = {
    1000, 2500, 5000, 10000, 25000, 50000, 100000, 250000, 1000000, 2500000, 10000000, NEVER};

typedef struct {
    State state;
    char *cause;
    char *holdups[HOLDUP_KINDS];
    QueueSize queue;
} Part;

typedef struct {
    bool is_ours;
    int64_t position;
    int64_t end;
} Span;

struct Board {
    pthread_mutex_t mutex;
    Report totals; /* the name and the counters */
    Part *parts;
    size_t part_count;
    GArray *spans; /* by partition */
    int64_t stalled_since_ms;
};

const char *state_name(State state)
{
    return (const char *[]){"running", "starting", "waiting", "stopped"}[state];
}

static void count_clear(gpointer count)
{
    g_free(((NamedCount *)count)->name);
}

/* A copy of `counts`, or an empty list for NULL. */
static GArray *counts_new(const GArray *counts)
{
    GArray *copy = g_array_new(false, false, sizeof(NamedCount));
    g_array_set_clear_func(copy, count_clear);
    for (guint i = 0; counts && i < counts->len; i++) {
        const NamedCount *count = &g_array_index(counts, NamedCount, i);
        g_array_append_vals(copy, &(NamedCount){g_strdup(count->name), count->values}, 1);
    }
    return copy;
}

static void report_clear(gpointer data)
{
    Report *report = data;
    g_free(report->name);
    g_free(report->cause);
    g_array_unref(report->ignored_fields);
    g_array_unref(report->fed_columns);
}

GArray *reports_new(void)
{
    GArray *reports = g_array_new(false, false, sizeof(Report));
    g_array_set_clear_func(reports, report_clear);
    return reports;
}

Board *board_new(const char *name, size_t parts)
{
    Board *board = g_new0(Board, 1);
    pthread_mutex_init(&board->mutex, NULL);
    board->totals.name = g_strdup(name);
    board->parts = g_new(Part, parts);
    board->part_count = parts;
    for (size_t i = 0; i < parts; i++)
        board->parts[i] = (Part){STATE_STARTING, .queue.oldest_timestamp_ms = -1};
    board->spans = g_array_new(false, true, sizeof(Span));
    board->totals.ignored_fields = counts_new(NULL);
    board->totals.fed_columns = counts_new(NULL);
    return board;
}

void board_free(Board *board)
{
    for (size_t i = 0; i < board->part_count; i++) {
        g_free(board->parts[i].cause);
        for (HoldupKind kind = 0; kind < HOLDUP_KINDS; kind++)
            g_free(board->parts[i].holdups[kind]);
    }
    g_free(board->parts);
    g_array_unref(board->spans);
    report_clear(&board->totals);
    pthread_mutex_destroy(&board->mutex);
    g_free(board);
}

static const Part *worst_part(const Board *board)
{
    const Part *worst = board->parts;
    for (size_t i = 1; i < board->part_count; i++)
        if (board->parts[i].state > worst->state)
            worst = &board->parts[i];
    return worst;
}

static void log_change(Board *board, State before, const char *cause_before)
{
    const char *name = board->totals.name;
    const Part *now = worst_part(board);
    if (now->state == STATE_STOPPED && before != STATE_STOPPED)
        log_line(LOG_ERR, "%s: stopped: %s", name, now->cause);
    else if (now->state == STATE_WAITING && g_strcmp0(now->cause, cause_before) != 0)
        log_limited(LOG_WARNING, name, "waiting: %s", now->cause);
    else if (now->state == STATE_RUNNING && before != STATE_RUNNING)
        log_limited(LOG_INFO, name, "running");
}

void board_set_state(Board *board, size_t part, State state, const char *cause)
{
    pthread_mutex_lock(&board->mutex);
    Part *changed = &board->parts[part];
    if (changed->state != STATE_STOPPED && (state != changed->state || cause)) {
        State before = worst_part(board)->state;
        g_autofree char *cause_before = g_strdup(worst_part(board)->cause);
        g_free(changed->cause);
        changed->cause = cause ? text_printable(cause, strlen(cause), LONGEST_CAUSE) : NULL;
        changed->state = state;
        if (before < STATE_WAITING)
            board->stalled_since_ms = g_get_real_time() / 1000;
        board->stalled_since_ms =
            message_earlier_ms(board->stalled_since_ms, changed->queue.oldest_timestamp_ms);
        log_change(board, before, cause_before);
    }
    pthread_mutex_unlock(&board->mutex);
}

void board_set_holdup(Board *board, size_t part, HoldupKind kind, const char *cause)
{
    g_autofree char *text = cause ? text_printable(cause, strlen(cause), LONGEST_CAUSE) : NULL;
    pthread_mutex_lock(&board->mutex);
    char **holdup = &board->parts[part].holdups[kind];
    if (text && g_strcmp0(text, *holdup) != 0)
        log_limited(LOG_WARNING, board->totals.name, "held up: %s", text);
    g_free(*holdup);
    *holdup = g_steal_pointer(&text);
    pthread_mutex_unlock(&board->mutex);
}

void board_set_queue(Board *board, size_t part, QueueSize queue)
{
    pthread_mutex_lock(&board->mutex);
    board->parts[part].queue = queue;
    pthread_mutex_unlock(&board->mutex);
}

void board_count(Board *board, const Tally *tally)
{
    pthread_mutex_lock(&board->mutex);
    tally_add(&board->totals.tally, tally);
    pthread_mutex_unlock(&board->mutex);
}

void board_count_restart(Board *board)
{
    pthread_mutex_lock(&board->mutex);
    board->totals.restarts++;
    pthread_mutex_unlock(&board->mutex);
}

void board_count_write(Board *board, int64_t duration_us)
{
    size_t bucket = 0;
    while (duration_us > latency_limits_us[bucket])
        bucket++;
    pthread_mutex_lock(&board->mutex);
    board->totals.write_latency.counts[bucket]++;
    board->totals.write_latency.total_us += duration_us;
    pthread_mutex_unlock(&board->mutex);
}

static Span *span_of(Board *board, int32_t partition)
{
    if ((guint)partition >= board->spans->len)
        g_array_set_size(board->spans, (guint)partition + 1);
    return &g_array_index(board->spans, Span, partition);
}

void board_set_position(Board *board, int32_t partition, int64_t offset)
{
    pthread_mutex_lock(&board->mutex);
    Span *span = span_of(board, partition);
    span->is_ours = offset >= 0;
    span->position = offset;
    pthread_mutex_unlock(&board->mutex);
}

void board_set_ends(Board *board, const int64_t *ends, int32_t partitions)
{
    pthread_mutex_lock(&board->mutex);
    for (int32_t i = 0; i < partitions; i++)
        span_of(board, i)->end = ends[i];
    pthread_mutex_unlock(&board->mutex);
}

static NamedCount *find_count(GArray *counts, const char *name)
{
    for (guint i = 0; i < counts->len; i++)
        if (g_str_equal(g_array_index(counts, NamedCount, i).name, name))
            return &g_array_index(counts, NamedCount, i);
    return NULL;
}

/* Returns whether the name is new. */
static bool add_count(GArray *counts, const char *name, uint64_t values)
{
    NamedCount *count = find_count(counts, name);
    if (count)
        count->values += values;
    else
        g_array_append_vals(counts, &(NamedCount){g_strdup(name), values}, 1);
    return !count;
}

static void count_ignored(void *context, const char *field, uint64_t values)
{
    Board *board = context;
    pthread_mutex_lock(&board->mutex);
    GArray *counts = board->totals.ignored_fields;
    if (counts->len >= MOST_COUNTED_FIELDS && !find_count(counts, field))
        field = OTHER_FIELDS;
    if (add_count(counts, field, values))
        log_line(LOG_NOTICE,
                 "%s: field \"%s\" feeds no column and is ignored; list its column in merge, "
                 "point to it in fields, or list it in ignore_fields",
                 board->totals.name, field);
    pthread_mutex_unlock(&board->mutex);
}

static void count_fed(void *context, const char *column, uint64_t values)
{
    Board *board = context;
    pthread_mutex_lock(&board->mutex);
    add_count(board->totals.fed_columns, column, values);
    pthread_mutex_unlock(&board->mutex);
}

CountListener board_count_listener(Board *board)
{
    return (CountListener){count_ignored, count_fed, board};
}

static char *join_holdups(const Board *board)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (const Part *part = board->parts; part < board->parts + board->part_count; part++)
        for (HoldupKind kind = 0; kind < HOLDUP_KINDS; kind++)
            if (part->holdups[kind] && all->len < LONGEST_CAUSE)
                g_string_append_printf(all, "%s%s", all->len ? "; " : "", part->holdups[kind]);
    return all->len ? g_strdup(all->str) : NULL;
}

Report board_read(Board *board)
{
    pthread_mutex_lock(&board->mutex);
    Report report = board->totals;
    report.name = g_strdup(report.name);
    report.ignored_fields = counts_new(report.ignored_fields);
    report.fed_columns = counts_new(report.fed_columns);
    report.state = worst_part(board)->state;
    const char *cause = worst_part(board)->cause;
    report.cause = cause ? g_strdup(cause) : join_holdups(board);
    int64_t oldest_ms = -1;
    for (size_t i = 0; i < board->part_count; i++) {
        const QueueSize *queue = &board->parts[i].queue;
        report.queue.keys += queue->keys;
        report.queue.troubled_keys += queue->troubled_keys;
        report.queue.bytes += queue->bytes;
        oldest_ms = message_earlier_ms(oldest_ms, queue->oldest_timestamp_ms);
    }
    for (guint i = 0; i < board->spans->len; i++) {
        const Span *span = &g_array_index(board->spans, Span, i);
        report.partitions += span->is_ours;
        if (span->is_ours)
            report.lag += (uint64_t)MAX(span->end - span->position, 0);
    }
    /* In an outage nothing is queued, but what waits in Kafka goes on ageing. */
    if (report.state >= STATE_WAITING && report.lag)
        oldest_ms = message_earlier_ms(oldest_ms, board->stalled_since_ms);
    pthread_mutex_unlock(&board->mutex);

    int64_t now_ms = g_get_real_time() / 1000;
    report.oldest_age_us = oldest_ms < 0 ? 0 : (uint64_t)MAX(now_ms - oldest_ms, 0) * 1000;
    return report;
}
