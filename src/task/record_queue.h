/* A record queue holds fetched records until their turn comes in the merge, like a RecordQueue in
 * Kafka Streams. A source partition has one for each source step that reads it. A partition of a
 * hop has one for each sender, since only the records of one sender are in order. The first record
 * is the head.
 *   Q1. Records are queued in frames. A frame is one fetched batch of a source, whose entries are
 *       those of source_entry.h, or else one block of a hop.
 *   Q2. Once the slot's share of memory is used up, further frames spill to scratch state.
 *   Q3. Nothing in a queue is durable. The offset that is committed stays at the oldest record
 *       that has not been taken, so after a restart the rest is fetched again. */
#ifndef WEIR_TASK_RECORD_QUEUE_H
#define WEIR_TASK_RECORD_QUEUE_H
#include "base/block.h"
#include "operators/future.h"
#include "operators/source.h"
#include "state/prefetch.h"
#include "task/confirmation.h"

/* What the queues of one slot share. */
typedef struct weir_queue_memory {
    weir_kv_pool *pool;
    const weir_origins *origins;
    int32_t partition;
    size_t limit_bytes;
    size_t held_bytes;
    size_t spare_bytes; /* the most room that an empty queue keeps */
    weir_state *spill;  /* opened on first use */
    int64_t queue_count;
} weir_queue_memory;

typedef struct weir_frame {
    int64_t offset;  /* of a block */
    int64_t seen_ms; /* the wall time at which it was fetched */
    size_t size;
} weir_frame;

/* A sender's frontier, which holds once its blocks below `offset` are queued. */
typedef struct weir_queue_report {
    weir_frontier frontier;
    int64_t offset;
} weir_queue_report;

/* What a source's queue is read for. The numbers are stored. */
typedef enum weir_queue_use {
    WEIR_QUEUE_STREAM,
    WEIR_QUEUE_TABLE,
    WEIR_QUEUE_STORED_TABLE
} weir_queue_use;

typedef struct weir_record_queue {
    bool has_head;
    bool is_hop; /* it is fed by blocks: those of a hop, or of the strays topic */
    bool feeds_table;
    bool loading;        /* a table that is read first, and has not reached its end */
    bool is_listed;      /* for a driver's list of queues with records */
    int64_t position_ms; /* the head's */
    int64_t clock_ms;    /* of a hop's head */
    weir_arrival head;
    weir_frame frame;   /* the head's */
    int64_t queued_ms;  /* the latest position that it has queued; see weir_task_add_requests */
    int64_t drained_ms; /* the latest wall time at which it had given all that there was; or 0 */

    /* The frontier of a hop's queue. */
    weir_frontier frontier;       /* the sender's, after all the records that are queued */
    int64_t queued_below;         /* one past the offset of its latest block */
    weir_queue_report reports[2]; /* those that do not hold yet, oldest first */
    size_t report_count;
    /* The frontier of a source's queue. */
    int64_t taken_ms;  /* the position of the last record that it gave, rejects apart */
    int64_t latest_ms; /* the latest position that it has ever queued */
    weir_confirmation confirmation;

    /* All before this is taken: a source's offset, or a block's and a count of its records. */
    int64_t offset;
    int64_t index;
    /* Of a source: one past its last record that was not ahead of the wall clock. */
    int64_t present_below;
    int64_t latest_row_ms; /* of a table's source: the latest time that a row's content has given */
    bool lowers_deletes;   /* its last tombstone was written later than the next row's time */
    weir_queue_use use;
    weir_queue_use past_use; /* at its last commit; a new queue counts as a stream's */

    /* Of a source whose keys have homes: the router that feeds it, or whose strays it takes. */
    struct weir_router *router;
    int32_t sender; /* of a hop's or a router's blocks */

    struct weir_input_partition *input;
    struct weir_task *task;
    struct weir_merge *merge;
    struct weir_entrance *entrance;
    weir_step *step; /* a source, or a hop's exit */

    weir_queue_memory *memory;
    int64_t id;
    weir_buf bytes;
    size_t head_at, head_end, frame_end;
    bool in_frame;
    weir_prefetcher prefetcher;
    size_t unprefetched_bytes; /* at the end of the head's frame */
    size_t prefetched_count;   /* of the records after the head */
    int64_t spill_first, spill_next;
    size_t swapped_bytes; /* moved from `bytes` to scratch state, head and all; or 0 */
} weir_record_queue;

void weir_queue_init(weir_record_queue *queue, weir_queue_memory *memory, weir_step *step,
                     bool is_hop);
void weir_queue_release(weir_record_queue *queue);

/* A source record's position is its timestamp. Two kinds of record get negative positions instead,
 * which move no clock. Rejects go before all else. Then come the rows of tables that are loaded
 * first, in the order of their timestamps. */
static inline int64_t weir_arrival_position(const weir_arrival *arrival, bool is_loaded_first) {
    if (arrival->reason >= 0) return INT64_MIN;
    int64_t timestamp_ms = arrival->record.timestamp_ms;
    return is_loaded_first ? weir_min(INT64_MIN + timestamp_ms, WEIR_NO_TIME - 1) : timestamp_ms;
}

static inline int64_t weir_queue_position_of(const weir_record_queue *queue,
                                             const weir_arrival *arrival) {
    return weir_arrival_position(arrival, queue->loading);
}

static inline bool weir_queue_has_strays(const weir_record_queue *queue) {
    return queue->is_hop && queue->router;
}

/* After either of these, the bytes of the old head may no longer be used. */
weir_status weir_queue_push(weir_record_queue *queue, weir_frame frame, weir_bytes body);
weir_status weir_queue_pop(weir_record_queue *queue);

/* Release 0.1 let a record from the future take a sender's time there, and its blocks may still
 * carry that time. Such a time counts as 0, so that the record goes on at once. */
static inline void weir_queue_discount_future(const weir_record_queue *queue, int64_t *time_ms) {
    enum { CLOCK_SKEW_MS = 60000 };
    if (weir_time_sub(*time_ms, CLOCK_SKEW_MS) > weir_context_max_timestamp(queue->step->context))
        *time_ms = 0;
}

/* Moves all that the queue has in memory to scratch state. Until it is swapped in, only the numbers
 * in its head may be read, and it cannot be popped. */
weir_status weir_queue_swap_out(weir_record_queue *queue);
weir_status weir_queue_swap_in(weir_record_queue *queue);

static inline size_t weir_queue_bytes(const weir_record_queue *queue) {
    return queue->bytes.size - queue->head_at + queue->swapped_bytes;
}

/* How far a source's queue has come by its own records. */
static inline int64_t weir_queue_read_ms(const weir_record_queue *queue) {
    int64_t read_ms =
        queue->has_head && queue->head.reason < 0 ? queue->position_ms : queue->taken_ms;
    return queue->loading ? read_ms : weir_max(read_ms, 0);
}
#endif
