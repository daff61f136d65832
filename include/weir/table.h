/* Tables: the latest value of each key. A table passes on every update; a null value deletes.
 * Callbacks on tables also run on old values and for lookups, so they must be pure. */
#ifndef WEIR_TABLE_H
#define WEIR_TABLE_H
#include <weir/stream.h>

/* The latest value of each key of `topic`, which must exist. A null key is rejected. */
WEIR_API weir_table *weir_table_from(weir_builder *builder, const char *topic,
                                     const weir_source_options *options);

typedef struct weir_to_table_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    /* Makes the table versioned: the newest timestamp wins, a join sees the row as of the stream
     * record's time, and versions are kept this long. WEIR_ZERO_MS keeps only the newest. */
    int64_t history_ms;
    int64_t ttl_ms; /* delete rows not updated for this long, in event time */
    int64_t stored; /* keep a store even if no later step needs one, for queries */
} weir_to_table_options;

/* A null key is rejected. */
WEIR_API weir_table *weir_stream_to_table(weir_builder *builder, weir_stream *stream,
                                          const char *name, const weir_to_table_options *options);

/* The table's updates, deletes included. It adds no step. */
WEIR_API weir_stream *weir_table_to_stream(weir_builder *builder, weir_table *table);
/* Writes the table's updates, as weir_stream_to does. */
WEIR_API void weir_table_to(weir_builder *builder, weir_table *table, const char *topic,
                            const weir_sink_options *options);

/* A row that is not kept becomes a delete. If the input's old values are known, a key that was
 * not in the result gets none. */
WEIR_API weir_table *weir_table_filter(weir_builder *builder, weir_table *table, const char *name,
                                       const weir_filter_options *options);
/* A null result deletes the row. */
WEIR_API weir_table *weir_table_map_values(weir_builder *builder, weir_table *table,
                                           const char *name,
                                           const weir_map_values_options *options);

typedef struct weir_coalesce_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
} weir_coalesce_options;

/* Sends on only each key's last update per commit, in the order of those last updates.
 * What a later join finds in the result may depend on when commits fall; final tables do not. */
WEIR_API weir_table *weir_table_coalesce(weir_builder *builder, weir_table *table, const char *name,
                                         const weir_coalesce_options *options);

enum {
    WEIR_WHEN_FULL_STOP,      /* the application stops with WEIR_TOO_LARGE */
    WEIR_WHEN_FULL_EMIT_EARLY /* only with `time_limit_ms` */
};

typedef struct weir_suppress_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    /* Hold a key's updates for this long in event time, then send the last. WEIR_ZERO_MS holds
     * nothing. Default: until the window closes, which needs a windowed aggregate upstream. */
    int64_t time_limit_ms;
    int64_t max_records; /* keys held by one task; default: no limit */
    int64_t max_bytes;
    int64_t when_full; /* WEIR_WHEN_FULL_ */
} weir_suppress_options;

/* Holds updates back, and sends only each key's last. The table must not be versioned. */
WEIR_API weir_table *weir_table_suppress(weir_builder *builder, weir_table *table, const char *name,
                                         const weir_suppress_options *options);
#endif
