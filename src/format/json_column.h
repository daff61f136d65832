/* Reads the value of one member of a JSON record into its column. The scanner (json_row.h) and the
 * template (json_template.h) find members in different ways, and both read their values here, so
 * that they cannot disagree about one. */
#ifndef WEIR_FORMAT_JSON_COLUMN_H
#define WEIR_FORMAT_JSON_COLUMN_H
#include "format/connect.h"
#include "format/convert.h"
#include "format/format.h"

/* Reads any value into `codec->values[column]`. `logical_types` is NULL unless the record came with
 * a schema. */
bool weir_json_column_read(weir_codec *codec, const weir_logical_type *logical_types,
                           weir_scan *scan, size_t column);

/* The kind whose plain strings or integers a column takes as they stand. */
int32_t weir_json_plain_kind(const weir_encoding *encoding, size_t column);

static inline bool weir_json_takes_integer(int32_t plain_kind, int64_t number) {
    if (plain_kind == WEIR_TYPE_BIGINT) return true;
    return plain_kind == WEIR_TYPE_TIMESTAMP ? weir_is_ordinary_time(number)
                                             : weir_integer_fits(plain_kind, number);
}

/* These two read the commonest values: a string of plain ASCII, and an integer of up to 18 digits.
 * They return the end of the value, or NULL for anything else. `value` is NULL if no column takes
 * it. */
static inline const uint8_t *weir_json_plain_string(const uint8_t *at, const uint8_t *end,
                                                    int32_t kind, weir_value *value) {
    const uint8_t *stop = weir_json_plain_end(at + 1, end);
    if (stop == end || *stop != '"' || (value && kind != WEIR_TYPE_STRING)) return NULL;
    if (value) value->bytes = weir_bytes_of(at + 1, (size_t)(stop - at - 1));
    return stop + 1;
}

static inline const uint8_t *weir_json_plain_integer(const uint8_t *at, const uint8_t *end,
                                                     int32_t kind, weir_value *value) {
    bool negative = *at == '-';
    const uint8_t *first = at += negative;
    uint64_t size = 0;
    for (; at < end && weir_is_digit(*at); at++) size = size * 10 + *at - '0';
    if (at == first || at == end || at - first > 18 || (*first == '0' && at - first > 1) ||
        *at == '.' || (*at | 0x20) == 'e')
        return NULL;
    if (!value) return at;
    value->integer = negative ? -(int64_t)size : (int64_t)size;
    return weir_json_takes_integer(kind, value->integer) ? at : NULL;
}

/* Either of them. `at` is before `end`. */
static inline const uint8_t *weir_json_plain_value(const uint8_t *at, const uint8_t *end,
                                                   int32_t kind, weir_value *value) {
    return *at == '"' ? weir_json_plain_string(at, end, kind, value)
                      : weir_json_plain_integer(at, end, kind, value);
}
#endif
