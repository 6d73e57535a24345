/* Dates and times as PostgreSQL counts them: days, or microseconds, since 2000-01-01 UTC on the
 * proleptic Gregorian calendar. INT64_MIN and INT64_MAX are the infinities. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define UNIX_EPOCH_US (-946684800 * G_TIME_SPAN_SECOND)
#define EARLIEST_US (-2451545 * G_TIME_SPAN_DAY) /* 4714-11-24 BC */
#define LATEST_US (106751983 * G_TIME_SPAN_DAY - 1)

typedef struct {
    int year; /* 0 is 1 BC */
    int month;
    int day;
} CivilDate;

typedef enum {
    TRUNCATE_NONE,
    TRUNCATE_MINUTE,
    TRUNCATE_HOUR,
    TRUNCATE_DAY,
    TRUNCATE_MONTH,
} Truncation;

static inline bool calendar_is_infinite(int64_t time)
{
    return time == INT64_MIN || time == INT64_MAX;
}

/* Division that rounds towards the past. */
static inline int64_t calendar_floor(int64_t time, int64_t unit)
{
    return time / unit - (time % unit < 0);
}

/* A day past the end of its month counts on into the next. */
int64_t calendar_days(CivilDate date);
CivilDate calendar_date(int64_t days);

/* How far the clocks of `zone` are ahead of UTC at an instant. */
int64_t calendar_zone_offset_us(GTimeZone *zone, int64_t instant_us);

/* The first instant at which the clocks of `zone` show `wall_us` or later. */
int64_t calendar_instant(GTimeZone *zone, int64_t wall_us);

/* When the minute, hour, day or month that holds an instant began in `zone`. */
int64_t calendar_truncate(GTimeZone *zone, int64_t instant_us, Truncation truncation);

/* These append PostgreSQL's ISO spelling. `suffix` follows the time of day. */
void calendar_format_date(GString *out, int64_t days);
void calendar_format_time(GString *out, int64_t time_us);
void calendar_format_timestamp(GString *out, int64_t instant_us, const char *suffix);
