/* Validates and repairs UTF-8, so that every STRING inside Weir is valid. convert.h declares these
 * functions. */
#include "format/convert.h"

#include <utf8proc.h>

/* utf8proc_iterate gives the same answers, but this runs for each character of input that is not
 * ASCII, and a call that also decodes the character takes about a fifth longer. */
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

size_t weir_utf8_prefix(weir_bytes text) {
    const uint64_t high_bits = 0x8080808080808080U;
    size_t at = 0;
    while (at < text.size) {
        /* Most text is ASCII, which passes 32 or 8 bytes at a time. */
        uint64_t words[4];
        for (; text.size - at >= sizeof words; at += sizeof words) {
            memcpy(words, text.data + at, sizeof words);
            if ((words[0] | words[1] | words[2] | words[3]) & high_bits) break;
        }
        for (; text.size - at >= sizeof *words; at += sizeof *words) {
            memcpy(words, text.data + at, sizeof *words);
            if (*words & high_bits) break;
        }
        for (size_t end = text.size - at < sizeof words ? text.size : at + sizeof words;
             at < end;) {
            size_t length =
                text.data[at] < 0x80 ? 1 : weir_utf8_length(text.data + at, text.data + text.size);
            if (!length) return at;
            at += length;
        }
    }
    return at;
}

size_t weir_utf8_put(uint8_t *out, uint32_t code_point) {
    return (size_t)utf8proc_encode_char((utf8proc_int32_t)code_point, out);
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
