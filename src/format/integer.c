/* Prints and parses integers, as convert.h declares. */
#include "format/convert.h"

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
