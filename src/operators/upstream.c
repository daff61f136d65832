#include "operators/upstream.h"

#include "operators/reorder.h"

weir_frontier weir_input_frontier(const weir_step *step, size_t input) {
    const weir_upstream *upstream = &step->upstream[input];
    weir_frontier frontier = WEIR_FINAL_FRONTIER;
    for (size_t i = 0; i < upstream->count; i++) {
        const weir_step *from = upstream->steps[i];
        if (from->node->is_entrance) {
            weir_frontier_meet(&frontier, &from->frontier);
            continue;
        }
        weir_frontier_meet(&frontier, &(weir_frontier){.position_ms = from->owed_ms,
                                                       .due_ms = weir_step_due_position(from),
                                                       .clock_ms = from->held_ms,
                                                       .latest_ms = WEIR_NO_TIME,
                                                       .is_idle = true});
        if (from->reorder) weir_frontier_meet(&frontier, &from->reorder->frontier);
    }
    return frontier;
}
