/* Exact arithmetic for SQL's DECIMAL. A number is a 128-bit integer that holds its digits; its type
 * says where the point goes. A function returns false if its result needs more than
 * WEIR_DECIMAL_DIGITS digits, or if it would have to round under WEIR_ROUND_EXACT. */
#ifndef WEIR_FORMAT_DECIMAL_H
#define WEIR_FORMAT_DECIMAL_H
#include "format/value.h"

__extension__ typedef unsigned __int128 weir_magnitude;

typedef enum weir_rounding {
    WEIR_ROUND_EXACT,
    WEIR_ROUND_HALF_UP,   /* a half goes away from zero */
    WEIR_ROUND_HALF_DOWN, /* a half goes towards zero */
    WEIR_ROUND_DOWN,      /* towards zero */
    WEIR_ROUND_FLOOR,
    WEIR_ROUND_CEILING
} weir_rounding;

static inline weir_magnitude weir_decimal_magnitude(weir_decimal number) {
    return number < 0 ? -(weir_magnitude)number : (weir_magnitude)number;
}

/* `exponent` is at most WEIR_DECIMAL_DIGITS. */
weir_magnitude weir_power_of_ten(int64_t exponent);
/* True if it has at most `precision` digits. */
bool weir_decimal_fits(weir_decimal number, int32_t precision);
/* number * 10^shift */
bool weir_decimal_shift(weir_decimal number, int64_t shift, weir_rounding rounding,
                        weir_decimal *out);
bool weir_decimal_add(weir_decimal a, weir_decimal b, weir_decimal *out);
/* a * b / 10^drop, rounded half up; and the same without rounding. A failure leaves `*out`. */
bool weir_decimal_multiply(weir_decimal a, weir_decimal b, int32_t drop, weir_decimal *out);
bool weir_decimal_multiply_exactly(weir_decimal a, weir_decimal b, int32_t drop, weir_decimal *out);
/* a * 10^shift / b, rounded half up. `b` is not zero, and `shift` is not negative. */
bool weir_decimal_divide(weir_decimal a, weir_decimal b, int32_t shift, weir_decimal *out);
int weir_decimal_compare(weir_decimal a, int32_t a_scale, weir_decimal b, int32_t b_scale);

/* The nearest double. */
double weir_decimal_to_double(weir_decimal number, int32_t scale);
/* Reads the digits that print `number`, not its binary value. False if it is not finite. */
bool weir_decimal_from_double(double number, const weir_type *type, weir_rounding rounding,
                              weir_decimal *out);
#endif
