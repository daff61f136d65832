#include "files/rows.h"

#include "format/convert.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLE_SIZE = 256 << 10, SHOWN_OF_LONG_ROW = 200 };

/* A cut_ function returns this when the text read so far ends inside the row. */
#define NEEDS_MORE WEIR_SKIP

weir_status weir_rows_open(weir_rows *rows, const weir_input_options *options, weir_error **error) {
    *rows = (weir_rows){.hints.name = options->name, .line = 1, .csv = malloc(sizeof(weir_csv))};
    if (!rows->csv) return weir_fail_memory(error);
    return weir_input_open(&rows->input, options, error);
}

void weir_rows_close(weir_rows *rows) {
    weir_input_close(&rows->input);
    weir_pool_release(&rows->scratch.pool);
    free(rows->csv);
    *rows = (weir_rows){0};
}

/* Moves `line` and `column` over `text`. */
static void walk(weir_bytes text, int64_t *line, int64_t *column, bool *after_return) {
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.data[i];
        *line += c == '\r' || (c == '\n' && !*after_return);
        *column = c == '\r' || c == '\n' ? 0 : *column + ((c & 0xc0) != 0x80);
        *after_return = c == '\r';
    }
}

static void consume(weir_rows *rows, size_t size) {
    walk(weir_bytes_of(rows->input.at, size), &rows->line, &rows->column, &rows->after_return);
    rows->input.at += size;
}

weir_file_place weir_rows_place(const weir_rows *rows, const weir_raw_row *row, size_t offset) {
    int64_t line = row->line;
    int64_t column = row->column;
    bool after_return = false;
    walk(weir_bytes_of(row->text.data, offset < row->text.size ? offset : row->text.size), &line,
         &column, &after_return);
    const char *name = rows->input.name;
    size_t hidden = strlen(name) > 256 ? strlen(name) - 256 : 0;
    weir_file_place place;
    (void)snprintf(place.text, sizeof place.text, "%s:%" PRId64 ":%" PRId64, name + hidden, line,
                   column + 1);
    return place;
}

/* ---- Lines ---- */

static uint8_t *line_end(const weir_input *input) {
    assert(*input->end == '\n'); /* I1 */
    /* Stopping at zero bytes too lets strcspn, which is vectorised, do the work; I1 bounds it. */
    uint8_t *at = input->at;
    for (;; at++) {
        at += strcspn((const char *)at, "\n\r");
        if (*at != 0) return at;
    }
}

/* Passes line ends and byte-order marks, which files joined with cat have in the middle too. */
static void skip_line_ends(weir_rows *rows) {
    weir_input *input = &rows->input;
    while (input->at < input->end) {
        uint8_t c = *input->at;
        if (c == '\n' || c == '\r') {
            consume(rows, 1);
        } else if (c == 0xef && weir_starts_with(weir_input_text(input), "\xef\xbb\xbf")) {
            input->at += 3;
        } else {
            return;
        }
    }
}

static void take(weir_rows *rows, weir_raw_row *row, const uint8_t *end) {
    *row = (weir_raw_row){.text = weir_bytes_between(rows->input.at, end), .line = rows->line};
    rows->input.at += row->text.size;
    rows->after_return = false;
}

static weir_status cut_line(weir_rows *rows, weir_raw_row *row) {
    weir_input *input = &rows->input;
    const uint8_t *end = line_end(input);
    bool is_whole = end < input->end || input->ended;
    if (end - input->at <= WEIR_ROW_LIMIT && !is_whole) return NEEDS_MORE;
    take(rows, row, end);
    if (row->text.size <= WEIR_ROW_LIMIT) return WEIR_OK;
    row->text.size = SHOWN_OF_LONG_ROW;
    row->too_large = true;
    row->fault = "the row is longer than the limit of 16 MiB";
    rows->skipping_line = !is_whole;
    return WEIR_OK;
}

/* ---- CSV ---- */

static const char *const csv_faults[] = {
    [WEIR_CSV_MORE] = "this quote is not closed within the limit of 16 MiB",
    [WEIR_CSV_OPEN_QUOTE] = "this quote is never closed",
    [WEIR_CSV_AFTER_QUOTE] = "text follows this cell's closing quote; inside one, write \"\"",
    [WEIR_CSV_TOO_WIDE] = "the row has more cells than the limit of 16,384"};

static bool starts_with_total(const weir_csv *csv) {
    weir_bytes first = weir_bytes_of(csv->cells[0].data, csv->cells[0].size);
    if (first.size < 5 || ((*first.data | 0x20) != 't' && (*first.data | 0x20) != 'g'))
        return false;
    first.size -= first.data[first.size - 1] == ':';
    return weir_is_word(first, "total") || weir_is_word(first, "totals") ||
           weir_is_word(first, "grand total");
}

static bool only_blanks_follow(const weir_rows *rows) {
    const uint8_t *at = rows->csv->end;
    while (at < rows->input.end && (*at <= ' ' || *at == '"' || *at == rows->csv->delimiter)) at++;
    return at == rows->input.end;
}

static weir_status cut_csv(weir_rows *rows, weir_raw_row *row) {
    weir_csv *csv = rows->csv;
    weir_bytes text = weir_input_text(&rows->input);
    csv->fault = text.data;
    weir_csv_result result = weir_csv_split(csv, text, rows->input.ended);
    if (result == WEIR_CSV_MORE && text.size <= WEIR_ROW_LIMIT) return NEEDS_MORE;
    if (result == WEIR_CSV_ROW && csv->end - text.data <= WEIR_ROW_LIMIT) {
        /* A spreadsheet's last row of totals would count every other row twice. */
        bool may_be_totals = starts_with_total(csv) && csv->count > 1 && rows->header_line &&
                             rows->line > rows->header_line + 1 && only_blanks_follow(rows);
        if (may_be_totals && !rows->input.ended && text.size <= WEIR_ROW_LIMIT) return NEEDS_MORE;
        take(rows, row, csv->end);
        if (may_be_totals)
            row->fault = "the last row looks like totals, not data. If it is data, move it up";
        rows->line += csv->inner_lines;
        return WEIR_OK;
    }
    /* Only its first line is given up, so that a stray quote cannot swallow the rows after it. */
    WEIR_TRY(cut_line(rows, row));
    if (row->fault) return WEIR_OK;
    row->fault = csv_faults[result == WEIR_CSV_ROW ? WEIR_CSV_MORE : result];
    row->fault_at = (size_t)(csv->fault - text.data);
    return WEIR_OK;
}

static bool is_blank(const weir_rows *rows, const weir_raw_row *row) {
    if (row->fault) return false;
    if (row->text.size == 1 && *row->text.data == 0x1a) return true; /* DOS ends files with it */
    if (rows->kind == WEIR_FILE_CONSOLE && weir_starts_with(row->text, "Processed a total of "))
        return true;
    if (rows->kind != WEIR_FILE_CSV)
        return *row->text.data != '{' && weir_strip(row->text).size == 0;
    const weir_csv *csv = rows->csv;
    if (csv->cells[0].size > 0 && *csv->cells[0].data > ' ' && *csv->cells[0].data < 0x80)
        return false;
    if (weir_csv_width(csv) > 0) return false;
    for (size_t i = 0; i < csv->count; i++) {
        if (csv->cells[i].quoted && (!rows->quotes_all || csv->cells[i].size > 0)) return false;
    }
    return true;
}

/* ---- JSON values that may span lines ---- */

/* The length of the value that starts `text`, going by brackets alone; 0 if it is not all there. */
static size_t value_length(weir_bytes text) {
    int64_t depth = 0;
    for (size_t at = 0; at < text.size; at++) {
        uint8_t c = text.data[at];
        bool closes = c == '}' || c == ']';
        if (depth == 0 && at > 0 && (closes || c == ',' || c == '\n' || c == '\r')) return at;
        if (c == '"') {
            /* No string holds a line break, so a lost quote spoils only its own line. */
            for (at++; at < text.size && text.data[at] != '"' && text.data[at] != '\n'; at++)
                at += text.data[at] == '\\';
        }
        depth += c == '{' || c == '[';
        if (closes && --depth <= 0) return at + 1;
    }
    return 0;
}

static weir_status cut_value(weir_rows *rows, weir_raw_row *row, weir_error **error) {
    weir_input *input = &rows->input;
    weir_bytes text = weir_input_text(input);
    size_t size = value_length(text);
    *row = (weir_raw_row){
        .text = {text.data, size ? size : text.size}, .line = rows->line, .column = rows->column};
    if (row->text.size > WEIR_ROW_LIMIT)
        return weir_fail(error, WEIR_TOO_LARGE,
                         "%s: this JSON value is longer than the limit of 16 MiB, or a "
                         "bracket in it is never closed.",
                         weir_rows_place(rows, row, 0).text);
    if (size == 0 && !input->ended) return NEEDS_MORE;
    if (size == 0 && (rows->in_array || *text.data == '{'))
        return weir_fail(error, WEIR_CORRUPT,
                         "%s: the file ends inside this JSON value. It is cut off, or a "
                         "bracket is never closed.",
                         weir_rows_place(rows, row, 0).text);
    consume(rows, row->text.size);
    return WEIR_OK;
}

static void skip_between_values(weir_rows *rows) {
    for (weir_input *input = &rows->input; input->at < input->end;) {
        skip_line_ends(rows);
        uint8_t c = *input->at;
        if (rows->kind == WEIR_FILE_ARRAY && c == (rows->in_array ? ']' : '[')) {
            rows->in_array = !rows->in_array;
        } else if (c != ' ' && c != '\t' && c != ',') {
            return;
        }
        consume(rows, 1);
    }
}

/* ---- Any row ---- */

static weir_status at_end(const weir_rows *rows, weir_raw_row *row, weir_error **error) {
    if (!rows->input.ended) return NEEDS_MORE;
    *row = (weir_raw_row){0};
    if (!rows->in_array) return WEIR_OK;
    return weir_fail(error, WEIR_CORRUPT,
                     "%s:%" PRId64 ": the file is cut off: its JSON array has no closing ].",
                     rows->input.name, rows->line);
}

static weir_status cut(weir_rows *rows, weir_raw_row *row, weir_error **error) {
    weir_input *input = &rows->input;
    if (rows->skipping_line) {
        input->at = line_end(input);
        rows->skipping_line = input->at == input->end;
    }
    bool spans_lines = rows->kind >= WEIR_FILE_ARRAY;
    if (spans_lines) skip_between_values(rows);
    skip_line_ends(rows);
    if (input->at == input->end) return at_end(rows, row, error);
    if (spans_lines) return cut_value(rows, row, error);
    return rows->kind == WEIR_FILE_CSV ? cut_csv(rows, row) : cut_line(rows, row);
}

static weir_status look_for_dump(weir_rows *rows, const weir_raw_row *row, weir_error **error) {
    const weir_json *json = weir_json_parse_binary(&rows->scratch, row->text, NULL);
    rows->saw_object = json && json->kind == WEIR_JSON_OBJECT;
    rows->is_dump = rows->saw_object && weir_sniff_dump(&rows->hints, json);
    bool is_starved = rows->scratch.status == WEIR_NO_MEMORY;
    weir_scratch_reset(&rows->scratch);
    return is_starved ? weir_fail_memory(error) : WEIR_OK;
}

/* A dump's keys and values are bytes, which their formats check. */
static void check_text(const weir_rows *rows, weir_raw_row *row) {
    if (rows->is_dump || row->too_large) return;
    size_t valid = weir_utf8_prefix(row->text);
    if (valid == row->text.size) return;
    row->fault = WEIR_NOT_TEXT;
    row->fault_at = valid;
}

weir_status weir_rows_next(weir_rows *rows, weir_raw_row *row, weir_error **error) {
    for (;;) {
        weir_status status = cut(rows, row, error);
        if (status == NEEDS_MORE) {
            WEIR_TRY(weir_input_more(&rows->input, error));
        } else if (status != WEIR_OK || !row->text.data) {
            return status;
        } else if (!is_blank(rows, row)) {
            bool is_known = rows->saw_object || rows->is_dump || rows->kind == WEIR_FILE_CSV ||
                            rows->hints.kind;
            if (!is_known) WEIR_TRY(look_for_dump(rows, row, error));
            if (!rows->input.valid) check_text(rows, row);
            return WEIR_OK;
        }
    }
}

static weir_status keep_header(weir_rows *rows, const weir_raw_row *row, weir_error **error) {
    const weir_csv *csv = rows->csv;
    weir_pool *pool = &rows->scratch.pool;
    rows->header_line = row->line;
    rows->header_text =
        weir_bytes_of(weir_pool_text(pool, row->text.data, row->text.size), row->text.size);
    rows->windows_lines = *csv->end == '\r';
    rows->width = weir_csv_width(csv);
    rows->names = WEIR_POOL_NEW(pool, weir_bytes, csv->count);
    if (!rows->names || !rows->header_text.data) return weir_fail_memory(error);
    for (; rows->name_count < csv->count; rows->name_count++) {
        const weir_cell *cell = &csv->cells[rows->name_count];
        weir_bytes name = weir_csv_text(cell, rows->windows_lines, &rows->scratch);
        name.data = name.data ? (uint8_t *)weir_pool_text(pool, name.data, name.size) : NULL;
        if (!name.data) return weir_fail_memory(error);
        if (cell->quoted && !weir_csv_needs_quotes(name, csv->delimiter)) rows->quotes_all = true;
        rows->names[rows->name_count] = name;
    }
    return WEIR_OK;
}

static weir_status find_layout(weir_rows *rows, weir_error **error) {
    weir_input *input = &rows->input;
    weir_file_layout layout = {0};
    while (layout.kind == WEIR_FILE_ANY) {
        WEIR_TRY(weir_input_more(input, error));
        if (weir_starts_with(weir_input_text(input), "\xef\xbb\xbf")) input->at += 3;
        weir_file_sample sample = rows->hints;
        sample.text = weir_input_text(input);
        sample.ended = input->ended;
        sample.full = input->ended || sample.text.size >= SAMPLE_SIZE;
        layout = weir_sniff(&sample, rows->csv, &rows->scratch);
        bool is_starved = rows->scratch.status == WEIR_NO_MEMORY;
        weir_scratch_reset(&rows->scratch);
        if (is_starved) return weir_fail_memory(error);
    }
    rows->kind = layout.kind;
    rows->is_dump = rows->hints.kind == WEIR_FILE_DUMP || rows->kind == WEIR_FILE_CONSOLE;
    consume(rows, layout.skip);
    weir_csv_use(rows->csv, layout.delimiter);
    return WEIR_OK;
}

weir_status weir_rows_start(weir_rows *rows, weir_error **error) {
    if (rows->kind == WEIR_FILE_ANY) WEIR_TRY(find_layout(rows, error));
    if (rows->kind != WEIR_FILE_CSV) return WEIR_OK;
    weir_raw_row row = {0};
    WEIR_TRY(weir_rows_next(rows, &row, error));
    if (!row.text.data) return WEIR_OK;
    if (!row.fault) return keep_header(rows, &row, error);
    return weir_fail(error, WEIR_CORRUPT, "%s: cannot read the header: %s.",
                     weir_rows_place(rows, &row, row.fault_at).text, row.fault);
}
