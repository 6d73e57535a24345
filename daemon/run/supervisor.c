#include "daemon/run/supervisor.h"

#include "daemon/log.h"
#include "daemon/metrics.h"
#include "daemon/run/reporter.h"
#include "daemon/run/summary.h"
#include "daemon/run/watchdog.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#define TICK_US (500 * G_TIME_SPAN_MILLISECOND)
#define QUICK_TICK_US (25 * G_TIME_SPAN_MILLISECOND)
#define RELOAD_CHECK_TIMEOUT_US (2 * G_TIME_SPAN_SECOND)

typedef struct {
    Settings *settings;
    bool drains;
    int signals;
    pthread_mutex_t mutex; /* over `pipelines`, for the metrics thread */
    GPtrArray *pipelines;
    Reporter *reporter;
    Metrics *metrics;
    Summary summary;
} Supervisor;

static GArray *read_reports(void *context)
{
    Supervisor *supervisor = context;
    pthread_mutex_lock(&supervisor->mutex);
    GArray *reports = reporter_read(supervisor->pipelines);
    pthread_mutex_unlock(&supervisor->mutex);
    return reports;
}

/* The next signal, or 0. */
static int take_signal(const Supervisor *supervisor, int64_t wait_us)
{
    bell_wait(NULL, supervisor->signals, POLLIN, g_get_monotonic_time() + wait_us);
    struct signalfd_siginfo received;
    bool has_one = read(supervisor->signals, &received, sizeof received) == sizeof received;
    return has_one ? (int)received.ssi_signo : 0;
}

/* All of them write what they have queued at the same time. */
static void stop_pipelines(const GPtrArray *pipelines)
{
    for (guint i = 0; i < pipelines->len; i++)
        pipeline_stop(pipelines->pdata[i]);
    for (guint i = 0; i < pipelines->len; i++)
        pipeline_await_workers(pipelines->pdata[i]);
}

static Pipeline *find_unchanged(const Supervisor *supervisor, const PipelineSettings *settings)
{
    for (guint i = 0; i < supervisor->pipelines->len; i++) {
        Pipeline *pipeline = supervisor->pipelines->pdata[i];
        if (!bell_is_rung(&pipeline->stop) && settings_are_same(pipeline->settings, settings))
            return pipeline;
    }
    return NULL;
}

/* Makes the running pipelines those of `settings`. One that has stopped is tried again. */
static void adopt(Supervisor *supervisor, const Settings *settings)
{
    if (supervisor->reporter)
        reporter_stop(g_steal_pointer(&supervisor->reporter), false);
    GPtrArray *next = g_ptr_array_new();
    g_autoptr(GPtrArray) leaving = g_ptr_array_copy(supervisor->pipelines, NULL, NULL);
    for (guint i = 0; i < settings->pipelines->len; i++) {
        Pipeline *kept = find_unchanged(supervisor, settings->pipelines->pdata[i]);
        g_ptr_array_add(next, kept);
        g_ptr_array_remove(leaving, kept);
    }
    stop_pipelines(leaving);
    for (guint i = 0; i < next->len; i++)
        if (!next->pdata[i])
            next->pdata[i] = pipeline_new(settings->pipelines->pdata[i], supervisor->drains);

    pthread_mutex_lock(&supervisor->mutex);
    g_ptr_array_unref(supervisor->pipelines);
    supervisor->pipelines = next;
    pthread_mutex_unlock(&supervisor->mutex);
    /* Only now are they out of reach of the metrics thread. */
    g_ptr_array_set_free_func(leaving, (GDestroyNotify)pipeline_free);

    g_clear_pointer(&supervisor->settings, settings_unref);
    supervisor->settings = settings_ref(settings);
}

/* What cannot start now, as for want of files or threads, is tried again at the next tick. */
static void start_missing_threads(Supervisor *supervisor)
{
    g_autoptr(GError) error = NULL;
    if (!supervisor->reporter)
        supervisor->reporter = reporter_start(supervisor->settings, supervisor->pipelines, &error);
    if (error)
        log_limited(LOG_WARNING, "status", "%s", error->message);
    for (guint i = 0; i < supervisor->pipelines->len; i++)
        pipeline_start(supervisor->pipelines->pdata[i]);
}

static bool move_metrics(Supervisor *supervisor, const char *address, GError **error)
{
    if (supervisor->settings && g_strcmp0(address, supervisor->settings->metrics_listen) == 0)
        return true;
    Metrics *metrics = address ? metrics_start(address, read_reports, supervisor, error) : NULL;
    if (address && !metrics)
        return false;
    g_clear_pointer(&supervisor->metrics, metrics_stop);
    supervisor->metrics = metrics;
    return true;
}

/* A pipeline that does not fit its table must not replace one that works. If the database cannot
 * say, the file gets the benefit of the doubt. */
static void check_against_tables(const Supervisor *supervisor, const Settings *settings,
                                 GPtrArray *mistakes)
{
    DatabaseSettings database = settings->database;
    database.timeout_us = RELOAD_CHECK_TIMEOUT_US;
    g_autoptr(Db) db = db_new(&database, "coalesced", NULL);
    for (guint i = 0; i < settings->pipelines->len; i++) {
        const PipelineSettings *pipeline = settings->pipelines->pdata[i];
        const PipelineSettings *old = settings_find_pipeline(supervisor->settings, pipeline->name);
        if (old && settings_are_same(old, pipeline))
            continue;
        g_autoptr(GError) error = NULL;
        target_free(target_load(db, pipeline, NULL, &error));
        if (error && error->code != FAULT_MISMATCH)
            return;
        if (error)
            g_ptr_array_add(mistakes, g_strdup(error->message));
    }
}

static void reload(Supervisor *supervisor)
{
    sd_notify(false, "RELOADING=1");
    g_autoptr(GPtrArray) mistakes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Settings) settings = settings_load(supervisor->settings->file, true, mistakes);
    g_autoptr(GError) error = NULL;
    if (settings)
        check_against_tables(supervisor, settings, mistakes);
    if (settings && mistakes->len == 0 &&
        !move_metrics(supervisor, settings->metrics_listen, &error))
        g_ptr_array_add(mistakes, g_strdup(error->message));

    log_lines(LOG_ERR, mistakes);
    if (settings && mistakes->len == 0) {
        adopt(supervisor, settings);
        log_line(LOG_INFO, "reloaded %s", settings->file);
    } else {
        log_line(LOG_ERR, "not reloaded; the old configuration stays in force");
    }
    sd_notify(false, "READY=1");
}

/* The exit status, or -1 to go on. Under --drain the others finish before a stop is reported. */
static int judge(const Supervisor *supervisor, const GArray *reports)
{
    guint stopped = 0;
    guint drained = 0;
    for (guint i = 0; i < reports->len; i++) {
        const Pipeline *pipeline = supervisor->pipelines->pdata[i];
        if (g_array_index(reports, Report, i).state == STATE_STOPPED)
            stopped++;
        else if (supervisor->drains && pipeline->left_to_drain == 0)
            drained++;
    }
    if (stopped + drained < reports->len)
        return -1;
    return stopped ? EXIT_NEEDS_OPERATOR : EXIT_SUCCESS;
}

static int run_until_done(Supervisor *supervisor)
{
    int64_t tick_us = supervisor->drains ? QUICK_TICK_US : TICK_US;
    for (;;) {
        start_missing_threads(supervisor);
        g_autoptr(GArray) reports = read_reports(supervisor);
        summary_show(&supervisor->summary, supervisor->pipelines, reports);
        int status = judge(supervisor, reports);
        if (status >= 0)
            return status;
        int received = take_signal(supervisor, tick_us);
        if (received == SIGHUP)
            reload(supervisor);
        else if (received)
            return EXIT_SUCCESS;
    }
}

/* Threads inherit the mask, so this must come before the first. */
static bool catch_signals(Supervisor *supervisor, GError **error)
{
    sigset_t caught;
    sigemptyset(&caught);
    sigaddset(&caught, SIGHUP);
    sigaddset(&caught, SIGINT);
    sigaddset(&caught, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &caught, NULL);
    signal(SIGPIPE, SIG_IGN);
    supervisor->signals = signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
    return supervisor->signals >= 0 ||
           FAIL(error, FAULT_OUTAGE, "cannot catch signals: %s", g_strerror(errno));
}

/* A pipeline takes some 30 files. The usual soft limit is only there for programs that select(). */
static void raise_file_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int supervise(const Settings *settings, bool drains)
{
    Supervisor supervisor = {
        .drains = drains,
        .mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP,
    };
    raise_file_limit();
    g_autoptr(GError) error = NULL;
    g_autoptr(Watchdog) watchdog =
        catch_signals(&supervisor, &error) ? watchdog_start(&error) : NULL;
    /* An early request waits for the pipelines, or it would find none and call that healthy. */
    pthread_mutex_lock(&supervisor.mutex);
    if (!watchdog || !move_metrics(&supervisor, settings->metrics_listen, &error)) {
        pthread_mutex_unlock(&supervisor.mutex);
        log_line(LOG_ERR, "%s", error->message);
        return EXIT_FAILURE;
    }
    log_line(LOG_INFO, "coalesced " COALESCED_VERSION " starting from %s", settings->file);
    supervisor.pipelines = g_ptr_array_new();
    adopt(&supervisor, settings);
    pthread_mutex_unlock(&supervisor.mutex);
    sd_notify(false, "READY=1");

    int status = run_until_done(&supervisor);
    sd_notify(false, "STOPPING=1");
    watchdog_expect_exit(watchdog);
    stop_pipelines(supervisor.pipelines);
    g_autoptr(GArray) reports = read_reports(&supervisor);
    summary_log_totals(reports);
    if (supervisor.reporter)
        reporter_stop(supervisor.reporter, true);
    g_clear_pointer(&supervisor.metrics, metrics_stop);
    g_ptr_array_set_free_func(supervisor.pipelines, (GDestroyNotify)pipeline_free);
    g_ptr_array_unref(supervisor.pipelines);
    settings_unref(supervisor.settings);
    return status;
}
