/* An inlet: one partition that a slot reads, and the lanes that its messages go to. */
#ifndef WEIR_RUNTIME_INLET_H
#define WEIR_RUNTIME_INLET_H
#include "runtime/lane.h"
#include "runtime/positions.h"

/* How long an input must have had nothing before it is idle, and no longer holds clocks back. */
enum { WEIR_IDLE_AFTER_MS = 1000 };

typedef struct weir_inlet {
    struct weir_slot *slot;
    const weir_topic *topic;
    const char *origin; /* a source's interned name; NULL for a hop */
    int32_t partition;
    weir_lane **lanes;
    size_t lane_count;
    int64_t fetched; /* the next offset to come */

    bool at_end;
    bool complete; /* at its end, with no open transaction beyond */
    bool has_been_at_end;
    bool starved;         /* a merge is waiting for it */
    int64_t fed_ms;       /* the wall time of its latest messages, or of its start */
    int64_t confirmed_ms; /* the latest wall time at which it was said to be at its end */
    weir_landmark landmark;
} weir_inlet;

static inline bool weir_inlet_is_idle(const weir_inlet *inlet) {
    return inlet->complete && inlet->confirmed_ms - inlet->fed_ms >= WEIR_IDLE_AFTER_MS;
}

/* `scratch` is for building frames. */
weir_status weir_inlet_accept(weir_inlet *inlet, const weir_message *messages, size_t count,
                              int64_t wall_ms, weir_buf *scratch, weir_error **error);
/* See weir_slot_recall_tables. */
weir_status weir_inlet_recall_tables(weir_inlet *inlet, int64_t low, weir_error **error);
bool weir_inlet_wants(const weir_inlet *inlet);
int64_t weir_inlet_cursor(const weir_inlet *inlet);

/* The lane for one sender's blocks. On the strays topic, `*lane` is NULL if no router has that id,
 * or the sender is the slot itself. WEIR_CORRUPT if there is no such sender. */
weir_status weir_inlet_find_sender(weir_inlet *inlet, int64_t router_id, int32_t sender,
                                   weir_lane **lane);
#endif
