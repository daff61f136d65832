#include "format/charconv.h"
#include "format/convert.h"

#include <math.h>

size_t weir_print_integer(char *out, int64_t number) {
    static const char pairs[] = "00010203040506070809101112131415161718192021222324"
                                "25262728293031323334353637383940414243444546474849"
                                "50515253545556575859606162636465666768697071727374"
                                "75767778798081828384858687888990919293949596979899";
    uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;
    size_t size = 1 + (number < 0);
    for (uint64_t bound = 10; left >= bound; bound *= 10) size++; /* left is below 10^19 */
    char *at = out + size;
    *out = '-';
    for (; left >= 100; left /= 100) memcpy(at -= 2, pairs + left % 100 * 2, 2);
    if (left >= 10)
        memcpy(at - 2, pairs + left * 2, 2);
    else
        at[-1] = (char)('0' + left);
    return size;
}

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

static weir_bytes without_sign(weir_bytes text, bool *negative) {
    *negative = text.size && text.data[0] == '-';
    return *negative || (text.size && text.data[0] == '+') ? weir_bytes_after(text, 1) : text;
}

bool weir_parse_integer(weir_bytes text, int64_t *out) {
    bool negative = false;
    text = without_sign(text, &negative);
    uint64_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!weir_is_digit(text.data[i]) || size > INT64_MAX / 10) return false;
        size = size * 10 + (uint64_t)(text.data[i] - '0');
    }
    if (!text.size || size > (uint64_t)INT64_MAX + negative) return false;
    *out = (int64_t)(negative ? -size : size);
    return true;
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
    text = without_sign(text, &negative);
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
