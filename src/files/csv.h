/* Splits CSV into cells, one row at a time, and quotes cells for writing. It follows RFC 4180, but
 * allows any line end, any one-byte delimiter, and spaces around cells. Splitting does not change
 * the text, so a row that was incomplete can be split again when more text has come. */
#ifndef WEIR_FILES_CSV_H
#define WEIR_FILES_CSV_H
#include "files/wording.h"

enum { WEIR_CELL_LIMIT = 16384 }; /* in one row */

typedef struct weir_cell {
    const uint8_t *data; /* without the quotes around it */
    uint32_t size;
    bool quoted;
    bool escaped; /* it holds doubled quotes or carriage returns */
} weir_cell;

typedef enum weir_csv_result {
    WEIR_CSV_ROW,
    WEIR_CSV_MORE, /* the text ends inside the row */
    WEIR_CSV_OPEN_QUOTE,
    WEIR_CSV_AFTER_QUOTE, /* text follows a closing quote */
    WEIR_CSV_TOO_WIDE
} weir_csv_result;

typedef struct weir_csv {
    uint8_t delimiter;
    bool stops[256];
    /* What the last split found. */
    const uint8_t *end;   /* of the row, before its line end */
    const uint8_t *fault; /* where a bad row went wrong */
    int64_t inner_lines;  /* line breaks inside quotes */
    size_t count;
    weir_cell cells[WEIR_CELL_LIMIT];
} weir_csv;

void weir_csv_use(weir_csv *csv, uint8_t delimiter);
/* Splits the row that starts `text`. A line feed lies just past `text`; `ended` if it is all. */
weir_csv_result weir_csv_split(weir_csv *csv, weir_bytes text, bool ended);

/* The cell's content, trimmed unless it is quoted. With `windows_lines`, CRLF and CR become LF.
 * The data is NULL when out of memory. */
weir_bytes weir_csv_text(const weir_cell *cell, bool windows_lines, weir_scratch *scratch);
/* How many cells there are up to the last that is not blank. */
size_t weir_csv_width(const weir_csv *csv);

/* True if the text would not read back the same without quotes. */
bool weir_csv_needs_quotes(weir_bytes text, uint8_t delimiter);
/* Adds one cell, and with `guard`, an apostrophe before text that a spreadsheet would run. */
void weir_csv_put(weir_text *out, weir_bytes text, uint8_t delimiter, bool guard);
#endif
