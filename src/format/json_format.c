/* The JSON format: a record is an object with a member for each column, or else one bare value.
 * json_row.c reads records, and json_write.c writes them. */
#include "format/json_row.h"
#include "format/json_write.h"

typedef struct json_codec {
    weir_json_rows *rows;
    weir_json_writer *writer;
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

static bool open_codec(weir_codec *codec) {
    json_codec *json = codec->own = WEIR_POOL_NEW(&codec->pool, json_codec, 1);
    if (!json) return false;
    json->rows = weir_json_rows_new(codec);
    json->writer = weir_json_writer_new(codec);
    return json->rows && json->writer;
}

static bool read_json(weir_codec *codec, weir_bytes input, bool *is_null) {
    return weir_json_rows_read(((json_codec *)codec->own)->rows, input, is_null);
}

static bool write_json(weir_codec *codec, const weir_value *values, weir_text *out) {
    return weir_json_write(((json_codec *)codec->own)->writer, values, out);
}

static weir_status write_small(weir_codec *codec, const weir_columns_source *from, weir_buf *out) {
    return weir_json_write_small(((json_codec *)codec->own)->writer, from, out);
}

const weir_format weir_json_format = {.name = "JSON",
                                      .can_wrap = true,
                                      .check = check,
                                      .open = open_codec,
                                      .read = read_json,
                                      .write = write_json,
                                      .write_small = write_small};
