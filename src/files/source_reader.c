#include "files/source_reader.h"

#include "files/dump.h"
#include "files/original.h"
#include "format/epoch.h"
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
    int64_t foreign_rows;   /* of a dump: those of other topics, which `rows` leaves out */
    char faults[BAD_ROWS_SHOWN][DETAIL_SIZE];
} progress;

struct weir_source_reader {
    weir_source_files source;
    weir_fields_options options;
    weir_pool pool;
    weir_sql_converter *converter;
    int deleted_column; /* or -1 */
    bool has_timed_dump;

    size_t file_at;
    int64_t fetched_before;
    weir_fields fields;
    progress now;
    int64_t latest_ms;
    weir_buf headers;
    weir_buf original, with_original;
    weir_buf partition_times; /* of a dump: an int64_t for each */
};

/* The columns that a row file holds: those declared, and for a table the mark of a delete. */
static bool plan_columns(weir_source_reader *r) {
    const weir_sql_relation *relation = r->source.relation;
    size_t count = relation->column_count;
    const weir_type *type =
        weir_sql_with_deleted(&r->pool, relation, relation->row_type, &r->deleted_column);
    bool *wanted = WEIR_POOL_NEW(&r->pool, bool, count + 1);
    if (!type || !wanted) return false;
    for (size_t i = 0; i <= count; i++) wanted[i] = i == count || relation->columns[i]->is_used;
    r->options = (weir_fields_options){
        relation->row_type, type,          wanted, weir_sql_key_columns(relation), r->source.log,
        r->source.on_busy,  r->source.user};
    return true;
}

/* The user's flags describe files and TIMESTAMP_UNIT describes topics. This applies each to the
 * other, so that dumps and files of rows are read alike. */
static void share_conventions(weir_source_reader *r) {
    weir_conventions *declared = weir_sql_conventions(r->converter);
    for (size_t i = 0; i < r->source.file_count; i++) {
        weir_conventions *given = &r->source.files[i].notation.dialect.conventions;
        if (!given->epoch) given->epoch = declared->epoch;
        *declared = *given;
    }
}

weir_source_reader *weir_source_reader_new(const weir_source_files *source) {
    weir_source_reader *r = calloc(1, sizeof *r);
    if (!r) return NULL;
    r->source = *source;
    r->converter = weir_sql_converter_new(source->relation);
    if (r->converter && plan_columns(r)) {
        share_conventions(r);
        return r;
    }
    weir_source_reader_free(r);
    return NULL;
}

void weir_source_reader_free(weir_source_reader *reader) {
    if (!reader) return;
    weir_fields_close(&reader->fields);
    weir_sql_converter_free(reader->converter);
    weir_buf_release(&reader->headers);
    weir_buf_release(&reader->original);
    weir_buf_release(&reader->with_original);
    weir_buf_release(&reader->partition_times);
    weir_pool_release(&reader->pool);
    free(reader);
}

bool weir_source_reader_is_timed(const weir_source_reader *reader) {
    const weir_sql_relation *relation = reader->source.relation;
    return relation->time == WEIR_TIME_RECORD &&
           (relation->timestamp_column >= 0 || reader->has_timed_dump);
}

int64_t weir_source_reader_fetched(const weir_source_reader *reader) {
    return reader->fetched_before + reader->fields.rows.input.fetched;
}

static weir_status attach_original(weir_source_reader *r, weir_record *record, weir_error **error) {
    if (!r->source.keeps_originals) return WEIR_OK;
    const weir_fields *fields = &r->fields;
    weir_original original = {weir_bytes_text(fields->rows.input.name), fields->row.line,
                              fields->row.text};
    weir_status status =
        weir_original_attach(&original, &r->original, &r->with_original, &record->headers);
    return status == WEIR_OK ? status : weir_fail_memory(error);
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
    WEIR_TRY(attach_original(r, record, error));
    WEIR_TRY(weir_driver_reject(r->source.driver, record, reason, detail, error));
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

/* Refuses a BIGINT time such as 20260304, which is a date rather than milliseconds. Only a file's
 * first row is checked, because among many small times some look like dates by chance. */
static weir_status check_first_time(weir_source_reader *r, const weir_value *values,
                                    weir_error **error) {
    const weir_fields *fields = &r->fields;
    int32_t time_at = r->source.relation->timestamp_column;
    if (time_at < 0 || fields->options.type->fields[time_at].type->kind != WEIR_TYPE_BIGINT ||
        values[time_at].is_null || weir_sql_conventions(r->converter)->epoch ||
        !weir_spells_date(values[time_at].integer))
        return WEIR_OK;
    return weir_fail(
        error, WEIR_FAILED,
        "%s: the time %" PRId64 " looks like a date, not epoch millis. Declare a STRING with a "
        "TIMESTAMP_FORMAT, or confirm it with --epoch millis.",
        weir_rows_place(&fields->rows, &fields->row, weir_fields_offset(fields, (size_t)time_at))
            .text,
        values[time_at].integer);
}

static weir_status from_values(weir_source_reader *r, const weir_value *values, weir_record *record,
                               weir_error **error) {
    int32_t time_at = r->source.relation->timestamp_column;
    bool deleted = weir_sql_is_deleted(r->options.type, r->deleted_column, values);
    if (r->now.rows == r->now.bad_rows + 1) WEIR_TRY(check_first_time(r, values, error));
    /* A delete keeps its own time, if it has one; else it follows every row before it. */
    record->timestamp_ms = r->latest_ms;
    weir_status status = weir_sql_from_values(r->converter, values, deleted, record);
    if (status == WEIR_OK) return WEIR_OK;
    if (status == WEIR_NO_MEMORY) return weir_fail_memory(error);
    const char *cause = NULL;
    int32_t reason = weir_sql_converter_fault(r->converter, &cause);
    bool blames_time = reason == WEIR_REASON_BAD_TIMESTAMP && time_at >= 0;
    return reject_row(r, reason, blames_time ? weir_fields_offset(&r->fields, (size_t)time_at) : 0,
                      cause, error);
}

static weir_status order_in_partition(weir_source_reader *r, const weir_record *record,
                                      int64_t *order, weir_error **error) {
    size_t at = (size_t)record->partition % DUMP_PARTITION_LIMIT * sizeof *order;
    size_t size = weir_buf_size(&r->partition_times);
    uint8_t *times = weir_buf_resize(&r->partition_times, at < size ? size : at + sizeof *order);
    if (!times) return weir_fail_memory(error);
    if (at >= size) memset(times + size, 0, at + sizeof *order - size);
    memcpy(order, times + at, sizeof *order);
    if (record->timestamp_ms > *order) *order = record->timestamp_ms;
    memcpy(times + at, order, sizeof *order);
    return WEIR_OK;
}

/* A dump of one topic may stand for any source. Of a dump of several, a source reads only its own
 * topic, and this gives WEIR_SKIP for the records of the others. */
static weir_status check_topic(weir_source_reader *r, weir_bytes topic, weir_error **error) {
    progress *now = &r->now;
    weir_file *file = r->fields.file;
    const char *own = r->source.relation->topic;
    if (topic.size == 0 || topic.size >= TOPIC_SIZE) return WEIR_OK;
    if (!*now->topic) memcpy(now->topic, topic.data, topic.size);
    if (!file->mixes_topics && !weir_bytes_equal(topic, weir_bytes_text(now->topic))) {
        file->mixes_topics = true;
        bool has_read_others = !weir_is_word(weir_bytes_text(now->topic), own);
        if (has_read_others && !file->notation.is_live) return WEIR_START_OVER;
        if (has_read_others)
            return weir_fail(error, WEIR_FAILED,
                             "%s:%" PRId64 ": the dump holds the topics '%s' and '%s', and "
                             "%s has read the first. Give it only its own topic, '%s'.",
                             r->fields.rows.input.name, r->fields.row.line,
                             weir_excerpt(weir_bytes_text(now->topic)).text,
                             weir_excerpt(topic).text, r->source.relation->name, own);
    }
    if (!file->mixes_topics || weir_is_word(topic, own)) return WEIR_OK;
    now->rows--;
    now->foreign_rows++;
    return WEIR_SKIP;
}

static weir_status from_dump(weir_source_reader *r, weir_record *record, int64_t *order,
                             weir_error **error) {
    weir_scratch *scratch = &r->fields.scratch;
    weir_dump_notes notes;
    weir_scratch_reset(scratch);
    if (!weir_dump_read(r->fields.rows.kind, r->fields.row.text, scratch, &r->headers, record,
                        &notes)) {
        if (scratch->status == WEIR_NO_MEMORY) return weir_fail_memory(error);
        return reject_row(r, WEIR_REASON_UNDECODABLE, notes.failed_at, scratch->message, error);
    }
    WEIR_TRY(check_topic(r, notes.topic, error));
    if (notes.lacks_time) record->timestamp_ms = 0;
    if (!notes.lacks_time) r->has_timed_dump = true;
    weir_status status = weir_sql_from_message(r->converter, record);
    if (status == WEIR_OK && !notes.lacks_partition)
        return order_in_partition(r, record, order, error);
    if (status == WEIR_OK) {
        /* Its partitions cannot be told apart, so it is ordered as a file of rows is. */
        if (notes.lacks_time && !record->value.data) record->timestamp_ms = r->latest_ms;
        *order = record->timestamp_ms;
        if (*order > r->latest_ms) r->latest_ms = *order;
        return WEIR_OK;
    }
    if (status == WEIR_NO_MEMORY) return weir_fail_memory(error);
    const char *cause = NULL;
    int32_t reason = weir_sql_converter_fault(r->converter, &cause);
    return reject(r, record, reason, 0, cause, error);
}

static weir_status from_row(weir_source_reader *r, weir_value *values, weir_record *record,
                            int64_t *order, weir_error **error) {
    weir_fields *fields = &r->fields;
    *record = (weir_record){
        .struct_size = sizeof *record, .offset = r->now.rows++, .partition = (int32_t)r->file_at};
    if (fields->fault)
        return reject_row(r,
                          fields->row.too_large ? WEIR_REASON_TOO_LARGE : WEIR_REASON_UNDECODABLE,
                          fields->fault_at, fields->fault, error);
    if (fields->rows.is_dump) return from_dump(r, record, order, error);
    if (r->source.relation->window != WEIR_WINDOW_NONE)
        return weir_fail(error, WEIR_INVALID,
                         "%s has windowed keys, which only a dump holds, and %s is none. Leave "
                         "out WINDOW_TYPE, or give it the output of kcat -J.",
                         r->source.relation->name, fields->rows.input.name);
    WEIR_TRY(from_values(r, values, record, error));
    *order = record->timestamp_ms;
    if (*order > r->latest_ms) r->latest_ms = *order;
    return WEIR_OK;
}

/* ---- Files ---- */

static weir_status start_file(weir_source_reader *r, weir_error **error) {
    weir_fields *fields = &r->fields;
    if (!fields->file)
        WEIR_TRY(weir_fields_open(fields, &r->source.files[r->file_at], &r->options, error));
    WEIR_TRY(weir_fields_start(fields, error));
    r->now.started = true;
    weir_buf_clear(&r->partition_times);
    return WEIR_OK;
}

static weir_status end_file(weir_source_reader *r, weir_error **error) {
    weir_fields *fields = &r->fields;
    const char *name = fields->rows.input.name;
    /* A misspelt timestamp column makes every row bad. */
    if (r->now.rows > r->now.undecodable_rows) weir_fields_review(fields);
    if (r->now.rows == 0 && r->now.foreign_rows > 0)
        return weir_fail(error, WEIR_NOT_FOUND,
                         "%s is a dump of several topics, such as '%s', but none is '%s', "
                         "which %s reads. Correct its KAFKA_TOPIC, or dump only one topic.",
                         name, weir_excerpt(weir_bytes_text(r->now.topic)).text,
                         r->source.relation->topic, r->source.relation->name);
    if (r->now.rows > 0 && r->now.bad_rows == r->now.rows)
        return weir_fail(error, WEIR_CORRUPT,
                         "every row of %s is bad (%" PRId64 " of %" PRId64 "). The first:\n%s",
                         name, r->now.rows, r->now.rows, r->now.faults[0]);
    for (int i = 0; i < BAD_ROWS_SHOWN && i < r->now.bad_rows && !fields->file->notation.is_live;
         i++)
        weir_fields_warn(fields, "bad row", "%s", r->now.faults[i]);
    if (r->now.rows == 0) weir_fields_warn(fields, "empty file", "%s has no rows.", name);
    if (fields->rows.is_dump && r->file_at + 1 == r->source.file_count)
        weir_sql_missing_fields(r->source.relation, weir_fields_warn_of_missing, fields);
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
        if (!reader->now.started) WEIR_TRY(start_file(reader, error));
        WEIR_TRY(weir_fields_next(&reader->fields, &values, error));
        if (!reader->fields.row.text.data) {
            WEIR_TRY(end_file(reader, error));
            continue;
        }
        weir_status status = from_row(reader, values, record, order, error);
        if (status == WEIR_OK) return attach_original(reader, record, error);
        if (status != WEIR_SKIP) return status;
        if ((reader->now.bad_rows + reader->now.foreign_rows) % BAD_ROWS_PER_PAUSE == 0)
            WEIR_TRY(reader->source.on_busy(reader->source.user, error));
    }
    record->topic = NULL;
    return WEIR_OK;
}
