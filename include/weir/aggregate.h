/* Aggregations of streams and tables, by key and optionally by window. A null key is rejected; so
 * is a null value, except in time, unlimited and session windows. */
#ifndef WEIR_AGGREGATE_H
#define WEIR_AGGREGATE_H
#include <weir/table.h>

/* Folds `record` into `aggregate`, which holds the value so far, by editing it in place. Setting
 * it to null deletes the row. If it fails, the stored aggregate stays as it was. */
typedef weir_status (*weir_fold_fn)(void *user, const weir_record *record, weir_buf *aggregate);

enum {
    WEIR_EMIT_UPDATES, /* every update */
    WEIR_EMIT_FINAL    /* each window's last value, once, when it closes */
};

typedef struct weir_aggregate_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    /* The key to group by, which costs a hop. Default for streams: the record's key. */
    weir_bytes_fn group_by;
    /* Tables only: the value that `add` and `subtract` get. Default: the row's. */
    weir_bytes_fn group_value;
    weir_fold_fn initial; /* fills a new, empty aggregate before its first `add` */
    weir_fold_fn add;
    weir_fold_fn subtract; /* tables only: takes a row's old value out again */
    weir_fold_fn merge;    /* sessions only: `record->value` is the other session's aggregate */

    /* Streams only. */
    int32_t window;       /* WEIR_WINDOW_ */
    int32_t emit;         /* WEIR_EMIT_ */
    int64_t window_ms;    /* the size; for sessions, the gap; for an unlimited window, its start */
    int64_t advance_ms;   /* time windows: default the size. Above it, windows have gaps */
    int64_t grace_ms;     /* how long after its end a window takes records */
    int64_t retention_ms; /* how long windows are kept for queries; default: until they close */
    size_t set_count;     /* how many sets each aggregate has; see weir_aggregate_set_add */

    /* Optional, for an aggregate that grows with its records, in a driver whose sinks need only
     * each key's last update before a flush. Weir then keeps a large aggregate in pieces and leaves
     * out most of its updates, so that n records cost n rather than n². It does so only where the
     * updates reach nothing but table filters, table maps and sinks, or are final. Flush before a
     * state query. A failure of either callback stops the driver. */
    weir_fold_fn set_aside; /* Weir has kept a copy as a piece: empty it of what it has collected */
    weir_fold_fn gather;    /* `record->value` is the pieces, oldest first: put them back */
} weir_aggregate_options;

/* A fold callback calls these on its `aggregate`, for the sets that Weir keeps beside it, numbered
 * from 0. They cost the same however large a set is. Sets follow their aggregate: they are united
 * before `merge` is called, stay as they were if the callback fails, and go when it goes. A failure
 * is set on `aggregate`. */
WEIR_API weir_status weir_aggregate_set_add(weir_buf *aggregate, size_t set,
                                            const weir_bytes *member);
/* Nonzero if some member of the set starts with `start`. */
WEIR_API int32_t weir_aggregate_set_has(weir_buf *aggregate, size_t set, const weir_bytes *start);
/* How many members the set has. */
WEIR_API int64_t weir_aggregate_set_size(weir_buf *aggregate, size_t set);

/* Folds records with `add`, from an aggregate that is empty or that `initial` fills. */
WEIR_API weir_table *weir_stream_aggregate(weir_builder *builder, weir_stream *stream,
                                           const char *name, const weir_aggregate_options *options);
/* Counts records, as 8 big-endian bytes. It takes no fold callbacks. */
WEIR_API weir_table *weir_stream_count(weir_builder *builder, weir_stream *stream, const char *name,
                                       const weir_aggregate_options *options);
/* The first value becomes the aggregate as it is; `add` folds in the rest, and merges sessions. */
WEIR_API weir_table *weir_stream_reduce(weir_builder *builder, weir_stream *stream,
                                        const char *name, const weir_aggregate_options *options);
/* One aggregate over several streams. `record->input` tells callbacks which a record is from. */
WEIR_API weir_table *weir_stream_cogroup(weir_builder *builder, weir_stream *const *streams,
                                         size_t count, const char *name,
                                         const weir_aggregate_options *options);

/* Aggregates of a table's current rows: an update subtracts the old value and adds the new.
 * If that fails, the old value stays in the group, and is what the row's next update subtracts.
 * `group_by` is required; a row whose group key or value is null is in no group. */
WEIR_API weir_table *weir_table_aggregate(weir_builder *builder, weir_table *table,
                                          const char *name, const weir_aggregate_options *options);
/* Counts the rows in each group, as 8 big-endian bytes. It takes no fold callbacks. */
WEIR_API weir_table *weir_table_count(weir_builder *builder, weir_table *table, const char *name,
                                      const weir_aggregate_options *options);
/* A group's first value becomes its aggregate as it is; `add` and `subtract` do the rest. */
WEIR_API weir_table *weir_table_reduce(weir_builder *builder, weir_table *table, const char *name,
                                       const weir_aggregate_options *options);
#endif
