/* Prints and parses integers, as convert.h declares. */
#include "format/convert.h"

enum { WORD_DIGITS = 8, WORD_BOUND = 100000000 };
#define ZERO_DIGITS UINT64_C(0x3030303030303030)

/* The eight digits of a number below WORD_BOUND, as bytes from 0 to 9, with the first lowest. Each
 * step halves every group of digits at once, and divides by multiplying. */
static inline uint64_t digits_of(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t high = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t pairs = high | (fours - high * 100) << 16;
    high = pairs * 103 >> 10 & 0x000f000f000f000f;
    return high | (pairs - high * 10) << 8;
}

static inline char *put_word(char *at, uint64_t digits) {
    memcpy(at, &(uint64_t){digits | ZERO_DIGITS}, WORD_DIGITS);
    return at + WORD_DIGITS;
}

/* Leaves out leading zeros, but may write up to seven zero bytes past the end that it returns. */
static inline char *put_first_word(char *at, uint64_t number) {
    uint64_t digits = digits_of(number);
    int zeros = __builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    memcpy(at, &(uint64_t){(digits | ZERO_DIGITS) >> 8 * zeros}, WORD_DIGITS);
    return at + WORD_DIGITS - zeros;
}

size_t weir_print_integer(char *out, int64_t number) {
    uint64_t size = number < 0 ? -(uint64_t)number : (uint64_t)number;
    char *at = out + (number < 0);
    *out = '-';
    if (size < WORD_BOUND) return (size_t)(put_first_word(at, size) - out);
    uint64_t high = size / WORD_BOUND;
    at = high < WORD_BOUND
             ? put_first_word(at, high)
             : put_word(put_first_word(at, high / WORD_BOUND), digits_of(high % WORD_BOUND));
    return (size_t)(put_word(at, digits_of(size % WORD_BOUND)) - out);
}

bool weir_parse_integer(weir_bytes text, int64_t *out) {
    bool negative = false;
    text = weir_without_sign(text, &negative);
    uint64_t size = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (!weir_is_digit(text.data[i]) || size > INT64_MAX / 10) return false;
        size = size * 10 + (uint64_t)(text.data[i] - '0');
    }
    if (!text.size || size > (uint64_t)INT64_MAX + negative) return false;
    *out = (int64_t)(negative ? -size : size);
    return true;
}
