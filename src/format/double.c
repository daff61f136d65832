/* Prints and parses doubles as Java does, so that results match ksqlDB's byte for byte, and
 * converts between doubles and decimals. convert.h and decimal.h declare these functions. */
#include "format/charconv.h"
#include "format/convert.h"

#include <math.h>

/* A positive number as d.ddd times 10^exponent. */
typedef struct scientific {
    char digits[WEIR_PRINT_SIZE];
    int count;
    int exponent;
} scientific;

static void shortest_digits(double number, scientific *out) {
    char text[WEIR_PRINT_SIZE];
    size_t size = weir_charconv_print(text, sizeof text, number);
    size_t at = 0;
    for (out->count = 0; text[at] != 'e'; at++)
        if (text[at] != '.') out->digits[out->count++] = text[at];
    int64_t exponent = 0;
    weir_parse_integer(weir_bytes_of(text + at + 1, size - at - 1), &exponent);
    out->exponent = (int)exponent;
}

/* Java 17 prints a whole number below 2^63 from its exact digits, less at most two. */
static void whole_digits(double number, scientific *out) {
    int dropped = (number >= 0x1p58) + (number >= 0x1p61);
    int64_t unit = dropped == 2 ? 100 : 1 + 9 * dropped;
    out->count = (int)weir_print_integer(out->digits, ((int64_t)number + unit / 2) / unit);
    out->exponent = out->count - 1 + dropped;
    while (out->count > 1 && out->digits[out->count - 1] == '0') out->count--;
}

/* Writes the digits with the point after the first `whole` of them, and one at least each side. */
static char *lay_out(char *at, const scientific *number, int whole) {
    if (whole <= 0) *at++ = '0';
    for (int i = whole < 0 ? whole : 0; i < number->count || i <= whole; i++) {
        if (i == whole) *at++ = '.';
        *at++ = i >= 0 && i < number->count ? number->digits[i] : (char)'0';
    }
    return at;
}

size_t weir_print_double(char *out, double number) {
    char *at = out;
    if (isnan(number)) return (size_t)((char *)mempcpy(at, "NaN", 3) - out);
    if (signbit(number)) *at++ = '-';
    number = fabs(number);
    if (isinf(number)) return (size_t)((char *)mempcpy(at, "Infinity", 8) - out);
    scientific parts;
    if (number < 0x1p63 && number == (double)(int64_t)number)
        whole_digits(number, &parts);
    else if (number == 0x1p-1074) /* Java wants two digits, and these are nearer than 5.0 */
        parts = (scientific){"49", 2, -324};
    else
        shortest_digits(number, &parts);
    if (parts.exponent >= -3 && parts.exponent < 7)
        return (size_t)(lay_out(at, &parts, parts.exponent + 1) - out);
    at = lay_out(at, &parts, 1);
    *at++ = 'E';
    return (size_t)(at - out) + weir_print_integer(at, parts.exponent);
}

/* Whether a number beyond the range of doubles is too large, rather than too small. */
static bool is_huge(weir_bytes text) {
    int32_t precision = 0;
    int32_t scale = 0;
    if (weir_measure_decimal(text, &precision, &scale)) return precision > scale;
    return !memchr(text.data, '-', text.size) && text.data[0] != '0';
}

bool weir_parse_double(weir_bytes text, double *out) {
    bool negative = false;
    text = weir_without_sign(text, &negative);
    double number = 0;
    if (text.size && (weir_is_digit(text.data[0]) || text.data[0] == '.')) {
        int outcome = weir_charconv_parse((const char *)text.data, text.size, &number);
        if (outcome == WEIR_CHARCONV_INVALID) return false;
        if (outcome == WEIR_CHARCONV_OUT_OF_RANGE) number = is_huge(text) ? INFINITY : 0;
    } else if (weir_bytes_equal(text, weir_bytes_text("NaN"))) {
        number = NAN;
    } else if (weir_bytes_equal(text, weir_bytes_text("Infinity"))) {
        number = INFINITY;
    } else {
        return false;
    }
    *out = negative ? -number : number;
    return true;
}

double weir_decimal_to_double(weir_decimal number, int32_t scale) {
    /* Both operands are exact here, so the division rounds once. */
    if (weir_decimal_magnitude(number) < (uint64_t)1 << 53 && scale <= 19)
        return (double)(int64_t)number / (double)(uint64_t)weir_power_of_ten(scale);
    char text[WEIR_PRINT_SIZE];
    double real = 0;
    weir_parse_double(weir_bytes_of(text, weir_print_decimal(text, number, scale)), &real);
    return real;
}

bool weir_decimal_from_double(double number, const weir_type *type, weir_rounding rounding,
                              weir_decimal *out) {
    char text[WEIR_PRINT_SIZE];
    return weir_parse_decimal(weir_bytes_of(text, weir_print_double(text, number)), type, rounding,
                              out);
}
