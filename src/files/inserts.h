/* Turns the rows of a script's INSERT ... VALUES statements into records, which merger.c merges
 * with those from files. */
#ifndef WEIR_FILES_INSERTS_H
#define WEIR_FILES_INSERTS_H
#include "files/wording.h"

#include <weir/driver.h>
#include <weir/sql.h>

/* The merger pushes its input in three phases. First come sources with LOAD='first' and tables that
 * have no times, then all records that have times, in time order, and last streams that have no
 * times. */
typedef enum weir_merge_phase {
    WEIR_MERGE_FIRST,
    WEIR_MERGE_BY_TIME,
    WEIR_MERGE_LAST
} weir_merge_phase;

weir_merge_phase weir_merge_phase_of(const weir_sql_relation *source, bool is_timed);

typedef struct weir_inserted_row {
    weir_record record;
    weir_merge_phase phase;
    int64_t order_ms;
    bool wins_ties;
} weir_inserted_row;

typedef struct weir_inserts {
    weir_pool pool; /* the caller releases it */
    bool beside_files;
    weir_inserted_row *rows;
    size_t at, count;
} weir_inserts;

/* Makes the list of rows anew, and rejects through `driver` those that have no usable time. If the
 * run also reads files, the rows are ordered by time like the files' rows. If not, they keep the
 * script's order, except that sources with LOAD='first' go first. */
weir_status weir_inserts_start(weir_inserts *inserts, const weir_sql *sql, bool beside_files,
                               weir_driver *driver, weir_error **error);
#endif
