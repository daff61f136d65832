/* Converts numbers, times and bytes to text and back, in their plain forms; spelling.h has the
 * forms that people write. Nothing here depends on the locale or on TZ.
 *
 * A printer writes at most WEIR_PRINT_SIZE bytes, adds no zero byte, and returns how many it wrote.
 * A parser returns false unless it can take the whole text, and skips no spaces. */
#ifndef WEIR_FORMAT_CONVERT_H
#define WEIR_FORMAT_CONVERT_H
#include "format/decimal.h"

enum { WEIR_PRINT_SIZE = 64, WEIR_DAY_MS = 86400000, WEIR_DAYS_TO_YEAR_10000 = 2932897 };

/* It writes a word at a time, so up to seven zero bytes may follow a short number. */
size_t weir_print_integer(char *out, int64_t number);
/* As Java 17 does, in digits that read back exactly: 1.0, 1.0E10, NaN or -Infinity. */
size_t weir_print_double(char *out, double number);
/* Plain digits, `scale` of them after the point. Past a scale of 60, it uses an exponent. */
size_t weir_print_decimal(char *out, weir_decimal number, int32_t scale);
size_t weir_print_date(char *out, int64_t days);         /* 2007-11-11 */
size_t weir_print_time(char *out, int64_t time_ms);      /* 06:00:00.000 */
size_t weir_print_timestamp(char *out, int64_t time_ms); /* 2013-01-01T06:00:00.000, in UTC */

/* An optional sign, then digits. */
bool weir_parse_integer(weir_bytes text, int64_t *out);
/* Also takes NaN and Infinity. Past the range of a double, it gives an infinity or zero. */
bool weir_parse_double(weir_bytes text, double *out);

/* A number with an optional point and exponent, as a value of the DECIMAL `type`. */
bool weir_parse_decimal(weir_bytes text, const weir_type *type, weir_rounding rounding,
                        weir_decimal *out);
/* The precision and scale that such a number has as written. */
bool weir_measure_decimal(weir_bytes text, int32_t *precision, int32_t *scale);

/* ISO 8601. A date is 2007-11-11, and a time 06:00, 06:00:00 or 06:00:00.123456. A timestamp is a
 * date, then optionally T or a space, a time, and Z or an offset; without one it is in UTC. */
bool weir_parse_date(weir_bytes text, int64_t *days);
bool weir_parse_time(weir_bytes text, int64_t *time_ms);
bool weir_parse_timestamp(weir_bytes text, int64_t *time_ms);

/* The proleptic Gregorian calendar. Months and days count from 1. */
typedef struct weir_civil {
    int64_t year;
    int month, day;
} weir_civil;
int64_t weir_days_from_civil(weir_civil date);
weir_civil weir_civil_from_days(int64_t days);
int weir_days_in_month(int64_t year, int month);
/* The instant `more_ms` after the start of a day; false if it is out of range. */
bool weir_join_time(int64_t days, int64_t more_ms, int64_t *time_ms);

/* Division that rounds down, and its remainder. `by` is positive. */
static inline int64_t weir_floor_divide(int64_t number, int64_t by) {
    return number / by - (number % by < 0);
}
static inline int64_t weir_floor_remainder(int64_t number, int64_t by) {
    return number % by + (number % by < 0 ? by : 0);
}

void weir_base64_encode(weir_text *out, weir_bytes bytes);
/* Padding is optional, and line breaks are skipped. */
bool weir_base64_decode(weir_scratch *scratch, weir_bytes text, weir_bytes *out);

/* How many leading bytes are whole, valid UTF-8 characters. */
size_t weir_utf8_prefix(weir_bytes text);
static inline bool weir_utf8_valid(weir_bytes text) {
    return weir_utf8_prefix(text) == text.size;
}
/* The length of the valid character at `at`, which is before `end`; 0 if there is none. */
size_t weir_utf8_length(const uint8_t *at, const uint8_t *end);
/* Writes a code point, in at most 4 bytes. */
size_t weir_utf8_put(uint8_t *out, uint32_t code_point);
/* `text` itself if it is valid; else a copy with U+FFFD for each invalid byte. */
bool weir_utf8_repair(weir_scratch *scratch, weir_bytes text, weir_bytes *out);

/* Whether a kind that is held in `integer` can take this number. */
static inline bool weir_integer_fits(int32_t kind, int64_t number) {
    if (kind == WEIR_TYPE_BIGINT || kind == WEIR_TYPE_TIMESTAMP) return true;
    if (kind == WEIR_TYPE_TIME) return number >= 0 && number < WEIR_DAY_MS;
    return (kind == WEIR_TYPE_INT || kind == WEIR_TYPE_DATE) && number == (int32_t)number;
}

/* Prints a value of a fixed-size type. It must not be null. */
size_t weir_print_fixed(char *out, const weir_type *type, const weir_value *value,
                        weir_time_style times);
/* Fails `scratch` because `text` is no value of `type`. */
bool weir_value_refuse(weir_scratch *scratch, const weir_type *type, weir_bytes text);
/* Reads a value of a type that is not nested: a STRING as it stands, BYTES from base64, and a time
 * in either style. On failure the message quotes the text. */
bool weir_flat_value_parse(weir_scratch *scratch, const weir_type *type, weir_bytes text,
                           weir_value *out);
#endif
