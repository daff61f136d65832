#include "format/format.h"

#include "base/buf.h"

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

static bool open_columns(weir_codec *codec) {
    const weir_encoding *encoding = &codec->encoding;
    size_t count = encoding->columns->field_count;
    codec->values = WEIR_POOL_NEW(&codec->pool, weir_value, count);
    codec->unpacked = WEIR_POOL_NEW(&codec->pool, weir_value, count);
    codec->all_fields = WEIR_POOL_NEW(&codec->pool, size_t, count);
    codec->unwanted = WEIR_POOL_NEW(&codec->pool, size_t, count);
    if (!codec->values || !codec->unpacked || !codec->all_fields || !codec->unwanted) return false;
    for (size_t i = 0; i < count; i++) {
        codec->all_fields[i] = i;
        if (encoding->wanted && !encoding->wanted[i]) codec->unwanted[codec->unwanted_count++] = i;
    }
    return true;
}

weir_codec *weir_codec_new(const weir_encoding *encoding) {
    weir_codec *codec = calloc(1, sizeof *codec);
    if (!codec) return NULL;
    size_t count = encoding->columns->field_count;
    codec->encoding = *encoding;
    codec->encoding.bare = encoding->bare && count == 1;
    if (!encoding->delimiter) codec->encoding.delimiter = ',';
    codec->last = &codec->reading;
    if (open_columns(codec) && (!encoding->format->open || encoding->format->open(codec)))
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
    weir_value *columns = codec->values;
    for (size_t i = 0; i < count; i++) columns[i] = weir_null_value();
    bool is_null = false;
    if (!carries_nothing(encoding) && !encoding->format->read(codec, input, &is_null)) return false;
    for (size_t i = codec->unwanted_count; i-- > 0;)
        columns[codec->unwanted[i]] = weir_null_value();
    if (!is_null) *values = columns;
    return true;
}

static __attribute__((noinline)) weir_status
write_in_scratch(weir_codec *codec, const weir_columns_source *from, weir_buf *out) {
    for (size_t i = 0; !from->values && i < codec->encoding.columns->field_count; i++)
        weir_row_read(from->type, from->row, from->fields[i], &codec->unpacked[i]);
    const weir_value *values = from->values ? from->values : codec->unpacked;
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

static inline weir_status write_from(weir_codec *codec, const weir_columns_source *from,
                                     weir_buf *out) {
    const weir_format *format = codec->encoding.format;
    if (carries_nothing(&codec->encoding)) return weir_buf_set_null(out);
    weir_status status = format->write_small ? format->write_small(codec, from, out) : WEIR_SKIP;
    return status == WEIR_SKIP ? write_in_scratch(codec, from, out) : status;
}

weir_status weir_codec_write(weir_codec *codec, const weir_value *values, weir_buf *out) {
    return values ? write_from(codec, &(weir_columns_source){.values = values}, out)
                  : weir_buf_set_null(out);
}

weir_status weir_codec_encode_fields(weir_codec *codec, const weir_type *type, const size_t *fields,
                                     weir_bytes row, weir_buf *out) {
    if (!row.data) return weir_buf_set_null(out);
    return write_from(codec, &(weir_columns_source){NULL, type, fields, row}, out);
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
    return weir_codec_encode_fields(codec, codec->encoding.columns, codec->all_fields, row, out);
}

const weir_value *weir_codec_values(const weir_codec *codec) {
    return codec->values;
}

/* A DOUBLE has many NaNs, which are all written as one. */
bool weir_codec_keeps_bytes(const weir_codec *codec) {
    const weir_encoding *encoding = &codec->encoding;
    return encoding->format == &weir_kafka_format && encoding->columns->field_count == 1 &&
           encoding->columns->fields[0].type->kind != WEIR_TYPE_DOUBLE && !codec->unwanted_count;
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
