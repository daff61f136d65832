/* Reads the rows of one file as values of the declared columns. It takes each row's text from
 * rows.h, matches a CSV header or JSON members to the columns, and parses the values through
 * notation.h. If a value is ambiguous, it scans the whole file for evidence and then tries the row
 * again. */
#ifndef WEIR_FILES_FIELDS_H
#define WEIR_FILES_FIELDS_H
#include "files/file.h"
#include "format/codec.h"

/* A status that reading may give. Something has come to light, such as a row out of order, that
 * makes the records read so far wrong. The caller discards its results and reads from the start,
 * and the file's weir_file remembers what was learnt. */
#define WEIR_START_OVER (-101)

typedef struct weir_fields_options {
    const weir_type *declared; /* a STRUCT of the columns that the file must have */
    const weir_type *type;     /* the same, perhaps followed by columns that it may lack */
    const bool *wanted;        /* per column of `type`; the others are checked, but may be null */
    const weir_type *keys;     /* the declared columns that are keys */
    weir_log_fn log;
    weir_busy_fn on_busy;
    void *user;
} weir_fields_options;

typedef struct weir_fields {
    weir_fields_options options;
    weir_file *file;
    weir_rows rows;
    int descriptor;
    weir_scratch scratch; /* for one row */
    weir_codec *codec;    /* JSON */
    int32_t *cell_of;     /* CSV: each column's place in a row, or -1 */
    weir_value *values;

    /* The last row. */
    weir_raw_row row;
    const char *fault; /* why it has no values, or NULL */
    size_t fault_at;
} weir_fields;

weir_status weir_fields_open(weir_fields *fields, weir_file *file,
                             const weir_fields_options *options, weir_error **error);
/* Accepts fields that failed to open. */
void weir_fields_close(weir_fields *fields);

/* Finds the layout, and matches a header to the columns. This and the next may give
 * WEIR_UNAVAILABLE, as in rows.h. */
weir_status weir_fields_start(weir_fields *fields, weir_error **error);
/* Reads the next row into `row`. If that is the end of the file or a record of a dump, it does no
 * more. Otherwise it lends the row's `*values`, or sets `fault` if they cannot be read. */
weir_status weir_fields_next(weir_fields *fields, weir_value **values, weir_error **error);
/* Where the last row has a column, as an offset in its text. */
size_t weir_fields_offset(const weir_fields *fields, size_t column);
/* A weir_missing_fn whose `user` is the fields. */
void weir_fields_warn_of_missing(void *user, const char *name, const char *hint);
/* Warns of columns that no JSON row had. */
void weir_fields_review(weir_fields *fields);
void weir_fields_warn(const weir_fields *fields, const char *event, const char *format, ...)
    WEIR_PRINTF(3);
#endif
