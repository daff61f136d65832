/* Encodes and decodes base64, which is how JSON and delimited text carry BYTES. convert.h declares
 * these functions. */
#include "format/convert.h"

static const char alphabet[64] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void weir_base64_encode(weir_text *out, weir_bytes bytes) {
    size_t size = (bytes.size + 2) / 3 * 4;
    uint8_t *at = weir_text_reserve(out, size);
    if (!at) return;
    out->size += size;
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t count = bytes.size - i < 3 ? bytes.size - i : 3;
        uint32_t group = 0;
        for (size_t k = 0; k < count; k++) group |= (uint32_t)bytes.data[i + k] << (16 - 8 * k);
        for (size_t k = 0; k < 4; k++)
            *at++ = k <= count ? (uint8_t)alphabet[group >> (18 - 6 * k) & 63] : '=';
    }
}

static int sextet_of(uint8_t byte) {
    if (byte >= 'A' && byte <= 'Z') return byte - 'A';
    if (byte >= 'a' && byte <= 'z') return byte - 'a' + 26;
    if (weir_is_digit(byte)) return byte - '0' + 52;
    if (byte == '+') return 62;
    return byte == '/' ? 63 : -1;
}

bool weir_base64_decode(weir_scratch *scratch, weir_bytes text, weir_bytes *out) {
    uint8_t *decoded = weir_scratch_alloc(scratch, text.size);
    if (!decoded) return false;
    size_t size = 0;
    uint32_t pending = 0;
    unsigned bits = 0;
    unsigned padding = 0;
    bool valid = true;
    for (size_t i = 0; i < text.size && valid; i++) {
        uint8_t byte = text.data[i];
        padding += byte == '=';
        if (byte == '=' || byte == '\r' || byte == '\n') continue;
        int sextet = sextet_of(byte);
        valid = sextet >= 0 && !padding;
        pending = pending << 6 | (uint32_t)(sextet & 63);
        bits += 6;
        if (bits >= 8) decoded[size++] = (uint8_t)(pending >> (bits -= 8));
    }
    if (!valid || bits == 6 || (padding && padding != bits / 2))
        return weir_scratch_fail(scratch, "\"%.*s\" is not base64", WEIR_EXCERPT(text));
    *out = weir_bytes_of(decoded, size);
    return true;
}
