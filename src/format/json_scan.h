/* The scanner beneath all of Weir's JSON readers. It makes one pass, validates even what it skips,
 * needs no padding after its input, and copies only strings that have escapes. After a failure,
 * `at` points to where the text went wrong. */
#ifndef WEIR_FORMAT_JSON_SCAN_H
#define WEIR_FORMAT_JSON_SCAN_H
#include "format/json.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

typedef struct weir_scan {
    const uint8_t *at, *end;
    weir_scratch *scratch;
    unsigned depth;
    bool binary;         /* strings need not be UTF-8 */
    bool lost_character; /* a string had a lone surrogate; the caller clears it */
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

/* Marks the bytes of a word that are a quote, a backslash, a control character or not ASCII. A
 * borrow can mark more, but only after one that is rightly marked. */
static inline uint64_t weir_json_odd_bytes(uint64_t word) {
    const uint64_t ones = 0x0101010101010101;
    return (((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones) | (word - ones * ' ') |
            word) &
           ones * 0x80;
}

/* The first such byte from `at`. */
static inline const uint8_t *weir_json_plain_end(const uint8_t *at, const uint8_t *end) {
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        __m128i special = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                       _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        int marks =
            _mm_movemask_epi8(_mm_or_si128(special, _mm_cmpgt_epi8(_mm_set1_epi8(' '), bytes)));
        if (marks) return at + (unsigned)__builtin_ctz((unsigned)marks);
    }
#endif
    for (uint64_t word = 0; end - at >= 8; at += 8) {
        memcpy(&word, at, 8);
        uint64_t marks = weir_json_odd_bytes(word);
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
    *out = weir_bytes_of(start, (size_t)(stop - start));
    scan->at = stop + 1;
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
