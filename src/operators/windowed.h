/* What all windowed aggregations share. For each record, the operator of its kind of window lists
 * the changes to make in a plan (time_windows.c, sliding_windows.c, session_windows.c). windowed.c
 * does the rest: it keeps the clock, rejects the record as late if all its windows are closed,
 * carries the plan out, and sends final results.
 *
 * A window's time is its start, or a session's end.
 *   A1. Windows whose time is below `open_ms` are closed. It never decreases, not even if a
 *       later run has a longer grace.
 *   A2. A record's changes are all planned before any is made, so a callback that fails changes
 *       no window. If they are too many for one plan, they are planned slice by slice just to
 *       see that none fails, and then planned again and made.
 *   A3. With final results, every window older than `due_ms` has been sent, and so have the
 *       first `sent` windows of that time. Closed windows do not change, so after a restart that
 *       count finds the place again. */
#ifndef WEIR_OPERATORS_WINDOWED_H
#define WEIR_OPERATORS_WINDOWED_H
#include "operators/aggregate.h"
#include "operators/backlog.h"
#include "operators/clock.h"
#include "operators/pieces.h"
#include "operators/sets.h"

typedef struct weir_windowed_saved {
    weir_windows_saved store;
    weir_clock clock;
    int64_t open_ms;
    int64_t due_ms; /* WEIR_NO_TIME if nothing is to be sent */
    int64_t sent;
} weir_windowed_saved;

typedef struct weir_windowed {
    weir_step step;
    const weir_aggregation *config;
    weir_windowed_saved saved;
    weir_windows store;
    weir_sets sets;
    weir_pieces pieces;
    /* The record only lengthens a session that is in pieces, so the new session takes them over.
     * `heir` is the session as far as it is merged. */
    bool passes_pieces;
    weir_aggregate_id heir;
    weir_buf aggregate, old, plan;
    bool taken;        /* the plan puts the record in some window */
    int64_t closed_ms; /* the latest time of a window that is closed to it, or WEIR_NO_TIME */
    int64_t from_ms;   /* where this slice of the plan starts, or WEIR_NO_TIME for the first */
    int64_t next_ms;   /* where the next slice starts, or WEIR_NO_TIME if this is the last */
    size_t planned;    /* windows in this slice */
    weir_buf cursor;   /* among the windows of `due_ms` */
    int64_t skipped;   /* how many of them lie behind the cursor */
    weir_buf trigger;  /* the record whose closing is unfinished, packed; or empty */
} weir_windowed;

/* Plans a record's changes. `seen` is the copy of the record that the user's callbacks see. */
typedef weir_status (*weir_windowed_fn)(weir_windowed *self, weir_record *seen);

weir_status weir_windowed_open(weir_step *step);
weir_status weir_windowed_rewind(weir_step *step);
void weir_windowed_close(weir_step *step);
weir_status weir_windowed_fan_out(weir_step *step, weir_record *record, weir_bookmark *bookmark,
                                  weir_windowed_fn plan);
/* The same for a record that falls in just one aligned window. One change needs no plan (A2), so
 * the aggregate goes straight back to its entry. The record has a key without a window, and the
 * aggregate has no sets. */
weir_status weir_windowed_add_to_one(weir_step *step, weir_record *record, int64_t start_ms);
weir_status weir_windowed_advance(weir_step *step);
weir_status weir_windowed_flush(weir_step *step);
weir_status weir_windowed_lookup(weir_step *step, const weir_record *at, int64_t as_of_ms,
                                 weir_row *row);
weir_status weir_windowed_query(weir_step *step, weir_store_query *query);

#define WEIR_WINDOWED_OPERATOR(title, fan_out_fn)                                                  \
    {                                                                                              \
        .name = (title), .size = sizeof(weir_windowed), .saved = WEIR_SAVED(weir_windowed),        \
        .open = weir_windowed_open, .close = weir_windowed_close, .process = weir_backlog_process, \
        .fan_out = (fan_out_fn), .advance = weir_windowed_advance, .lookup = weir_windowed_lookup, \
        .query = weir_windowed_query, .flush = weir_windowed_flush, .rewind = weir_windowed_rewind \
    }

/* `time_ms` is a window's start, or a session's end. */
static inline bool weir_windowed_is_closed(const weir_windowed *self, int64_t time_ms) {
    return time_ms < self->saved.open_ms || self->saved.open_ms == WEIR_END_OF_TIME;
}

/* Notes that a window of the record is closed. */
static inline void weir_windowed_note_closed(weir_windowed *self, int64_t time_ms) {
    self->closed_ms = weir_max(self->closed_ms, time_ms);
}

static inline weir_aggregate_id weir_windowed_id(const weir_windowed *self,
                                                 const weir_window *window) {
    return (weir_aggregate_id){window->key, weir_window_time(&self->config->shape, window),
                               window->start_ms};
}

/* Whether this slice of the plan is full. If so, the next starts at the window that starts at
 * `next_ms`, and the caller plans no more. */
static inline bool weir_windowed_ends_slice(weir_windowed *self, int64_t next_ms) {
    enum { SLICE_BYTES = 2 << 20 };
    if (self->planned < WEIR_SLICE && self->plan.size < SLICE_BYTES) return false;
    self->next_ms = next_ms;
    return true;
}

/* Plans to store `window` and send it on. */
weir_status weir_windowed_plan(weir_windowed *self, const weir_window *window);
/* Plans to add the record to a window of a fixed size that has that value so far, or refuses it if
 * the window is closed. */
weir_status weir_windowed_plan_add(weir_windowed *self, weir_record *seen, weir_window window);
/* Plans a new window that starts with the value of `model`. It adds the record if `seen` is set. */
weir_status weir_windowed_plan_copy(weir_windowed *self, weir_record *seen, weir_window window,
                                    const weir_window *model);
#endif
