/* A frontier says what can still arrive on an edge of the graph. docs/time.md explains the rule
 * that it serves, with an example.
 *
 * Every record has a position in the order of the input. A source's record has its timestamp, a
 * result has the position of its cause, and a result that was held has the time at which it fell
 * due. An edge's frontier is the earliest of its inputs' frontiers and of what its step holds. */
#ifndef WEIR_BASE_FRONTIER_H
#define WEIR_BASE_FRONTIER_H
#include "base/times.h"
#include <stdbool.h>

typedef struct weir_frontier {
    /* No record that is on its way, or not yet read, has an earlier position. */
    int64_t position_ms;
    /* No result that a step is holding, such as a non-match, has an earlier position than this. */
    int64_t due_ms;
    /* No clock downstream may pass this timestamp, or it could make such a record late. */
    int64_t clock_ms;
    /* The latest position that any source upstream has read. */
    int64_t latest_ms;
    /* Nothing more will come until new input does. The order of records never depends on this. */
    bool is_idle;
} weir_frontier;

/* The frontier of an edge that has no input, and so holds nothing back. */
#define WEIR_FINAL_FRONTIER                                                                        \
    ((weir_frontier){WEIR_END_OF_TIME, WEIR_END_OF_TIME, WEIR_END_OF_TIME, WEIR_NO_TIME, true})
/* The frontier of a sender that has not been heard from, which holds everything back. */
#define WEIR_UNKNOWN_FRONTIER                                                                      \
    ((weir_frontier){INT64_MIN, WEIR_END_OF_TIME, WEIR_NO_TIME, WEIR_NO_TIME, false})

/* Makes `into` the frontier of two edges that meet: whatever either can still bring. */
static inline void weir_frontier_meet(weir_frontier *into, const weir_frontier *other) {
    into->position_ms = weir_min(into->position_ms, other->position_ms);
    into->due_ms = weir_min(into->due_ms, other->due_ms);
    into->clock_ms = weir_min(into->clock_ms, other->clock_ms);
    into->latest_ms = weir_max(into->latest_ms, other->latest_ms);
    into->is_idle &= other->is_idle;
}

static inline bool weir_frontier_equals(const weir_frontier *a, const weir_frontier *b) {
    return a->position_ms == b->position_ms && a->due_ms == b->due_ms &&
           a->clock_ms == b->clock_ms && a->latest_ms == b->latest_ms && a->is_idle == b->is_idle;
}

/* The earliest position from which anything at all can still arrive. */
static inline int64_t weir_frontier_earliest(const weir_frontier *frontier) {
    return weir_min(frontier->position_ms, frontier->due_ms);
}
#endif
