/* Reads the spellings of ISO 8601: calendar, week and ordinal dates, basic and extended, with
 * "T" or a space, in either case. Also PostgreSQL's "BC" and infinities, and 2027/01/02.
 * GLib's parser knows only years 1 to 9999 with a full time, and allocates. */
#pragma once

#include "lib/refusal.h"

#include <stdint.h>

typedef struct {
    int64_t wall_us;   /* as written: since 2000-01-01, or since midnight for a time of day */
    int64_t offset_us; /* ahead of UTC; 0 if none is written */
    bool has_time;
} IsoTime;

/* A date with an optional time, within the range of PostgreSQL's timestamps. */
bool iso8601_parse_timestamp(const char *text, size_t length, IsoTime *time, Refusal *refusal);

bool iso8601_parse_time_of_day(const char *text, size_t length, IsoTime *time, Refusal *refusal);
