/* A lane gives one source's records in batches, in the order in which they are to be processed. */
#ifndef WEIR_FILES_LANE_H
#define WEIR_FILES_LANE_H
#include "files/sorter.h"
#include "files/source.h"

enum { WEIR_LANE_BATCH = 128 };

typedef enum weir_lane_order {
    WEIR_LANE_AS_READ,
    WEIR_LANE_HOPEFUL, /* as read, until a record is out of order; then it starts over, SORTED */
    WEIR_LANE_SORTED
} weir_lane_order;

typedef struct weir_lane {
    weir_source_files source;
    weir_lane_order order;

    /* One reading, from weir_lane_start on. */
    weir_source_reader *reader;
    weir_sorter *sorter;
    weir_pool pool;
    size_t budget;
    int64_t sorted, taken; /* records put into the sorter, and taken out */
    int64_t last_order;
    bool ended;
    size_t at, count;
    int64_t orders[WEIR_LANE_BATCH];
    weir_record records[WEIR_LANE_BATCH];
} weir_lane;

weir_status weir_lane_start(weir_lane *lane, weir_driver *driver, size_t sort_budget,
                            weir_error **error);
void weir_lane_stop(weir_lane *lane);

/* Replaces the batch, which is empty only at the end. It may give WEIR_UNAVAILABLE and
 * WEIR_START_OVER. */
weir_status weir_lane_fill(weir_lane *lane, weir_error **error);
/* How far it has come, in bytes of its files. A lane that sorts counts half for reading them. */
double weir_lane_progress(const weir_lane *lane);
#endif
