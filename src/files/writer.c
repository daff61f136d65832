#include "files/writer.h"

#include "files/fields.h"
#include "files/latest.h"
#include "format/convert.h"
#include "format/json.h"
#include "sql/rows.h"

#include <stdlib.h>

/* Which of a row's values a line shows: all of them, or for a delete only its key. */
typedef struct row_layout {
    const weir_type *type;
    size_t *picks; /* among the result's columns, the window's start and end, and __deleted */
    weir_codec *codec;
} row_layout;

struct weir_writer {
    weir_writer_options options;
    weir_pool pool;
    weir_sql_converter *converter;
    weir_latest *latest;

    weir_value *picked;
    row_layout update, removal;
    weir_scratch scratch;
    weir_buf line;
    int64_t rows;
};

uint8_t weir_delimiter_for(const char *path) {
    if (weir_has_extension(path, ".csv")) return ',';
    return weir_has_extension(path, ".tsv") ? '\t' : 0;
}

static bool make_layout(weir_writer *w, bool is_removal, row_layout *out) {
    const weir_sql_relation *result = w->options.result;
    size_t count = result->column_count;
    weir_field *fields = WEIR_POOL_NEW(&w->pool, weir_field, count + 3);
    out->picks = WEIR_POOL_NEW(&w->pool, size_t, count + 3);
    if (!fields || !out->picks) return false;
    bool is_windowed = result->is_table && result->window != WEIR_WINDOW_NONE;
    bool is_csv = w->options.delimiter != 0;
    const char *extras[3] = {is_windowed ? "WINDOWSTART" : NULL, is_windowed ? "WINDOWEND" : NULL,
                             result->is_table && w->options.changes && (is_removal || is_csv)
                                 ? WEIR_DELETED_FIELD
                                 : NULL};
    bool keys_only = is_removal && !is_csv;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (keys_only && result->columns[i]->role != WEIR_COLUMN_KEY) continue;
        out->picks[used] = i;
        fields[used++] = result->row_type->fields[i];
    }
    for (size_t i = 0; i < WEIR_COUNT(extras); i++) {
        size_t at = 0;
        while (extras[i] && at < used && strcmp(fields[at].name, extras[i]) != 0) at++;
        if (!extras[i] || (at < used && !is_removal)) continue;
        out->picks[at] = count + i;
        fields[at] = (weir_field){
            .name = extras[i], .type = weir_type_of(i < 2 ? WEIR_TYPE_BIGINT : WEIR_TYPE_BOOLEAN)};
        used += at == used;
    }
    out->type = weir_type_struct(&w->pool, fields, used);
    if (!out->type || is_csv) return out->type != NULL;
    out->codec = weir_codec_new(&(weir_encoding){
        .format = weir_format_find("JSON"), .columns = out->type, .times = WEIR_TIMES_ISO});
    return out->codec != NULL;
}

static weir_status write_text(weir_writer *w, weir_text *line, weir_error **error) {
    weir_text_add_byte(line, '\n');
    if (!line->failed) return weir_output_write(w->options.output, weir_text_bytes(line), error);
    return weir_fail(error, w->scratch.status, "cannot write a row of %s: %s",
                     w->options.result->name, weir_status_name(w->scratch.status));
}

static weir_status write_header(weir_writer *w, weir_error **error) {
    const weir_type *type = w->update.type;
    weir_text line = weir_text_on(&w->scratch);
    for (size_t i = 0; i < type->field_count; i++) {
        if (i > 0) weir_text_add_byte(&line, w->options.delimiter);
        weir_csv_put(&line, weir_bytes_text(type->fields[i].name), w->options.delimiter,
                     !w->options.raw_csv);
    }
    return write_text(w, &line, error);
}

weir_status weir_writer_new(const weir_writer_options *options, weir_writer **writer,
                            weir_error **error) {
    weir_writer *w = calloc(1, sizeof *w);
    *writer = NULL;
    if (!w) return weir_fail_memory(error);
    const weir_sql_relation *result = options->result;
    bool keeps_rows = result->is_table && !options->changes;
    w->options = *options;
    w->converter = weir_sql_converter_new(result);
    w->picked = WEIR_POOL_NEW(&w->pool, weir_value, result->column_count + 3);
    if (keeps_rows) w->latest = weir_latest_new(options->budget, options->memory_bytes);
    bool made = w->converter && w->picked && (w->latest || !keeps_rows) &&
                make_layout(w, false, &w->update) && make_layout(w, true, &w->removal);
    weir_status status = made ? WEIR_OK : weir_fail_memory(error);
    if (made && options->delimiter) status = write_header(w, error);
    if (status == WEIR_OK) {
        *writer = w;
    } else {
        weir_writer_free(w);
    }
    return status;
}

void weir_writer_free(weir_writer *writer) {
    if (!writer) return;
    weir_codec_free(writer->update.codec);
    weir_codec_free(writer->removal.codec);
    weir_sql_converter_free(writer->converter);
    weir_latest_free(writer->latest);
    weir_buf_release(&writer->line);
    weir_pool_release(&writer->scratch.pool);
    weir_pool_release(&writer->pool);
    free(writer);
}

bool weir_writer_is_full(const weir_writer *writer) {
    return writer->rows == writer->options.result->limit;
}

int64_t weir_writer_rows(const weir_writer *writer) {
    return writer->rows;
}

static void put_cell(weir_writer *w, weir_text *line, const weir_type *type,
                     const weir_value *value) {
    if (!weir_kind_is_variable(type->kind)) {
        weir_value_print(line, type, value);
        return;
    }
    weir_bytes text = value->bytes;
    if (type->kind != WEIR_TYPE_STRING) {
        weir_text printed = weir_text_on(&w->scratch);
        weir_value_print(&printed, type, value);
        line->failed = line->failed || printed.failed;
        text = weir_text_bytes(&printed);
    }
    if (type->kind == WEIR_TYPE_BYTES && text.size > 0 && weir_spells_null(text)) {
        weir_text_add_byte(line, '"');
        weir_text_add(line, text.data, text.size);
        weir_text_add_byte(line, '"');
    } else {
        weir_csv_put(line, text, w->options.delimiter, !w->options.raw_csv);
    }
}

/* A row that has only nulls would be a blank line, which readers skip, so one of its cells is
 * written as "". This picks that cell, preferring a type in which "" reads back as null. It returns
 * SIZE_MAX if the row has a value. */
static size_t cell_to_mark(const weir_type *type, const weir_value *values) {
    size_t marked = 0;
    for (size_t i = type->field_count; i-- > 0;) {
        int32_t kind = type->fields[i].type->kind;
        if (!values[i].is_null) return SIZE_MAX;
        if (kind != WEIR_TYPE_STRING && kind != WEIR_TYPE_BYTES) marked = i;
    }
    return marked;
}

static weir_status write_csv(weir_writer *w, const weir_type *type, const weir_value *values,
                             weir_error **error) {
    weir_scratch_reset(&w->scratch);
    weir_text line = weir_text_on(&w->scratch);
    size_t marked = cell_to_mark(type, values);
    for (size_t i = 0; i < type->field_count; i++) {
        if (i > 0) weir_text_add_byte(&line, w->options.delimiter);
        if (i == marked) weir_text_add_string(&line, "\"\"");
        if (!values[i].is_null) put_cell(w, &line, type->fields[i].type, &values[i]);
    }
    return write_text(w, &line, error);
}

/* Ends and writes the JSON that is in `line`. */
static weir_status write_line(weir_writer *w, weir_error **error) {
    weir_status status = weir_buf_add_u8(&w->line, '\n');
    if (status == WEIR_OK)
        return weir_output_write(w->options.output, weir_buf_bytes(&w->line), error);
    return weir_fail(error, status, "cannot write a row of %s: %s", w->options.result->name,
                     weir_buf_message(&w->line));
}

static weir_status write_row(weir_writer *w, const weir_record *record, weir_error **error) {
    const weir_sql_relation *result = w->options.result;
    if (weir_writer_is_full(w)) return WEIR_OK;
    if (record->value.data && w->update.codec &&
        w->update.type->field_count == result->column_count) {
        w->rows++;
        weir_buf_reset(&w->line);
        weir_codec_encode(w->update.codec, record->value, &w->line);
        return write_line(w, error);
    }
    const weir_value *values = NULL;
    weir_status status = weir_sql_to_values(w->converter, record, &values);
    if (status != WEIR_OK)
        return weir_fail(error, status, "cannot write a row of %s: %s", result->name,
                         weir_status_name(status));

    bool is_removal = result->is_table && !record->value.data;
    const int64_t extras[] = {record->window_start_ms, record->window_end_ms, is_removal};
    const row_layout *shown = is_removal ? &w->removal : &w->update;
    bool is_as_selected = !is_removal && shown->type->field_count == result->column_count;
    for (size_t i = 0; !is_as_selected && i < shown->type->field_count; i++) {
        size_t pick = shown->picks[i];
        w->picked[i] = pick < result->column_count
                           ? values[pick]
                           : weir_integer_value(extras[pick - result->column_count]);
    }
    if (!is_as_selected) values = w->picked;
    w->rows++;
    if (!shown->codec) return write_csv(w, shown->type, values, error);
    weir_buf_clear(&w->line);
    weir_codec_write(shown->codec, values, &w->line);
    return write_line(w, error);
}

/* A final row is kept under its key, followed by its window's bounds if it has a window. */
weir_status weir_writer_put(weir_writer *writer, const weir_record *record, weir_error **error) {
    if (!writer->latest) return write_row(writer, record, error);
    weir_bytes key = record->key;
    if (writer->options.result->window != WEIR_WINDOW_NONE) {
        int64_t bounds[2] = {record->window_start_ms, record->window_end_ms};
        weir_buf_clear(&writer->line);
        weir_buf_append(&writer->line, key.data, key.size);
        if (weir_buf_append(&writer->line, bounds, sizeof bounds) != WEIR_OK)
            return weir_fail_memory(error);
        key = weir_buf_bytes(&writer->line);
    }
    return weir_latest_put(writer->latest, key, record->value, error);
}

static weir_status write_final_row(void *user, weir_bytes key, weir_bytes value,
                                   weir_error **error) {
    weir_writer *w = user;
    weir_record record = {.struct_size = sizeof record, .key = key, .value = value};
    if (w->options.result->window != WEIR_WINDOW_NONE) {
        int64_t bounds[2];
        record.key.size -= sizeof bounds;
        memcpy(bounds, key.data + record.key.size, sizeof bounds);
        record.window_start_ms = bounds[0];
        record.window_end_ms = bounds[1];
        record.flags = WEIR_RECORD_WINDOWED;
    }
    return write_row(w, &record, error);
}

weir_status weir_writer_finish(weir_writer *writer, weir_error **error) {
    return writer->latest ? weir_latest_drain(writer->latest, write_final_row, writer, error)
                          : WEIR_OK;
}
