#include "format/charconv.h"

#include <charconv>

size_t weir_charconv_print(char *out, size_t room, double number) {
    const auto result = std::to_chars(out, out + room, number, std::chars_format::scientific);
    return static_cast<size_t>(result.ptr - out);
}

int weir_charconv_parse(const char *text, size_t size, double *out) {
    const auto result = std::from_chars(text, text + size, *out);
    if (result.ec == std::errc::invalid_argument || result.ptr != text + size)
        return WEIR_CHARCONV_INVALID;
    return result.ec == std::errc() ? WEIR_CHARCONV_OK : WEIR_CHARCONV_OUT_OF_RANGE;
}
