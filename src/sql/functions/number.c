/* The scalar functions on numbers, such as ABS, ROUND and LN. */
#include "sql/eval/coerce.h"
#include "sql/functions/function.h"

#include <math.h>

static bool absolute(const weir_call *call, weir_value *out) {
    const weir_type *type = call->expr->type;
    *out = call->args[0];
    return weir_value_compare(type, out, &(weir_value){.decimal = 0}) >= 0 ||
           weir_negate(call->scratch, type->kind, out);
}

static bool sign(const weir_call *call, weir_value *out) {
    double number = call->args[0].real;
    if (isnan(number)) return weir_scratch_fail(call->scratch, "NaN has no sign");
    return weir_give(out, weir_integer_value((number > 0) - (number < 0)));
}

enum { EXP, LN, SQRT, POWER, LOG };

static double compute(int which, double a, double b) {
    switch (which) {
    case EXP: return exp(a);
    case LN: return log(a);
    case SQRT: return sqrt(a);
    case POWER: return isnan(b) || (fabs(a) == 1 && isinf(b)) ? NAN : pow(a, b);
    default: return a <= 0 || a == 1 ? NAN : log(b) / log(a);
    }
}

/* An infinity is a true result only of an infinite argument, or at a zero as in LN(0). */
static bool real_function(const weir_call *call, weir_value *out) {
    double a = call->args[0].real;
    double b = call->args[call->count - 1].real;
    *out = weir_real_value(compute(call->variant, a, b));
    return !isinf(out->real) || isinf(a) || isinf(b) || a == 0 || b == 0 ||
           weir_overflow(call->scratch, WEIR_TYPE_DOUBLE);
}

/* ROUND takes a half towards the larger number. */
static weir_rounding rounding_for(const weir_call *call, bool negative) {
    return call->variant == WEIR_ROUND_HALF_UP && negative ? WEIR_ROUND_HALF_DOWN
                                                           : (weir_rounding)call->variant;
}

static bool round_decimal(const weir_call *call, weir_value *out) {
    int64_t scale = weir_call_type(call, 0)->scale;
    int64_t places = call->count > 1 ? call->args[1].integer : 0;
    *out = call->args[0];
    if (places >= scale) return true;
    weir_decimal *number = &out->decimal;
    return (weir_decimal_shift(*number, places - scale, rounding_for(call, *number < 0), number) &&
            weir_decimal_shift(*number, call->expr->type->scale - places, WEIR_ROUND_EXACT,
                               number)) ||
           weir_overflow(call->scratch, WEIR_TYPE_DECIMAL);
}

static bool bind_whole(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given) {
    const weir_type *type = given[0]->type;
    int32_t digits = type->precision - type->scale + (type->scale > 0);
    node->type = weir_node_type(compiler, node->ast, weir_type_decimal(compiler->pool, digits, 0));
    return node->type != NULL;
}

static bool round_whole(const weir_call *call, weir_value *out) {
    *out = call->args[0];
    if (weir_call_type(call, 0)->kind != WEIR_TYPE_DOUBLE) return true;
    double number = out->real;
    double below = floor(number);
    switch (call->variant) {
    case WEIR_ROUND_FLOOR: out->real = below; break;
    case WEIR_ROUND_CEILING: out->real = ceil(number); break;
    case WEIR_ROUND_DOWN: break;
    default: out->real = below + (number - below >= 0.5);
    }
    return weir_cast(call->scratch, weir_call_type(call, 0), call->expr->type, out);
}

/* It rounds the digits that print the number, so that 1.005 goes up to 1.01. */
static bool round_real(const weir_call *call, weir_value *out) {
    enum { FARTHEST_PLACE = 400 };
    double number = call->args[0].real;
    int64_t places =
        call->args[1].integer < -FARTHEST_PLACE ? -FARTHEST_PLACE : call->args[1].integer;
    weir_type type = {
        .kind = WEIR_TYPE_DECIMAL, .precision = WEIR_DECIMAL_DIGITS, .scale = (int32_t)places};
    weir_decimal digits = 0;
    *out = call->args[0];
    if (!weir_decimal_from_double(number, &type, rounding_for(call, number < 0), &digits))
        return true; /* it is not finite, or has no digits that far down */
    char text[2 * WEIR_PRINT_SIZE];
    size_t size = weir_print_decimal(text, digits, 0);
    text[size++] = 'E';
    size += weir_print_integer(text + size, -places);
    return (weir_parse_double(weir_bytes_of(text, size), &out->real) && isfinite(out->real)) ||
           weir_overflow(call->scratch, WEIR_TYPE_DOUBLE);
}

#define TO_WHOLE(name, rounding, text)                                                             \
    {name, "INTEGER x", "INTEGER", round_whole, .summary = (text)},                                \
        {name, "BIGINT x", "BIGINT", .call = round_whole},                                         \
        {name, "DECIMAL x", "DECIMAL", round_decimal, .variant = (rounding)}, {                    \
        name, "DOUBLE x", "DOUBLE", round_whole, .variant = (rounding)                             \
    }

#define TO_PLACES(name, rounding, text)                                                            \
    {name, "BIGINT x", "BIGINT", round_whole, .summary = (text)},                                  \
        {name, "DECIMAL x", "DECIMAL", round_decimal, .variant = (rounding), .bind = bind_whole},  \
        {name, "DOUBLE x", "BIGINT", round_whole, .variant = (rounding)},                          \
        {name, "DECIMAL x, INTEGER places", "DECIMAL", round_decimal, .variant = (rounding)}, {    \
        name, "DOUBLE x, INTEGER places", "DOUBLE", round_real, .variant = (rounding)              \
    }

const weir_function weir_number_functions[] = {
    {"ABS", "INTEGER x", "INTEGER", absolute, .summary = "`x` without its sign."},
    {"ABS", "BIGINT x", "BIGINT", .call = absolute},
    {"ABS", "DECIMAL x", "DECIMAL", .call = absolute},
    {"ABS", "DOUBLE x", "DOUBLE", .call = absolute},
    TO_WHOLE("CEIL", WEIR_ROUND_CEILING, "The smallest whole number that is not below `x`."),
    {"EXP", "DOUBLE x", "DOUBLE", real_function, .variant = EXP,
     .summary = "e to the power of `x`."},
    TO_WHOLE("FLOOR", WEIR_ROUND_FLOOR, "The largest whole number that is not above `x`."),
    {"LN", "DOUBLE x", "DOUBLE", real_function, .variant = LN, .summary = "The natural logarithm."},
    {"LOG", "DOUBLE x", "DOUBLE", real_function, .variant = LN,
     .summary = "The logarithm to `base`, or to e."},
    {"LOG", "DOUBLE base, DOUBLE x", "DOUBLE", real_function, .variant = LOG},
    {"POWER", "DOUBLE x, DOUBLE exponent", "DOUBLE", real_function, .variant = POWER,
     .summary = "`x` to the power of `exponent`."},
    TO_PLACES(
        "ROUND", WEIR_ROUND_HALF_UP,
        "The nearest number with so many places, or with none. A half goes up: -1.5 gives -1. "
        "With `places`, a DECIMAL keeps its scale."),
    {"SIGN", "DOUBLE x", "INTEGER", sign, .summary = "-1, 0 or 1."},
    {"SQRT", "DOUBLE x", "DOUBLE", real_function, .variant = SQRT, .summary = "The square root."},
    TO_PLACES("TRUNC", WEIR_ROUND_DOWN, "As ROUND, but always towards zero."),
    {0}};
