/* The KAFKA format: a single column, in the bytes that Kafka's own serializers write. Numbers are
 * big-endian, and strings are UTF-8. */
#include "base/buf.h"
#include "format/convert.h"
#include "format/format.h"

#include <math.h>

static bool check(const weir_encoding *encoding, weir_scratch *scratch) {
    const weir_type *columns = encoding->columns;
    if (columns->field_count > 1)
        return weir_scratch_fail(scratch,
                                 "the 'KAFKA' format only supports a single field, not %zu; "
                                 "JSON and DELIMITED take several",
                                 columns->field_count);
    if (!columns->field_count) return true;
    int32_t kind = columns->fields[0].type->kind;
    return kind == WEIR_TYPE_INT || kind == WEIR_TYPE_BIGINT || kind == WEIR_TYPE_DOUBLE ||
           kind == WEIR_TYPE_STRING || kind == WEIR_TYPE_BYTES ||
           weir_format_refuse(encoding, &columns->fields[0], scratch);
}

/* Most keys are, and this is far quicker for them than a check of UTF-8. */
static inline bool is_short_ascii(weir_bytes text) {
    enum { MOST_SIZE = 64 };
    uint32_t bits = 0;
    if (text.size > MOST_SIZE) return false;
    for (size_t at = 0; at + 4 < text.size; at += 4) bits |= weir_load_u32(text.data + at);
    if (text.size >= 4)
        bits |= weir_load_u32(text.data + text.size - 4);
    else if (text.size)
        bits = text.data[0] | text.data[text.size / 2] | text.data[text.size - 1];
    return !(bits & 0x80808080);
}

static bool read_column(weir_codec *codec, weir_bytes input, bool *is_null) {
    const weir_type *type = codec->encoding.columns->fields[0].type;
    *is_null = false;
    if (type->kind == WEIR_TYPE_BYTES ||
        (type->kind == WEIR_TYPE_STRING && is_short_ascii(input))) {
        codec->values[0] = weir_bytes_value(input);
        return true;
    }
    if (type->kind == WEIR_TYPE_STRING)
        return weir_flat_value_parse(&codec->reading, type, input, codec->values) ||
               weir_codec_blame(codec, 0);
    uint32_t size = weir_place_size(type->kind);
    if (input.size != size) {
        weir_scratch_fail(&codec->reading, "a KAFKA %s takes %u bytes, not %zu",
                          weir_kind_name(type->kind), size, input.size);
        return weir_codec_blame(codec, 0);
    }
    uint8_t place[sizeof(weir_decimal)] = {0};
    for (size_t i = 0; i < size; i++) place[i] = input.data[size - 1 - i];
    codec->values[0] = weir_place_load(type->kind, place);
    return true;
}

static bool write_column(weir_codec *codec, const weir_value *value, weir_text *out) {
    int32_t kind = codec->encoding.columns->fields[0].type->kind;
    if (value->is_null) return false;
    if (weir_kind_is_variable(kind)) {
        weir_text_add(out, value->bytes.data, value->bytes.size);
        return true;
    }
    bool is_nan = kind == WEIR_TYPE_DOUBLE && isnan(value->real);
    uint64_t bits = __builtin_bswap64(is_nan ? WEIR_NAN_BITS : (uint64_t)value->integer);
    uint32_t size = weir_place_size(kind);
    weir_text_add(out, (const uint8_t *)&bits + sizeof bits - size, size);
    return true;
}

static weir_status write_small(weir_codec *codec, const weir_columns_source *from, weir_buf *out) {
    const weir_value *value = from->values;
    bool is_small_text = value && !value->is_null &&
                         weir_kind_is_variable(codec->encoding.columns->fields[0].type->kind) &&
                         value->bytes.size <= WEIR_SMALL_RECORD_SIZE;
    return is_small_text ? weir_buf_add(out, value->bytes) : WEIR_SKIP;
}

const weir_format weir_kafka_format = {.name = "KAFKA",
                                       .check = check,
                                       .read = read_column,
                                       .write = write_column,
                                       .write_small = write_small};
