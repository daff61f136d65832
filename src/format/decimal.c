#include "format/convert.h"

enum { EXPONENT_LIMIT = 1000000 };

weir_magnitude weir_power_of_ten(int64_t exponent) {
    static const uint64_t powers[] = {1,
                                      10,
                                      100,
                                      1000,
                                      10000,
                                      100000,
                                      1000000,
                                      10000000,
                                      100000000,
                                      1000000000,
                                      10000000000,
                                      100000000000,
                                      1000000000000,
                                      10000000000000,
                                      100000000000000,
                                      1000000000000000,
                                      10000000000000000,
                                      100000000000000000,
                                      1000000000000000000,
                                      10000000000000000000U};
    return exponent <= 19 ? powers[exponent] : (weir_magnitude)powers[19] * powers[exponent - 19];
}

static bool with_sign(weir_magnitude size, bool negative, weir_decimal *out) {
    if (size >= weir_power_of_ten(WEIR_DECIMAL_DIGITS)) return false;
    *out = negative ? -(weir_decimal)size : (weir_decimal)size;
    return true;
}

bool weir_decimal_fits(weir_decimal number, int32_t precision) {
    return weir_decimal_magnitude(number) <
           weir_power_of_ten(precision < WEIR_DECIMAL_DIGITS ? precision : WEIR_DECIMAL_DIGITS);
}

/* What was cut off a number, against half of its last kept digit. */
typedef enum leftover { NOTHING, UNDER_HALF, HALF, OVER_HALF } leftover;

static leftover leftover_of(weir_magnitude rest, weir_magnitude divisor) {
    if (!rest) return NOTHING;
    if (rest == divisor - rest) return HALF;
    return rest < divisor - rest ? UNDER_HALF : OVER_HALF;
}

static bool round_off(weir_magnitude kept, bool negative, leftover rest, weir_rounding rounding,
                      weir_decimal *out) {
    bool away = false;
    if (rest != NOTHING) switch (rounding) {
        case WEIR_ROUND_EXACT: return false;
        case WEIR_ROUND_HALF_UP: away = rest >= HALF; break;
        case WEIR_ROUND_HALF_DOWN: away = rest > HALF; break;
        case WEIR_ROUND_DOWN: break;
        case WEIR_ROUND_FLOOR: away = negative; break;
        case WEIR_ROUND_CEILING: away = !negative; break;
        }
    return kept + away >= kept && with_sign(kept + away, negative, out);
}

bool weir_decimal_shift(weir_decimal number, int64_t shift, weir_rounding rounding,
                        weir_decimal *out) {
    weir_magnitude size = weir_decimal_magnitude(number);
    if (!size || !shift) return with_sign(size, number < 0, out);
    if (shift > 0)
        return shift <= WEIR_DECIMAL_DIGITS &&
               !__builtin_mul_overflow(size, weir_power_of_ten(shift), &size) &&
               with_sign(size, number < 0, out);
    if (-shift > WEIR_DECIMAL_DIGITS) return round_off(0, number < 0, UNDER_HALF, rounding, out);
    weir_magnitude divisor = weir_power_of_ten(-shift);
    return round_off(size / divisor, number < 0, leftover_of(size % divisor, divisor), rounding,
                     out);
}

bool weir_decimal_add(weir_decimal a, weir_decimal b, weir_decimal *out) {
    return !__builtin_add_overflow(a, b, out) && weir_decimal_fits(*out, WEIR_DECIMAL_DIGITS);
}

/* a * b / divisor, through 256 bits. The divisor is at most 2^127. */
static bool multiply_divide(weir_magnitude a, weir_magnitude b, weir_magnitude divisor,
                            weir_magnitude *quotient, weir_magnitude *rest) {
    weir_magnitude low = 0;
    if (!__builtin_mul_overflow(a, b, &low)) {
        *quotient = low / divisor;
        *rest = low % divisor;
        return true;
    }
    weir_magnitude a0 = (uint64_t)a;
    weir_magnitude b0 = (uint64_t)b;
    weir_magnitude first = (a >> 64) * b0 + (a0 * b0 >> 64);
    weir_magnitude second = a0 * (b >> 64) + (uint64_t)first;
    weir_magnitude high = (a >> 64) * (b >> 64) + (first >> 64) + (second >> 64);
    if (high >= divisor) return false;
    for (int bit = 0; bit < 128; bit++) {
        high = high << 1 | low >> 127;
        low <<= 1;
        if (high < divisor) continue;
        high -= divisor;
        low |= 1;
    }
    *quotient = low;
    *rest = high;
    return true;
}

static bool multiply(weir_decimal a, weir_decimal b, int32_t drop, weir_rounding rounding,
                     weir_decimal *out) {
    weir_magnitude size = 0;
    weir_magnitude rest = 0;
    int32_t first = drop < WEIR_DECIMAL_DIGITS ? drop : WEIR_DECIMAL_DIGITS;
    weir_magnitude divisor = weir_power_of_ten(first);
    bool negative = (a < 0) != (b < 0);
    if (!multiply_divide(weir_decimal_magnitude(a), weir_decimal_magnitude(b), divisor, &size,
                         &rest))
        return false;
    if (first == drop) return round_off(size, negative, leftover_of(rest, divisor), rounding, out);
    weir_decimal kept = 0;
    return (!rest || rounding != WEIR_ROUND_EXACT) && with_sign(size, negative, &kept) &&
           weir_decimal_shift(kept, first - drop, rounding, out);
}

bool weir_decimal_multiply(weir_decimal a, weir_decimal b, int32_t drop, weir_decimal *out) {
    return multiply(a, b, drop, WEIR_ROUND_HALF_UP, out);
}

bool weir_decimal_multiply_exactly(weir_decimal a, weir_decimal b, int32_t drop,
                                   weir_decimal *out) {
    return multiply(a, b, drop, WEIR_ROUND_EXACT, out);
}

bool weir_decimal_divide(weir_decimal a, weir_decimal b, int32_t shift, weir_decimal *out) {
    weir_magnitude divisor = weir_decimal_magnitude(b);
    weir_magnitude size = weir_decimal_magnitude(a) / divisor;
    weir_magnitude rest = weir_decimal_magnitude(a) % divisor;
    for (; shift > 0; shift -= WEIR_DECIMAL_DIGITS) {
        weir_magnitude power =
            weir_power_of_ten(shift < WEIR_DECIMAL_DIGITS ? shift : WEIR_DECIMAL_DIGITS);
        weir_magnitude digits = 0;
        if (!multiply_divide(rest, power, divisor, &digits, &rest) ||
            __builtin_mul_overflow(size, power, &size) ||
            __builtin_add_overflow(size, digits, &size))
            return false;
    }
    return round_off(size, (a < 0) != (b < 0), leftover_of(rest, divisor), WEIR_ROUND_HALF_UP, out);
}

int weir_decimal_compare(weir_decimal a, int32_t a_scale, weir_decimal b, int32_t b_scale) {
    if (a_scale > b_scale) return -weir_decimal_compare(b, b_scale, a, a_scale);
    if (!weir_decimal_shift(a, b_scale - a_scale, WEIR_ROUND_EXACT, &a)) return a < 0 ? -1 : 1;
    return (a > b) - (a < b);
}

size_t weir_print_decimal(char *out, weir_decimal number, int32_t scale) {
    if (scale > WEIR_PRINT_SIZE - 4) {
        size_t size = weir_print_decimal(out, number, 0);
        out[size++] = 'E';
        return size + weir_print_integer(out + size, -scale);
    }
    char backwards[WEIR_PRINT_SIZE];
    int32_t count = 0;
    weir_magnitude large = weir_decimal_magnitude(number);
    for (; large > UINT64_MAX; large /= 10) backwards[count++] = (char)('0' + (int)(large % 10));
    for (uint64_t small = (uint64_t)large; small || count <= scale; small /= 10)
        backwards[count++] = (char)('0' + small % 10);
    char *at = out;
    if (number < 0) *at++ = '-';
    while (count > 0) {
        if (count == scale) *at++ = '.';
        *at++ = backwards[--count];
    }
    return (size_t)(at - out);
}

/* A number as written. Its value is its digits, less the point, times 10^-scale. */
typedef struct spelling {
    bool negative;
    weir_bytes digits; /* from the first that is not zero; a point may be among them */
    int64_t count;
    int64_t scale;
} spelling;

static bool read_spelling(weir_bytes text, spelling *out) {
    *out = (spelling){.negative = text.size && text.data[0] == '-'};
    size_t at = text.size && (text.data[0] == '-' || text.data[0] == '+');
    bool any = false;
    for (bool after_point = false; at < text.size; at++) {
        uint8_t byte = text.data[at];
        if (byte == '.' && !after_point) {
            after_point = true;
            continue;
        }
        if (!weir_is_digit(byte)) break;
        any = true;
        out->scale += after_point;
        if (!out->count && byte == '0') continue;
        if (!out->count++) out->digits.data = text.data + at;
        out->digits.size = (size_t)(text.data + at + 1 - out->digits.data);
    }
    if (at == text.size) return any;
    int64_t exponent = 0;
    if (weir_ascii_upper(text.data[at]) != 'E' ||
        !weir_parse_integer(weir_bytes_after(text, at + 1), &exponent) ||
        exponent > EXPONENT_LIMIT || exponent < -EXPONENT_LIMIT)
        return false;
    out->scale -= exponent;
    return any;
}

bool weir_parse_decimal(weir_bytes text, const weir_type *type, weir_rounding rounding,
                        weir_decimal *out) {
    spelling number;
    if (!read_spelling(text, &number)) return false;
    int64_t kept = number.count - number.scale + type->scale;
    if (number.count && kept > WEIR_DECIMAL_DIGITS) return false;
    weir_magnitude size = 0;
    int first_cut = 0;
    bool more_cut = false;
    int64_t index = 0;
    for (size_t i = 0; i < number.digits.size; i++) {
        if (number.digits.data[i] == '.') continue;
        int digit = number.digits.data[i] - '0';
        if (index < kept) size = size * 10 + (unsigned)digit;
        if (index == kept) first_cut = digit;
        if (index++ > kept && digit) more_cut = true;
    }
    if (size && index < kept) size *= weir_power_of_ten(kept - index);
    leftover rest = leftover_of((unsigned)(first_cut * 2 + more_cut), 20);
    return round_off(size, number.negative, rest, rounding, out) &&
           weir_decimal_fits(*out, type->precision);
}

bool weir_measure_decimal(weir_bytes text, int32_t *precision, int32_t *scale) {
    spelling number;
    if (!read_spelling(text, &number) || number.count > EXPONENT_LIMIT ||
        number.scale > EXPONENT_LIMIT)
        return false;
    int64_t whole = number.count > number.scale ? number.count - number.scale : 0;
    *scale = number.scale > 0 ? (int32_t)number.scale : 0;
    *precision = (int32_t)(number.count ? whole : 1) + *scale;
    return true;
}
