/* An entrance is a step by which records enter a task: a source, or the exit of a hop. Its frontier
 * is the earliest of its queues' frontiers, and the frontiers of all later steps follow from that.
 */
#ifndef WEIR_TASK_ENTRANCE_H
#define WEIR_TASK_ENTRANCE_H
#include "task/input_partition.h"

typedef struct weir_entrance {
    weir_step *step;
    weir_record_queue **queues;
    size_t queue_count;
} weir_entrance;

/* Sets the step's frontier to the meet of its queues'. */
void weir_entrance_update(weir_entrance *entrance);

/* The offset of a source queue's next record. */
static inline int64_t weir_queue_cursor(const weir_record_queue *queue) {
    return queue->has_head ? queue->head.record.offset : queue->input->fetched;
}

/* The position of the queue's frontier. */
static inline int64_t weir_queue_frontier_position(const weir_record_queue *queue) {
    if (queue->is_hop) return queue->has_head ? queue->position_ms : queue->frontier.position_ms;
    return weir_max(weir_queue_read_ms(queue),
                    weir_confirmed(&queue->confirmation, weir_queue_cursor(queue)));
}

/* ---- Reports. They travel apart from the blocks, so each names the offset from which it holds. */

void weir_queue_hear(weir_record_queue *queue, const weir_frontier *frontier, int64_t offset);
/* Applies the reports whose offsets the queue's input has now fetched. */
void weir_queue_apply_reports(weir_record_queue *queue);
#endif
