#include "lib/event/converters.h"
#include "lib/text.h"
#include "lib/value/number.h"

#include <errno.h>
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
    }
    return how->is_addend || type_holds(type, out) || refuse_range(type, refusal);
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
    value_set_real(out, real);
    return true;
}
