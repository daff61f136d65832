#include "operators/input_frontier.h"

#include "operators/clock.h"

weir_frontier weir_input_frontier(const weir_step *step, size_t input) {
    const weir_input_path *path = &step->links.inputs[input];
    weir_frontier frontier = WEIR_FINAL_FRONTIER;
    for (size_t i = 0; i < path->count; i++) {
        const weir_step *from = path->steps[i];
        if (from->node->derived.is_entrance) {
            weir_frontier_meet(&frontier, &from->frontier);
            continue;
        }
        weir_frontier_meet(&frontier, &(weir_frontier){.position_ms = from->pending.owed_ms,
                                                       .due_ms = weir_step_due_position(from),
                                                       .clock_ms = from->pending.held_ms,
                                                       .latest_ms = WEIR_NO_TIME,
                                                       .is_idle = true});
        if (from->reorder) weir_frontier_meet(&frontier, &from->pending.buffered);
    }
    return frontier;
}
