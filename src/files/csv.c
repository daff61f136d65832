#include "files/csv.h"

#include "format/convert.h"

#include <assert.h>

void weir_csv_use(weir_csv *csv, uint8_t delimiter) {
    memset(csv->stops, 0, sizeof csv->stops);
    csv->delimiter = delimiter;
    csv->stops[delimiter] = csv->stops['\n'] = csv->stops['\r'] = true;
}

static const uint8_t *skip_spaces(const weir_csv *csv, const uint8_t *at) {
    while ((*at == ' ' || *at == '\t') && *at != csv->delimiter) at++;
    return at;
}

/* `*at` is at the opening quote, and moves to whatever ends the cell. */
static weir_csv_result split_quoted(weir_csv *csv, const uint8_t **at, const uint8_t *end,
                                    weir_cell *cell) {
    const uint8_t *p = *at + 1;
    *cell = (weir_cell){.data = p, .quoted = true};
    csv->fault = *at;
    for (;; p++) {
        while (*p > '"') p++;
        if (p == end) return WEIR_CSV_OPEN_QUOTE;
        if (*p == '"' && p[1] != '"') break;
        if (*p == '"' || *p == '\r') cell->escaped = true;
        if (*p == '\n' || (*p == '\r' && p[1] != '\n')) csv->inner_lines++;
        if (*p == '"') p++;
    }
    cell->size = (uint32_t)(p - cell->data);
    *at = skip_spaces(csv, p + 1);
    return csv->stops[**at] ? WEIR_CSV_ROW : WEIR_CSV_AFTER_QUOTE;
}

/* Many writers of TSV never quote, so a cell there may simply start with a quotation. */
static bool is_quotation(const weir_csv *csv, const weir_cell *cell, weir_csv_result result) {
    if (csv->delimiter != '\t' || result != WEIR_CSV_AFTER_QUOTE) return false;
    for (uint32_t i = 0; i < cell->size; i++) {
        if (csv->stops[cell->data[i]]) return false;
    }
    return true;
}

weir_csv_result weir_csv_split(weir_csv *csv, weir_bytes text, bool ended) {
    const uint8_t *at = text.data;
    const uint8_t *end = text.data + text.size;
    const uint8_t delimiter = csv->delimiter;
    assert(*end == '\n'); /* I1 in input.h: the loops below stop there */
    csv->inner_lines = 0;
    for (weir_cell *cell = csv->cells; cell < csv->cells + WEIR_CELL_LIMIT; cell++, at++) {
        const uint8_t *start = at;
        bool quoted = false;
        if (*at <= '"' && *(at = skip_spaces(csv, at)) == '"') {
            weir_csv_result result = split_quoted(csv, &at, end, cell);
            if (result == WEIR_CSV_OPEN_QUOTE && !ended) return WEIR_CSV_MORE;
            quoted = result == WEIR_CSV_ROW;
            if (!quoted && !is_quotation(csv, cell, result)) return result;
        }
        if (!quoted) {
            while (!csv->stops[*at]) at++;
            *cell = (weir_cell){.data = start, .size = (uint32_t)(at - start)};
        }
        if (*at == delimiter) continue;
        csv->count = (size_t)(cell - csv->cells) + 1;
        csv->end = at;
        return at == end && !ended ? WEIR_CSV_MORE : WEIR_CSV_ROW;
    }
    csv->fault = at;
    return WEIR_CSV_TOO_WIDE;
}

weir_bytes weir_csv_text(const weir_cell *cell, bool windows_lines, weir_scratch *scratch) {
    weir_bytes text = {cell->data, cell->size};
    if (!cell->quoted) return weir_strip(text);
    if (!cell->escaped) return text;
    uint8_t *copy = weir_scratch_alloc(scratch, text.size);
    size_t size = 0;
    for (size_t i = 0; copy && i < text.size; i++) {
        bool breaks = windows_lines && text.data[i] == '\r';
        copy[size++] = breaks ? '\n' : text.data[i];
        if (text.data[i] == '"' || (breaks && text.data[i + 1] == '\n')) i++;
    }
    return (weir_bytes){copy, size};
}

size_t weir_csv_width(const weir_csv *csv) {
    size_t width = csv->count;
    for (; width > 0; width--) {
        const weir_cell *cell = &csv->cells[width - 1];
        if (weir_strip(weir_bytes_of(cell->data, cell->size)).size > 0) break;
    }
    return width;
}

static bool looks_like_formula(weir_bytes text) {
    if (text.size == 0 || *text.data > '@') return false;
    size_t at = 0;
    while (at < text.size && (text.data[at] == ' ' || text.data[at] == '\n')) at++;
    if (at == text.size) return false;
    uint8_t first = text.data[at];
    if (first != '+' && first != '-')
        return first == '=' || first == '@' || first == '\t' || first == '\r';
    /* A negative number is no formula. */
    size_t points = 0;
    for (size_t i = at + 1; i < text.size; i++) {
        if (text.data[i] == '.' ? ++points > 1 : !weir_is_digit(text.data[i])) return true;
    }
    return first == '+' || !weir_is_digit(text.data[text.size - 1]);
}

/* Semicolons and tabs count in every file, since a spreadsheet may split cells at them too. */
bool weir_csv_needs_quotes(weir_bytes text, uint8_t delimiter) {
    const uint64_t special = 0xffffffffU | 1ULL << '"' | 1ULL << ';'; /* a bit for each byte */
    uint64_t found = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        found |= (special >> (c & 63) & (c < 64)) | (c == delimiter);
    }
    return found || text.size == 0 || weir_strip(text).size != text.size;
}

void weir_csv_put(weir_text *out, weir_bytes text, uint8_t delimiter, bool guard) {
    bool quoted = weir_csv_needs_quotes(text, delimiter);
    if (quoted) weir_text_add_byte(out, '"');
    if (guard && looks_like_formula(text)) weir_text_add_byte(out, '\'');
    for (const uint8_t *quote; quoted && (quote = memchr(text.data, '"', text.size)) != NULL;) {
        size_t size = (size_t)(quote - text.data) + 1;
        weir_text_add(out, text.data, size);
        weir_text_add_byte(out, '"');
        text = weir_bytes_after(text, size);
    }
    weir_text_add(out, text.data, text.size);
    if (quoted) weir_text_add_byte(out, '"');
}
