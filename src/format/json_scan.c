#include "format/json_scan.h"

#include "format/convert.h"

bool weir_scan_expected(weir_scan *scan, const char *what) {
    if (scan->at == scan->end)
        return weir_scratch_fail(scan->scratch, "invalid JSON: expected %s, but it ends", what);
    uint8_t byte = *scan->at;
    if (byte < ' ' || byte > '~')
        return weir_scratch_fail(scan->scratch, "invalid JSON: expected %s, not the byte 0x%02x",
                                 what, byte);
    return weir_scratch_fail(scan->scratch, "invalid JSON: expected %s, not '%c'", what, byte);
}

/* The UTF-16 unit of a \uXXXX at `at`, or -1. */
static int32_t unit_at(const uint8_t *at, const uint8_t *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u') return -1;
    int32_t unit = 0;
    for (int i = 2; i < 6; i++) {
        int digit = weir_hex_digit(at[i]);
        if (digit < 0) return -1;
        unit = unit * 16 + digit;
    }
    return unit;
}

size_t weir_json_unescape(const uint8_t *at, const uint8_t *end, uint32_t *code_point) {
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = end - at >= 2 ? memchr(letters, at[1], sizeof letters - 1) : NULL;
    if (letter) {
        *code_point = (uint8_t)meanings[letter - letters];
        return 2;
    }
    int32_t unit = unit_at(at, end);
    if (unit < 0) return 0;
    int32_t low = unit >= 0xd800 && unit < 0xdc00 ? unit_at(at + 6, end) : -1;
    if (low >= 0xdc00 && low < 0xe000) {
        *code_point = (uint32_t)(0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00));
        return 12;
    }
    *code_point = unit >= 0xd800 && unit < 0xe000 ? 0xfffd : (uint32_t)unit;
    return 6;
}

static bool unescape_all(weir_scratch *scratch, weir_bytes *text) {
    uint8_t *copy = weir_scratch_alloc(scratch, text->size);
    if (!copy) return false;
    uint8_t *to = copy;
    for (const uint8_t *at = text->data, *end = at + text->size; at < end;) {
        uint32_t code_point = 0;
        if (*at != '\\') {
            *to++ = *at++;
            continue;
        }
        at += weir_json_unescape(at, end, &code_point);
        to += weir_utf8_put(to, code_point);
    }
    *text = weir_bytes_of(copy, (size_t)(to - copy));
    return true;
}

bool weir_scan_odd_string(weir_scan *scan, weir_bytes *out) {
    const uint8_t *start = ++scan->at;
    bool escaped = false;
    for (;;) {
        scan->at = weir_json_plain_end(scan->at, scan->end);
        if (scan->at == scan->end || *scan->at < ' ')
            return weir_scan_expected(scan, "a closing quote");
        if (*scan->at == '"') break;
        size_t length = 0;
        if (*scan->at == '\\') {
            escaped = true;
            uint32_t code_point = 0;
            length = weir_json_unescape(scan->at, scan->end, &code_point);
            if (code_point == 0xfffd && unit_at(scan->at, scan->end) != 0xfffd)
                scan->lost_character = true;
            if (!length) return weir_scratch_fail(scan->scratch, "invalid JSON: a bad escape");
        } else {
            length = scan->binary ? 1 : weir_utf8_length(scan->at, scan->end);
            if (!length) return weir_scan_expected(scan, "UTF-8");
        }
        scan->at += length;
    }
    *out = weir_bytes_of(start, (size_t)(scan->at++ - start));
    return !escaped || unescape_all(scan->scratch, out);
}

static bool take_byte(weir_scan *scan, uint8_t byte) {
    if (scan->at == scan->end || *scan->at != byte) return false;
    scan->at++;
    return true;
}

static bool take_digits(weir_scan *scan) {
    const uint8_t *at = scan->at;
    while (at < scan->end && weir_is_digit(*at)) at++;
    if (at == scan->at) return weir_scan_expected(scan, "a digit");
    scan->at = at;
    return true;
}

static bool take_number(weir_scan *scan) {
    take_byte(scan, '-');
    if (!take_byte(scan, '0') && !take_digits(scan)) return false;
    if (take_byte(scan, '.') && !take_digits(scan)) return false;
    if (!take_byte(scan, 'e') && !take_byte(scan, 'E')) return true;
    if (!take_byte(scan, '-')) take_byte(scan, '+');
    return take_digits(scan);
}

static bool take_word(weir_scan *scan, const char *word) {
    size_t size = strlen(word);
    if ((size_t)(scan->end - scan->at) < size || memcmp(scan->at, word, size) != 0)
        return weir_scan_expected(scan, "a value");
    scan->at += size;
    return true;
}

bool weir_scan_scalar(weir_scan *scan, weir_json_kind *kind, weir_bytes *text) {
    uint8_t first = weir_scan_peek(scan);
    const uint8_t *start = scan->at;
    bool valid = false;
    if (first == '"') {
        *kind = WEIR_JSON_STRING;
        return weir_scan_string(scan, text);
    }
    if (first == '-' || weir_is_digit(first)) {
        *kind = WEIR_JSON_NUMBER;
        valid = take_number(scan);
    } else if (first == 'n') {
        *kind = WEIR_JSON_NULL;
        valid = take_word(scan, "null");
    } else {
        *kind = first == 't' ? WEIR_JSON_TRUE : WEIR_JSON_FALSE;
        valid = first == 't' ? take_word(scan, "true") : take_word(scan, "false");
    }
    *text = weir_bytes_of(start, (size_t)(scan->at - start));
    return valid;
}

bool weir_scan_name(weir_scan *scan, weir_bytes *name) {
    if (weir_scan_peek(scan) != '"') return weir_scan_expected(scan, "a name in quotes");
    return weir_scan_string(scan, name) &&
           (weir_scan_take(scan, ':') || weir_scan_expected(scan, "':'"));
}

bool weir_scan_skip(weir_scan *scan) {
    uint8_t first = weir_scan_peek(scan);
    weir_json_kind kind = WEIR_JSON_NULL;
    weir_bytes text;
    if (first != '{' && first != '[') return weir_scan_scalar(scan, &kind, &text);
    uint8_t closer = first == '{' ? '}' : ']';
    bool more = false;
    if (!weir_scan_open(scan, closer, &more)) return false;
    while (more)
        if ((first == '{' && !weir_scan_name(scan, &text)) || !weir_scan_skip(scan) ||
            !weir_scan_next(scan, closer, &more))
            return false;
    return true;
}
