/* The whole process in one line: systemd's status, and the progress bar of --drain. */
#pragma once

#include "daemon/run/pipeline.h"

/* Zeroed to begin with. */
typedef struct {
    int64_t shown_us;
    uint64_t events;
    uint64_t rows;
    int64_t most_left;
} Summary;

/* Call as often as convenient; it shows a few times a second at most. */
void summary_show(Summary *summary, const GPtrArray *pipelines, const GArray *reports);

/* Removes the progress bar, and logs what each pipeline has done. */
void summary_log_totals(const GArray *reports);
