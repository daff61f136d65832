#include "task/slot_frontiers.h"

#include "task/slot_internal.h"

bool weir_slot_has_peers(const weir_slot *slot) {
    for (size_t i = 0; i < slot->input_count; i++)
        if (!slot->inputs[i].origin && slot->inputs[i].queue_count) return true;
    WEIR_EACH_TASK (task, slot)
        if (task->hop_count) return true;
    return false;
}

bool weir_slot_expects_reports(const weir_slot *slot) {
    for (const weir_input_partition *input = slot->inputs; input < slot->inputs + slot->input_count;
         input++)
        for (size_t i = 0; !input->origin && i < input->queue_count; i++)
            if (!input->queues[i]->frontier.is_idle) return true;
    return false;
}

void weir_slot_add_requests(weir_slot *slot, weir_requests *requests) {
    WEIR_EACH_TASK (task, slot) weir_task_add_requests(task, requests);
    for (size_t i = 0; i < slot->router_count; i++)
        weir_router_add_requests(slot->routers[i], requests);
}

/* ---- The ends of its sources ---- */

static int64_t awaited_of(const weir_record_queue *queue, const weir_requests *requests) {
    return requests->awaited[queue->step->node->derived.component];
}

/* The router's, if other partitions wait for it. */
static weir_confirmation *routed_confirmation(const weir_record_queue *queue) {
    return queue->router && weir_router_has_strays(queue->router) ? &queue->router->confirmation
                                                                  : NULL;
}

bool weir_slot_awaits_end(const weir_slot *slot, size_t index, const weir_requests *requests) {
    const weir_input_partition *input = &slot->inputs[index];
    for (size_t i = 0; input->origin && input->at_end && i < input->queue_count; i++) {
        const weir_record_queue *queue = input->queues[i];
        const weir_confirmation *routed = routed_confirmation(queue);
        int64_t awaited_ms = awaited_of(queue, requests);
        if (routed && weir_confirmation_is_due(routed, input->fetched, awaited_ms)) return true;
        if (weir_task_uses_frontiers(queue->task) &&
            weir_confirmation_is_due(&queue->confirmation, weir_queue_cursor(queue), awaited_ms))
            return true;
    }
    return false;
}

void weir_slot_confirm_end(weir_slot *slot, size_t index, int64_t offset,
                           const weir_requests *requests) {
    const weir_input_partition *input = &slot->inputs[index];
    for (size_t i = 0; i < input->queue_count; i++) {
        weir_record_queue *queue = input->queues[i];
        int64_t awaited_ms = awaited_of(queue, requests);
        weir_confirm(&queue->confirmation, weir_queue_cursor(queue), awaited_ms, offset);
        if (queue->router)
            weir_confirm(&queue->router->confirmation, input->fetched, awaited_ms, offset);
    }
}

bool weir_slot_is_short_of_end(const weir_slot *slot, size_t index) {
    const weir_input_partition *input = &slot->inputs[index];
    for (size_t i = 0; input->origin && i < input->queue_count; i++) {
        const weir_record_queue *queue = input->queues[i];
        if (queue->confirmation.offset > input->fetched ||
            (queue->router && queue->router->confirmation.offset > input->fetched))
            return true;
    }
    return false;
}

void weir_slot_give_up_end(weir_slot *slot, size_t index) {
    const weir_input_partition *input = &slot->inputs[index];
    for (size_t i = 0; i < input->queue_count; i++) {
        weir_record_queue *queue = input->queues[i];
        queue->confirmation.offset = weir_min(queue->confirmation.offset, input->fetched);
        if (!queue->router) continue;
        weir_confirmation *routed = &queue->router->confirmation;
        routed->offset = weir_min(routed->offset, input->fetched);
    }
}

/* ---- Reports ---- */

static weir_status offer(weir_block_writer *writer, weir_sender_report report, bool repeats,
                         weir_report_fn visit, void *user) {
    if (!repeats && weir_frontier_equals(&report.frontier, &writer->reported)) return WEIR_OK;
    writer->reported = report.frontier;
    return visit(user, &report);
}

/* A report must not promise what an abort could undo. So a sender with uncommitted work can only
 * repeat its last one. */
weir_status weir_slot_report(weir_slot *slot, const weir_topic *topic, bool repeats,
                             weir_report_fn visit, void *user) {
    for (size_t i = 0; topic == slot->setup.layout->strays && i < slot->router_count; i++) {
        weir_router *router = slot->routers[i];
        if (!weir_router_has_strays(router)) continue;
        weir_sender_report report = {router->id, slot->number, router->writer.reported};
        if (!router->has_sent) report.frontier = weir_router_frontier(router);
        WEIR_TRY(offer(&router->writer, report, repeats, visit, user));
    }
    const weir_node *node = slot->setup.layout->topic_nodes[topic->index];
    if (!node || !weir_slot_runs(slot, node)) return WEIR_OK;
    weir_hop_step *hop = (weir_hop_step *)slot->steps[node->index];
    weir_task *task = weir_slot_task(slot, node);
    weir_sender_report report = {0, slot->number, hop->writer.reported};
    if (!task->changed && !task->context.slice.unfinished) {
        weir_task_update_sources(task); /* an end may have been confirmed since its last run */
        report.frontier = weir_hop_frontier(hop);
    }
    return offer(&hop->writer, report, repeats, visit, user);
}

weir_status weir_slot_hear(weir_slot *slot, size_t index, const weir_sender_report *report,
                           int64_t offset) {
    weir_record_queue *queue = NULL;
    WEIR_TRY(weir_input_partition_find_sender(&slot->inputs[index], report->router_id,
                                              report->sender, &queue));
    if (queue) weir_queue_hear(queue, &report->frontier, offset);
    return WEIR_OK;
}

bool weir_slot_find_awaited(const weir_slot *slot, const weir_topic **topic, int32_t *sender,
                            int64_t *position_ms) {
    WEIR_EACH_TASK (task, slot) {
        const weir_record_queue *queue = weir_task_find_awaited(task);
        if (!queue) continue;
        *topic = (weir_queue_has_strays(queue) ? queue->router->own : queue)->input->topic;
        *sender = queue->is_hop ? queue->sender : slot->number;
        *position_ms = weir_queue_frontier_position(queue);
        return true;
    }
    return false;
}
