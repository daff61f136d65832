#include "runtime/slot_frontiers.h"

#include "runtime/slot_parts.h"

bool weir_slot_has_peers(const weir_slot *slot) {
    for (size_t i = 0; i < slot->input_count; i++)
        if (!slot->inlets[i].origin && slot->inlets[i].lane_count) return true;
    WEIR_EACH_TASK (task, slot)
        if (task->hop_count) return true;
    return false;
}

bool weir_slot_expects_reports(const weir_slot *slot) {
    for (const weir_inlet *inlet = slot->inlets; inlet < slot->inlets + slot->input_count; inlet++)
        for (size_t i = 0; !inlet->origin && i < inlet->lane_count; i++)
            if (!inlet->lanes[i]->frontier.is_idle) return true;
    return false;
}

void weir_slot_add_requests(weir_slot *slot, weir_requests *requests) {
    WEIR_EACH_TASK (task, slot) weir_task_add_requests(task, requests);
    for (size_t i = 0; i < slot->router_count; i++)
        weir_router_add_requests(slot->routers[i], requests);
}

/* ---- The ends of its sources ---- */

static int64_t awaited_of(const weir_lane *lane, const weir_requests *requests) {
    return requests->awaited[lane->step->node->derived.component];
}

/* The router's, if other partitions wait for it. */
static weir_confirmation *routed_confirmation(const weir_lane *lane) {
    return lane->router && weir_router_has_strays(lane->router) ? &lane->router->confirmation
                                                                : NULL;
}

bool weir_slot_awaits_end(const weir_slot *slot, size_t input, const weir_requests *requests) {
    const weir_inlet *inlet = &slot->inlets[input];
    for (size_t i = 0; inlet->origin && inlet->at_end && i < inlet->lane_count; i++) {
        const weir_lane *lane = inlet->lanes[i];
        const weir_confirmation *routed = routed_confirmation(lane);
        int64_t awaited_ms = awaited_of(lane, requests);
        if (routed && weir_confirmation_is_due(routed, inlet->fetched, awaited_ms)) return true;
        if (weir_task_uses_frontiers(lane->task) &&
            weir_confirmation_is_due(&lane->confirmation, weir_lane_cursor(lane), awaited_ms))
            return true;
    }
    return false;
}

void weir_slot_confirm_end(weir_slot *slot, size_t input, int64_t offset,
                           const weir_requests *requests) {
    const weir_inlet *inlet = &slot->inlets[input];
    for (size_t i = 0; i < inlet->lane_count; i++) {
        weir_lane *lane = inlet->lanes[i];
        int64_t awaited_ms = awaited_of(lane, requests);
        weir_confirm(&lane->confirmation, weir_lane_cursor(lane), awaited_ms, offset);
        if (lane->router)
            weir_confirm(&lane->router->confirmation, inlet->fetched, awaited_ms, offset);
    }
}

bool weir_slot_is_short_of_end(const weir_slot *slot, size_t input) {
    const weir_inlet *inlet = &slot->inlets[input];
    for (size_t i = 0; inlet->origin && i < inlet->lane_count; i++) {
        const weir_lane *lane = inlet->lanes[i];
        if (lane->confirmation.offset > inlet->fetched ||
            (lane->router && lane->router->confirmation.offset > inlet->fetched))
            return true;
    }
    return false;
}

void weir_slot_give_up_end(weir_slot *slot, size_t input) {
    const weir_inlet *inlet = &slot->inlets[input];
    for (size_t i = 0; i < inlet->lane_count; i++) {
        weir_lane *lane = inlet->lanes[i];
        lane->confirmation.offset = weir_min(lane->confirmation.offset, inlet->fetched);
        if (!lane->router) continue;
        weir_confirmation *routed = &lane->router->confirmation;
        routed->offset = weir_min(routed->offset, inlet->fetched);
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

weir_status weir_slot_hear(weir_slot *slot, size_t input, const weir_sender_report *report,
                           int64_t offset) {
    weir_lane *lane = NULL;
    WEIR_TRY(
        weir_inlet_find_sender(&slot->inlets[input], report->router_id, report->sender, &lane));
    if (lane) weir_lane_hear(lane, &report->frontier, offset);
    return WEIR_OK;
}

bool weir_slot_find_awaited(const weir_slot *slot, const weir_topic **topic, int32_t *sender,
                            int64_t *position_ms) {
    WEIR_EACH_TASK (task, slot) {
        const weir_lane *lane = weir_task_find_awaited(task);
        if (!lane) continue;
        *topic = (weir_lane_has_strays(lane) ? lane->router->own : lane)->inlet->topic;
        *sender = lane->is_hop ? lane->sender : slot->number;
        *position_ms = weir_lane_position(lane);
        return true;
    }
    return false;
}
