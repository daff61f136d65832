/* The merge by position. It treats each sender of a hop as Kafka Streams treats a partition. The
 * earliest head goes first, and only when the frontier of every empty lane has reached it. So
 * records come out of a hop in the order that one partition would have given. */
#ifndef WEIR_RUNTIME_MERGE_H
#define WEIR_RUNTIME_MERGE_H
#include "runtime/inlet.h"

typedef struct weir_merge {
    weir_lane **lanes;
    size_t lane_count;
    bool ignores_order; /* no result depends on it, so no lane waits for another */
    /* How far its heads may go before strays could be found ahead of them (X1 in router.h). A
     * table's record goes first on equal times, so it has a limit of its own. */
    int64_t limit_ms;
    int64_t table_limit_ms;
    bool is_limited;          /* the earliest head is waiting for that */
    const weir_lane *awaited; /* the empty lane that the earliest head is waiting for, or NULL */
} weir_merge;

void weir_merge_lift_limits(weir_merge *merge);
/* Holds back whatever belongs after a record of that lane's source at `time_ms`. */
void weir_merge_limit(weir_merge *merge, const weir_lane *lane, int64_t time_ms);

/* The lane to take from next; NULL if all are empty or the earliest must wait. */
weir_lane *weir_merge_choose(weir_merge *merge);
#endif
