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
} weir_aggregate_options;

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
