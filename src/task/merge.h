/* A merge chooses the queue from which a task takes its next record, like a PartitionGroup in Kafka
 * Streams. The head with the earliest position goes first, and on a tie a table's update does. But
 * it goes only when the frontier of every empty queue shows that no earlier record can come there.
 * Each sender of a hop has its own queue, so records leave a hop in the order that a single
 * partition would have given them. */
#ifndef WEIR_TASK_MERGE_H
#define WEIR_TASK_MERGE_H
#include "task/input_partition.h"

typedef struct weir_merge {
    weir_record_queue **queues;
    size_t queue_count;
    bool ignores_order; /* no result depends on it, so no queue waits for another */
    /* How far its heads may go before strays could be found ahead of them (X1 in router.h). A
     * table's record goes first on equal times, so it has a limit of its own. */
    int64_t limit_ms;
    int64_t table_limit_ms;
    bool is_limited; /* the earliest head is waiting for that */
    const weir_record_queue
        *awaited; /* the empty queue that the earliest head is waiting for, or NULL */
} weir_merge;

void weir_merge_lift_limits(weir_merge *merge);
/* Holds back whatever belongs after a record of that queue's source at `time_ms`. */
void weir_merge_limit(weir_merge *merge, const weir_record_queue *queue, int64_t time_ms);

/* The queue to take from next; NULL if all are empty or the earliest must wait. */
weir_record_queue *weir_merge_choose(weir_merge *merge);
#endif
