/* An inlet: one partition that a slot reads, and the lanes that its messages go to. */
#ifndef WEIR_RUNTIME_INLET_H
#define WEIR_RUNTIME_INLET_H
#include "runtime/lane.h"
#include "runtime/positions.h"

/* How long an input must have had nothing before it is quiet. */
enum { WEIR_QUIET_MS = 1000 };

typedef struct weir_inlet {
    struct weir_slot *slot;
    const weir_topic *topic;
    const char *origin; /* a source's interned name; NULL for a hop */
    int32_t partition;
    weir_lane **lanes;
    size_t lane_count;
    int64_t fetched; /* the next offset to come */

    bool at_end;
    bool complete;        /* at its end, with no open transaction beyond */
    bool starved;         /* a merge is waiting for it */
    int64_t fed_ms;       /* the wall time of its latest messages, or of its start */
    int64_t confirmed_ms; /* the latest wall time at which it was said to be at its end */
    int64_t absent_ms;    /* the latest wall time at which it had nothing more */
    weir_landmark landmark;
} weir_inlet;

static inline bool weir_inlet_is_quiet(const weir_inlet *inlet) {
    return inlet->complete && inlet->confirmed_ms - inlet->fed_ms >= WEIR_QUIET_MS;
}

/* `scratch` is for building frames. */
weir_status weir_inlet_accept(weir_inlet *inlet, const weir_message *messages, size_t count,
                              int64_t wall_ms, weir_buf *scratch, weir_error **error);
/* See weir_slot_recall_tables. */
weir_status weir_inlet_recall_tables(weir_inlet *inlet, int64_t low, weir_error **error);
bool weir_inlet_wants(const weir_inlet *inlet);
int64_t weir_inlet_cursor(const weir_inlet *inlet);

/* For a hop: sets its exit's `held_ms` to the smallest clock among its senders. */
void weir_inlet_update_limit(weir_inlet *inlet);
#endif
