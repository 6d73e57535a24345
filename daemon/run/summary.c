#include "daemon/run/summary.h"

#include "daemon/log.h"

#include <inttypes.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define SHOW_EVERY_US (200 * G_TIME_SPAN_MILLISECOND)

enum {
    BAR_WIDTH = 30
};

/* A reload can take counters back to zero. */
static double rate(uint64_t now, uint64_t before, int64_t elapsed_us)
{
    return (double)(now - MIN(before, now)) * G_TIME_SPAN_SECOND / (double)elapsed_us;
}

static void show_progress(Summary *summary, const GPtrArray *pipelines, double events_per_second)
{
    int64_t left = 0;
    for (guint i = 0; i < pipelines->len; i++) {
        const Pipeline *pipeline = pipelines->pdata[i];
        if (!pipeline->drains)
            return;
        left += MAX(pipeline->left_to_drain, 0);
    }
    summary->most_left = MAX(summary->most_left, left);
    double share = summary->most_left ? 1 - (double)left / (double)summary->most_left : 0;
    g_autofree char *bar = g_strnfill((size_t)(share * 100) * BAR_WIDTH / 100, '#');
    g_autofree char *line = g_strdup_printf("[%-*s] %3.0f%%  %" PRId64 " left, %.0f events/s",
                                            BAR_WIDTH, bar, share * 100, left, events_per_second);
    log_progress(line);
}

void summary_show(Summary *summary, const GPtrArray *pipelines, const GArray *reports)
{
    int64_t now_us = g_get_monotonic_time();
    int64_t elapsed_us = now_us - summary->shown_us;
    const Report *worst = &g_array_index(reports, Report, 0);
    Tally total = {0};
    uint64_t lag = 0;
    guint running = 0;
    for (guint i = 0; i < reports->len; i++) {
        const Report *report = &g_array_index(reports, Report, i);
        worst = report->state > worst->state ? report : worst;
        tally_add(&total, &report->tally);
        lag += report->lag;
        running += report->state == STATE_RUNNING;
    }
    if (elapsed_us < SHOW_EVERY_US)
        return;

    double events_per_second = rate(total.events, summary->events, elapsed_us);
    if (worst->cause)
        sd_notifyf(false, "STATUS=%u of %u pipelines running; %s is %s: %s", running, reports->len,
                   worst->name, state_name(worst->state), worst->cause);
    else
        sd_notifyf(false,
                   "STATUS=%u of %u pipelines running; %.0f events/s in, %.0f rows/s out, "
                   "lag %" PRIu64 ", %" PRIu64 " dead letters",
                   running, reports->len, events_per_second,
                   rate(total.rows_written, summary->rows, elapsed_us), lag, total.dead_letters);
    if (isatty(STDERR_FILENO))
        show_progress(summary, pipelines, events_per_second);
    summary->shown_us = now_us;
    summary->events = total.events;
    summary->rows = total.rows_written;
}

void summary_log_totals(const GArray *reports)
{
    log_progress(NULL);
    for (guint i = 0; i < reports->len; i++) {
        const Report *report = &g_array_index(reports, Report, i);
        const Tally *tally = &report->tally;
        uint64_t skipped = 0;
        for (size_t cause = 0; cause < SKIP_CAUSES; cause++)
            skipped += tally->skipped[cause];
        log_line(LOG_INFO,
                 "%s: %" PRIu64 " events applied in %" PRIu64 " row writes, %" PRIu64
                 " skipped, %" PRIu64 " dead letters",
                 report->name, tally->applied, tally->rows_written, skipped, tally->dead_letters);
    }
}
