#include "lib/event/converters.h"
#include "lib/text.h"
#include "lib/value/iso8601.h"
#include "lib/value/number.h"

#include <inttypes.h>
#include <string.h>

static bool count_microseconds(const Type *type, const Conversion *how, const char *text,
                               size_t length, int64_t *span_us, Refusal *refusal)
{
    static const int64_t unit_us[] = {
        [UNIT_DAYS] = G_TIME_SPAN_DAY,
        [UNIT_SECONDS] = G_TIME_SPAN_SECOND,
        [UNIT_MILLISECONDS] = G_TIME_SPAN_MILLISECOND,
        [UNIT_MICROSECONDS] = 1,
        [UNIT_NANOSECONDS] = 1,
    };
    if (how->unit == UNIT_NONE && how->from_debezium)
        return refuse_connector("a number has no unit, unless unit in fields gives it one",
                                type->kind == TYPE_INTERVAL
                                    ? "interval.handling.mode=string"
                                    : "time.precision.mode=isostring or schemas.enable=true",
                                refusal);
    if (how->unit == UNIT_NONE)
        return REFUSE(refusal, SQLSTATE_BAD_TIME,
                      "a number is a time only with a unit; set unit in fields, or send ISO 8601");

    g_auto(Value) count = {0};
    if (number_parse(&count, text, length) != NUMBER_OK)
        return refuse_range(type, refusal);
    number_multiply(&count, unit_us[how->unit]);
    if (how->unit == UNIT_NANOSECONDS)
        count.scale += 3;
    number_round(&count, 0);
    *span_us = count.integer;
    return count.kind == VALUE_EXACT || refuse_range(type, refusal);
}

/* Halves go away from 2000-01-01, as in PostgreSQL. */
static int64_t round_to_column(const Type *type, int64_t time_us)
{
    if (!type->has_scale)
        return time_us;
    int64_t unit = 1;
    for (int scale = type->scale; scale < 6; scale++)
        unit *= 10;
    return (time_us / unit + time_us % unit * 2 / unit) * unit;
}

static bool check_order(const Type *type, const Conversion *how, int64_t time_us, Refusal *refusal)
{
    if (!how->is_order || how->round)
        return true;
    bool is_kept = type->kind == TYPE_DATE ? time_us % G_TIME_SPAN_DAY == 0
                                           : round_to_column(type, time_us) == time_us;
    return is_kept || refuse_rounding(type, refusal);
}

static bool store_instant(const Type *type, const Conversion *how, IsoTime time, Value *out,
                          Refusal *refusal)
{
    if (calendar_is_infinite(time.wall_us)) {
        value_set_exact(out, time.wall_us, 0);
        return true;
    }
    /* A date alone names a day, in whichever zone it is read. */
    int64_t instant_us = time.wall_us - (time.has_time ? time.offset_us : 0);
    if (how->truncation) {
        if (!time.has_time)
            instant_us = calendar_instant(how->zone, instant_us);
        instant_us = calendar_truncate(how->zone, instant_us, how->truncation);
        if (type->kind == TYPE_DATE)
            instant_us += calendar_zone_offset_us(how->zone, instant_us);
    }
    if (!how->truncation && !check_order(type, how, instant_us, refusal))
        return false;
    instant_us = round_to_column(type, instant_us);
    if (instant_us < EARLIEST_US || instant_us > LATEST_US)
        return refuse_range(type, refusal);
    value_set_exact(
        out, type->kind == TYPE_DATE ? calendar_floor(instant_us, G_TIME_SPAN_DAY) : instant_us, 0);
    return true;
}

static bool convert_instant(const Type *type, const Conversion *how, const char *text,
                            size_t length, bool is_number, Value *out, Refusal *refusal)
{
    IsoTime time = {.has_time = how->unit != UNIT_DAYS};
    if (!is_number)
        return iso8601_parse_timestamp(text, length, &time, refusal) &&
               store_instant(type, how, time, out, refusal);

    if (!count_microseconds(type, how, text, length, &time.wall_us, refusal))
        return false;
    if (time.wall_us < EARLIEST_US - UNIX_EPOCH_US)
        return refuse_range(type, refusal);
    time.wall_us += UNIX_EPOCH_US;
    return store_instant(type, how, time, out, refusal);
}

static bool convert_time_of_day(const Type *type, const Conversion *how, const char *text,
                                size_t length, bool is_number, Value *out, Refusal *refusal)
{
    IsoTime time = {0};
    if (is_number ? !count_microseconds(type, how, text, length, &time.wall_us, refusal)
                  : !iso8601_parse_time_of_day(text, length, &time, refusal))
        return false;
    if (time.wall_us < 0 || time.wall_us > G_TIME_SPAN_DAY)
        return refuse_range(type, refusal);

    if (type->kind == TYPE_TIME) {
        if (time.offset_us)
            time.wall_us = (time.wall_us - time.offset_us + G_TIME_SPAN_DAY) % G_TIME_SPAN_DAY;
        value_set_exact(out, round_to_column(type, time.wall_us), 0);
        return check_order(type, how, time.wall_us, refusal);
    }
    g_autoptr(GString) literal = g_string_new(NULL);
    calendar_format_time(literal, time.wall_us);
    g_string_append_c(literal, time.offset_us < 0 ? '-' : '+');
    calendar_format_time(literal, ABS(time.offset_us));
    value_set_bytes(out, literal->str, literal->len);
    return true;
}

static bool convert_interval(const Type *type, const Conversion *how, const char *text,
                             size_t length, bool is_number, Value *out, Refusal *refusal)
{
    if (!is_number)
        return convert_text(type, text, length, out, refusal);
    int64_t span_us = 0;
    if (!count_microseconds(type, how, text, length, &span_us, refusal))
        return false;
    g_autofree char *literal = g_strdup_printf("%+" PRId64 " seconds %+" PRId64 " microseconds",
                                               (int64_t)(span_us / G_TIME_SPAN_SECOND),
                                               (int64_t)(span_us % G_TIME_SPAN_SECOND));
    value_set_bytes(out, literal, strlen(literal));
    return true;
}

/* Left to PostgreSQL, a bound would be read in the server's zone and date style. */
static bool convert_range(const Type *type, const char *text, size_t length, Value *out,
                          Refusal *refusal)
{
    static const char punctuation[] = "{}[](),\"";
    if (!convert_text(type, text, length, out, refusal))
        return false;
    g_autoptr(GString) literal = g_string_new(NULL);
    for (const char *at = out->bytes; *at;) {
        size_t span = *at == ' ' ? 0 : strcspn(at, punctuation);
        Value bound = {0};
        if (span == 0 || text_is_word(at, span, "empty")) {
            span = MAX(span, 1);
            g_string_append_len(literal, at, (gssize)span);
        } else if (convert_time(type->element, &(Conversion){0}, at, span, false, &bound,
                                refusal)) {
            type_format(literal, type->element, &bound);
        } else {
            return false;
        }
        at += span;
    }
    value_set_bytes(out, literal->str, literal->len);
    return true;
}

bool convert_time(const Type *type, const Conversion *how, const char *text, size_t length,
                  bool is_number, Value *out, Refusal *refusal)
{
    /* JavaScript and protobuf put large counts in strings. */
    if (!is_number && how->unit != UNIT_NONE)
        is_number = number_parse(out, text, length) == NUMBER_OK;

    switch (type->kind) {
    case TYPE_TIME:
    case TYPE_TIMETZ:
        return convert_time_of_day(type, how, text, length, is_number, out, refusal);
    case TYPE_INTERVAL:
        return convert_interval(type, how, text, length, is_number, out, refusal);
    case TYPE_TIME_RANGE:
        return convert_range(type, text, length, out, refusal);
    default:
        return convert_instant(type, how, text, length, is_number, out, refusal);
    }
}
