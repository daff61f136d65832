/* A lane gives one source's records in batches, in the order in which they are to be processed. */
#ifndef WEIR_FILES_SORTED_SOURCE_H
#define WEIR_FILES_SORTED_SOURCE_H
#include "files/sorter.h"
#include "files/source_reader.h"

enum { WEIR_SOURCE_BATCH = 128 };

typedef enum weir_sort_mode {
    WEIR_SORT_NEVER,
    WEIR_SORT_IF_NEEDED, /* as read, until a record is out of order; then it starts over, SORTED */
    WEIR_SORT_ALWAYS
} weir_sort_mode;

typedef struct weir_sorted_source {
    weir_source_files files;
    weir_sort_mode sort;

    /* One reading, from weir_sorted_source_start on. */
    weir_source_reader *reader;
    weir_sorter *sorter;
    weir_pool pool;
    size_t budget;
    int64_t sorted, taken; /* records put into the sorter, and taken out */
    int64_t last_order;
    bool ended;
    size_t at, count;
    int64_t orders[WEIR_SOURCE_BATCH];
    weir_record records[WEIR_SOURCE_BATCH];
} weir_sorted_source;

weir_status weir_sorted_source_start(weir_sorted_source *source, weir_driver *driver,
                                     size_t sort_budget, weir_error **error);
void weir_sorted_source_stop(weir_sorted_source *source);

/* Replaces the batch, which is empty only at the end. It may give WEIR_UNAVAILABLE and
 * WEIR_START_OVER. */
weir_status weir_sorted_source_fill(weir_sorted_source *source, weir_error **error);
/* How far it has come, in bytes of its files. A lane that sorts counts half for reading them. */
double weir_sorted_source_progress(const weir_sorted_source *source);
#endif
