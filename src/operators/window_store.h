/* A window store keeps a value for each key and window. Windowed aggregations and processors use
 * it. Its keys start with a time, so that old windows expire without being visited.
 *
 * An entry's time is its window's start, or a session's end. Tumbling and hopping windows are
 * aligned: all keys share the same few starts, so a hash table does. Other windows must be found by
 * key and range of time, so they are sorted within segments of time. There, a tie tells apart
 * entries of one time: it is a session's start, the number of a duplicate, or 0.
 *
 *   aligned windows   time, key                          -> timestamp, value
 *   all others        segment, escaped key, time, tie    -> timestamp, value
 *   their index       segment, time, tie, key            -> nothing            (if `indexed`)
 *
 *   W1. Entries older than `kept_ms` are hidden. It never decreases, and nothing is written
 *       there.
 *   W2. The width of a segment is fixed at first use, so retention may change between runs. */
#ifndef WEIR_OPERATORS_WINDOW_STORE_H
#define WEIR_OPERATORS_WINDOW_STORE_H
#include "operators/query.h"

typedef struct weir_window_shape {
    int32_t kind; /* WEIR_WINDOW_ */
    bool duplicates;
    bool indexed; /* unaligned windows can be read in order of time too */
    int64_t size_ms;
    int64_t advance_ms; /* windows are aligned, and start this far apart; else 0 */
    int64_t retention_ms;
} weir_window_shape;

typedef struct weir_window {
    weir_bytes key;
    weir_bytes value; /* null if there is none */
    int64_t start_ms, end_ms;
    int64_t timestamp_ms;
    bool was_stored; /* it was read from the store, so a put need not index it */
} weir_window;

/* The numbers that the store needs after a restart. They are a part of its step's saved struct. */
typedef struct weir_windows_saved {
    int64_t latest_ms; /* the largest time written */
    int64_t kept_ms;
    int64_t segment_ms;
    int64_t longest_ms; /* no session was ever longer */
    int64_t duplicates; /* the last one's number */
} weir_windows_saved;

/* It uses the step's part 0, and part 1 if `indexed`. */
typedef struct weir_windows {
    const weir_window_shape *shape;
    weir_windows_saved *saved;
    weir_kv *rows, *index;
    weir_buf at, index_at;
} weir_windows;

/* The spec of the part that holds its rows. The index has the same, but with no `suffix_bytes`. */
weir_kv_spec weir_windows_part(const weir_window_shape *shape);

weir_status weir_windows_open(weir_windows *store, weir_step *step, const weir_window_shape *shape,
                              weir_windows_saved *saved);
void weir_windows_close(weir_windows *store);

static inline int64_t weir_window_time(const weir_window_shape *shape, const weir_window *window) {
    return shape->kind == WEIR_WINDOW_SESSION ? window->end_ms : window->start_ms;
}

/* The window of a fixed size that starts there, with no value. */
static inline weir_window weir_window_at(const weir_window_shape *shape, weir_bytes key,
                                         int64_t start_ms) {
    return (weir_window){
        .key = key, .start_ms = start_ms, .end_ms = weir_time_add(start_ms, shape->size_ms)};
}

/* Gives `record` the window's key, value, timestamp and bounds. */
static inline void weir_window_to_record(const weir_window *window, weir_record *record) {
    record->key = window->key;
    record->value = window->value;
    record->old_value = WEIR_NULL;
    record->timestamp_ms = window->timestamp_ms;
    record->window_start_ms = window->start_ms;
    record->window_end_ms = window->end_ms;
    record->flags = WEIR_RECORD_WINDOWED;
}

/* Fills in the value and timestamp for that key and bounds. Values are lent as in kv.h. */
weir_status weir_windows_get(weir_windows *store, weir_window *window);
/* A null value deletes. If the deleted window is older than `settled_ms`, its entry in the index
 * stays. A reader of final results finds its place by counting those entries. */
weir_status weir_windows_put(weir_windows *store, const weir_window *window, int64_t settled_ms);
/* False if a put of this window would fail with WEIR_TOO_LARGE. */
bool weir_windows_fit(const weir_windows *store, const weir_window *window);

/* Drops what retention no longer covers at `now_ms`, but nothing from `needed_ms` on. */
weir_status weir_windows_expire(weir_windows *store, int64_t now_ms, int64_t needed_ms);

/* Unaligned windows: finds the key's entry nearest to `from_ms` on the way to `to_ms`, both
 * included. Its value is null if there is none. */
weir_status weir_windows_first(weir_windows *store, weir_bytes key, int64_t from_ms, int64_t to_ms,
                               weir_window *window);
weir_status weir_windows_last(weir_windows *store, weir_bytes key, int64_t from_ms, int64_t to_ms,
                              weir_window *window);

/* Aligned or indexed windows: finds the next entry of that time after `*cursor`, which starts null
 * and is moved. The key is null if there is none; the value is null if it was deleted. */
weir_status weir_windows_next_of_time(weir_windows *store, int64_t time_ms, weir_buf *cursor,
                                      weir_window *window);
/* The same stores: the first time after `time_ms` that has an entry, or WEIR_NO_TIME. */
weir_status weir_windows_next_time(weir_windows *store, int64_t time_ms, int64_t *next_ms);

weir_status weir_windows_query(weir_windows *store, weir_store_query *query);

/* ---- The layout, for window_query.c ---- */

/* The time that leads the key of an entry: its own if windows are aligned, else its segment's. */
static inline int64_t weir_windows_lead(const weir_windows *store, int64_t time_ms) {
    return store->shape->advance_ms ? time_ms : time_ms - time_ms % store->saved->segment_ms;
}

/* Starts `at` afresh with what all of that key's entries under that lead start with. */
weir_status weir_windows_stem(const weir_windows *store, weir_buf *at, int64_t lead_ms,
                              weir_bytes key);
/* Fills in all but the key. */
weir_status weir_windows_decode(const weir_windows *store, const weir_entry *entry,
                                weir_window *window);
#endif
