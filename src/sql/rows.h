/* The part of weir_sql_converter that is not public. The file readers and writers use it to pass
 * packed rows and values straight to and from a plan, without encoding them in a topic's format. */
#ifndef WEIR_SQL_ROWS_H
#define WEIR_SQL_ROWS_H
#include "format/seen_fields.h"
#include "format/value_read.h"

#include <weir/sql.h>

/* Debezium marks a delete with this field, and so does Weir in files. */
#define WEIR_DELETED_FIELD "__deleted"

/* On files a record may carry the row that it was read from, as its first header. */
#define WEIR_ORIGINAL_HEADER "weir.original"

/* Takes that header off `*headers`, and gives its value; null if they start with another. */
static inline weir_bytes weir_take_original_header(weir_bytes *headers) {
    weir_bytes rest = *headers;
    weir_bytes name;
    weir_bytes value;
    if (!weir_headers_next(&rest, &name, &value) ||
        !weir_bytes_equal(name, weir_bytes_text(WEIR_ORIGINAL_HEADER)))
        return WEIR_NULL;
    *headers = rest;
    return value;
}

/* A table's input may mark a delete with WEIR_DELETED_FIELD, even if the script does not declare
 * it. This returns `columns`, which are some or all of the source's, with a BOOLEAN for that field
 * added if they lack it. `*at` is its index, or -1 for a stream. NULL when out of memory. */
const weir_type *weir_sql_with_deleted(weir_pool *pool, const weir_sql_relation *source,
                                       const weir_type *columns, int *at);
/* Whether such a row is a delete. */
bool weir_sql_is_deleted(const weir_type *columns, int at, const weir_value *values);

/* A STRUCT of a source's key columns. */
const weir_type *weir_sql_key_columns(const weir_sql_relation *source);
/* How the converter reads values: at first, by its source's TIMESTAMP_UNIT alone. The caller may
 * edit this before the first record. */
weir_conventions *weir_sql_conventions(weir_sql_converter *converter);
/* Reports the source's columns that no message so far has had. */
void weir_sql_missing_fields(const weir_sql_relation *source, weir_missing_fn report, void *user);

/* The packed row of `insert->into->row_type`. */
const weir_bytes *weir_sql_insert_row(const weir_sql_insert *insert);

/* Makes a source's WEIR_RECORD_DECODED record from a packed row of its `row_type`: sets topic,
 * key, value and that flag, and the timestamp if a column gives one. A row that is `deleted`
 * needs only its key columns. WEIR_FAILED means that the row is to be rejected. */
weir_status weir_sql_from_row(weir_sql_converter *converter, const weir_bytes *row, int32_t deleted,
                              weir_record *record);
/* The same, from one value per column. */
weir_status weir_sql_from_values(weir_sql_converter *converter, const weir_value *values,
                                 int32_t deleted, weir_record *record);
/* The same, in place, for a record as it is on the source's topic. A failure changes nothing. */
weir_status weir_sql_from_message(weir_sql_converter *converter, weir_record *record);
/* One value per column of a record that a driver gave out, in a plan for rows. For a null value,
 * only its key columns are set. */
weir_status weir_sql_to_values(weir_sql_converter *converter, const weir_record *record,
                               const weir_value **values);
/* After WEIR_FAILED: the WEIR_REASON_, and the detail in `*detail`. */
int32_t weir_sql_converter_fault(const weir_sql_converter *converter, const char **detail);
#endif
