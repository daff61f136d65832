/* Writes one result of a script to an output, as JSON Lines, CSV or TSV. A stream's records are
 * written as they come. For a table it writes either every update, or only the final rows, which it
 * keeps in a weir_latest until the input ends. */
#ifndef WEIR_FILES_WRITER_H
#define WEIR_FILES_WRITER_H
#include "files/output.h"

#include <weir/sql.h>

/* The writer borrows everything here. */
typedef struct weir_writer_options {
    const weir_sql_relation *result; /* of a plan for rows */
    weir_output *output;
    uint8_t delimiter;   /* 0 for JSON Lines */
    bool changes;        /* of a table: every update, not the final rows */
    bool raw_csv;        /* leave text that looks like a formula as it is */
    weir_budget *budget; /* which final rows share with state; it must outlast the writer */
    size_t memory_bytes; /* the part of it that final rows can count on */
} weir_writer_options;

typedef struct weir_writer weir_writer;

/* The delimiter that a file's name asks for, or 0. */
uint8_t weir_delimiter_for(const char *path);

weir_status weir_writer_new(const weir_writer_options *options, weir_writer **writer,
                            weir_error **error);
void weir_writer_free(weir_writer *writer);

weir_status weir_writer_put(weir_writer *writer, const weir_record *record, weir_error **error);
/* Writes a table's final rows. */
weir_status weir_writer_finish(weir_writer *writer, weir_error **error);
int64_t weir_writer_rows(const weir_writer *writer);
/* Whether it has written all that a LIMIT allows. */
bool weir_writer_is_full(const weir_writer *writer);
#endif
