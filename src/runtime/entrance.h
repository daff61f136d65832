/* An entrance: a source or a hop's exit in one task, with the lanes that feed it. This is where
 * frontiers enter a task. */
#ifndef WEIR_RUNTIME_ENTRANCE_H
#define WEIR_RUNTIME_ENTRANCE_H
#include "runtime/inlet.h"

typedef struct weir_entrance {
    weir_step *step;
    weir_lane **lanes;
    size_t lane_count;
} weir_entrance;

/* Sets the step's frontier to the meet of its lanes'. */
void weir_entrance_update(weir_entrance *entrance);

/* The offset of a source lane's next record. */
static inline int64_t weir_lane_cursor(const weir_lane *lane) {
    return lane->has_head ? lane->head.record.offset : lane->inlet->fetched;
}

/* The position of the lane's frontier. */
static inline int64_t weir_lane_position(const weir_lane *lane) {
    if (lane->is_hop) return lane->has_head ? lane->time_ms : lane->frontier.position_ms;
    return weir_max(weir_lane_read_ms(lane),
                    weir_confirmed(&lane->confirmation, weir_lane_cursor(lane)));
}

/* ---- Reports. They travel apart from the blocks, so each names the offset from which it holds. */

void weir_lane_hear(weir_lane *lane, const weir_frontier *frontier, int64_t offset);
/* Applies the reports whose offsets the lane's inlet has now fetched. */
void weir_lane_apply_reports(weir_lane *lane);
#endif
