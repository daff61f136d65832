#include "format/convert.h"

size_t weir_utf8_length(const uint8_t *at, const uint8_t *end) {
    uint8_t first = at[0];
    if (first < 0x80) return 1;
    size_t length = 2U + (first >= 0xe0) + (first >= 0xf0);
    if (first < 0xc2 || first > 0xf4 || (size_t)(end - at) < length) return 0;
    for (size_t i = 1; i < length; i++)
        if ((at[i] & 0xc0) != 0x80) return 0;
    bool overlong = (first == 0xe0 && at[1] < 0xa0) || (first == 0xf0 && at[1] < 0x90);
    bool no_character = (first == 0xed && at[1] >= 0xa0) || (first == 0xf4 && at[1] >= 0x90);
    return overlong || no_character ? 0 : length;
}

bool weir_utf8_valid(weir_bytes text) {
    for (size_t at = 0; at < text.size;) {
        uint64_t word = UINT64_MAX;
        if (text.size - at >= sizeof word) memcpy(&word, text.data + at, sizeof word);
        size_t step = word & 0x8080808080808080
                          ? weir_utf8_length(text.data + at, text.data + text.size)
                          : sizeof word;
        if (!step) return false;
        at += step;
    }
    return true;
}

size_t weir_utf8_put(uint8_t *out, uint32_t code_point) {
    static const uint8_t marks[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t length = 1U + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        out[i] = (uint8_t)(0x80 | (code_point & 0x3f));
    out[0] = (uint8_t)(marks[length] | code_point);
    return length;
}

bool weir_utf8_repair(weir_scratch *scratch, weir_bytes text, weir_bytes *out) {
    *out = text;
    if (weir_utf8_valid(text)) return true;
    weir_text repaired = weir_text_on(scratch);
    for (size_t at = 0; at < text.size && !repaired.failed;) {
        size_t length = weir_utf8_length(text.data + at, text.data + text.size);
        if (length)
            weir_text_add(&repaired, text.data + at, length);
        else
            weir_text_add_string(&repaired, "\xef\xbf\xbd");
        at += length ? length : 1;
    }
    *out = weir_text_bytes(&repaired);
    return !repaired.failed;
}
