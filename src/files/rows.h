/* Cuts a file into the text of its rows, whether it is CSV, JSON Lines, a JSON array or a dump, and
 * keeps track of line numbers for messages. It never blocks: on standard input any call may return
 * WEIR_UNAVAILABLE, and the caller makes it again later. */
#ifndef WEIR_FILES_ROWS_H
#define WEIR_FILES_ROWS_H
#include "files/input.h"
#include "files/sniff.h"

/* One row, lent until the next. Blank rows are passed over. */
typedef struct weir_raw_row {
    weir_bytes text;   /* no data at the end of the file */
    int64_t line;      /* from 1 */
    int64_t column;    /* of its first byte, from 0 */
    const char *fault; /* why it is no row, or NULL */
    size_t fault_at;
    bool too_large; /* then `text` is only its start */
} weir_raw_row;

typedef struct weir_rows {
    weir_input input;
    weir_file_sample hints; /* the caller may set `columns`, `kind` and `delimiter` */
    weir_file_kind kind;
    bool is_dump; /* known from the first JSON object on */
    bool saw_object;
    weir_csv *csv; /* holds the cells of the last row of a CSV file */

    /* Of a CSV file. */
    weir_bytes *names;
    size_t name_count;
    size_t width; /* up to the last name that is not empty */
    int64_t header_line;
    weir_bytes header_text;
    bool windows_lines; /* the header ends in CRLF or CR */
    bool quotes_all;    /* the header has quotes that it does not need, so "" means nothing more */

    weir_scratch scratch;
    int64_t line;
    int64_t column;
    bool after_return;  /* a line feed that comes next ends no further line */
    bool skipping_line; /* of a row that was too large */
    bool in_array;
} weir_rows;

weir_status weir_rows_open(weir_rows *rows, const weir_input_options *options, weir_error **error);
/* Accepts zeroed rows, and rows that failed to open. */
void weir_rows_close(weir_rows *rows);

/* Sets `kind`, and reads the header if there is one. It comes before the first row. */
weir_status weir_rows_start(weir_rows *rows, weir_error **error);
weir_status weir_rows_next(weir_rows *rows, weir_raw_row *row, weir_error **error);

/* "orders.csv:12:7" for the byte `offset` of `row`, with the column in characters from 1. */
typedef struct weir_file_place {
    char text[320];
} weir_file_place;
weir_file_place weir_rows_place(const weir_rows *rows, const weir_raw_row *row, size_t offset);
#endif
