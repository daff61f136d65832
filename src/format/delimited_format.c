/* The DELIMITED format: a record is one line of CSV cells, quoted as ksqlDB quotes them. An empty
 * cell is null. CSV files have other rules, and are read by files/csv.c. */
#include "format/convert.h"
#include "format/format.h"

static bool check(const weir_encoding *encoding, weir_scratch *scratch) {
    const weir_type *columns = encoding->columns;
    for (size_t i = 0; i < columns->field_count; i++)
        if (weir_kind_is_nested(columns->fields[i].type->kind))
            return weir_format_refuse(encoding, &columns->fields[i], scratch);
    return true;
}

static bool is_line_break(uint8_t byte) {
    return byte == '\n' || byte == '\r';
}

/* `*line` starts with a quote. */
static bool take_quoted(weir_scratch *scratch, weir_bytes *line, uint8_t delimiter,
                        weir_bytes *cell) {
    weir_text text = weir_text_on(scratch);
    for (bool doubled = false; line->size && line->data[0] == '"'; doubled = true) {
        const uint8_t *quote = memchr(line->data + 1, '"', line->size - 1);
        if (!quote) return weir_scratch_fail(scratch, "a quote is never closed");
        size_t size = (size_t)(quote - line->data);
        weir_text_add(&text, line->data + !doubled, size - !doubled);
        *line = weir_bytes_after(*line, size + 1);
    }
    while (line->size && line->data[0] != delimiter) {
        if (line->data[0] > ' ') return weir_scratch_fail(scratch, "text follows a closing quote");
        *line = weir_bytes_after(*line, 1);
    }
    *cell = weir_text_bytes(&text);
    return !text.failed;
}

/* Leaves `*line` empty, or at the delimiter after the cell. */
static bool take_cell(weir_scratch *scratch, weir_bytes *line, uint8_t delimiter,
                      weir_bytes *cell) {
    if (line->size && line->data[0] == '"') return take_quoted(scratch, line, delimiter, cell);
    size_t size = 0;
    for (; size < line->size && line->data[size] != delimiter; size++)
        if (is_line_break(line->data[size]))
            return weir_scratch_fail(scratch, "a record has more than one line");
    *cell = weir_bytes_of(line->data, size);
    *line = weir_bytes_after(*line, size);
    return true;
}

static bool convert_cell(weir_codec *codec, size_t column, weir_bytes cell) {
    const weir_type *type = codec->encoding.columns->fields[column].type;
    weir_value *out = &codec->values[column];
    if (!cell.size) return true;
    if (!weir_value_read(&codec->reading, type, cell, true, weir_codec_conventions(codec, column),
                         out))
        return false;
    /* Base64 skips line breaks, so a cell of those alone is empty too. */
    if (type->kind == WEIR_TYPE_BYTES && !out->bytes.size) *out = weir_null_value();
    return true;
}

static bool read_line(weir_codec *codec, weir_bytes line, bool *is_null) {
    const weir_type *columns = codec->encoding.columns;
    weir_scratch *scratch = &codec->reading;
    *is_null = false;
    while (line.size && is_line_break(line.data[line.size - 1])) line.size--;
    if (!line.size) return weir_scratch_fail(scratch, "the line is empty");
    size_t count = 0;
    for (;; line = weir_bytes_after(line, 1)) {
        weir_bytes cell = {0};
        if (!take_cell(scratch, &line, (uint8_t)codec->encoding.delimiter, &cell)) return false;
        if (count < columns->field_count && !convert_cell(codec, count, cell))
            return weir_codec_blame(codec, count);
        count++;
        if (!line.size) break;
    }
    return count == columns->field_count ||
           weir_scratch_fail(scratch, "the line has %zu cells, but there are %zu columns", count,
                             columns->field_count);
}

static bool needs_quotes(weir_bytes cell, bool is_first, uint8_t delimiter) {
    if (!cell.size) return is_first;
    int first = weir_ascii_upper(cell.data[0]);
    if (is_first && !weir_is_digit(first) && (first < 'A' || first > 'Z')) return true;
    if (first <= '#' || cell.data[cell.size - 1] <= ' ') return true;
    for (size_t i = 0; i < cell.size; i++)
        if (cell.data[i] == '"' || cell.data[i] == delimiter || is_line_break(cell.data[i]))
            return true;
    return false;
}

static void write_cell(weir_text *out, weir_bytes cell, bool is_first, uint8_t delimiter) {
    if (!needs_quotes(cell, is_first, delimiter)) {
        weir_text_add(out, cell.data, cell.size);
        return;
    }
    weir_text_add_byte(out, '"');
    for (size_t i = 0; i < cell.size; i++) {
        if (cell.data[i] == '"') weir_text_add_byte(out, '"');
        weir_text_add_byte(out, cell.data[i]);
    }
    weir_text_add_byte(out, '"');
}

static bool write_line(weir_codec *codec, const weir_value *values, weir_text *out) {
    const weir_type *columns = codec->encoding.columns;
    uint8_t delimiter = (uint8_t)codec->encoding.delimiter;
    for (size_t i = 0; i < columns->field_count; i++) {
        const weir_type *type = columns->fields[i].type;
        char printed[WEIR_PRINT_SIZE];
        if (i) weir_text_add_byte(out, delimiter);
        if (values[i].is_null) continue;
        weir_bytes cell = values[i].bytes;
        if (type->kind == WEIR_TYPE_BYTES) {
            weir_text encoded = weir_text_on(out->scratch);
            weir_base64_encode(&encoded, cell);
            cell = weir_text_bytes(&encoded);
        } else if (type->kind != WEIR_TYPE_STRING) {
            cell = weir_bytes_of(printed,
                                 weir_print_fixed(printed, type, &values[i], WEIR_TIMES_NUMERIC));
        }
        write_cell(out, cell, i == 0, delimiter);
    }
    return true;
}

const weir_format weir_delimited_format = {
    .name = "DELIMITED", .check = check, .read = read_line, .write = write_line};
