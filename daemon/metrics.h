/* /metrics and /healthz, served by a thread of their own. */
#pragma once

#include "daemon/fault.h"
#include "daemon/run/board.h"

typedef struct Metrics Metrics;

/* Returns each pipeline's Report, as from reports_new(). The server's thread calls it. */
typedef GArray *(*ReportSource)(void *context);

bool metrics_is_valid_address(const char *address);

Metrics *metrics_start(const char *address, ReportSource source, void *context, GError **error);
void metrics_stop(Metrics *metrics);

/* exposition.c: appends Prometheus's text format. */
void metrics_write(GString *out, const GArray *reports);
