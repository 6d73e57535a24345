#include "lib/value/iso8601.h"
#include "tests/unit/unit.h"

START_TEST(agrees_with_glib_on_every_day_of_800_years)
{
    GDate date = {0};
    g_date_set_dmy(&date, 1, G_DATE_JANUARY, 1600);
    for (int64_t days = -146097; days < 146097; days++, g_date_add_days(&date, 1)) {
        CivilDate civil = calendar_date(days);
        if (civil.year != g_date_get_year(&date) || civil.month != (int)g_date_get_month(&date) ||
            civil.day != g_date_get_day(&date) || calendar_days(civil) != days)
            ck_abort_msg("day %d is %d-%d-%d", (int)days, civil.year, civil.month, civil.day);
    }
}
END_TEST

static const struct {
    int64_t instant_us;
    const char *expected;
} instants[] = {
    {0, "2000-01-01 00:00:00+00"},
    {-1, "1999-12-31 23:59:59.999999+00"},
    {UNIX_EPOCH_US, "1970-01-01 00:00:00+00"},
    {EARLIEST_US, "4714-11-24 00:00:00+00 BC"},
    {LATEST_US, "294276-12-31 23:59:59.999999+00"},
    {INT64_MAX, "infinity"},
    {INT64_MIN, "-infinity"},
};

static void assert_instant(int64_t instant_us, const char *suffix, const char *expected)
{
    g_autoptr(GString) text = g_string_new(NULL);
    calendar_format_timestamp(text, instant_us, suffix);
    ck_assert_str_eq(text->str, expected);
}

START_TEST(writes_as_postgresql_does)
{
    assert_instant(instants[_i].instant_us, "+00", instants[_i].expected);
}
END_TEST

/* All instants are in UTC. */
static const struct {
    const char *zone;
    Truncation truncation;
    const char *instant;
    const char *expected;
} buckets[] = {
    {"UTC", TRUNCATE_MINUTE, "1969-12-31 23:59:59.5", "1969-12-31 23:59:00"},
    {"Asia/Kolkata", TRUNCATE_HOUR, "2024-01-01 10:10", "2024-01-01 09:30:00"},
    {"Europe/Warsaw", TRUNCATE_DAY, "2024-06-30 22:30", "2024-06-30 22:00:00"},
    {"Europe/Warsaw", TRUNCATE_DAY, "2024-03-31 12:00", "2024-03-30 23:00:00"},
    {"Europe/Warsaw", TRUNCATE_MONTH, "2024-10-31 22:59", "2024-09-30 22:00:00"},
    {"Europe/Warsaw", TRUNCATE_DAY, "2050-07-01 12:00", "2050-06-30 22:00:00"},
    /* The hour that autumn repeats. */
    {"Europe/Warsaw", TRUNCATE_HOUR, "2024-10-27 00:30", "2024-10-27 00:00:00"},
    {"Europe/Warsaw", TRUNCATE_HOUR, "2024-10-27 01:30", "2024-10-27 01:00:00"},
    /* A day with no midnight, and one with two. */
    {"America/Sao_Paulo", TRUNCATE_DAY, "2018-11-04 15:00", "2018-11-04 03:00:00"},
    {"America/Havana", TRUNCATE_DAY, "2023-11-05 15:00", "2023-11-05 04:00:00"},
};

START_TEST(truncates_in_a_zone)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(buckets[_i].zone);
    IsoTime time;
    const char *text = buckets[_i].instant;
    ck_assert(iso8601_parse_timestamp(text, strlen(text), &time, &(Refusal){0}));
    assert_instant(calendar_truncate(zone, time.wall_us, buckets[_i].truncation), "",
                   buckets[_i].expected);
}
END_TEST

void add_calendar_tests(TCase *tests)
{
    tcase_add_test(tests, agrees_with_glib_on_every_day_of_800_years);
    ADD_TABLE_TEST(tests, writes_as_postgresql_does, instants);
    ADD_TABLE_TEST(tests, truncates_in_a_zone, buckets);
}
