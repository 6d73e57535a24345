#include "daemon/run/reporter.h"

#include <inttypes.h>
#include <string.h>

#define LOOK_EVERY_US (500 * G_TIME_SPAN_MILLISECOND)
#define DRAIN_LOOK_EVERY_US (100 * G_TIME_SPAN_MILLISECOND)
#define REPEAT_EVERY_US (5 * G_TIME_SPAN_SECOND)

struct Reporter {
    DatabaseSettings database;
    const GPtrArray *pipelines;
    char *instance;
    Bell stop;
    Periodic *thread;
    Db *db;
    char *last_gist;
    int64_t repeat_us;
};

GArray *reporter_read(const GPtrArray *pipelines)
{
    GArray *reports = reports_new();
    for (guint i = 0; i < pipelines->len; i++) {
        Report report = board_read(((Pipeline *)pipelines->pdata[i])->board);
        g_array_append_val(reports, report);
    }
    return reports;
}

/* In ASCII, which suits a database of any encoding. */
static char *spell_counts(const GArray *counts)
{
    GString *json = g_string_new("{");
    for (guint i = 0; i < counts->len; i++) {
        const NamedCount *count = &g_array_index(counts, NamedCount, i);
        g_autofree char *name = g_str_to_ascii(count->name, "C");
        json_append_string(g_string_append(json, i ? "," : ""), name, strlen(name));
        g_string_append_printf(json, ":%" PRIu64, count->values);
    }
    return g_string_free(g_string_append_c(json, '}'), false);
}

static bool store_reports(const Reporter *reporter, Db *db, const GArray *reports, State least)
{
    db_begin(db);
    db_send_text(db,
                 "DELETE FROM " OURS "workers WHERE ctid = ANY (ARRAY(SELECT ctid FROM " OURS
                 "workers WHERE instance = $1 OR seen_at < now() - interval '7 days' "
                 "FOR UPDATE SKIP LOCKED))",
                 reporter->instance, NULL);
    for (guint i = 0; i < reports->len; i++) {
        const Report *report = &g_array_index(reports, Report, i);
        /* Whatever an earlier instance said of the pipeline is out of date. */
        db_send_text(db,
                     "DELETE FROM " OURS "workers WHERE ctid = ANY (ARRAY(SELECT ctid FROM " OURS
                     "workers WHERE pipeline = $1 AND (state = 'stopped' AND $2 "
                     "OR seen_at < now() - " REPORT_LIFE ") FOR UPDATE SKIP LOCKED))",
                     report->name, report->state == STATE_RUNNING ? "true" : "false", NULL);
        if (report->state < least)
            continue;
        g_autofree char *cause = g_str_to_ascii(report->cause ? report->cause : "", "C");
        g_autofree char *ignored_fields = spell_counts(report->ignored_fields);
        db_send_text(db,
                     "INSERT INTO " OURS "workers VALUES ($1, $2, $3, nullif($4, ''), $5, $6, "
                     "now() - nullif($7::bigint, 0) * interval '1 microsecond', now(), $8)",
                     report->name, reporter->instance, state_name(report->state), cause,
                     db_digits((int64_t)report->queue.keys).text,
                     db_digits((int64_t)report->queue.troubled_keys).text,
                     db_digits((int64_t)report->oldest_age_us).text, ignored_fields, NULL);
    }
    bool is_stored = db_commit(db, NULL);
    db_roll_back(db);
    return is_stored;
}

/* What is worth a report of its own when it changes. */
static char *gist_of(const GArray *reports)
{
    GString *gist = g_string_new(NULL);
    for (guint i = 0; i < reports->len; i++) {
        const Report *report = &g_array_index(reports, Report, i);
        g_string_append_printf(gist, "%d %d %d %u %s\n", report->state, report->queue.keys > 0,
                               report->queue.troubled_keys > 0, report->ignored_fields->len,
                               report->cause ? report->cause : "");
    }
    return g_string_free(gist, false);
}

static void follow_drain(Reporter *reporter, Pipeline *pipeline)
{
    const DrainTarget *target = pipeline->drain_target;
    if (!target || pipeline->left_to_drain == 0)
        return;
    db_begin(reporter->db);
    g_autoptr(GArray) stored =
        checkpoints_read(reporter->db, pipeline->settings->name, false, NULL);
    db_roll_back(reporter->db);
    if (!stored || stored->len < (guint)target->partitions)
        return;
    int64_t left = 0;
    for (int32_t i = 0; i < target->partitions; i++)
        left +=
            MAX(target->ends[i] - g_array_index(stored, StoredCheckpoint, i).checkpoint.base, 0);
    pipeline->left_to_drain = left;
}

/* Until then the table for the reports may not exist. */
static bool has_begun(const Reporter *reporter, const GArray *reports)
{
    for (guint i = 0; i < reports->len; i++)
        if (((const Pipeline *)reporter->pipelines->pdata[i])->has_run ||
            g_array_index(reports, Report, i).state != STATE_STARTING)
            return true;
    return false;
}

static int64_t step(void *context)
{
    Reporter *reporter = context;
    g_autoptr(GArray) reports = reporter_read(reporter->pipelines);
    g_autofree char *gist = gist_of(reports);
    int64_t now_us = g_get_monotonic_time();
    if (has_begun(reporter, reports) &&
        (now_us >= reporter->repeat_us || g_strcmp0(gist, reporter->last_gist) != 0)) {
        bool is_heard = store_reports(reporter, reporter->db, reports, STATE_RUNNING);
        reporter->repeat_us = now_us + (is_heard ? REPEAT_EVERY_US : G_TIME_SPAN_SECOND);
        g_free(reporter->last_gist);
        reporter->last_gist = g_steal_pointer(&gist);
    }

    bool drains = false;
    for (guint i = 0; i < reporter->pipelines->len; i++) {
        Pipeline *pipeline = reporter->pipelines->pdata[i];
        drains |= pipeline->drains && g_array_index(reports, Report, i).state < STATE_WAITING;
        follow_drain(reporter, pipeline);
    }
    return drains ? DRAIN_LOOK_EVERY_US : LOOK_EVERY_US;
}

Reporter *reporter_start(const Settings *settings, const GPtrArray *pipelines, GError **error)
{
    Reporter *reporter = g_new0(Reporter, 1);
    reporter->database = settings->database;
    reporter->pipelines = pipelines;
    reporter->instance = instance_name();
    reporter->db = db_new(&reporter->database, "coalesced", &reporter->stop);
    if (bell_init(&reporter->stop, error))
        reporter->thread = periodic_start("reporter", step, reporter, &reporter->stop, error);
    if (!reporter->thread)
        reporter_stop(g_steal_pointer(&reporter), false);
    return reporter;
}

void reporter_stop(Reporter *reporter, bool is_leaving)
{
    bell_ring(&reporter->stop);
    periodic_join(reporter->thread);
    if (is_leaving) {
        /* Worth a moment, but not a wait for a database that is away. */
        reporter->database.timeout_us = G_TIME_SPAN_SECOND;
        g_autoptr(Db) db = db_new(&reporter->database, "coalesced", NULL);
        g_autoptr(GArray) reports = reporter_read(reporter->pipelines);
        store_reports(reporter, db, reports, STATE_STOPPED);
    }
    db_free(reporter->db);
    bell_clear(&reporter->stop);
    g_free(reporter->last_gist);
    g_free(reporter->instance);
    g_free(reporter);
}
