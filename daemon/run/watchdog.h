/* Feeds systemd's watchdog for as long as no thread is stuck, and logs one that is. */
#pragma once

#include "daemon/fault.h"

typedef struct Watchdog Watchdog;

/* From now on the calling thread is watched too. It must be the one to call watchdog_stop(). */
Watchdog *watchdog_start(GError **error);
void watchdog_stop(Watchdog *watchdog);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Watchdog, watchdog_stop)

/* A stuck thread would hold up the exit for ever, so from now on it ends the process. */
void watchdog_expect_exit(Watchdog *watchdog);
