/* The Processor API: steps of your own, with stores and timers.
 *
 * A record is passed if its callback forwarded anything, rejected if the callback failed, and
 * otherwise absorbed. Writes and outputs from before a failure stay. The first failure of any call
 * on a processor, its stores or its cursors sticks: later calls do nothing and return it, and the
 * callback has failed whatever it returns. */
#ifndef WEIR_PROCESSOR_H
#define WEIR_PROCESSOR_H
#include <weir/query.h>
#include <weir/table.h>

/* One processor in one task. It and its stores may be used only inside its own callbacks. */
typedef struct weir_processor weir_processor;
typedef struct weir_store weir_store;
typedef struct weir_cursor weir_cursor;

/* ---- Building ---- */

enum {
    WEIR_STORE_KEY_VALUE,
    WEIR_STORE_WINDOW,   /* a value per key and window start */
    WEIR_STORE_SESSION,  /* a value per key, start and end */
    WEIR_STORE_VERSIONED /* a value per key and timestamp, valid until the key's next */
};

typedef struct weir_store_options {
    size_t struct_size;
    const char *layout; /* names the form of its keys and values, as in weir_step_options */
    int64_t window_ms;  /* window stores: the size */
    /* Window and session stores keep an entry while its start, or a session's end, is less than
     * this behind the latest written. Versioned stores keep history this long. */
    int64_t retention_ms;
    int32_t kind;       /* WEIR_STORE_ */
    int32_t duplicates; /* window stores: every put adds an entry, and none can be deleted */
    int32_t ordered;    /* key-value stores: scans are frequent, so keep the keys sorted */
    int32_t unlogged;   /* a cache: it has no changelog, and is empty after a restart */
} weir_store_options;

/* Adds a store for later processors to name. Those that share one run in the same task. */
WEIR_API void weir_builder_add_store(weir_builder *builder, const char *name,
                                     const weir_store_options *options);

typedef struct weir_process_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step; /* its `open` makes per-task state */
    weir_status (*process)(void *user, weir_processor *processor, const weir_record *record);
    /* The next three have no record to reject, so their failure stops the application. */
    /* Runs whenever a task starts, once its stores are restored. It cannot forward. */
    weir_status (*init)(void *user, weir_processor *processor);
    /* Runs when a timer is due, with the time of that timer's clock. */
    weir_status (*punctuate)(void *user, weir_processor *processor, const weir_bytes *timer,
                             int64_t time_ms);
    /* Runs once if the input ends, as in weir_driver_finish. */
    weir_status (*finish)(void *user, weir_processor *processor);
    /* Names of stores, and of global tables, which are read-only. It ends with NULL. */
    const char *const *stores;
    /* Nonzero brings equal keys of all inputs to one task, with hops where they are needed. */
    int64_t by_key;
} weir_process_options;

/* Returns the stream of all that it forwards. As after weir_stream_map, that has no windows and
 * goes through a hop before any step that depends on keys. `record->input` tells the streams
 * apart. A processor with `punctuate` needs a name. */
WEIR_API weir_stream *weir_stream_process(weir_builder *builder, weir_stream *const *streams,
                                          size_t count, const char *name,
                                          const weir_process_options *options);
/* The same, but a result must have its input's key, and keeps its window, so no hop follows.
 * Outside `process`, it may forward any key that this task was given. */
WEIR_API weir_stream *weir_stream_process_values(weir_builder *builder, weir_stream *const *streams,
                                                 size_t count, const char *name,
                                                 const weir_process_options *options);
/* A named child of a processor's stream: a step called PROCESSOR.OUTPUT that passes on what is
 * forwarded to `output` or to all. */
WEIR_API weir_stream *weir_stream_output(weir_builder *builder, weir_stream *processed,
                                         const char *output);

/* ---- Inside a callback ---- */

/* Sends the key, value, headers and timestamp of `record` through all later steps before it
 * returns. Start from a copy of the input or from a zeroed record, and set its `struct_size`. */
WEIR_API weir_status weir_processor_forward(weir_processor *processor, const weir_record *record);
/* The same, but of the named outputs only `output` passes it on. */
WEIR_API weir_status weir_processor_forward_to(weir_processor *processor, const char *output,
                                               const weir_record *record);
/* Fails the callback with a WEIR_REASON_, and returns WEIR_FAILED for it to return. */
WEIR_API weir_status weir_processor_reject(weir_processor *processor, int32_t reason,
                                           const char *message);
/* Asks for a commit soon after this callback. */
WEIR_API void weir_processor_commit(weir_processor *processor);

/* The partition of its task. */
WEIR_API int32_t weir_processor_partition(const weir_processor *processor);
/* The largest timestamp that the task has read, or -1. Behind a hop it waits for the slowest
 * sender. */
WEIR_API int64_t weir_processor_stream_time_ms(const weir_processor *processor);
/* The wall clock; in a driver, the one that the caller moves. */
WEIR_API int64_t weir_processor_wall_time_ms(const weir_processor *processor);

/* ---- Timers ---- */

enum { WEIR_CLOCK_STREAM, WEIR_CLOCK_WALL };

typedef struct weir_timer_options {
    size_t struct_size;
    /* Rounds that were missed collapse into one call. Default: it fires once, at `start_ms`. */
    int64_t interval_ms;
    /* It is due at this time plus any number of intervals. Default: 0 for stream time, and now
     * plus the interval for the wall clock; WEIR_ZERO_MS is 0 for both. */
    int64_t start_ms;
    int64_t clock; /* WEIR_CLOCK_ */
} weir_timer_options;

/* Sets the timer with that name, which may be any bytes, such as a record's key. Timers are state,
 * and survive restarts. Setting one again with the same options changes nothing, so `init` can set
 * its timers at every start; one that `init` no longer sets is dropped. Timers fire between
 * records: stream time first, then by due time and name. */
WEIR_API weir_status weir_processor_schedule(weir_processor *processor, const weir_bytes *timer,
                                             const weir_timer_options *options);
/* Ends the timer with that name, if there is one. */
WEIR_API weir_status weir_processor_cancel(weir_processor *processor, const weir_bytes *timer);

/* ---- Stores ----
 *
 * Keys are never null, and a null value deletes. A get sets `*row` to NULL if there is none, and
 * otherwise lends a copy, with its timestamp and window, until the next get on that store.
 *
 * A put that is older than the store's retention is not stored, and returns WEIR_SKIP. Its record
 * is rejected as late, or counted as partly late if the callback forwards anything. */

/* One of the processor's `stores`. Any other name fails the callback and gives NULL, on which the
 * calls below fail too. */
WEIR_API weir_store *weir_processor_store(weir_processor *processor, const char *name);

/* Key-value and versioned stores: the newest row. Global tables can be read too. */
WEIR_API weir_status weir_store_get(weir_store *store, const weir_bytes *key,
                                    const weir_record **row);
/* Sets a row, with the timestamp of the input record or the time of the timer. */
WEIR_API weir_status weir_store_put(weir_store *store, const weir_bytes *key,
                                    const weir_bytes *value);

/* The window that starts at `time_ms`, or the version that was valid then. */
WEIR_API weir_status weir_store_get_at(weir_store *store, const weir_bytes *key, int64_t time_ms,
                                       const weir_record **row);
/* Sets the window or the version at `time_ms`; in a key-value store, a row with that timestamp. */
WEIR_API weir_status weir_store_put_at(weir_store *store, const weir_bytes *key, int64_t time_ms,
                                       const weir_bytes *value);

/* Session stores: the session with exactly these bounds. weir_store_scan finds overlaps. */
WEIR_API weir_status weir_store_get_session(weir_store *store, const weir_bytes *key,
                                            int64_t start_ms, int64_t end_ms,
                                            const weir_record **row);
/* Sets the session with these bounds. Merging sessions is the caller's work. */
WEIR_API weir_status weir_store_put_session(weir_store *store, const weir_bytes *key,
                                            int64_t start_ms, int64_t end_ms,
                                            const weir_bytes *value);

/* Starts a scan of this task's rows; NULL on failure. It has no default limit, and takes no
 * `after`. The store may be written meanwhile. The cursor ends with the callback at the latest. */
WEIR_API weir_cursor *weir_store_scan(weir_store *store, const weir_query_options *options);
/* Lends a copy of the next row until the next call. NULL at the end, and after a failure. */
WEIR_API const weir_record *weir_cursor_next(weir_cursor *cursor);
/* Ends a scan early, so that a callback that makes many can reuse their memory. Accepts NULL. */
WEIR_API void weir_cursor_close(weir_cursor *cursor);
#endif
