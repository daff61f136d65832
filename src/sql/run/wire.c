#include "sql/run/wire.h"

#include "format/convert.h"
#include "format/spelling.h"

#include <stdlib.h>

/* ---- Deletes that are marked with a field ---- */

const weir_type *weir_sql_with_deleted(weir_pool *pool, const weir_sql_relation *source,
                                       const weir_type *columns, int *at) {
    size_t count = columns->field_count;
    *at = -1;
    if (!source->is_table) return columns;
    for (size_t i = 0; i < count; i++) {
        if (!weir_is_word(weir_bytes_text(columns->fields[i].name), WEIR_DELETED_FIELD)) continue;
        *at = (int)i;
        return columns;
    }
    weir_field *fields = WEIR_POOL_NEW(pool, weir_field, count + 1);
    if (!fields) return NULL;
    for (size_t i = 0; i < count; i++) fields[i] = columns->fields[i];
    fields[count] =
        (weir_field){.name = WEIR_DELETED_FIELD, .type = weir_type_of(WEIR_TYPE_BOOLEAN)};
    *at = (int)count;
    return weir_type_struct(pool, fields, count + 1);
}

bool weir_sql_is_deleted(const weir_type *columns, int at, const weir_value *values) {
    if (at < 0 || values[at].is_null) return false;
    int32_t kind = columns->fields[at].type->kind;
    int64_t truth = 0;
    if (kind == WEIR_TYPE_STRING) return weir_spell_boolean(values[at].bytes, &truth) && truth;
    return kind <= WEIR_TYPE_BIGINT && values[at].integer == 1;
}

/* ---- A converter's life ---- */

/* The topic of a declared source is written by others, so its messages are read with more care. */
static bool open_codecs(weir_sql_converter *c) {
    const weir_relation *r = c->relation;
    weir_encoding key = r->key;
    weir_encoding value = r->value;
    c->conventions.epoch = r->time_unit;
    c->read_columns = value.columns;
    c->deleted_column = -1;
    if (r->is_declared) {
        key.conventions = value.conventions = &c->conventions;
        value.key_columns = key.columns;
        c->read_columns =
            weir_sql_with_deleted(&c->pool, &r->info, value.columns, &c->deleted_column);
    }
    c->topic_key = weir_codec_new(&key);
    c->inner_key = weir_codec_new(&r->shape.key);
    c->value_reader = c->value = weir_codec_new(&value);
    if (!c->read_columns || !c->topic_key || !c->inner_key || !c->value) return false;
    if (c->read_columns == value.columns) return true;
    if (!weir_format_can_wrap(value.format) || value.bare) {
        c->deleted_column = -1; /* only an object can have a field that is not declared */
        return true;
    }
    value.columns = c->read_columns;
    value.wanted = NULL; /* a table keeps every column */
    c->value_reader = weir_codec_new(&value);
    return c->value_reader != NULL;
}

/* The columns of the key and of the headers are decoded into `row`. */
static bool locate_decoded(weir_sql_converter *c) {
    const weir_relation *r = c->relation;
    c->decoded = WEIR_POOL_NEW(&c->pool, const weir_value *, r->info.column_count);
    if (!c->decoded) return false;
    for (size_t i = 0; i < r->info.column_count; i++) c->decoded[i] = &c->row[i];
    const bool *wanted = c->value_reader == c->value ? r->value.wanted : NULL;
    for (size_t i = 0; i < r->value.columns->field_count; i++)
        c->decoded[r->value_columns[i]] =
            !wanted || wanted[i] ? &weir_codec_values(c->value_reader)[i] : NULL;
    c->decoded_row = weir_row_source_new(&c->pool, r->info.row_type, c->decoded);
    c->keeps_key = c->keys_alike && weir_codec_keeps_bytes(c->topic_key);
    return c->decoded_row != NULL;
}

weir_sql_converter *weir_sql_converter_new(const weir_sql_relation *relation) {
    weir_sql_converter *c = relation ? calloc(1, sizeof *c) : NULL;
    if (!c) return NULL;
    const weir_relation *r = c->relation = (const weir_relation *)relation;
    c->keys_alike = weir_keys_alike(&r->key, &r->shape.key);
    c->row = calloc(relation->column_count + 1, sizeof(weir_value));
    c->parts = calloc(relation->column_count + weir_key_size(&r->key) + 1, sizeof(weir_value));
    c->key_out = weir_buf_new();
    c->value_out = weir_buf_new();
    if (c->row && c->parts && c->key_out && c->value_out && open_codecs(c) && locate_decoded(c))
        return c;
    weir_sql_converter_free(c);
    return NULL;
}

void weir_sql_converter_free(weir_sql_converter *converter) {
    if (!converter) return;
    weir_codec_free(converter->topic_key);
    weir_codec_free(converter->inner_key);
    if (converter->value_reader != converter->value) weir_codec_free(converter->value_reader);
    weir_codec_free(converter->value);
    weir_pool_release(&converter->pool);
    free(converter->row);
    free(converter->parts);
    weir_buf_free(converter->key_out);
    weir_buf_free(converter->value_out);
    weir_pool_release(&converter->scratch.pool);
    weir_pool_release(&converter->scalars.pool);
    free(converter);
}

weir_conventions *weir_sql_conventions(weir_sql_converter *converter) {
    return &converter->conventions;
}

const weir_type *weir_sql_key_columns(const weir_sql_relation *source) {
    return ((const weir_relation *)source)->key.columns;
}

/* ---- Failures ---- */

/* For the failure that the converter's own scratch describes. */
static weir_status fail(weir_sql_converter *c, int32_t reason) {
    if (c->scratch.status == WEIR_NO_MEMORY) return WEIR_NO_MEMORY;
    c->reason = c->scratch.status == WEIR_TOO_LARGE ? WEIR_REASON_TOO_LARGE : reason;
    return WEIR_FAILED;
}

static weir_status fail_reading(weir_sql_converter *c, const weir_codec *codec, const char *side) {
    const weir_scratch *cause = weir_codec_scratch(codec);
    weir_scratch_fail(&c->scratch, "%s%s", side, cause->message);
    c->scratch.status = cause->status;
    return fail(c, WEIR_REASON_UNDECODABLE);
}

/* Passes on the status of a write to `out`. */
static weir_status wrote(weir_sql_converter *c, weir_status status, const weir_buf *out) {
    if (status != WEIR_FAILED) return status;
    weir_scratch_fail(&c->scratch, "%s", weir_buf_message(out));
    return fail(c, WEIR_REASON_TOO_LARGE);
}

int32_t weir_sql_converter_fault(const weir_sql_converter *converter, const char **detail) {
    if (detail) *detail = converter->scratch.message;
    return converter->reason;
}

weir_status weir_wire_report(const weir_sql_converter *converter, weir_status status,
                             weir_buf *out) {
    if (status != WEIR_FAILED) return status;
    return weir_buf_reject(out, converter->reason, converter->scratch.message);
}

/* ---- Time ---- */

weir_status weir_wire_time(weir_sql_converter *converter, weir_bytes row, int64_t *time_ms) {
    const weir_sql_relation *info = &converter->relation->info;
    weir_scratch_reset(&converter->scratch);
    weir_value value = weir_row_get(info->row_type, row, (size_t)info->timestamp_column);
    return weir_event_time_of_column(converter, &value, false, time_ms)
               ? WEIR_OK
               : fail(converter, WEIR_REASON_BAD_TIMESTAMP);
}

/* ---- Decoding ---- */

static const weir_value null = {.is_null = true};

/* Reads a key into `*parts`, and into the key columns of the row. */
static weir_status read_key(weir_sql_converter *c, weir_codec *codec, weir_bytes key,
                            weir_value **parts) {
    const weir_relation *r = c->relation;
    size_t count = weir_key_size(&r->key);
    *parts = NULL;
    if (count && !weir_codec_read(codec, key, parts)) return fail_reading(c, codec, "in the key: ");
    for (size_t i = 0; i < count; i++)
        if (r->key_columns[i] != SIZE_MAX)
            weir_value_copy(&c->row[r->key_columns[i]], *parts ? &(*parts)[i] : &null);
    return WEIR_OK;
}

static bool read_all_headers(weir_scratch *scratch, const weir_type *type, weir_bytes headers,
                             weir_value *out) {
    weir_values list = {0};
    weir_bytes name;
    weir_bytes value;
    while (weir_headers_next(&headers, &name, &value)) {
        if (!weir_utf8_valid(name))
            return weir_scratch_fail(scratch, "the name of a header is not valid UTF-8");
        weir_value pair[] = {weir_bytes_value(name), weir_bytes_value(value)};
        weir_value item;
        if (!weir_struct_make(scratch, type->item, pair, &item) ||
            !weir_values_add(scratch, &list, item))
            return false;
    }
    return weir_array_make(scratch, type, list.items, list.count, out);
}

static weir_value last_header(weir_bytes headers, const char *wanted) {
    weir_value found = weir_null_value();
    weir_bytes name;
    weir_bytes value;
    while (weir_headers_next(&headers, &name, &value))
        if (weir_bytes_equal(name, weir_bytes_text(wanted))) found = weir_bytes_value(value);
    return found;
}

static bool read_headers(weir_sql_converter *c, weir_bytes headers) {
    const weir_relation *r = c->relation;
    for (size_t i = 0; i < r->header_count; i++) {
        size_t column = r->headers[i].column;
        if (r->headers[i].name)
            c->row[column] = last_header(headers, r->headers[i].name);
        else if (!read_all_headers(&c->scratch, r->columns[column].type, headers, &c->row[column]))
            return false;
    }
    return true;
}

/* `time` is the value of the timestamp column. */
static inline weir_status take_time(weir_sql_converter *c, const weir_value *time,
                                    bool is_tombstone, weir_draft *out) {
    int64_t own_ms = out->timestamp_ms;
    if (!weir_event_time_of_column(c, time, is_tombstone, &out->timestamp_ms))
        return fail(c, WEIR_REASON_BAD_TIMESTAMP);
    /* Change data capture fills the columns that a delete lacks with zeros. */
    if (is_tombstone && out->timestamp_ms == 0) out->timestamp_ms = own_ms;
    return WEIR_OK;
}

static weir_status write_key(weir_sql_converter *c, const weir_value *key, weir_buf *out) {
    size_t count = weir_key_size(&c->relation->key);
    return wrote(c, weir_wire_write_key(c->inner_key, key, count, out), out);
}

static weir_status write_record(weir_sql_converter *c, const weir_value *key, const weir_value *row,
                                bool is_tombstone, weir_draft *out) {
    const weir_sql_relation *info = &c->relation->info;
    if (info->timestamp_column >= 0)
        WEIR_TRY(take_time(c, &row[info->timestamp_column], is_tombstone, out));
    WEIR_TRY(write_key(c, key, out->key));
    if (is_tombstone) return weir_buf_set_null(out->value);
    return wrote(c, weir_row_write(info->row_type, row, out->value), out->value);
}

/* A message without a value has only the columns of its key. */
static const weir_value *decoded_time(const weir_sql_converter *c, bool has_value) {
    int32_t at = c->relation->info.timestamp_column;
    bool is_known = has_value || c->relation->columns[at].role == WEIR_COLUMN_KEY;
    return is_known && c->decoded[at] ? c->decoded[at] : &null;
}

weir_status weir_wire_decode(weir_sql_converter *converter, const weir_record *message,
                             weir_draft *out) {
    weir_sql_converter *c = converter;
    const weir_relation *r = c->relation;
    weir_value *key = NULL;
    weir_value *values = NULL;
    weir_scratch_reset(&c->scratch);
    weir_status status = read_key(c, c->topic_key, message->key, &key);
    if (status != WEIR_OK) return status;
    if (!weir_codec_read(c->value_reader, message->value, &values))
        return fail_reading(c, c->value_reader, "");
    bool is_tombstone = !values || weir_sql_is_deleted(c->read_columns, c->deleted_column, values);
    if (!is_tombstone) weir_share_seen_fields(c);
    if ((r->info.timestamp_column < 0 || !values) && !weir_is_ordinary_time(out->timestamp_ms) &&
        !weir_event_time_of_message(c, &out->timestamp_ms))
        return fail(c, WEIR_REASON_BAD_TIMESTAMP);
    if (values && !read_headers(c, message->headers)) return fail(c, WEIR_REASON_UNDECODABLE);
    if (r->info.timestamp_column >= 0)
        WEIR_TRY(take_time(c, decoded_time(c, values != NULL), is_tombstone, out));
    WEIR_TRY(c->keeps_key && key ? weir_buf_add(out->key, message->key)
                                 : write_key(c, key, out->key));
    if (is_tombstone) return weir_buf_set_null(out->value);
    return wrote(c, weir_row_source_write(c->decoded_row, out->value), out->value);
}

/* ---- Encoding ---- */

static weir_status write_value(weir_sql_converter *c, weir_bytes row, weir_buf *out) {
    const weir_relation *r = c->relation;
    return wrote(
        c, weir_codec_encode_fields(c->value, r->info.row_type, r->value_columns, row, out), out);
}

static weir_status recode_key(weir_sql_converter *c, weir_codec *from, weir_bytes key,
                              weir_codec *to, weir_buf *out) {
    weir_value *parts = NULL;
    weir_scratch_reset(&c->scratch);
    weir_status status = read_key(c, from, key, &parts);
    if (status != WEIR_OK) return status;
    return wrote(c, weir_wire_write_key(to, parts, weir_key_size(&c->relation->key), out), out);
}

weir_status weir_wire_decode_key(weir_sql_converter *converter, weir_bytes key, weir_buf *out) {
    return recode_key(converter, converter->topic_key, key, converter->inner_key, out);
}

weir_status weir_wire_encode(weir_sql_converter *converter, const weir_record *record,
                             weir_buf *key, weir_buf *value) {
    weir_sql_converter *c = converter;
    weir_status status = c->keys_alike
                             ? weir_buf_borrow(key, &record->key)
                             : recode_key(c, c->inner_key, record->key, c->topic_key, key);
    return status == WEIR_OK ? write_value(c, record->value, value) : status;
}

/* ---- In the converter's own buffers ---- */

static weir_draft start_draft(weir_sql_converter *c, const weir_record *record) {
    weir_scratch_reset(&c->scratch);
    weir_buf_clear(c->key_out);
    weir_buf_clear(c->value_out);
    return (weir_draft){sizeof(weir_draft), c->key_out, c->value_out, NULL, record->timestamp_ms};
}

static weir_status take_draft(const weir_draft *draft, weir_status status, weir_record *record) {
    if (status != WEIR_OK) return status;
    record->key = weir_buf_bytes(draft->key);
    record->value = weir_buf_bytes(draft->value);
    record->timestamp_ms = draft->timestamp_ms;
    return WEIR_OK;
}

static weir_status take_decoded(const weir_sql_converter *c, const weir_draft *draft,
                                weir_status status, weir_record *record) {
    if (status == WEIR_OK) {
        record->topic = c->relation->info.driver_topic;
        record->flags |= WEIR_RECORD_DECODED;
    }
    return take_draft(draft, status, record);
}

/* The key columns of `row`; NULL if all of them are null. */
static const weir_value *key_of(weir_sql_converter *c, const weir_value *row) {
    const weir_relation *r = c->relation;
    bool is_null = true;
    for (size_t i = 0; i < weir_key_size(&r->key); i++) {
        c->parts[i] = r->key_columns[i] == SIZE_MAX ? weir_null_value() : row[r->key_columns[i]];
        is_null &= c->parts[i].is_null;
    }
    return is_null ? NULL : c->parts;
}

weir_status weir_wire_to_message(weir_sql_converter *converter, weir_record *record) {
    weir_draft draft = start_draft(converter, record);
    return take_draft(&draft, weir_wire_encode(converter, record, draft.key, draft.value), record);
}

weir_status weir_wire_message_of_row(weir_sql_converter *converter, weir_bytes row,
                                     weir_record *message) {
    weir_sql_converter *c = converter;
    weir_draft draft = start_draft(c, message);
    weir_row_unpack(c->relation->info.row_type, row, c->row);
    weir_status status = weir_wire_write_key(c->topic_key, key_of(c, c->row),
                                             weir_key_size(&c->relation->key), draft.key);
    status = status == WEIR_OK ? write_value(c, row, draft.value) : wrote(c, status, draft.key);
    return take_draft(&draft, status, message);
}

weir_status weir_sql_from_values(weir_sql_converter *converter, const weir_value *values,
                                 int32_t deleted, weir_record *record) {
    weir_draft draft = start_draft(converter, record);
    weir_status status =
        write_record(converter, key_of(converter, values), values, deleted, &draft);
    return take_decoded(converter, &draft, status, record);
}

weir_status weir_sql_from_row(weir_sql_converter *converter, const weir_bytes *row, int32_t deleted,
                              weir_record *record) {
    weir_row_unpack(converter->relation->info.row_type, *row, converter->row);
    return weir_sql_from_values(converter, converter->row, deleted, record);
}

static size_t window_size(int32_t window) {
    return window == WEIR_WINDOW_NONE ? 0 : window == WEIR_WINDOW_SESSION ? 16 : 8;
}

static int64_t load_big_endian(const uint8_t *at) {
    uint64_t number = 0;
    for (size_t i = 0; i < 8; i++) number = number << 8 | at[i];
    return (int64_t)number;
}

static bool take_window(weir_sql_converter *c, weir_record *record) {
    const weir_sql_relation *info = &c->relation->info;
    size_t size = window_size(info->window);
    if (!size || !record->key.data) return true;
    if (record->key.size < size)
        return weir_scratch_fail(&c->scratch, "the key is too short to end with a window");
    record->key.size -= size;
    const uint8_t *bounds = record->key.data + record->key.size;
    record->flags |= WEIR_RECORD_WINDOWED;
    record->window_start_ms = load_big_endian(bounds + size - 8);
    if (info->window == WEIR_WINDOW_SESSION)
        record->window_end_ms = load_big_endian(bounds);
    else if (__builtin_add_overflow(record->window_start_ms, info->window_ms,
                                    &record->window_end_ms))
        record->window_end_ms = INT64_MAX;
    return true;
}

weir_status weir_sql_from_message(weir_sql_converter *converter, weir_record *record) {
    weir_record decoded = *record;
    weir_draft draft = start_draft(converter, record);
    if (!take_window(converter, &decoded)) return fail(converter, WEIR_REASON_UNDECODABLE);
    weir_status status =
        take_decoded(converter, &draft, weir_wire_decode(converter, &decoded, &draft), &decoded);
    if (status == WEIR_OK) *record = decoded;
    return status;
}

weir_status weir_sql_to_values(weir_sql_converter *converter, const weir_record *record,
                               const weir_value **values) {
    weir_sql_converter *c = converter;
    *values = c->row;
    weir_row_unpack(c->relation->info.row_type, record->value, c->row);
    if (record->value.data) return WEIR_OK;
    weir_scratch_reset(&c->scratch);
    weir_record unwindowed = *record;
    if (!take_window(c, &unwindowed)) return fail(c, WEIR_REASON_UNDECODABLE);
    weir_value *parts = NULL;
    return read_key(c, c->inner_key, unwindowed.key, &parts);
}
