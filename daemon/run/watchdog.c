#include "daemon/run/watchdog.h"

#include "daemon/log.h"
#include "daemon/pulse.h"
#include "daemon/thread.h"

#include <stdlib.h>
#include <systemd/sd-daemon.h>

#define LOOK_EVERY_US G_TIME_SPAN_SECOND

struct Watchdog {
    Bell stop;
    Periodic *thread;
    int64_t period_us;
    bool is_starving;
    atomic_bool expects_exit;
};

static int64_t look(void *context)
{
    Watchdog *watchdog = context;
    const char *stuck = pulse_find_stuck();
    if (!stuck)
        sd_notify(false, "WATCHDOG=1");
    if (stuck && !watchdog->is_starving)
        log_line(LOG_ERR, "a %s thread is stuck", stuck);
    else if (!stuck && watchdog->is_starving)
        log_line(LOG_NOTICE, "no thread is stuck any more");
    watchdog->is_starving = stuck != NULL;
    if (stuck && watchdog->expects_exit) {
        log_line(LOG_ERR, "exiting without it; what is not written will be read again");
        _Exit(EXIT_FAILURE);
    }
    return watchdog->period_us;
}

Watchdog *watchdog_start(GError **error)
{
    g_autoptr(Watchdog) watchdog = g_new0(Watchdog, 1);
    uint64_t limit_us = 0;
    bool has_limit = sd_watchdog_enabled(false, &limit_us) > 0;
    watchdog->period_us = has_limit ? MIN(LOOK_EVERY_US, (int64_t)limit_us / 4) : LOOK_EVERY_US;
    pulse_begin("main");
    if (bell_init(&watchdog->stop, error))
        watchdog->thread = periodic_start("watchdog", look, watchdog, &watchdog->stop, error);
    return watchdog->thread ? g_steal_pointer(&watchdog) : NULL;
}

void watchdog_stop(Watchdog *watchdog)
{
    bell_ring(&watchdog->stop);
    periodic_join(watchdog->thread);
    pulse_end();
    bell_clear(&watchdog->stop);
    g_free(watchdog);
}

void watchdog_expect_exit(Watchdog *watchdog)
{
    watchdog->expects_exit = true;
}
