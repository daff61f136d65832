#include "format/format.h"

#include <stdlib.h>

enum { FIRST_OUTPUT_SIZE = 1024 };

static bool check_none(const weir_encoding *encoding, weir_scratch *scratch) {
    return !encoding->columns->field_count ||
           weir_scratch_fail(scratch,
                             "the 'NONE' format can only be used when no columns are defined, "
                             "but there is %s",
                             encoding->columns->fields[0].name);
}

static const weir_format none_format = {.name = "NONE", .check = check_none};

const weir_format *weir_format_find(const char *name) {
    static const weir_format *const formats[] = {&weir_json_format, &weir_delimited_format,
                                                 &weir_kafka_format, &none_format, NULL};
    const weir_format *const *format = formats;
    while (*format && !weir_is_word(weir_bytes_text(name), (*format)->name)) format++;
    return *format;
}

const char *weir_format_name(const weir_format *format) {
    return format->name;
}

bool weir_format_can_wrap(const weir_format *format) {
    return format->can_wrap;
}

bool weir_encoding_check(const weir_encoding *encoding, weir_scratch *scratch) {
    return encoding->format->check(encoding, scratch);
}

weir_codec *weir_codec_new(const weir_encoding *encoding) {
    weir_codec *codec = calloc(1, sizeof *codec);
    if (!codec) return NULL;
    size_t count = encoding->columns->field_count;
    codec->encoding = *encoding;
    codec->encoding.bare = encoding->bare && count == 1;
    if (!encoding->delimiter) codec->encoding.delimiter = ',';
    codec->last = &codec->reading;
    codec->values = WEIR_POOL_NEW(&codec->pool, weir_value, count);
    codec->unpacked = WEIR_POOL_NEW(&codec->pool, weir_value, count);
    if (codec->values && codec->unpacked &&
        (!encoding->format->open || encoding->format->open(codec)))
        return codec;
    weir_codec_free(codec);
    return NULL;
}

void weir_codec_free(weir_codec *codec) {
    if (!codec) return;
    weir_pool_release(&codec->pool);
    weir_pool_release(&codec->reading.pool);
    weir_pool_release(&codec->writing.pool);
    free(codec);
}

/* With no columns there is nothing to read or write, except that JSON has its braces. */
static bool carries_nothing(const weir_encoding *encoding) {
    return !encoding->columns->field_count && !encoding->format->can_wrap;
}

bool weir_codec_read(weir_codec *codec, weir_bytes input, weir_value **values) {
    const weir_encoding *encoding = &codec->encoding;
    size_t count = encoding->columns->field_count;
    *values = NULL;
    if (!input.data) return true;
    weir_scratch_reset(&codec->reading);
    codec->last = &codec->reading;
    codec->failed_at = 0;
    if (input.size > WEIR_VALUE_SIZE_LIMIT)
        return weir_scratch_stop(&codec->reading, WEIR_TOO_LARGE);
    for (size_t i = 0; i < count; i++) codec->values[i] = weir_null_value();
    bool is_null = false;
    if (!carries_nothing(encoding) && !encoding->format->read(codec, input, &is_null)) return false;
    for (size_t i = 0; encoding->wanted && i < count; i++)
        if (!encoding->wanted[i]) codec->values[i] = weir_null_value();
    if (!is_null) *values = codec->values;
    return true;
}

weir_status weir_codec_write(weir_codec *codec, const weir_value *values, weir_buf *out) {
    if (!values || carries_nothing(&codec->encoding)) return weir_buf_set_null(out);
    weir_scratch_reset(&codec->writing);
    codec->last = &codec->writing;
    weir_text text = weir_text_on(&codec->writing);
    text.data = weir_scratch_alloc(&codec->writing, FIRST_OUTPUT_SIZE);
    if (!text.data) return WEIR_NO_MEMORY;
    text.capacity = FIRST_OUTPUT_SIZE;
    if (!codec->encoding.format->write(codec, values, &text)) return weir_buf_set_null(out);
    if (codec->writing.status != WEIR_OK) return weir_scratch_report(&codec->writing, out);
    return weir_buf_append(out, text.data, text.size);
}

weir_status weir_codec_decode(weir_codec *codec, weir_bytes input, weir_buf *out) {
    weir_value *values = NULL;
    if (!weir_codec_read(codec, input, &values)) return weir_scratch_report(&codec->reading, out);
    return values ? weir_row_write(codec->encoding.columns, values, out) : weir_buf_set_null(out);
}

weir_status weir_codec_encode(weir_codec *codec, weir_bytes row, weir_buf *out) {
    if (!row.data) return weir_buf_set_null(out);
    if (!weir_row_fits(codec->encoding.columns, row))
        return weir_buf_fail(out, "a stored row is damaged, or is from another release");
    weir_row_unpack(codec->encoding.columns, row, codec->unpacked);
    return weir_codec_write(codec, codec->unpacked, out);
}

const weir_scratch *weir_codec_scratch(const weir_codec *codec) {
    return codec->last;
}

size_t weir_codec_failed_at(const weir_codec *codec) {
    return codec->failed_at;
}

weir_seen_fields *weir_codec_seen_fields(const weir_codec *codec) {
    return codec->seen_fields;
}
