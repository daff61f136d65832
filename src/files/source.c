#include "files/source.h"

#include "files/dump.h"
#include "sql/rows.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { BAD_ROWS_SHOWN = 3, DUMP_PARTITION_LIMIT = 1 << 20, DETAIL_SIZE = 640, TOPIC_SIZE = 250 };

/* The reading of one file. */
typedef struct progress {
    bool started;
    int64_t rows;
    int64_t bad_rows;
    int64_t undecodable_rows;
    char topic[TOPIC_SIZE]; /* of a dump's first record */
    bool mixes_topics;
    bool warned_of_seconds;
    int64_t total_line; /* of the last row, if that looks like a spreadsheet's totals */
    char faults[BAD_ROWS_SHOWN][DETAIL_SIZE];
} progress;

struct weir_source_reader {
    weir_source_files source;
    weir_fields_options options;
    weir_pool pool;
    weir_sql_converter *converter;
    int deleted_column; /* or -1 */
    bool scales_time;   /* its timestamp column is a BIGINT */
    bool has_dump;

    size_t file_at;
    int64_t fetched_before;
    weir_fields fields;
    progress now;
    int64_t latest_ms;
    weir_buf *headers;
    weir_buf *partition_times; /* of a dump: an int64_t for each */
};

/* The columns that a row file holds: those declared, and for a table the mark of a delete. */
static bool plan_columns(weir_source_reader *r) {
    const weir_sql_relation *relation = r->source.relation;
    size_t count = relation->column_count;
    weir_field *fields = WEIR_POOL_NEW(&r->pool, weir_field, count + 1);
    bool *wanted = WEIR_POOL_NEW(&r->pool, bool, count + 1);
    if (!fields || !wanted) return false;
    r->deleted_column = -1;
    for (size_t i = 0; i < count; i++) {
        const weir_sql_column *column = relation->columns[i];
        fields[i] = (weir_field){.name = column->name, .type = column->type};
        bool deletes = relation->is_table && column->type->kind == WEIR_TYPE_BOOLEAN &&
                       weir_view_is(weir_view_of(column->name), WEIR_DELETED_FIELD);
        if (deletes) r->deleted_column = (int)i;
        wanted[i] = column->is_used || deletes || column->role == WEIR_COLUMN_KEY ||
                    (int32_t)i == relation->timestamp_column;
    }
    if (relation->is_table && r->deleted_column < 0) {
        r->deleted_column = (int)count;
        wanted[count] = true;
        fields[count++] =
            (weir_field){.name = WEIR_DELETED_FIELD, .type = weir_type_of(WEIR_TYPE_BOOLEAN)};
    }
    r->options = (weir_fields_options){relation->row_type,
                                       weir_type_struct(&r->pool, fields, count),
                                       wanted,
                                       r->source.log,
                                       r->source.patience,
                                       r->source.user};
    r->scales_time = relation->timestamp_column >= 0 &&
                     fields[relation->timestamp_column].type->kind == WEIR_TYPE_BIGINT;
    return r->options.type != NULL;
}

weir_source_reader *weir_source_reader_new(const weir_source_files *source) {
    weir_source_reader *r = calloc(1, sizeof *r);
    if (!r) return NULL;
    r->source = *source;
    r->converter = weir_sql_converter_new(source->relation);
    r->headers = weir_buf_new();
    r->partition_times = weir_buf_new();
    if (r->converter && r->headers && r->partition_times && plan_columns(r)) return r;
    weir_source_reader_free(r);
    return NULL;
}

void weir_source_reader_free(weir_source_reader *reader) {
    if (!reader) return;
    weir_fields_close(&reader->fields);
    weir_sql_converter_free(reader->converter);
    weir_buf_free(reader->headers);
    weir_buf_free(reader->partition_times);
    weir_pool_release(&reader->pool);
    free(reader);
}

bool weir_source_reader_is_timed(const weir_source_reader *reader) {
    const weir_sql_relation *relation = reader->source.relation;
    return relation->time == WEIR_TIME_RECORD &&
           (relation->timestamp_column >= 0 || reader->has_dump);
}

int64_t weir_source_reader_fetched(const weir_source_reader *reader) {
    return reader->fetched_before + reader->fields.rows.input.fetched;
}

/* ---- Rows that cannot be read ---- */

/* Returns WEIR_SKIP once the row is rejected. */
static weir_status reject(weir_source_reader *r, weir_record *record, int32_t reason, size_t offset,
                          const char *cause, weir_error **error) {
    const weir_fields *fields = &r->fields;
    char detail[DETAIL_SIZE];
    (void)snprintf(detail, sizeof detail, "%s: %s",
                   weir_rows_place(&fields->rows, &fields->row, offset).text, cause);
    if (r->now.bad_rows < BAD_ROWS_SHOWN) {
        memcpy(r->now.faults[r->now.bad_rows], detail, sizeof detail);
        if (fields->file->notation.is_live) weir_fields_warn(fields, "bad row", "%s", detail);
    }
    r->now.bad_rows++;
    r->now.undecodable_rows += reason != WEIR_REASON_BAD_TIMESTAMP;
    record->topic = r->source.relation->driver_topic;
    WEIR_PASS(weir_driver_reject(r->source.driver, record, reason, detail, error));
    return WEIR_SKIP;
}

static weir_status reject_row(weir_source_reader *r, int32_t reason, size_t offset,
                              const char *cause, weir_error **error) {
    weir_record record = {.struct_size = sizeof record,
                          .value = r->fields.row.text,
                          .timestamp_ms = -1,
                          .offset = r->now.rows - 1,
                          .partition = (int32_t)r->file_at};
    return reject(r, &record, reason, offset, cause, error);
}

/* ---- Records ---- */

static weir_status from_values(weir_source_reader *r, weir_value *values, weir_record *record,
                               weir_error **error) {
    const weir_sql_relation *relation = r->source.relation;
    int32_t time_at = relation->timestamp_column;
    bool deleted = r->deleted_column >= 0 && !values[r->deleted_column].is_null &&
                   values[r->deleted_column].integer;
    bool has_time = time_at >= 0 && !values[time_at].is_null;
    weir_status status = WEIR_OK;
    /* A delete keeps its own time, if it has one; else it follows every row before it. */
    record->timestamp_ms = r->latest_ms;
    if (has_time || !deleted) status = weir_sql_from_values(r->converter, values, false, record);
    int64_t time_ms = record->timestamp_ms;
    if (status == WEIR_OK && deleted)
        status = weir_sql_from_values(r->converter, values, true, record);
    record->timestamp_ms = time_ms;
    if (status == WEIR_NO_MEMORY) return weir_files_no_memory(error);
    const char *cause = "the timestamp is out of range, or before 1970";
    int32_t reason = WEIR_REASON_BAD_TIMESTAMP;
    if (status != WEIR_OK) {
        reason = weir_sql_converter_fault(r->converter, &cause);
    } else if ((!has_time || !r->scales_time ||
                weir_notation_event_time(&r->fields.file->notation, (size_t)time_at, time_ms,
                                         &record->timestamp_ms)) &&
               record->timestamp_ms >= 0) {
        return WEIR_OK;
    }
    bool blames_time = reason == WEIR_REASON_BAD_TIMESTAMP && time_at >= 0;
    return reject_row(r, reason, blames_time ? weir_fields_offset(&r->fields, (size_t)time_at) : 0,
                      cause, error);
}

static weir_status order_in_partition(weir_source_reader *r, const weir_record *record,
                                      int64_t *order, weir_error **error) {
    size_t at = (size_t)record->partition % DUMP_PARTITION_LIMIT * sizeof *order;
    size_t size = weir_buf_size(r->partition_times);
    uint8_t *times = weir_buf_resize(r->partition_times, at < size ? size : at + sizeof *order);
    if (!times) return weir_files_no_memory(error);
    if (at >= size) memset(times + size, 0, at + sizeof *order - size);
    memcpy(order, times + at, sizeof *order);
    if (record->timestamp_ms > *order) *order = record->timestamp_ms;
    memcpy(times + at, order, sizeof *order);
    return WEIR_OK;
}

static void note_topic(weir_source_reader *r, weir_bytes topic) {
    progress *now = &r->now;
    if (now->mixes_topics || topic.size == 0 || topic.size >= TOPIC_SIZE) return;
    if (!*now->topic) memcpy(now->topic, topic.data, topic.size);
    now->mixes_topics = !weir_view_equal(topic, weir_view_of(now->topic));
    if (now->mixes_topics)
        weir_fields_warn(&r->fields, "several topics",
                         "%s:%" PRId64 ": the dump holds the topics '%s' and '%s', and %s reads "
                         "them all. If it should not, dump each topic to its own file.",
                         r->fields.rows.input.name, r->fields.row.line,
                         weir_excerpt(weir_view_of(now->topic)).text, weir_excerpt(topic).text,
                         r->source.relation->name);
}

static void note_time(weir_source_reader *r, int64_t time_ms) {
    if (r->now.warned_of_seconds || !weir_looks_like_seconds(time_ms)) return;
    r->now.warned_of_seconds = true;
    weir_fields_warn(&r->fields, "epoch unit",
                     "%s:%" PRId64 ": the record's time is %" PRId64 ", which looks like epoch "
                     "seconds, but a dump's times are read as milliseconds, as on Kafka. If they "
                     "are seconds, multiply them by 1000.",
                     r->fields.rows.input.name, r->fields.row.line, time_ms);
}

static weir_status from_dump(weir_source_reader *r, weir_record *record, int64_t *order,
                             weir_error **error) {
    weir_scratch *scratch = &r->fields.scratch;
    size_t failed_at = 0;
    weir_bytes topic = {0};
    r->has_dump = true;
    weir_scratch_reset(scratch);
    if (!weir_dump_read(r->fields.row.text, scratch, r->headers, record, &topic, &failed_at)) {
        if (scratch->status == WEIR_NO_MEMORY) return weir_files_no_memory(error);
        return reject_row(r, WEIR_REASON_UNDECODABLE, failed_at, scratch->message, error);
    }
    note_topic(r, topic);
    weir_status status = weir_sql_from_message(r->converter, record);
    if (status == WEIR_OK) {
        note_time(r, record->timestamp_ms);
        return order_in_partition(r, record, order, error);
    }
    if (status == WEIR_NO_MEMORY) return weir_files_no_memory(error);
    const char *cause = NULL;
    int32_t reason = weir_sql_converter_fault(r->converter, &cause);
    return reject(r, record, reason, 0, cause, error);
}

static bool looks_like_totals(const weir_rows *rows) {
    if (rows->kind != WEIR_FILE_CSV) return false;
    weir_bytes first = weir_view(rows->csv->cells[0].data, rows->csv->cells[0].size);
    return (first.size == 5 && weir_view_is(first, "total")) ||
           (first.size == 11 && weir_view_is(first, "grand total"));
}

static weir_status from_row(weir_source_reader *r, weir_value *values, weir_record *record,
                            int64_t *order, weir_error **error) {
    weir_fields *fields = &r->fields;
    weir_notation *notation = &fields->file->notation;
    *record = (weir_record){
        .struct_size = sizeof *record, .offset = r->now.rows++, .partition = (int32_t)r->file_at};
    r->now.total_line = 0;
    if (fields->fault)
        return reject_row(r,
                          fields->row.too_large ? WEIR_REASON_TOO_LARGE : WEIR_REASON_UNDECODABLE,
                          fields->fault_at, fields->fault, error);
    if (fields->rows.is_dump) return from_dump(r, record, order, error);
    if (r->source.relation->window != WEIR_WINDOW_NONE)
        return weir_files_fail(
            error, WEIR_INVALID,
            "%s has windowed keys, which only a dump holds, and %s is none. Leave "
            "out WINDOW_TYPE, or give it the output of kcat -J.",
            r->source.relation->name, fields->rows.input.name);
    WEIR_PASS(from_values(r, values, record, error));
    *order = record->timestamp_ms;
    if (*order > r->latest_ms) r->latest_ms = *order;
    if (looks_like_totals(&fields->rows)) r->now.total_line = fields->row.line;
    if (*notation->warning)
        weir_fields_warn(fields, "epoch unit", "%s:%" PRId64 ": %s", fields->rows.input.name,
                         fields->row.line, notation->warning);
    *notation->warning = '\0';
    return WEIR_OK;
}

/* ---- Files ---- */

static weir_status start_file(weir_source_reader *r, weir_error **error) {
    weir_fields *fields = &r->fields;
    if (!fields->file)
        WEIR_PASS(weir_fields_open(fields, &r->source.files[r->file_at], &r->options, error));
    WEIR_PASS(weir_fields_start(fields, error));
    r->now.started = true;
    weir_buf_clear(r->partition_times);
    return WEIR_OK;
}

static weir_status end_file(weir_source_reader *r, weir_error **error) {
    weir_fields *fields = &r->fields;
    const char *name = fields->rows.input.name;
    /* A misspelt timestamp column makes every row bad. */
    if (r->now.rows > r->now.undecodable_rows) weir_fields_review(fields);
    if (r->now.rows > 0 && r->now.bad_rows == r->now.rows)
        return weir_files_fail(error, WEIR_CORRUPT,
                               "every row of %s is bad (%" PRId64 " of %" PRId64
                               "). The first:\n%s",
                               name, r->now.rows, r->now.rows, r->now.faults[0]);
    for (int i = 0; i < BAD_ROWS_SHOWN && i < r->now.bad_rows && !fields->file->notation.is_live;
         i++)
        weir_fields_warn(fields, "bad row", "%s", r->now.faults[i]);
    if (r->now.rows == 0) weir_fields_warn(fields, "empty file", "%s has no rows.", name);
    if (fields->rows.input.guessed)
        weir_fields_warn(fields, "encoding",
                         "%s is not UTF-8, so it was read as Windows-1252. --encoding confirms "
                         "that, or names another.",
                         name);
    if (r->now.total_line && r->now.rows > 1)
        weir_fields_warn(
            fields, "totals row",
            "%s:%" PRId64
            ": the last row looks like totals, but was read as data. If it is none, remove it.",
            name, r->now.total_line);
    r->fetched_before += fields->rows.input.fetched;
    weir_fields_close(fields);
    r->now = (progress){0};
    r->file_at++;
    return WEIR_OK;
}

weir_status weir_source_reader_next(weir_source_reader *reader, weir_record *record, int64_t *order,
                                    weir_error **error) {
    enum { BAD_ROWS_PER_PAUSE = 1024 };
    while (reader->file_at < reader->source.file_count) {
        weir_value *values = NULL;
        if (!reader->now.started) WEIR_PASS(start_file(reader, error));
        WEIR_PASS(weir_fields_next(&reader->fields, &values, error));
        if (!reader->fields.row.text.data) {
            WEIR_PASS(end_file(reader, error));
            continue;
        }
        weir_status status = from_row(reader, values, record, order, error);
        if (status != WEIR_SKIP) return status;
        if (reader->now.bad_rows % BAD_ROWS_PER_PAUSE == 0)
            WEIR_PASS(reader->source.patience(reader->source.user, error));
    }
    record->topic = NULL;
    return WEIR_OK;
}
