#include "lib/value/calendar.h"

/* Counting years from March puts the leap day last. */
enum {
    DAYS_IN_400_YEARS = 146097,
    MARCH_OF_YEAR_ZERO = -730425,
};

static int64_t days_before_march(int64_t year)
{
    return MARCH_OF_YEAR_ZERO + year * 365 + calendar_floor(year, 4) - calendar_floor(year, 100) +
           calendar_floor(year, 400);
}

static int days_from_march(int months)
{
    return (153 * months + 2) / 5;
}

int64_t calendar_days(CivilDate date)
{
    return days_before_march(date.year - (date.month <= 2)) +
           days_from_march((date.month + 9) % 12) + date.day - 1;
}

CivilDate calendar_date(int64_t days)
{
    int64_t year = calendar_floor((days - MARCH_OF_YEAR_ZERO) * 400, DAYS_IN_400_YEARS) + 1;
    while (days_before_march(year) > days)
        year--;
    int day_of_year = (int)(days - days_before_march(year));
    int months = (5 * day_of_year + 2) / 153;
    return (CivilDate){
        .year = (int)year + (months >= 10),
        .month = (months + 2) % 12 + 1,
        .day = day_of_year - days_from_march(months) + 1,
    };
}

static int64_t unix_seconds(int64_t time_us)
{
    return calendar_floor(time_us, G_TIME_SPAN_SECOND) - UNIX_EPOCH_US / G_TIME_SPAN_SECOND;
}

int64_t calendar_zone_offset_us(GTimeZone *zone, int64_t instant_us)
{
    int interval = g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL, unix_seconds(instant_us));
    return g_time_zone_get_offset(zone, interval) * G_TIME_SPAN_SECOND;
}

int64_t calendar_instant(GTimeZone *zone, int64_t wall_us)
{
    gint64 seconds = unix_seconds(wall_us);
    int interval = g_time_zone_adjust_time(zone, G_TIME_TYPE_DAYLIGHT, &seconds);
    int64_t skipped = seconds - unix_seconds(wall_us);
    return wall_us + (skipped - g_time_zone_get_offset(zone, interval)) * G_TIME_SPAN_SECOND;
}

int64_t calendar_truncate(GTimeZone *zone, int64_t instant_us, Truncation truncation)
{
    int64_t offset_us = calendar_zone_offset_us(zone, instant_us);
    int64_t wall_us = instant_us + offset_us;
    if (truncation < TRUNCATE_DAY) {
        /* Keeping the offset makes two buckets of the hour that autumn repeats. */
        int64_t unit = truncation == TRUNCATE_HOUR ? G_TIME_SPAN_HOUR : G_TIME_SPAN_MINUTE;
        return calendar_floor(wall_us, unit) * unit - offset_us;
    }
    int64_t days = calendar_floor(wall_us, G_TIME_SPAN_DAY);
    if (truncation == TRUNCATE_MONTH)
        days -= calendar_date(days).day - 1;
    return calendar_instant(zone, days * G_TIME_SPAN_DAY);
}

void calendar_format_time(GString *out, int64_t time_us)
{
    int seconds = (int)(time_us / G_TIME_SPAN_SECOND);
    g_string_append_printf(out, "%02d:%02d:%02d", seconds / 3600, seconds / 60 % 60, seconds % 60);
    if (time_us % G_TIME_SPAN_SECOND)
        g_string_append_printf(out, ".%06d", (int)(time_us % G_TIME_SPAN_SECOND));
}

/* `suffix` is NULL for a date alone. */
static void format(GString *out, int64_t days, int64_t time_us, const char *suffix)
{
    if (calendar_is_infinite(days)) {
        g_string_append(out, days < 0 ? "-infinity" : "infinity");
        return;
    }
    CivilDate date = calendar_date(days);
    g_string_append_printf(out, "%04d-%02d-%02d", date.year > 0 ? date.year : 1 - date.year,
                           date.month, date.day);
    if (suffix) {
        g_string_append_c(out, ' ');
        calendar_format_time(out, time_us);
        g_string_append(out, suffix);
    }
    if (date.year <= 0)
        g_string_append(out, " BC");
}

void calendar_format_date(GString *out, int64_t days)
{
    format(out, days, 0, NULL);
}

void calendar_format_timestamp(GString *out, int64_t instant_us, const char *suffix)
{
    if (calendar_is_infinite(instant_us)) {
        calendar_format_date(out, instant_us);
        return;
    }
    int64_t days = calendar_floor(instant_us, G_TIME_SPAN_DAY);
    format(out, days, instant_us - days * G_TIME_SPAN_DAY, suffix);
}
