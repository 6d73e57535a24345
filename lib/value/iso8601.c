#include "lib/value/iso8601.h"

#include "lib/text.h"
#include "lib/value/calendar.h"

#include <math.h>
#include <string.h>

typedef struct {
    const char *at;
    const char *end;
} Cursor;

/* `lower` is in lower case; the text may be in either. */
static bool accept(Cursor *cursor, char lower)
{
    if (cursor->at == cursor->end ||
        (*cursor->at != lower && !(lower >= 'a' && *cursor->at == lower - 'a' + 'A')))
        return false;
    cursor->at++;
    return true;
}

static bool accept_word(Cursor *cursor, const char *word)
{
    size_t length = strlen(word);
    if ((size_t)(cursor->end - cursor->at) < length || !text_is_word(cursor->at, length, word))
        return false;
    cursor->at += length;
    return true;
}

static size_t digits_ahead(const Cursor *cursor)
{
    const char *at = cursor->at;
    while (at < cursor->end && *at >= '0' && *at <= '9')
        at++;
    return (size_t)(at - cursor->at);
}

/* Takes up to `most` digits, or gives -1 if there are fewer than `least`. */
static int take_digits(Cursor *cursor, size_t least, size_t most)
{
    int number = 0;
    size_t taken = 0;
    for (; taken < most && cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';
         taken++)
        number = number * 10 + (*cursor->at++ - '0');
    return taken >= least ? number : -1;
}

static int64_t new_year(int year)
{
    return calendar_days((CivilDate){year, 1, 1});
}

static int64_t monday_of_first_week(int year)
{
    int64_t fourth = new_year(year) + 3;
    return calendar_floor(fourth - 2, 7) * 7 + 2; /* day 2 is a Monday */
}

static bool parse_week_date(Cursor *cursor, int year, int64_t *days)
{
    int week = take_digits(cursor, 2, 2);
    accept(cursor, '-');
    int weekday = take_digits(cursor, 1, 1);
    *days = monday_of_first_week(year) + (int64_t)(week - 1) * 7 + weekday - 1;
    return week >= 1 && weekday >= 1 && weekday <= 7 && *days < monday_of_first_week(year + 1);
}

static bool parse_date(Cursor *cursor, bool before_christ, int64_t *days)
{
    bool negative = accept(cursor, '-');
    bool is_signed = negative || accept(cursor, '+');
    size_t ahead = digits_ahead(cursor);
    int year = take_digits(cursor, 4, is_signed || ahead <= 6 ? 6 : 4);
    if (year < 0 || (before_christ && (is_signed || year == 0)))
        return false;
    if (negative || before_christ)
        year = before_christ - year;

    char separator = '\0';
    if (accept(cursor, '-') || accept(cursor, '/') || accept(cursor, '.'))
        separator = cursor->at[-1];
    if (accept(cursor, 'w'))
        return parse_week_date(cursor, year, days);
    if (digits_ahead(cursor) == 3) {
        *days = new_year(year) + take_digits(cursor, 3, 3) - 1;
        return *days >= new_year(year) && *days < new_year(year + 1);
    }

    size_t least = separator ? 1 : 2;
    CivilDate date = {.year = year, .month = take_digits(cursor, least, 2)};
    if (separator && !accept(cursor, separator))
        return false;
    date.day = take_digits(cursor, least, 2);
    if (date.month < 1 || date.month > 12 || date.day < 1)
        return false;
    *days = calendar_days(date);
    return date.day <= 28 || calendar_date(*days).day == date.day;
}

/* Rounds to microseconds in the way that PostgreSQL does. */
static int64_t parse_fraction(Cursor *cursor)
{
    double numerator = 0;
    double denominator = 1;
    for (int digit = 0; (digit = take_digits(cursor, 1, 1)) >= 0;) {
        if (denominator < 1e15) {
            numerator = numerator * 10 + digit;
            denominator *= 10;
        }
    }
    return (int64_t)rint(numerator / denominator * G_TIME_SPAN_SECOND);
}

/* Hours, then optional minutes, seconds and fraction. */
static bool parse_clock(Cursor *cursor, int64_t *time_us)
{
    int hours = take_digits(cursor, 1, 2);
    int minutes = 0;
    int seconds = 0;
    int64_t fraction_us = 0;
    if (accept(cursor, ':') || digits_ahead(cursor)) {
        minutes = take_digits(cursor, 2, 2);
        if (accept(cursor, ':') || digits_ahead(cursor)) {
            seconds = take_digits(cursor, 2, 2);
            if (accept(cursor, '.') || accept(cursor, ','))
                fraction_us = parse_fraction(cursor);
        }
    }
    *time_us = ((hours * 60 + minutes) * 60 + seconds) * G_TIME_SPAN_SECOND + fraction_us;
    return hours >= 0 && minutes >= 0 && minutes < 60 && seconds >= 0 && seconds <= 60 &&
           *time_us <= G_TIME_SPAN_DAY;
}

/* An optional offset, which must end the text. */
static bool parse_offset(Cursor *cursor, int64_t *offset_us)
{
    accept(cursor, ' ');
    bool written = accept(cursor, 'z');
    if (!written && (accept(cursor, '+') || accept(cursor, '-'))) {
        bool behind = cursor->at[-1] == '-';
        if (digits_ahead(cursor) == 3 || !parse_clock(cursor, offset_us) ||
            *offset_us >= 16 * G_TIME_SPAN_HOUR || *offset_us % G_TIME_SPAN_SECOND)
            return false;
        *offset_us = behind ? -*offset_us : *offset_us;
        written = true;
        accept(cursor, ' ');
    }
    if (cursor->at == cursor->end)
        return true;
    /* Java follows the offset with its zone: +01:00[Europe/Paris]. */
    if (written && accept(cursor, '['))
        return cursor->end[-1] == ']';
    return *offset_us == 0 && (accept_word(cursor, "utc") || accept_word(cursor, "gmt")) &&
           cursor->at == cursor->end;
}

static bool refuse_timestamp(Cursor cursor, Refusal *refusal)
{
    if (take_digits(&cursor, 1, 2) >= 0 &&
        (accept(&cursor, '/') || accept(&cursor, '.') || accept(&cursor, '-')))
        return REFUSE(refusal, SQLSTATE_BAD_TIME,
                      "the order of day, month and year is ambiguous; "
                      "send ISO 8601, such as 2027-01-31");
    return REFUSE(refusal, SQLSTATE_BAD_TIME,
                  "not a valid ISO 8601 date or time, such as 2027-01-31T12:00:00Z");
}

static bool parse_infinity(Cursor cursor, IsoTime *time)
{
    bool negative = accept(&cursor, '-');
    if (!negative)
        accept(&cursor, '+');
    time->wall_us = negative ? INT64_MIN : INT64_MAX;
    return accept_word(&cursor, "infinity") && cursor.at == cursor.end;
}

bool iso8601_parse_timestamp(const char *text, size_t length, IsoTime *time, Refusal *refusal)
{
    const Cursor whole = {text, text + length};
    Cursor cursor = whole;
    bool before_christ =
        length > 3 && cursor.end[-3] == ' ' && text_is_word(cursor.end - 2, 2, "bc");
    if (before_christ)
        cursor.end -= 3;

    *time = (IsoTime){0};
    int64_t days = 0;
    int64_t time_us = 0;
    if (!parse_date(&cursor, before_christ, &days))
        return parse_infinity(whole, time) || refuse_timestamp(whole, refusal);
    time->has_time = accept(&cursor, 't') || accept(&cursor, ' ');
    if ((time->has_time && !parse_clock(&cursor, &time_us)) ||
        !parse_offset(&cursor, &time->offset_us))
        return refuse_timestamp(whole, refusal);
    if (days < EARLIEST_US / G_TIME_SPAN_DAY || days > LATEST_US / G_TIME_SPAN_DAY)
        return REFUSE(refusal, SQLSTATE_OUT_OF_RANGE, "the year is out of range");
    time->wall_us = days * G_TIME_SPAN_DAY + time_us;
    return true;
}

bool iso8601_parse_time_of_day(const char *text, size_t length, IsoTime *time, Refusal *refusal)
{
    Cursor cursor = {text, text + length};
    *time = (IsoTime){.has_time = true};
    accept(&cursor, 't');
    /* Hours alone would be any short number. */
    if (length < 4 || !parse_clock(&cursor, &time->wall_us) ||
        !parse_offset(&cursor, &time->offset_us))
        return REFUSE(refusal, SQLSTATE_BAD_TIME, "not an ISO 8601 time of day, such as 12:30:00");
    return true;
}
