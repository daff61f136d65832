#include "task/entrance.h"

#include "operators/hop.h"

static weir_frontier frontier_of(const weir_record_queue *queue) {
    if (queue->is_hop && !queue->has_head) return queue->frontier;
    weir_frontier frontier = {.position_ms = weir_queue_frontier_position(queue),
                              .due_ms = WEIR_END_OF_TIME};
    if (queue->is_hop) {
        frontier.clock_ms = weir_queue_has_strays(queue) ? queue->position_ms : queue->clock_ms;
        frontier.latest_ms = queue->frontier.latest_ms;
        return frontier;
    }
    /* A confirmation lets records pass a partition, but not clocks. Its producer may just be slower
     * than the others, and its records must not be late for that. */
    frontier.is_idle = !queue->has_head && weir_input_partition_is_idle(queue->input);
    frontier.clock_ms = frontier.is_idle ? WEIR_END_OF_TIME : weir_queue_read_ms(queue);
    frontier.latest_ms = queue->latest_ms;
    return frontier;
}

void weir_entrance_update(weir_entrance *entrance) {
    weir_step *step = entrance->step;
    step->frontier = WEIR_FINAL_FRONTIER;
    for (size_t i = 0; i < entrance->queue_count; i++) {
        weir_frontier queue = frontier_of(entrance->queues[i]);
        weir_frontier_meet(&step->frontier, &queue);
    }
    if (weir_is_hop_exit(step->node)) step->pending.held_ms = step->frontier.clock_ms;
}

/* A queue that is behind keeps the oldest report that it has yet to reach, as well as the newest.
 * If each replaced the one before, it might never reach any. */
void weir_queue_hear(weir_record_queue *queue, const weir_frontier *frontier, int64_t offset) {
    if (queue->report_count < WEIR_COUNT(queue->reports)) queue->report_count++;
    queue->reports[queue->report_count - 1] = (weir_queue_report){*frontier, offset};
    weir_queue_apply_reports(queue);
}

void weir_queue_apply_reports(weir_record_queue *queue) {
    while (queue->report_count && queue->reports[0].offset <= queue->input->fetched) {
        /* Otherwise a later block has brought a newer frontier. */
        if (queue->reports[0].offset >= queue->queued_below)
            queue->frontier = queue->reports[0].frontier;
        queue->reports[0] = queue->reports[1];
        queue->report_count--;
    }
}
