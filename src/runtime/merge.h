/* The merge by time. It treats each sender of a hop as Kafka Streams treats a partition: the
 * earliest head goes first, and only when no empty lane can still bring an earlier record.
 *
 * A backfill thus comes out of a hop in the order that one partition would have given. Live
 * records do not wait for senders that have just said that they are drained; clocks do. */
#ifndef WEIR_RUNTIME_MERGE_H
#define WEIR_RUNTIME_MERGE_H
#include "runtime/inlet.h"

typedef struct weir_merge {
    weir_lane **lanes;
    size_t lane_count;
    bool unordered; /* no lane waits for another */
    /* How far its heads may go before strays could be found ahead of them (X1 in router.h). A
     * table's record goes first on equal times, so it has a limit of its own. */
    int64_t limit_ms;
    int64_t table_limit_ms;
    bool is_limited;    /* the earliest head is waiting for that */
    int64_t awaited_ms; /* a head that existed by then has waited for another worker's router */
} weir_merge;

void weir_merge_lift_limits(weir_merge *merge);
/* Holds back whatever belongs after a record of that lane's source at `time_ms`. */
void weir_merge_limit(weir_merge *merge, const weir_lane *lane, int64_t time_ms);

/* The lane to take from next; NULL if all are empty or the earliest must wait. */
weir_lane *weir_merge_choose(weir_merge *merge);

typedef struct weir_standing {
    int64_t frontier_ms; /* nothing earlier is queued or expected; WEIR_END_OF_TIME if nothing is */
    int64_t latest_ms;   /* the furthest that any sender has come */
    int64_t drained_ms;  /* as in weir_hop_report */
    bool quiet;
} weir_standing;

weir_standing weir_merge_standing(const weir_merge *merge, int64_t wall_ms);
/* The time up to which every table is read; WEIR_END_OF_TIME if each is read to its end. */
int64_t weir_merge_tables_read(const weir_merge *merge);
#endif
