/* Reads the files of one stream or table, one after another, and turns their rows into decoded
 * records for a driver. It reports a row that cannot be read to the driver as rejected, so that the
 * ledger counts it, and goes on with the next. */
#ifndef WEIR_FILES_SOURCE_READER_H
#define WEIR_FILES_SOURCE_READER_H
#include "files/fields.h"

#include <weir/driver.h>
#include <weir/sql.h>

typedef struct weir_source_files {
    const weir_sql_relation *relation;
    weir_file *files;
    size_t file_count;
    weir_driver *driver; /* takes the rows that cannot be read */
    weir_log_fn log;
    weir_busy_fn on_busy;
    void *user;
    bool keeps_originals; /* as in files/original.h */
} weir_source_files;

typedef struct weir_source_reader weir_source_reader;

/* NULL when out of memory. */
weir_source_reader *weir_source_reader_new(const weir_source_files *source);
void weir_source_reader_free(weir_source_reader *reader);

/* Lends the next record until the next call; its `topic` is NULL after the last. `*order` is the
 * time to sort it by. That is its timestamp, except in a dump, where it is the latest timestamp so
 * far in its partition, so that a stable sort keeps each partition in order. It may return
 * WEIR_UNAVAILABLE and WEIR_START_OVER. */
weir_status weir_source_reader_next(weir_source_reader *reader, weir_record *record, int64_t *order,
                                    weir_error **error);
/* Whether records have times of their own. It is known once one has been read. */
bool weir_source_reader_is_timed(const weir_source_reader *reader);
/* Bytes taken from its files so far. */
int64_t weir_source_reader_fetched(const weir_source_reader *reader);
#endif
