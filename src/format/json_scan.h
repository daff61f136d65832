/* A one-pass JSON scanner. It validates all that it passes, needs no padding after its input,
 * and copies only strings that have escapes. On failure `at` is the place. */
#ifndef WEIR_FORMAT_JSON_SCAN_H
#define WEIR_FORMAT_JSON_SCAN_H
#include "format/json.h"

typedef struct weir_scan {
    const uint8_t *at, *end;
    weir_scratch *scratch;
    unsigned depth;
    bool binary;    /* strings need not be UTF-8 */
    bool for_files; /* as in weir_encoding */
} weir_scan;

static inline weir_scan weir_scan_on(weir_scratch *scratch, weir_bytes text) {
    const uint8_t *start = text.data ? text.data : (const uint8_t *)"";
    return (weir_scan){.at = start, .end = start + text.size, .scratch = scratch};
}

/* Fails, saying what should have come next. */
bool weir_scan_expected(weir_scan *scan, const char *what) __attribute__((cold));

/* Skips spaces, and gives the next byte; 0 at the end. */
static inline uint8_t weir_scan_peek(weir_scan *scan) {
    for (; scan->at < scan->end; scan->at++) {
        uint8_t byte = *scan->at;
        if (byte > ' ' || (byte != ' ' && byte != '\n' && byte != '\r' && byte != '\t'))
            return byte;
    }
    return 0;
}

static inline bool weir_scan_take(weir_scan *scan, uint8_t byte) {
    if (weir_scan_peek(scan) != byte) return false;
    scan->at++;
    return true;
}

static inline bool weir_scan_finish(weir_scan *scan) {
    weir_scan_peek(scan);
    return scan->at == scan->end || weir_scan_expected(scan, "nothing more");
}

/* The first byte from `at` that is a quote, a backslash, a control character or not ASCII. */
static inline const uint8_t *weir_json_plain_end(const uint8_t *at, const uint8_t *end) {
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word = 0; end - at >= 8; at += 8) {
        memcpy(&word, at, 8);
        /* A borrow can only mark bytes after one that is rightly marked. */
        uint64_t marks = (((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) |
                          (word - ones * ' ') | word) &
                         ones * 0x80;
        if (marks) return at + __builtin_ctzll(marks) / 8;
    }
    while (at < end && *at != '"' && *at != '\\' && *at >= ' ' && *at < 0x80) at++;
    return at;
}

/* The length of the escape at `at`, or 0 if it is invalid. A lone surrogate gives U+FFFD. */
size_t weir_json_unescape(const uint8_t *at, const uint8_t *end, uint32_t *code_point);
bool weir_scan_odd_string(weir_scan *scan, weir_bytes *out);

/* The scanner is at the opening quote. */
static inline bool weir_scan_string(weir_scan *scan, weir_bytes *out) {
    const uint8_t *start = scan->at + 1;
    const uint8_t *stop = weir_json_plain_end(start, scan->end);
    if (stop == scan->end || *stop != '"') return weir_scan_odd_string(scan, out);
    *out = weir_view(start, (size_t)(stop - start));
    scan->at = stop + 1;
    return true;
}

/* Takes a number if it is whole and has at most 18 digits; otherwise it stays where it is. */
static inline bool weir_scan_small_integer(weir_scan *scan, int64_t *out) {
    bool negative = scan->at < scan->end && *scan->at == '-';
    const uint8_t *first = scan->at + negative;
    const uint8_t *at = first;
    uint64_t size = 0;
    for (; at < scan->end && weir_is_digit(*at); at++) size = size * 10 + (uint64_t)(*at - '0');
    if (at == first || at - first > 18 || (*first == '0' && at - first > 1)) return false;
    if (at < scan->end && (*at == '.' || (*at | 0x20) == 'e')) return false;
    *out = negative ? -(int64_t)size : (int64_t)size;
    scan->at = at;
    return true;
}

/* Anything but an array or an object. `text` is as in weir_json. */
bool weir_scan_scalar(weir_scan *scan, weir_json_kind *kind, weir_bytes *text);
/* Any value. */
bool weir_scan_skip(weir_scan *scan);
/* Any value, as a tree; NULL on failure. */
weir_json *weir_scan_tree(weir_scan *scan);

/* Arrays and objects are read as
 *     if (!weir_scan_open(scan, '}', &more)) return false;
 *     while (more) { ...one member...; if (!weir_scan_next(scan, '}', &more)) return false; } */
static inline bool weir_scan_open(weir_scan *scan, uint8_t closer, bool *more) {
    if (scan->depth == WEIR_JSON_DEPTH_LIMIT)
        return weir_scratch_fail(scan->scratch, "JSON is nested more than %d deep",
                                 WEIR_JSON_DEPTH_LIMIT);
    scan->at++;
    *more = !weir_scan_take(scan, closer);
    scan->depth += *more;
    return true;
}

static inline bool weir_scan_next(weir_scan *scan, uint8_t closer, bool *more) {
    *more = weir_scan_take(scan, ',');
    if (*more) return true;
    scan->depth--;
    return weir_scan_take(scan, closer) ||
           weir_scan_expected(scan, closer == '}' ? "',' or '}'" : "',' or ']'");
}

/* A member's name and its colon. */
bool weir_scan_name(weir_scan *scan, weir_bytes *name);
#endif
