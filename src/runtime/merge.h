/* The merge by time. It treats each sender of a hop as Kafka Streams treats a partition: the
 * earliest head goes first, and only when no empty lane can still bring an earlier record.
 *
 * A backfill thus comes out of a hop in the order that one partition would have given. Live
 * records do not wait for senders that have just said that they are drained; clocks do. */
#ifndef WEIR_RUNTIME_MERGE_H
#define WEIR_RUNTIME_MERGE_H
#include "runtime/inlet.h"

/* How long an input must have had nothing before it is quiet. */
enum { WEIR_QUIET_MS = 1000 };

typedef struct weir_merge {
    weir_lane **lanes;
    size_t lane_count;
    bool unordered; /* no lane waits for another */
} weir_merge;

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
