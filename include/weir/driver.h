/* The driver runs a topology in process, with no broker and a clock that the caller moves: for
 * tests, for files, and for programs that bring their own transport. One thread uses it at a time.
 *
 * Each pushed record goes through every step and hop before the next is read. After a failure,
 * every call that would process records returns that failure. */
#ifndef WEIR_DRIVER_H
#define WEIR_DRIVER_H
#include <weir/ledger.h>

typedef struct weir_driver weir_driver;

typedef struct weir_driver_options {
    size_t struct_size;
    void *user;              /* for the callbacks below */
    weir_event_fn on_reject; /* each reject that its step copies */
    weir_event_fn on_trace;  /* every fate at every step; slow */
    /* Takes outputs in batches as they come, in place of weir_driver_pull. Every call that
     * processes records hands over all of its outputs before it returns. */
    weir_status (*on_output)(void *user, const weir_record *const *records, size_t count);
    /* Gives a topic its own partition count; 0 leaves it to `partition_count`. */
    int32_t (*partitions_of)(void *user, const char *topic);
    const char *spill_dir;   /* the parent of a temporary folder for state beyond the budget */
    int64_t memory_bytes;    /* default: 512 MiB */
    int64_t wall_clock_ms;   /* where the clock starts */
    int32_t partition_count; /* of every source topic; default: 1 */
    /* Nonzero leaves records in hops for a while, as a broker would, by choices that this seeds.
     * weir_driver_commit and weir_driver_finish deliver them all. */
    uint32_t hop_delay_seed;
} weir_driver_options;

/* Checks the topology and the options. The builder may be freed afterwards. */
WEIR_API weir_status weir_driver_new(weir_builder *builder, const weir_driver_options *options,
                                     weir_driver **driver, weir_error **error);
/* Drops its state, and any outputs that were not pulled. */
WEIR_API void weir_driver_free(weir_driver *driver);

/* The driver's memory budget, which lasts until the driver is freed. The caller may take its own
 * buffers from it, and state then spills sooner. NULL for a NULL driver. */
WEIR_API weir_budget *weir_driver_budget(weir_driver *driver);

/* Processes `count` records that lie `records->struct_size` bytes apart, in order. Each names its
 * `topic`. A negative `partition` is chosen by the source's partitioner, and a negative `offset`
 * is the partition's next; 0, as in a zeroed record, is partition 0 and offset 0. With one
 * partition, any `partition` is taken as the record's origin. */
WEIR_API weir_status weir_driver_push(weir_driver *driver, const weir_record *records, size_t count,
                                      weir_error **error);
/* Processes one record without headers, in the partition that its key belongs to. A NULL `key` or
 * `value` is null. */
WEIR_API weir_status weir_driver_push_one(weir_driver *driver, const char *topic,
                                          const weir_bytes *key, const weir_bytes *value,
                                          int64_t timestamp_ms, weir_error **error);
/* Enters a record that the caller could not read as a reject of its topic's source. */
WEIR_API weir_status weir_driver_reject(weir_driver *driver, const weir_record *record,
                                        int32_t reason, const char *detail, weir_error **error);

/* Lends up to `capacity` outputs, oldest first, and returns how many. Their `topic`, `partition`
 * and `offset` say where they were written. A windowed key ends with its window, as on a topic,
 * and the record has the bounds too. They stay valid until the next call on the driver. */
WEIR_API size_t weir_driver_pull(weir_driver *driver, const weir_record **records, size_t capacity);

/* Moves the wall clock forward: wall-clock punctuations fire, and idle time passes. */
WEIR_API weir_status weir_driver_advance(weir_driver *driver, int64_t elapsed_ms,
                                         weir_error **error);
/* Does what a commit does: coalesced updates go out. */
WEIR_API weir_status weir_driver_commit(weir_driver *driver, weir_error **error);
/* Commits, drops every task, and rebuilds it from its stored state, as a restart would. */
WEIR_API weir_status weir_driver_restart(weir_driver *driver, weir_error **error);
/* Ends the input: every window and join closes, and nothing is left waiting. */
WEIR_API weir_status weir_driver_finish(weir_driver *driver, weir_error **error);

/* Takes a snapshot of the counts so far, which the caller frees. */
WEIR_API weir_status weir_driver_ledger(weir_driver *driver, weir_ledger **ledger,
                                        weir_error **error);
/* Checks that every step's counts balance, that its `in` is what its parents sent, and that its
 * `waiting` equals a recount of its stored records. WEIR_CORRUPT names the first that does not. */
WEIR_API weir_status weir_driver_audit(weir_driver *driver, weir_error **error);
#endif
