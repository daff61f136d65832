#include "runtime/entrance.h"

#include "operators/hop.h"

static weir_frontier frontier_of(const weir_lane *lane) {
    if (lane->is_hop && !lane->has_head) return lane->frontier;
    weir_frontier frontier = {.position_ms = weir_lane_position(lane), .due_ms = WEIR_END_OF_TIME};
    if (lane->is_hop) {
        frontier.clock_ms = weir_lane_has_strays(lane) ? lane->time_ms : lane->clock_ms;
        frontier.latest_ms = lane->frontier.latest_ms;
        return frontier;
    }
    /* A confirmation lets records pass a partition, but not clocks. Its producer may just be slower
     * than the others, and its records must not be late for that. */
    frontier.is_idle = !lane->has_head && weir_inlet_is_idle(lane->inlet);
    frontier.clock_ms = frontier.is_idle ? WEIR_END_OF_TIME : weir_lane_read_ms(lane);
    frontier.latest_ms = lane->latest_ms;
    return frontier;
}

void weir_entrance_update(weir_entrance *entrance) {
    weir_step *step = entrance->step;
    /* A driver hands records to its sources itself, and sets their frontiers. */
    if (step->context->in_driver && !weir_is_hop_exit(step->node)) return;
    step->frontier = WEIR_FINAL_FRONTIER;
    for (size_t i = 0; i < entrance->lane_count; i++) {
        weir_frontier lane = frontier_of(entrance->lanes[i]);
        weir_frontier_meet(&step->frontier, &lane);
    }
    if (weir_is_hop_exit(step->node)) step->pending.held_ms = step->frontier.clock_ms;
}

/* A lane that is behind keeps the oldest report that it has yet to reach, as well as the newest. If
 * each replaced the one before, it might never reach any. */
void weir_lane_hear(weir_lane *lane, const weir_frontier *frontier, int64_t offset) {
    if (lane->report_count < WEIR_COUNT(lane->reports)) lane->report_count++;
    lane->reports[lane->report_count - 1] = (weir_lane_report){*frontier, offset};
    weir_lane_apply_reports(lane);
}

void weir_lane_apply_reports(weir_lane *lane) {
    while (lane->report_count && lane->reports[0].offset <= lane->inlet->fetched) {
        /* Otherwise a later block has brought a newer frontier. */
        if (lane->reports[0].offset >= lane->queued_below)
            lane->frontier = lane->reports[0].frontier;
        lane->reports[0] = lane->reports[1];
        lane->report_count--;
    }
}
