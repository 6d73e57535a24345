/* Arithmetic on Values: exact at any size, in a machine word while that is enough.
 * If either operand is a VALUE_REAL, so is the arithmetic. */
#pragma once

#include "lib/value/value.h"

enum {
    NUMBER_WORD_DIGITS = 18 /* any number of this many digits fits an int64_t */
};

typedef enum {
    NUMBER_OK,
    NUMBER_INVALID,
    NUMBER_TOO_LONG, /* more digits than PostgreSQL's numeric holds */
} NumberStatus;

/* Reads a decimal with optional sign, point and exponent. Trailing zeros are kept. */
NumberStatus number_parse(Value *number, const char *text, size_t length);

/* Reads a big-endian two's complement integer, to be divided by 10^scale. */
NumberStatus number_from_bytes(Value *number, const uint8_t *bytes, size_t length, int64_t scale);

/* Appends what PostgreSQL reads back as the same number. */
void number_format(GString *out, const Value *number);

/* Keeps at most `scale` decimals, rounding halves away from zero as PostgreSQL does.
 * Returns whether the number is unchanged in value. */
bool number_round(Value *number, int scale);

void number_multiply(Value *number, int64_t factor);

double number_to_real(const Value *number);

void number_add_general(Value *sum, const Value *addend);
int number_compare_general(const Value *left, const Value *right);

static inline bool number_same_form(const Value *left, const Value *right)
{
    return left->kind == VALUE_EXACT && right->kind == VALUE_EXACT && left->scale == right->scale;
}

static inline void number_add(Value *sum, const Value *addend)
{
    int64_t result = 0;
    if (number_same_form(sum, addend) &&
        !__builtin_add_overflow(sum->integer, addend->integer, &result))
        sum->integer = result;
    else
        number_add_general(sum, addend);
}

/* Negative, zero or positive. NaN is the greatest number, as in PostgreSQL. */
static inline int number_compare(const Value *left, const Value *right)
{
    if (number_same_form(left, right))
        return (left->integer > right->integer) - (left->integer < right->integer);
    return number_compare_general(left, right);
}
