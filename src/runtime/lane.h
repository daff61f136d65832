/* A lane: a queue of records that keep their order. A source partition has one for each source
 * step that reads it, and a hop partition has one for each sender.
 *   L1. Records are queued in frames: a fetched batch, or a block.
 *   L2. Beyond the slot's share of memory, frames wait in scratch state. Nothing in a lane is
 *       durable: the cursor stays at the oldest record not yet taken, so it is fetched again. */
#ifndef WEIR_RUNTIME_LANE_H
#define WEIR_RUNTIME_LANE_H
#include "base/block.h"
#include "operators/future.h"
#include "operators/source.h"
#include "runtime/confirmation.h"

/* What the lanes of one slot share. */
typedef struct weir_queues {
    weir_kv_pool *pool;
    const weir_origins *origins;
    int32_t partition;
    size_t limit_bytes;
    size_t held_bytes;
    size_t spare_bytes; /* the most room that an empty lane keeps */
    weir_state *spill;  /* opened on first use */
    int64_t lane_count;
} weir_queues;

typedef struct weir_frame {
    int64_t offset;  /* of a block */
    int64_t seen_ms; /* the wall time at which it was fetched */
    size_t size;
} weir_frame;

/* A sender's frontier, which holds once its blocks below `offset` are queued. */
typedef struct weir_lane_report {
    weir_frontier frontier;
    int64_t offset;
} weir_lane_report;

/* What a source's lane is read for. The numbers are stored. */
typedef enum weir_lane_use {
    WEIR_LANE_STREAM,
    WEIR_LANE_TABLE,
    WEIR_LANE_STORED_TABLE
} weir_lane_use;

typedef struct weir_lane {
    bool has_head;
    bool is_hop; /* it is fed by blocks: those of a hop, or of the strays topic */
    bool feeds_table;
    bool loading;     /* a table that is read first, and has not reached its end */
    bool is_listed;   /* for a driver's list of lanes with records */
    int64_t time_ms;  /* the head's position */
    int64_t clock_ms; /* of a hop's head */
    weir_arrival head;
    weir_frame frame;   /* the head's */
    int64_t queued_ms;  /* the latest position that it has queued; see weir_task_add_requests */
    int64_t drained_ms; /* the latest wall time at which it had given all that there was; or 0 */

    /* The frontier of a hop's lane. */
    weir_frontier frontier;      /* the sender's, after all the records that are queued */
    int64_t queued_below;        /* one past the offset of its latest block */
    weir_lane_report reports[2]; /* those that do not hold yet, oldest first */
    size_t report_count;
    /* The frontier of a source's lane. */
    int64_t taken_ms;  /* the position of the last record that it gave, rejects apart */
    int64_t latest_ms; /* the latest position that it has ever queued */
    weir_confirmation confirmation;

    /* All before this is taken: a source's offset, or a block's and a count of its records. */
    int64_t offset;
    int64_t index;
    int64_t present_below; /* of a source: one past its last record that was not ahead of the wall
                              clock */
    int64_t latest_row_ms; /* of a table's source: the latest time that a row's content has given */
    bool lowers_deletes;   /* its last tombstone was written later than the next row's time */
    weir_lane_use use;
    weir_lane_use past_use; /* at its last commit; a new lane counts as a stream's */

    /* Of a source whose keys have homes: the router that feeds it, or whose strays it takes. */
    struct weir_router *router;
    int32_t sender; /* of a hop's or a router's blocks */

    struct weir_inlet *inlet;
    struct weir_task *task;
    struct weir_merge *merge;
    struct weir_entrance *entrance;
    weir_step *step; /* a source, or a hop's exit */

    weir_queues *queues;
    int64_t id;
    weir_buf bytes;
    size_t head_at, head_end, frame_end;
    bool in_frame;
    int64_t spill_first, spill_next;
    size_t stowed_bytes; /* moved from `bytes` to scratch state, head and all; or 0 */
} weir_lane;

void weir_lane_init(weir_lane *lane, weir_queues *queues, weir_step *step, bool is_hop);
void weir_lane_release(weir_lane *lane);

/* Appends a source's entry to the body of a frame. A hop's entries are those of its block. */
weir_status weir_lane_pack(weir_buf *body, const weir_arrival *arrival, bool is_loaded_first);

/* A source record's position. A negative one moves no clock: rejects go before all
 * else, and then the tables that are loaded first, whose rows keep their order among themselves. */
static inline int64_t weir_arrival_place(const weir_arrival *arrival, bool is_loaded_first) {
    if (arrival->reason >= 0) return INT64_MIN;
    int64_t timestamp_ms = arrival->record.timestamp_ms;
    return is_loaded_first ? weir_min(INT64_MIN + timestamp_ms, WEIR_NO_TIME - 1) : timestamp_ms;
}

static inline int64_t weir_lane_place(const weir_lane *lane, const weir_arrival *arrival) {
    return weir_arrival_place(arrival, lane->loading);
}

static inline bool weir_lane_has_strays(const weir_lane *lane) {
    return lane->is_hop && lane->router;
}

/* Both end the loan of the head. */
weir_status weir_lane_push(weir_lane *lane, weir_frame frame, weir_bytes body);
weir_status weir_lane_pop(weir_lane *lane);

/* A sender that was frozen in the future may have left its time in a block. */
static inline void weir_lane_discount_future(const weir_lane *lane, int64_t *time_ms) {
    enum { CLOCK_SKEW_MS = 60000 };
    if (weir_time_sub(*time_ms, CLOCK_SKEW_MS) > weir_context_max_timestamp(lane->step->context))
        *time_ms = 0;
}

/* Moves all that the lane has in memory to scratch state. Until it is unstowed, only the numbers in
 * its head may be read, and it cannot be popped. */
weir_status weir_lane_stow(weir_lane *lane);
weir_status weir_lane_unstow(weir_lane *lane);

static inline size_t weir_lane_bytes(const weir_lane *lane) {
    return lane->bytes.size - lane->head_at + lane->stowed_bytes;
}

/* How far a source's lane has come by its own records. */
static inline int64_t weir_lane_read_ms(const weir_lane *lane) {
    int64_t read_ms = lane->has_head && lane->head.reason < 0 ? lane->time_ms : lane->taken_ms;
    return lane->loading ? read_ms : weir_max(read_ms, 0);
}
#endif
