#include "files/fields.h"

#include "files/guess.h"
#include "format/convert.h"
#include "format/json_read.h"
#include "format/names.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

weir_status weir_fields_open(weir_fields *fields, weir_file *file,
                             const weir_fields_options *options, weir_error **error) {
    *fields = (weir_fields){.options = *options, .file = file};
    WEIR_TRY(weir_file_rows(file, &fields->rows, &fields->descriptor, error));
    fields->rows.hints.columns = options->declared;
    weir_notation *notation = &file->notation;
    size_t count = options->type->field_count;
    notation->type = options->type;
    if (!notation->columns) notation->columns = calloc(count + 1, sizeof *notation->columns);
    if (!notation->columns) return weir_fail_memory(error);
    for (size_t i = 0; i < count && !notation->prescanning; i++)
        notation->columns[i].is_unused = !options->wanted[i];
    return WEIR_OK;
}

void weir_fields_close(weir_fields *fields) {
    if (!fields->file) return;
    weir_rows_close(&fields->rows);
    if (fields->descriptor >= 0) close(fields->descriptor);
    weir_pool_release(&fields->scratch.pool);
    weir_codec_free(fields->codec);
    free(fields->cell_of);
    free(fields->values);
    *fields = (weir_fields){0};
}

void weir_fields_warn(const weir_fields *fields, const char *event, const char *format, ...) {
    if (!fields->options.log) return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fields->options.log(fields->options.user, WEIR_LOG_WARNING, event, message);
}

/* ---- The header ---- */

/* Returns how many names match, exactly or else in any case, and sets `*at` to the last. */
static size_t find_name(const weir_rows *rows, const char *name, int32_t *at) {
    size_t count = 0;
    for (int exactly = 1; exactly >= 0 && count == 0; exactly--) {
        for (size_t i = 0; i < rows->width; i++) {
            weir_bytes given = rows->names[i];
            if (exactly ? !weir_bytes_equal(given, weir_bytes_text(name))
                        : !weir_names_alike(weir_strip(given), weir_bytes_text(name)))
                continue;
            *at = (int32_t)i;
            count++;
        }
    }
    return count;
}

static weir_status lacks_column(const weir_fields *fields, const char *name, weir_error **error) {
    const weir_rows *rows = &fields->rows;
    weir_guess guess = {.wanted = weir_bytes_text(name)};
    for (size_t i = 0; i < rows->width; i++) weir_guess_offer(&guess, rows->names[i]);
    bool needs_quotes = guess.best.data && memchr(guess.best.data, ' ', guess.best.size);
    return weir_fail(error, WEIR_NOT_FOUND,
                     "%s:%" PRId64 ": the header has no column %s.%s%s\nThe header is: %s\n"
                     "'weir init' prints a declaration that fits a file.",
                     rows->input.name, rows->header_line, name, weir_guess_hint(&guess).text,
                     needs_quotes ? " Such a name goes in backquotes." : "",
                     weir_excerpt(rows->header_text).text);
}

static weir_status match_header(weir_fields *fields, weir_error **error) {
    const weir_type *type = fields->options.type;
    const weir_rows *rows = &fields->rows;
    fields->cell_of = calloc(type->field_count + 1, sizeof *fields->cell_of);
    fields->values = calloc(type->field_count + 1, sizeof *fields->values);
    if (!fields->cell_of || !fields->values) return weir_fail_memory(error);
    for (size_t i = 0; i < type->field_count && rows->header_line > 0; i++) {
        const char *name = type->fields[i].name;
        fields->cell_of[i] = -1;
        size_t count = find_name(rows, name, &fields->cell_of[i]);
        if (count == 0 && i < fields->options.declared->field_count)
            return lacks_column(fields, name, error);
        if (count > 1)
            return weir_fail(error, WEIR_CORRUPT,
                             "%s:%" PRId64 ": the header has %zu columns called %s. Rename "
                             "all but one, or if their case differs, declare one in backquotes.",
                             rows->input.name, rows->header_line, count, name);
    }
    return WEIR_OK;
}

weir_status weir_fields_start(weir_fields *fields, weir_error **error) {
    weir_rows *rows = &fields->rows;
    weir_notation *notation = &fields->file->notation;
    WEIR_TRY(weir_rows_start(rows, error));
    notation->favours_point = rows->csv->delimiter != ';';
    if (rows->kind == WEIR_FILE_CSV) return match_header(fields, error);
    fields->codec = weir_codec_new(&(weir_encoding){.format = weir_format_find("JSON"),
                                                    .columns = fields->options.type,
                                                    .wanted = fields->options.wanted,
                                                    .conventions = &notation->dialect.conventions,
                                                    .key_columns = fields->options.keys,
                                                    .parse = weir_notation_parse,
                                                    .user = notation});
    return fields->codec ? WEIR_OK : weir_fail_memory(error);
}

void weir_fields_warn_of_missing(void *user, const char *name, const char *hint) {
    const weir_fields *fields = user;
    weir_fields_warn(fields, "missing field",
                     "%s: no row has the field %s, so it is always null.%s",
                     fields->rows.input.name, name, hint);
}

void weir_fields_review(weir_fields *fields) {
    if (fields->codec)
        weir_seen_fields_report(weir_codec_seen_fields(fields->codec), fields->options.declared,
                                false, weir_fields_warn_of_missing, fields);
}

/* ---- One row ---- */

size_t weir_fields_offset(const weir_fields *fields, size_t column) {
    if (!fields->cell_of || fields->cell_of[column] < 0) return 0;
    const weir_cell *cell = &fields->rows.csv->cells[fields->cell_of[column]];
    return (size_t)(cell->data - fields->row.text.data) - cell->quoted;
}

static bool read_cell(weir_fields *fields, size_t column, weir_value *out) {
    const weir_rows *rows = &fields->rows;
    const weir_cell *cell = &rows->csv->cells[fields->cell_of[column]];
    const weir_type *type = fields->options.type->fields[column].type;
    weir_notation *notation = &fields->file->notation;
    weir_bytes text = {cell->data, cell->size};
    if (!weir_kind_is_variable(type->kind))
        return weir_notation_parse(notation, column, text, true, &fields->scratch, out);
    *out = weir_null_value();
    if (type->kind == WEIR_TYPE_STRING && !fields->options.wanted[column]) return true;
    text = weir_csv_text(cell, rows->windows_lines, &fields->scratch);
    if (!text.data) return false;
    bool is_literal = cell->quoted && !rows->quotes_all && !weir_kind_is_nested(type->kind);
    if (!is_literal && (type->kind == WEIR_TYPE_STRING ? text.size == 0 : weir_spells_null(text)))
        return true;
    *out = weir_bytes_value(text);
    if (type->kind == WEIR_TYPE_STRING) return true;
    /* Base64 may start with a plus, which looks like a formula, so Weir's CSV writer puts an
     * apostrophe before it. Base64 has no apostrophes, so it is safe to drop one. */
    if (type->kind == WEIR_TYPE_BYTES)
        return weir_value_parse(&fields->scratch, type,
                                weir_bytes_after(text, weir_starts_with(text, "'+")), out);
    weir_conventions conventions = notation->dialect.conventions;
    conventions.is_unused = !fields->options.wanted[column];
    return weir_json_read_text(&fields->scratch, &conventions, type, text, out);
}

static bool check_cells(weir_fields *fields) {
    const weir_rows *rows = &fields->rows;
    const weir_csv *csv = rows->csv;
    if (weir_bytes_equal(fields->row.text, rows->header_text))
        return weir_scratch_fail(&fields->scratch, "the row repeats the header");
    if (csv->count == rows->name_count) return true;
    if (csv->count >= rows->width && weir_csv_width(csv) <= rows->width) return true;
    const uint8_t *fault = csv->count > rows->width ? csv->cells[rows->width].data : csv->end;
    fields->fault_at = (size_t)(fault - fields->row.text.data);
    return weir_scratch_fail(
        &fields->scratch, "the row has %zu cell%s, but the header has %zu%s", csv->count,
        csv->count == 1 ? "" : "s", rows->name_count,
        csv->count > rows->width ? "; a cell that holds the delimiter needs quotes" : "");
}

static bool read_csv(weir_fields *fields) {
    const weir_type *type = fields->options.type;
    if (!check_cells(fields)) return false;
    for (size_t i = 0; i < type->field_count; i++) {
        if (fields->cell_of[i] < 0) {
            fields->values[i] = weir_null_value();
        } else if (!read_cell(fields, i, &fields->values[i])) {
            fields->fault_at = weir_fields_offset(fields, i);
            return weir_scratch_prefix(&fields->scratch, "column %s: ", type->fields[i].name);
        }
    }
    return true;
}

/* Returns the scratch that holds the failure, or NULL. */
static const weir_scratch *read_values(weir_fields *fields, weir_value **values) {
    weir_scratch_reset(&fields->scratch);
    fields->fault_at = 0;
    fields->file->notation.line = fields->row.line;
    *values = fields->values;
    if (!fields->codec) return read_csv(fields) ? NULL : &fields->scratch;
    if (!weir_codec_read(fields->codec, fields->row.text, values)) {
        fields->fault_at = weir_codec_failed_at(fields->codec);
        return weir_codec_scratch(fields->codec);
    }
    if (*values) return NULL;
    weir_scratch_fail(&fields->scratch, "a row is a JSON object, not null");
    return &fields->scratch;
}

/* ---- Settling a doubt ---- */

static weir_status read_all(weir_fields *fields, weir_error **error) {
    enum { ROWS_PER_PAUSE = 4096 };
    WEIR_TRY(weir_fields_start(fields, error));
    for (int64_t count = 0;; count++) {
        weir_value *values = NULL;
        if (count % ROWS_PER_PAUSE == 0 && fields->options.on_busy)
            WEIR_TRY(fields->options.on_busy(fields->options.user, error));
        WEIR_TRY(weir_rows_next(&fields->rows, &fields->row, error));
        if (!fields->row.text.data) return WEIR_OK;
        if (!fields->row.fault) read_values(fields, &values);
    }
}

/* Reads the whole file with a second reader, only to gather evidence of how it writes its
 * values. */
static weir_status prescan(weir_fields *fields, weir_error **error) {
    weir_notation *notation = &fields->file->notation;
    weir_fields whole;
    weir_notation_start_prescan(notation);
    weir_status status = weir_fields_open(&whole, fields->file, &fields->options, error);
    if (status == WEIR_OK) status = read_all(&whole, error);
    weir_fields_close(&whole);
    bool may_have_erred = weir_notation_end_prescan(notation);
    return status == WEIR_OK && may_have_erred ? WEIR_START_OVER : status;
}

static weir_status settle(weir_fields *fields, const char *cause, weir_error **error) {
    weir_notation *notation = &fields->file->notation;
    if (notation->prescanned || notation->is_live)
        return weir_fail(error, WEIR_FAILED, "%s: %s.",
                         weir_rows_place(&fields->rows, &fields->row, fields->fault_at).text,
                         cause);
    notation->doubt = false;
    return prescan(fields, error);
}

weir_status weir_fields_next(weir_fields *fields, weir_value **values, weir_error **error) {
    WEIR_TRY(weir_rows_next(&fields->rows, &fields->row, error));
    fields->fault = fields->row.fault;
    fields->fault_at = fields->row.fault_at;
    if (!fields->row.text.data || fields->fault || fields->rows.is_dump) return WEIR_OK;
    const weir_scratch *failure = NULL;
    while ((failure = read_values(fields, values)) != NULL && fields->file->notation.doubt)
        WEIR_TRY(settle(fields, failure->message, error));
    if (!failure) return WEIR_OK;
    if (failure->status == WEIR_NO_MEMORY) return weir_fail_memory(error);
    fields->fault = failure->message;
    fields->row.too_large = failure->status == WEIR_TOO_LARGE;
    return WEIR_OK;
}
