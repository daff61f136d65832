/* Gives the records of one stream or table in batches, sorted by time. It takes them from a source
 * reader (source_reader.h), through a sort in memory if they are nearly in order (near_sorter.h),
 * or else through an external sort (sorter.h). merger.c merges several of these. */
#ifndef WEIR_FILES_SORTED_SOURCE_H
#define WEIR_FILES_SORTED_SOURCE_H
#include "files/near_sorter.h"
#include "files/sorter.h"
#include "files/source_reader.h"

enum { WEIR_SOURCE_BATCH = 128 };

typedef enum weir_sort_mode {
    WEIR_SORT_NEVER,
    /* Assume that the files are nearly sorted. At the first record that belongs before one that was
     * given out, change to WEIR_SORT_ALWAYS and return WEIR_START_OVER. */
    WEIR_SORT_IF_NEEDED,
    WEIR_SORT_ALWAYS
} weir_sort_mode;

typedef struct weir_sorted_source {
    weir_source_files files;
    weir_sort_mode sort;

    /* The rest describes one pass over the files, and weir_sorted_source_start resets it. */
    weir_source_reader *reader;
    weir_near_sorter *near_sorter;
    weir_sorter *sorter;
    weir_pool pool;
    size_t budget;
    int64_t sorted, taken; /* records put into the sorter, and taken out */
    int64_t last_order;    /* the greatest that was given out */
    bool has_read_all;     /* into the near sorter */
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
/* How far it has come, in bytes of its files. If it sorts, reading them counts as the first
 * half. */
double weir_sorted_source_progress(const weir_sorted_source *source);
#endif
