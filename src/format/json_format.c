/* The JSON format: a record is an object with a member for each column, or else one bare value.
 * This file writes records, and json_row.c reads them. */
#include "format/convert.h"
#include "format/json_row.h"
#include "format/json_scan.h"

typedef struct json_codec {
    weir_json_rows *rows;
    weir_bytes *labels; /* per column: what is written before its value */
} json_codec;

static bool has_other_keys(const weir_type *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (has_other_keys(type->fields[i].type)) return true;
    if (type->key && type->key->kind != WEIR_TYPE_STRING) return true;
    return type->item && has_other_keys(type->item);
}

static bool check(const weir_encoding *encoding, weir_scratch *scratch) {
    const weir_type *columns = encoding->columns;
    for (size_t i = 0; i < columns->field_count; i++)
        if (has_other_keys(columns->fields[i].type))
            return weir_scratch_fail(
                scratch, "JSON only supports MAP types with STRING keys, and %s is %s",
                columns->fields[i].name, WEIR_TYPE_TEXT(columns->fields[i].type));
    return true;
}

static bool make_label(weir_codec *codec, size_t column, weir_bytes *label) {
    weir_text text = weir_text_on(&codec->writing);
    if (column) weir_text_add_byte(&text, ',');
    weir_json_print_string(&text, weir_bytes_text(codec->encoding.columns->fields[column].name));
    weir_text_add_byte(&text, ':');
    *label = weir_bytes_of(weir_pool_text(&codec->pool, text.data, text.size), text.size);
    return label->data && !text.failed;
}

static bool open_codec(weir_codec *codec) {
    size_t count = codec->encoding.columns->field_count;
    json_codec *json = codec->own = WEIR_POOL_NEW(&codec->pool, json_codec, 1);
    if (!json) return false;
    json->rows = weir_json_rows_new(codec);
    json->labels = WEIR_POOL_NEW(&codec->pool, weir_bytes, count);
    if (!json->rows || !json->labels) return false;
    for (size_t i = 0; i < count; i++)
        if (!make_label(codec, i, &json->labels[i])) return false;
    return true;
}

static bool read_json(weir_codec *codec, weir_bytes input, bool *is_null) {
    return weir_json_rows_read(((json_codec *)codec->own)->rows, input, is_null);
}

/* Copies a text, and tells whether it needs no escapes. */
static inline bool copy_plain(uint8_t *to, weir_bytes text) {
    uint64_t word = 0;
    weir_copy_bytes(to, text.data, text.size);
    if (text.size < 4) return weir_json_plain_end(to, to + text.size) == to + text.size;
    if (text.size < 8)
        return !weir_json_odd_bytes(weir_load_u32(text.data) |
                                    (uint64_t)weir_load_u32(text.data + text.size - 4) << 32);
    memcpy(&word, text.data + text.size - 8, 8);
    const uint8_t *end = text.data + text.size / 8 * 8;
    return !weir_json_odd_bytes(word) && weir_json_plain_end(text.data, end) == end;
}

static inline void write_member(weir_text *out, weir_bytes label, const weir_type *type,
                                const weir_value *value, weir_time_style times) {
    int32_t kind = value->is_null ? WEIR_TYPE_NULL : type->kind;
    size_t room = kind == WEIR_TYPE_STRING ? value->bytes.size + 2 : WEIR_PRINT_SIZE;
    uint8_t *at = weir_text_reserve(out, label.size + room);
    if (!at) return;
    size_t size = out->size + label.size;
    weir_copy_bytes(at, label.data, label.size);
    at += label.size;
    if (kind == WEIR_TYPE_INT || kind == WEIR_TYPE_BIGINT) {
        out->size = size + weir_print_integer((char *)at, value->integer);
    } else if (kind == WEIR_TYPE_STRING && copy_plain(at + 1, value->bytes)) {
        at[0] = at[room - 1] = '"';
        out->size = size + room;
    } else {
        out->size = size;
        weir_json_print_value(out, type, value, times);
    }
}

static bool write_json(weir_codec *codec, const weir_value *values, weir_text *out) {
    const json_codec *json = codec->own;
    const weir_type *columns = codec->encoding.columns;
    if (codec->encoding.bare) {
        weir_json_print_value(out, columns->fields[0].type, values, codec->encoding.times);
        return !values[0].is_null;
    }
    weir_text_add_byte(out, '{');
    for (size_t i = 0; i < columns->field_count; i++)
        write_member(out, json->labels[i], columns->fields[i].type, &values[i],
                     codec->encoding.times);
    weir_text_add_byte(out, '}');
    return true;
}

const weir_format weir_json_format = {.name = "JSON",
                                      .can_wrap = true,
                                      .check = check,
                                      .open = open_codec,
                                      .read = read_json,
                                      .write = write_json};
