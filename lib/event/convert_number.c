#include "lib/event/converters.h"
#include "lib/text.h"
#include "lib/value/number.h"

#include <errno.h>
#include <float.h>
#include <math.h>

/* What is not written in digits may still be NaN or an infinity. */
static bool convert_non_finite(const Type *type, const Conversion *how, const char *text,
                               size_t length, Value *out, Refusal *refusal)
{
    size_t sign = length && (*text == '-' || *text == '+');
    if (text_is_word(text, length, "nan"))
        value_set_real(out, NAN);
    else if (text_is_word(text + sign, length - sign, "infinity") ||
             text_is_word(text + sign, length - sign, "inf"))
        value_set_real(out, *text == '-' ? -INFINITY : INFINITY);
    else
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not a number");

    if (how->is_addend)
        return REFUSE(refusal, SQLSTATE_OUT_OF_RANGE, "only a finite number can be added");
    if (type->kind == TYPE_INTEGER || (type->has_scale && isinf(out->real)))
        return refuse_range(type, refusal);
    return true;
}

bool convert_exact(const Type *type, const Conversion *how, const char *text, size_t length,
                   Value *out, Refusal *refusal)
{
    NumberStatus status = number_parse(out, text, length);
    if (status == NUMBER_INVALID)
        return convert_non_finite(type, how, text, length, out, refusal);
    if (status == NUMBER_TOO_LONG)
        return refuse_range(type, refusal);

    if (type->has_scale && out->scale > type->scale && !number_round(out, type->scale) &&
        !how->round) {
        if (type->kind == TYPE_INTEGER)
            return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not a whole number");
        /* A stored value is rounded once, as by any INSERT; a sum would drift. */
        if (how->is_addend)
            return REFUSE(refusal, SQLSTATE_OUT_OF_RANGE,
                          "more decimals than %s keeps; to round, set round = true in fields",
                          type->display);
        if (how->is_order)
            return refuse_rounding(type, refusal);
    }
    return how->is_addend || type_holds(type, out) || refuse_range(type, refusal);
}

/* Whether the float, written with as many digits as `text` has, is that number again. If so, it
 * also tells that number from its neighbours. */
static bool keeps_every_digit(const Type *type, double real, const char *text, size_t length)
{
    if (length <= (type->width == 4 ? FLT_DIG : DBL_DIG))
        return true;
    g_auto(Value) given = {0};
    if (number_parse(&given, text, length) != NUMBER_OK)
        return false;
    size_t start = strspn(text, "+-0.");
    size_t end = start + strspn(text + start, "0123456789.");
    while (memchr(text, '.', end) && end > start && text[end - 1] == '0')
        end--;
    int digits = (int)(end - start) - (memchr(text + start, '.', end - start) != NULL);
    g_autofree char *written = g_strdup_printf("%.*e", CLAMP(digits - 1, 0, DBL_DECIMAL_DIG), real);
    g_auto(Value) kept = {0};
    return number_parse(&kept, written, strlen(written)) == NUMBER_OK &&
           number_compare(&kept, &given) == 0;
}

bool convert_float(const Type *type, const Conversion *how, const char *text, size_t length,
                   Value *out, Refusal *refusal)
{
    /* strtod() also takes hex and other forms that are not decimals. */
    bool is_decimal = length > 0;
    for (size_t i = 0; i < length; i++)
        is_decimal &= (text[i] >= '+' && text[i] <= '9') || (text[i] | 0x20) == 'e';
    if (!is_decimal)
        return convert_non_finite(type, how, text, length, out, refusal);

    char *end = NULL;
    errno = 0;
    double real = type->width == 4 ? strtof(text, &end) : strtod(text, &end);
    if (end != text + length)
        return REFUSE(refusal, SQLSTATE_BAD_SYNTAX, "not a number");
    if (errno == ERANGE && (real == 0 || isinf(real)))
        return refuse_range(type, refusal);
    if (how->is_order && !how->round && !keeps_every_digit(type, real, text, length))
        return refuse_rounding(type, refusal);
    value_set_real(out, real);
    return true;
}
