#include "lib/value/number.h"

#include <gmp.h>
#include <math.h>
#include <string.h>

enum {
    MAX_WHOLE_DIGITS = 131072,
    MAX_SCALE = 16383,
};

G_STATIC_ASSERT(sizeof(long) == sizeof(int64_t)); /* GMP's word is a long */

static int64_t power_of_ten(int exponent)
{
    int64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

static void shift_left(mpz_t integer, int64_t digits)
{
    mpz_t power;
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, (unsigned long)digits);
    mpz_mul(integer, integer, power);
    mpz_clear(power);
}

/* Initialises `integer` to `number` * 10^scale. */
static void load(mpz_t integer, const Value *number, int scale)
{
    if (number->kind == VALUE_BIG)
        mpz_init_set_str(integer, number->bytes, 10);
    else
        mpz_init_set_si(integer, number->integer);
    shift_left(integer, scale - number->scale);
}

/* Sets `number` to `integer` / 10^scale, and clears `integer`. */
static void store(Value *number, mpz_t integer, int64_t scale)
{
    if (scale < 0) {
        shift_left(integer, -scale);
        scale = 0;
    }
    if (mpz_fits_slong_p(integer)) {
        value_set_exact(number, mpz_get_si(integer), (int)scale);
    } else {
        value_reserve(number, mpz_sizeinbase(integer, 10) + 1);
        number->length = (uint32_t)strlen(mpz_get_str(number->bytes, 10, integer));
        number->kind = VALUE_BIG;
        number->scale = (int16_t)scale;
    }
    mpz_clear(integer);
}

static bool fits_numeric(size_t digits, int64_t scale)
{
    return scale <= MAX_SCALE && (int64_t)digits - scale <= MAX_WHOLE_DIGITS;
}

/* Reads "e-12" to the end of the text. Huge exponents saturate. */
static bool parse_exponent(const char *at, const char *end, int64_t *exponent)
{
    if (g_ascii_tolower(*at) != 'e' || at + 1 == end)
        return false;
    bool negative = at[1] == '-';
    at += 1 + (negative || at[1] == '+');
    if (at == end)
        return false;
    for (; at < end && g_ascii_isdigit(*at); at++)
        *exponent = MIN(*exponent * 10 + (*at - '0'), INT32_MAX);
    if (negative)
        *exponent = -*exponent;
    return at == end;
}

static void parse_big(Value *number, const char *text, const char *end, int64_t scale)
{
    g_autoptr(GString) digits = g_string_new(NULL);
    for (; text < end; text++)
        if (*text != '.' && *text != '+')
            g_string_append_c(digits, *text);
    mpz_t integer;
    mpz_init_set_str(integer, digits->str, 10);
    store(number, integer, scale);
}

NumberStatus number_parse(Value *number, const char *text, size_t length)
{
    const char *end = text + length;
    bool negative = length && *text == '-';
    const char *first = text + (negative || (length && *text == '+'));
    const char *point = NULL;
    const char *at = first;
    uint64_t word = 0;
    for (; at < end; at++) {
        if (*at >= '0' && *at <= '9')
            word = word * 10 + (uint64_t)(*at - '0');
        else if (*at == '.' && !point)
            point = at;
        else
            break;
    }

    size_t digits = (size_t)(at - first) - (point != NULL);
    int64_t exponent = 0;
    if (digits == 0 || (at < end && !parse_exponent(at, end, &exponent)))
        return NUMBER_INVALID;
    int64_t scale = (point ? at - point - 1 : 0) - exponent;
    if (!fits_numeric(digits, scale))
        return NUMBER_TOO_LONG;

    if (digits <= NUMBER_WORD_DIGITS && scale >= 0)
        value_set_exact(number, negative ? -(int64_t)word : (int64_t)word, (int)scale);
    else
        parse_big(number, text, at, scale);
    return NUMBER_OK;
}

NumberStatus number_from_bytes(Value *number, const uint8_t *bytes, size_t length, int64_t scale)
{
    if (length == 0)
        return NUMBER_INVALID;
    if (scale < -MAX_WHOLE_DIGITS || !fits_numeric(length * 12 / 5, scale))
        return NUMBER_TOO_LONG;

    mpz_t integer;
    mpz_init(integer);
    mpz_import(integer, length, 1, 1, 1, 0, bytes);
    if (bytes[0] & 0x80)
        mpz_cdiv_r_2exp(integer, integer, length * 8);
    store(number, integer, scale);
    return NUMBER_OK;
}

static void format_real(GString *out, double real)
{
    if (isnan(real)) {
        g_string_append(out, "NaN");
    } else if (isinf(real)) {
        g_string_append(out, real < 0 ? "-Infinity" : "Infinity");
    } else {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        if (g_ascii_strtod(g_ascii_formatd(text, sizeof text, "%.15g", real), NULL) != real)
            g_ascii_dtostr(text, sizeof text, real);
        g_string_append(out, text);
    }
}

/* Writes backwards from `end`, and returns the start. printf() is several times slower. */
static char *format_word(char *end, int64_t word)
{
    uint64_t magnitude = word < 0 ? -(uint64_t)word : (uint64_t)word;
    *--end = '\0';
    do
        *--end = (char)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (word < 0)
        *--end = '-';
    return end;
}

void number_format(GString *out, const Value *number)
{
    if (number->kind == VALUE_REAL) {
        format_real(out, number->real);
        return;
    }
    char word[24];
    const char *digits = number->kind == VALUE_BIG
                             ? number->bytes
                             : format_word(word + sizeof word, number->integer);
    if (*digits == '-')
        g_string_append_c(out, *digits++);

    for (size_t count = strlen(digits); count <= (size_t)number->scale; count++)
        g_string_append_c(out, '0');
    g_string_append(out, digits);
    if (number->scale)
        g_string_insert_c(out, (gssize)out->len - number->scale, '.');
}

bool number_round(Value *number, int scale)
{
    if (number->kind == VALUE_REAL || number->scale <= scale)
        return true;

    int dropped = number->scale - scale;
    if (number->kind == VALUE_EXACT && scale >= 0 && dropped <= NUMBER_WORD_DIGITS) {
        int64_t unit = power_of_ten(dropped);
        int64_t rest = number->integer % unit;
        value_set_exact(number, number->integer / unit + rest * 2 / unit, scale);
        return rest == 0;
    }

    mpz_t integer;
    mpz_t unit;
    mpz_t rest;
    load(integer, number, number->scale);
    mpz_inits(unit, rest, NULL);
    mpz_ui_pow_ui(unit, 10, (unsigned long)dropped);
    mpz_tdiv_qr(integer, rest, integer, unit);
    bool unchanged = mpz_sgn(rest) == 0;
    mpz_mul_2exp(rest, rest, 1);
    mpz_tdiv_q(rest, rest, unit);
    mpz_add(integer, integer, rest);
    mpz_clears(unit, rest, NULL);
    store(number, integer, scale);
    return unchanged;
}

void number_multiply(Value *number, int64_t factor)
{
    int64_t product = 0;
    if (number->kind == VALUE_EXACT && !__builtin_mul_overflow(number->integer, factor, &product)) {
        number->integer = product;
        return;
    }
    mpz_t integer;
    load(integer, number, number->scale);
    mpz_mul_si(integer, integer, factor);
    store(number, integer, number->scale);
}

double number_to_real(const Value *number)
{
    if (number->kind == VALUE_REAL)
        return number->real;
    if (number->kind == VALUE_EXACT && number->scale == 0)
        return (double)number->integer;
    g_autoptr(GString) text = g_string_new(NULL);
    number_format(text, number);
    return g_ascii_strtod(text->str, NULL);
}

/* `number` * 10^scale, if a word holds it. */
static bool widen(const Value *number, int scale, int64_t *word)
{
    return number->kind == VALUE_EXACT && scale - number->scale <= NUMBER_WORD_DIGITS &&
           !__builtin_mul_overflow(number->integer, power_of_ten(scale - number->scale), word);
}

void number_add_general(Value *sum, const Value *addend)
{
    if (sum->kind == VALUE_REAL || addend->kind == VALUE_REAL) {
        value_set_real(sum, number_to_real(sum) + number_to_real(addend));
        return;
    }
    int scale = MAX(sum->scale, addend->scale);
    int64_t words[2];
    if (widen(sum, scale, &words[0]) && widen(addend, scale, &words[1]) &&
        !__builtin_add_overflow(words[0], words[1], &words[0])) {
        value_set_exact(sum, words[0], scale);
        return;
    }
    mpz_t integers[2];
    load(integers[0], sum, scale);
    load(integers[1], addend, scale);
    mpz_add(integers[0], integers[0], integers[1]);
    mpz_clear(integers[1]);
    store(sum, integers[0], scale);
}

int number_compare_general(const Value *left, const Value *right)
{
    if (left->kind == VALUE_REAL || right->kind == VALUE_REAL) {
        double reals[] = {number_to_real(left), number_to_real(right)};
        if (isnan(reals[0]) || isnan(reals[1]))
            return !!isnan(reals[0]) - !!isnan(reals[1]);
        return (reals[0] > reals[1]) - (reals[0] < reals[1]);
    }
    int scale = MAX(left->scale, right->scale);
    int64_t words[2];
    if (widen(left, scale, &words[0]) && widen(right, scale, &words[1]))
        return (words[0] > words[1]) - (words[0] < words[1]);

    mpz_t integers[2];
    load(integers[0], left, scale);
    load(integers[1], right, scale);
    int order = mpz_cmp(integers[0], integers[1]);
    mpz_clears(integers[0], integers[1], NULL);
    return order;
}
