#include "sql/functions/exact.h"

#include <math.h>
#include <sys/param.h>

enum { FRACTION_BITS = 52, LEAST_EXPONENT = -1074, QUOTIENT_LIMBS = 4 };

static void trim(weir_exact *number) {
    while (number->count && !number->limbs[number->count - 1]) number->count--;
    int zeros = 0;
    while (zeros < number->count && !number->limbs[zeros]) zeros++;
    number->count -= zeros;
    number->low = number->count ? number->low + zeros : 0;
    number->is_negative &= number->count > 0;
    if (zeros)
        memmove(number->limbs, number->limbs + zeros, (size_t)number->count * sizeof(uint64_t));
}

static void set(weir_exact *out, weir_magnitude magnitude, int low, bool is_negative) {
    out->limbs[0] = (uint64_t)magnitude;
    out->limbs[1] = (uint64_t)(magnitude >> 64);
    out->count = 2;
    out->low = low;
    out->is_negative = is_negative;
    trim(out);
}

void weir_exact_of_integer(weir_exact *out, weir_decimal number) {
    set(out, weir_decimal_magnitude(number), 0, number < 0);
}

void weir_exact_of_double(weir_exact *out, double number) {
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    int biased = (int)(bits >> FRACTION_BITS & 0x7ff);
    uint64_t one = UINT64_C(1) << FRACTION_BITS;
    uint64_t digits = (bits & (one - 1)) | (biased ? one : 0);
    int exponent = LEAST_EXPONENT + MAX(biased - 1, 0);
    int shift = (exponent % 64 + 64) % 64;
    set(out, (weir_magnitude)digits << shift, (exponent - shift) / 64, number < 0);
}

/* The limb that counts 2^(64 * place). */
static uint64_t limb_at(const weir_exact *number, int place) {
    int index = place - number->low;
    return index >= 0 && index < number->count ? number->limbs[index] : 0;
}

/* Lays the number out in `count` limbs from `low` up. They reach its highest, and lose any lower.
 */
static void lay_out(weir_exact *number, int low, int count) {
    uint64_t limbs[WEIR_EXACT_LIMBS];
    for (int i = 0; i < count; i++) limbs[i] = limb_at(number, low + i);
    memcpy(number->limbs, limbs, (size_t)count * sizeof *limbs);
    number->low = low;
    number->count = count;
}

void weir_exact_add(weir_exact *sum, const weir_exact *term, int sign) {
    if (!term->count) return;
    int low = MIN(sum->low, term->low);
    lay_out(sum, low, MAX(sum->low + sum->count, term->low + term->count) + 1 - low);
    /* A difference is taken in two's complement. If it ends without a carry, it has changed sign.
     */
    bool subtracts = sum->is_negative != (term->is_negative != (sign < 0));
    weir_magnitude carry = subtracts;
    for (int i = 0; i < sum->count; i++, carry >>= 64) {
        uint64_t limb = limb_at(term, low + i);
        carry += (weir_magnitude)sum->limbs[i] + (subtracts ? ~limb : limb);
        sum->limbs[i] = (uint64_t)carry;
    }
    if (subtracts && !carry) {
        sum->is_negative = !sum->is_negative;
        carry = 1;
        for (int i = 0; i < sum->count; i++, carry >>= 64) {
            carry += ~sum->limbs[i];
            sum->limbs[i] = (uint64_t)carry;
        }
    }
    trim(sum);
}

void weir_exact_multiply(weir_exact *out, const weir_exact *a, const weir_exact *b) {
    out->low = a->low + b->low;
    out->count = a->count + b->count;
    out->is_negative = a->is_negative != b->is_negative;
    memset(out->limbs, 0, (size_t)out->count * sizeof(uint64_t));
    for (int i = 0; i < a->count; i++) {
        weir_magnitude carry = 0;
        for (int j = 0; j < b->count; j++, carry >>= 64) {
            carry += (weir_magnitude)a->limbs[i] * b->limbs[j] + out->limbs[i + j];
            out->limbs[i + j] = (uint64_t)carry;
        }
        out->limbs[i + b->count] = (uint64_t)carry;
    }
    trim(out);
}

void weir_exact_divide(weir_exact *number, uint64_t divisor) {
    bool loses_limbs = number->count > QUOTIENT_LIMBS;
    lay_out(number, number->low + number->count - QUOTIENT_LIMBS, QUOTIENT_LIMBS);
    weir_magnitude rest = 0;
    for (int i = QUOTIENT_LIMBS - 1; i >= 0; i--) {
        rest = rest << 64 | number->limbs[i];
        number->limbs[i] = (uint64_t)(rest / divisor);
        rest -= (weir_magnitude)number->limbs[i] * divisor;
    }
    number->limbs[0] |= rest || loses_limbs;
    trim(number);
}

/* The leading 64 bits, with the last set if any follow, so that rounding them to a double gives
 * what rounding the whole number would. They count 2^`*exponent`. */
static uint64_t leading_bits(const weir_exact *number, int *exponent) {
    *exponent = 0;
    if (!number->count) return 0;
    int top = number->low + number->count - 1;
    int shift = __builtin_clzll(limb_at(number, top));
    weir_magnitude both = ((weir_magnitude)limb_at(number, top) << 64 | limb_at(number, top - 1))
                          << shift;
    *exponent = 64 * top - shift;
    return (uint64_t)(both >> 64) | ((uint64_t)both || number->count > 2);
}

double weir_exact_round(const weir_exact *number) {
    int exponent;
    uint64_t bits = leading_bits(number, &exponent);
    /* The smallest doubles have fewer digits, and would be rounded twice without the slower type.
     */
    double size = exponent >= LEAST_EXPONENT ? ldexp((double)bits, exponent)
                                             : (double)ldexpl((long double)bits, exponent);
    return number->is_negative ? -size : size;
}

/* A long double has the range for the square of any double. */
double weir_exact_root(const weir_exact *number) {
    int exponent;
    uint64_t bits = leading_bits(number, &exponent);
    return (double)sqrtl(ldexpl((long double)bits, exponent));
}

uint8_t *weir_exact_store(const weir_exact *number, uint8_t *at) {
    at[0] = (uint8_t)number->low;
    at[1] = (uint8_t)(number->is_negative ? -number->count : number->count);
    memcpy(at + 2, number->limbs, (size_t)number->count * sizeof(uint64_t));
    return at + weir_exact_size(number);
}

static int signed_byte(uint8_t byte) {
    return byte < 128 ? byte : byte - 256;
}

bool weir_exact_load(weir_exact *out, weir_bytes *rest) {
    if (rest->size < 2) return false;
    int count = signed_byte(rest->data[1]);
    out->low = signed_byte(rest->data[0]);
    out->is_negative = count < 0;
    out->count = count < 0 ? -count : count;
    size_t size = weir_exact_size(out);
    if (size > rest->size || out->low < -WEIR_EXACT_REACH ||
        out->low + out->count > WEIR_EXACT_REACH)
        return false;
    memcpy(out->limbs, rest->data + 2, size - 2);
    *rest = weir_bytes_after(*rest, size);
    trim(out);
    return true;
}
