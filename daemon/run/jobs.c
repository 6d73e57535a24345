#include "daemon/run/jobs.h"

#include "daemon/postgres/fold.h"
#include "daemon/postgres/history.h"

#define LONGEST_SLEEP_US G_TIME_SPAN_MINUTE
#define SHORTEST_SLEEP_US G_TIME_SPAN_MILLISECOND
#define HOLDUP_LIFE_US (5 * G_TIME_SPAN_SECOND)

struct Jobs {
    Pipeline *pipeline;
    size_t part;
    Periodic *thread;
    Db *db;
    Target *target;
    Fold *fold;
    int failures;
    int64_t expiry_us;
    int64_t folded_us;
};

static bool has_history(const PipelineSettings *settings)
{
    return settings->spec.dedupe_field || spec_remembers_deletes(&settings->spec);
}

/* Leaves the transaction open, with the job's row locked if it is our turn. */
static bool take_turn(Jobs *jobs, int64_t period_us, bool *is_ours, int64_t *sleep_us,
                      GError **error)
{
    const PipelineSettings *settings = jobs->pipeline->settings;
    bool is_forced = jobs->pipeline->drains && !settings->topic;
    db_begin(jobs->db);
    db_send_text(jobs->db,
                 "INSERT INTO " OURS "jobs SELECT $1, now() + $2 * interval '1 microsecond' "
                 "WHERE NOT EXISTS (SELECT FROM " OURS "jobs WHERE pipeline = $1) "
                 "ON CONFLICT DO NOTHING",
                 settings->name, db_digits(settings_has_timer(settings) ? 0 : period_us).text,
                 NULL);
    /* A time more than a period away was set when the period was longer. */
    g_autoptr(PGresult) turn = db_query(
        jobs->db, error,
        "WITH clock AS (SELECT clock_timestamp() AS now, $2 * interval '1 microsecond' AS period), "
        "turn AS (UPDATE " OURS "jobs "
        "  SET due_at = CASE WHEN due_at BETWEEN now - period / 2 AND now THEN due_at ELSE now END "
        "    + period "
        "  FROM clock WHERE pipeline = (SELECT pipeline FROM " OURS "jobs WHERE pipeline = $1 "
        "    AND ($3 OR due_at <= now OR due_at > now + period) FOR UPDATE SKIP LOCKED) "
        "  RETURNING due_at) "
        "SELECT EXISTS (TABLE turn), "
        "  (extract(epoch FROM coalesce((TABLE turn), due_at) - now) * 1e6)::bigint "
        "FROM " OURS "jobs, clock WHERE pipeline = $1",
        settings->name, db_digits(period_us).text, is_forced ? "true" : "false", NULL);
    *is_ours = PQntuples(turn) && db_flag(turn, 0, 0);
    int64_t until_due_us = PQntuples(turn) ? db_integer(turn, 0, 1) : 0;
    *sleep_us = MIN(*sleep_us, until_due_us > 0 && !is_forced ? until_due_us : period_us / 8);
    return turn != NULL;
}

/* What a fold met is out of date once other instances have had the turns since. */
static void post_holdup(Jobs *jobs, bool has_folded, int64_t period_us)
{
    int64_t now_us = g_get_monotonic_time();
    if (has_folded)
        jobs->folded_us = now_us;
    bool is_recent = now_us - jobs->folded_us < HOLDUP_LIFE_US + 2 * period_us;
    board_set_holdup(jobs->pipeline->board, jobs->part, HOLDUP_KEYS,
                     is_recent ? fold_holdup(jobs->fold) : NULL);
}

static bool run_turn(Jobs *jobs, int64_t *sleep_us, GError **error)
{
    Pipeline *pipeline = jobs->pipeline;
    const PipelineSettings *settings = pipeline->settings;
    int64_t period_us = jobs->fold ? settings->delta.fold_every_us : settings->spec.window_us;
    bool is_ours = false;
    if (!take_turn(jobs, period_us, &is_ours, sleep_us, error))
        return false;
    if (is_ours && settings_has_timer(settings))
        db_send_afresh(jobs->db, settings->refresh, NULL);
    if (!db_commit(jobs->db, error))
        return false;

    Tally tally = {.transactions = is_ours && settings_has_timer(settings)};
    bool is_done = !is_ours || !jobs->fold || fold_run(jobs->fold, &tally, error);
    board_count(pipeline->board, &tally);
    if (jobs->fold)
        post_holdup(jobs, is_ours, period_us);
    if (is_done && is_ours && !settings->topic)
        pipeline->left_to_drain = 0;
    return is_done;
}

static bool expire(Jobs *jobs, int64_t *sleep_us, GError **error)
{
    const PipelineSettings *settings = jobs->pipeline->settings;
    int64_t now_us = g_get_monotonic_time();
    bool has_more = false;
    if (now_us >= jobs->expiry_us) {
        if (!history_expire(jobs->db, settings, &has_more, error))
            return false;
        int64_t period_us = CLAMP(settings->dedupe_within_us, G_TIME_SPAN_SECOND, LONGEST_SLEEP_US);
        jobs->expiry_us = has_more ? now_us : now_us + period_us;
    }
    *sleep_us = MIN(*sleep_us, jobs->expiry_us - now_us);
    return true;
}

static bool run_jobs(Jobs *jobs, int64_t *sleep_us, GError **error)
{
    const PipelineSettings *settings = jobs->pipeline->settings;
    if (!jobs->target) {
        jobs->target = pipeline_open_target(jobs->pipeline, jobs->db, error);
        if (!jobs->target)
            return false;
        jobs->fold = jobs->target->fold_plan ? fold_new(jobs->db, jobs->target) : NULL;
    }
    if ((jobs->fold || settings_has_timer(settings)) && !run_turn(jobs, sleep_us, error))
        return false;
    return !has_history(settings) || expire(jobs, sleep_us, error);
}

static void forget(Jobs *jobs)
{
    g_clear_pointer(&jobs->fold, fold_free);
    g_clear_pointer(&jobs->target, target_free);
    db_disconnect(jobs->db);
}

static int64_t step(void *context)
{
    Jobs *jobs = context;
    Pipeline *pipeline = jobs->pipeline;
    int64_t start_us = g_get_monotonic_time();
    int64_t sleep_us = LONGEST_SLEEP_US;
    g_autoptr(GError) error = NULL;
    if (pipeline->drains && pipeline->left_to_drain == 0)
        return sleep_us;
    if (run_jobs(jobs, &sleep_us, &error)) {
        jobs->failures = 0;
        board_set_state(pipeline->board, jobs->part, STATE_RUNNING, NULL);
        return MAX(start_us + sleep_us - g_get_monotonic_time(), SHORTEST_SLEEP_US);
    }
    pipeline_report(pipeline, jobs->part, error, jobs->failures);
    forget(jobs);
    return pipeline_retry_delay_us(jobs->failures++);
}

bool jobs_start(Pipeline *pipeline, size_t part, Jobs **started, GError **error)
{
    const PipelineSettings *settings = pipeline->settings;
    if (!settings_has_deltas(settings) && !settings_has_timer(settings) && !has_history(settings)) {
        board_set_state(pipeline->board, part, STATE_RUNNING, NULL);
        return true;
    }
    g_autofree char *label = checkpoints_label(settings->name, 0);
    Jobs *jobs = g_new0(Jobs, 1);
    jobs->pipeline = pipeline;
    jobs->part = part;
    jobs->db = db_new(&pipeline->file->database, label, &pipeline->stop);
    jobs->thread = periodic_start("jobs", step, jobs, &pipeline->stop, error);
    if (!jobs->thread)
        g_clear_pointer(&jobs, jobs_join);
    *started = jobs;
    return jobs != NULL;
}

void jobs_join(Jobs *jobs)
{
    if (!jobs)
        return;
    periodic_join(jobs->thread);
    forget(jobs);
    db_free(jobs->db);
    g_free(jobs);
}
