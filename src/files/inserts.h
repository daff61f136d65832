/* The rows of INSERT ... VALUES, as one more input of a run on files. */
#ifndef WEIR_FILES_INSERTS_H
#define WEIR_FILES_INSERTS_H
#include "files/wording.h"

#include <weir/driver.h>
#include <weir/sql.h>

/* When a source's records go, among all the input. */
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

/* Lists the rows afresh, and rejects to `driver` those that have no usable time. Beside files they
 * are ordered as rows of files are; alone, as the script has them, but for LOAD='first'. */
weir_status weir_inserts_start(weir_inserts *inserts, const weir_sql *sql, bool beside_files,
                               weir_driver *driver, weir_error **error);
#endif
