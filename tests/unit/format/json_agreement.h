/* Checks JSON's quick paths against its plain ones, for the unit tests and the fuzzer alike. */
#ifndef WEIR_TESTS_FORMAT_JSON_AGREEMENT_H
#define WEIR_TESTS_FORMAT_JSON_AGREEMENT_H
#include "unit/format/samples.h"

#include "format/json.h"

#include <stdlib.h>

/* Two codecs that get the same records. The first may use a template, and the second only scans. */
typedef struct json_readers {
    weir_encoding encoding;
    weir_codec *codecs[2];
    weir_buf *rows[2];
} json_readers;

static inline json_readers json_readers_open(weir_encoding encoding, void *first_user,
                                             void *second_user) {
    json_readers both = {.encoding = encoding};
    for (size_t i = 0; i < 2; i++) {
        encoding.format = weir_format_find("JSON");
        encoding.no_template = i == 1;
        encoding.user = i ? second_user : first_user;
        both.codecs[i] = weir_codec_new(&encoding);
        both.rows[i] = weir_buf_new();
    }
    return both;
}

static inline void json_readers_close(json_readers *both) {
    for (size_t i = 0; i < 2; i++) {
        weir_codec_free(both->codecs[i]);
        weir_buf_free(both->rows[i]);
    }
}

/* Whether they give the same row, or the same failure at the same place, and have seen the same
 * fields. They read a copy with no byte to spare, so that a sanitizer notices any read past it. */
static inline bool json_readers_agree(json_readers *both, weir_bytes record) {
    uint8_t *copy = malloc(record.size + !record.size);
    if (record.size) memcpy(copy, record.data, record.size);
    weir_status statuses[2];
    for (size_t i = 0; i < 2; i++) {
        weir_buf_clear(both->rows[i]);
        statuses[i] =
            weir_codec_decode(both->codecs[i], weir_bytes_of(copy, record.size), both->rows[i]);
    }
    free(copy);
    const weir_seen_fields *seen = weir_codec_seen_fields(both->codecs[0]);
    return statuses[0] == statuses[1] &&
           weir_bytes_equal(content_of(both->rows[0]), content_of(both->rows[1])) &&
           strcmp(weir_buf_message(both->rows[0]), weir_buf_message(both->rows[1])) == 0 &&
           weir_codec_failed_at(both->codecs[0]) == weir_codec_failed_at(both->codecs[1]) &&
           (!seen || memcmp(seen, weir_codec_seen_fields(both->codecs[1]),
                            sizeof *seen + both->encoding.columns->parts + 1) == 0);
}

/* Whether a codec writes a packed row, and its unpacked values, just as weir_json_print_value
 * prints the row as a STRUCT. The row may be damaged. What the buffer held before must stay. */
static inline bool json_writers_agree(weir_encoding encoding, weir_bytes row) {
    const weir_type *columns = encoding.columns;
    encoding.format = weir_format_find("JSON");
    weir_codec *codec = weir_codec_new(&encoding);
    weir_scratch scratch = {0};
    weir_value whole = weir_bytes_value(row);
    weir_value *values = weir_values_new(&scratch, columns->field_count);
    weir_row_unpack(columns, row, values);
    weir_text expected = weir_text_on(&scratch);
    weir_text_add_byte(&expected, '>');
    weir_json_print_value(&expected, columns, &whole, encoding.times);
    bool agree = true;
    for (int from_row = 0; from_row < 2 && !expected.failed; from_row++) {
        weir_buf *out = weir_buf_new();
        weir_buf_append(out, ">", 1);
        weir_status status =
            from_row ? weir_codec_encode(codec, row, out) : weir_codec_write(codec, values, out);
        agree &= status == WEIR_OK && weir_bytes_equal(content_of(out), weir_text_bytes(&expected));
        weir_buf_free(out);
    }
    weir_pool_release(&scratch.pool);
    weir_codec_free(codec);
    return agree;
}
#endif
