/* The main thread of `coalesced run`: signals, reloads, systemd, and when to exit. */
#pragma once

#include "daemon/settings/settings.h"

/* Returns the exit status. */
int supervise(const Settings *settings, bool drains);
