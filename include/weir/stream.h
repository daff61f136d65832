/* Streams: sources, stateless steps and sinks. Steps keep a record's timestamp and headers unless
 * a callback changes them, and hand null keys and values to callbacks like any other. */
#ifndef WEIR_STREAM_H
#define WEIR_STREAM_H
#include <weir/builder.h>

/* ---- Sources ---- */

enum {
    WEIR_TIME_RECORD,    /* event time from `decode` or `timestamp`, else the Kafka record's own,
                          * which is ingestion time on a topic set to LogAppendTime */
    WEIR_TIME_PROCESSING /* the wall clock */
};

enum {
    WEIR_WINDOW_NONE,     /* in an aggregation with `window_ms`: the same as WEIR_WINDOW_TIME */
    WEIR_WINDOW_TIME,     /* tumbling or hopping. On a topic: the key, then the start */
    WEIR_WINDOW_SLIDING,  /* on a topic: as WEIR_WINDOW_TIME */
    WEIR_WINDOW_SESSION,  /* on a topic: the key, then the end, then the start */
    WEIR_WINDOW_UNLIMITED /* one window that never ends. On a topic: as WEIR_WINDOW_TIME */
};

typedef struct weir_source_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    const char *name;               /* default: the topic */
    const char *const *more_topics; /* further topics of the same source; ends with NULL */
    /* Runs before inputs are merged by time. A failure rejects the record as undecodable. Keys
     * are placed and compared by their decoded bytes. It may see a record more than once, and must
     * then give the same key. */
    weir_record_fn decode;
    /* The event time of a decoded record. A negative one is a bad timestamp. */
    weir_number_fn timestamp;
    weir_partition_fn partition; /* where keys belong, if no `partitioner` says it */
    int32_t partitioner;         /* WEIR_PARTITIONER_; only a hint, since placement is checked */
    int32_t time;                /* WEIR_TIME_ */
    /* Reject records further ahead of the wall clock than this. Default: one hour, but no limit in
     * a driver whose clock was not set. WEIR_UNLIMITED_MS lifts it. */
    int64_t max_future_ms;
    int64_t idle_ms;   /* once all input is read and this long quiet, time follows the wall clock */
    int64_t window_ms; /* the size of the time windows in the keys */
    int32_t window;    /* WEIR_WINDOW_: the keys end with a window, which is taken off first */

    /* Tables only. See weir_to_table_options for the last three. */
    int32_t load_first; /* read it to its end once, before any other record */
    int32_t global;     /* whole on every instance, so that a join needs no hop */
    int32_t stored;
    int64_t history_ms;
    int64_t ttl_ms;
} weir_source_options;

/* Each record of `topic`, which must exist. */
WEIR_API weir_stream *weir_stream_from(weir_builder *builder, const char *topic,
                                       const weir_source_options *options);

/* ---- Stateless steps ---- */

typedef struct weir_filter_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    weir_number_fn keep; /* nonzero keeps the record */
    int32_t negate;      /* keep the others instead */
    int32_t stored;      /* tables only: keep the result in a store, for queries */
} weir_filter_options;

/* A record that is not kept counts as absorbed. */
WEIR_API weir_stream *weir_stream_filter(weir_builder *builder, weir_stream *stream,
                                         const char *name, const weir_filter_options *options);

typedef struct weir_map_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    weir_record_fn map; /* may return WEIR_SKIP */
} weir_map_options;

/* Replaces key and value. The result has no window, and goes through a hop before any step that
 * depends on keys. */
WEIR_API weir_stream *weir_stream_map(weir_builder *builder, weir_stream *stream, const char *name,
                                      const weir_map_options *options);

typedef struct weir_map_values_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    weir_bytes_fn value; /* on a stream it may return WEIR_SKIP */
    int32_t stored;      /* tables only: keep the result in a store, for queries */
    int32_t tombstones;  /* tables only: call `value` for deletes too; may need a store */
} weir_map_values_options;

/* Replaces the value. Key and window stay, so no hop follows. */
WEIR_API weir_stream *weir_stream_map_values(weir_builder *builder, weir_stream *stream,
                                             const char *name,
                                             const weir_map_values_options *options);

typedef struct weir_select_key_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    weir_bytes_fn key;      /* may return WEIR_SKIP */
    int32_t keep_window;    /* the new key stays in the record's window */
    int32_t keep_placement; /* the caller's promise that the new key's bytes equal the old */
} weir_select_key_options;

/* Replaces the key, as weir_stream_map does. */
WEIR_API weir_stream *weir_stream_select_key(weir_builder *builder, weir_stream *stream,
                                             const char *name,
                                             const weir_select_key_options *options);

typedef struct weir_flat_map_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    /* Fills `out` and calls weir_draft_emit, any number of times. Results go on once it has
     * returned, and none does if it fails. If they are thousands or fill megabytes, it may be
     * called again for the rest, and must then make the same results in the same order. */
    weir_record_fn map;
} weir_flat_map_options;

/* Takes a flat map's draft as one result, and starts the draft afresh. */
WEIR_API weir_status weir_draft_emit(weir_draft *draft);
/* Spares a flat map with very many results from making them all each time that it is called again.
 * Call it before the first result, and leave out as many as it returns. weir_draft_emit then gives
 * WEIR_SKIP once it has enough for now, and the callback returns that. */
WEIR_API size_t weir_draft_resume(weir_draft *draft);

/* Makes any number of records from each, with keys as in weir_stream_map. */
WEIR_API weir_stream *weir_stream_flat_map(weir_builder *builder, weir_stream *stream,
                                           const char *name, const weir_flat_map_options *options);
/* The same, but every result keeps the input's key and window. */
WEIR_API weir_stream *weir_stream_flat_map_values(weir_builder *builder, weir_stream *stream,
                                                  const char *name,
                                                  const weir_flat_map_options *options);

typedef struct weir_peek_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    /* `out` only takes a failure. After a crash it may see a record again. */
    weir_bytes_fn visit;
} weir_peek_options;

/* Shows each record to `visit`, and passes it on unchanged. */
WEIR_API weir_stream *weir_stream_peek(weir_builder *builder, weir_stream *stream, const char *name,
                                       const weir_peek_options *options);
/* A peek that ends the stream. */
WEIR_API void weir_stream_foreach(weir_builder *builder, weir_stream *stream, const char *name,
                                  const weir_peek_options *options);

typedef struct weir_branch_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    weir_number_fn choose; /* the index of the record's branch; negative for none */
} weir_branch_options;

/* Fills `branches` with `count` streams, called NAME.0, NAME.1 and so on; with NULL on error. */
WEIR_API void weir_stream_branch(weir_builder *builder, weir_stream *stream, const char *name,
                                 const weir_branch_options *options, weir_stream **branches,
                                 size_t count);

typedef struct weir_merge_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
} weir_merge_options;

/* Merging a stream with itself gives each record once, as in Kafka Streams. */
WEIR_API weir_stream *weir_stream_merge(weir_builder *builder, weir_stream *first,
                                        weir_stream *second, const char *name,
                                        const weir_merge_options *options);

typedef struct weir_repartition_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    weir_partition_fn partition;
    int32_t partitioner;     /* WEIR_PARTITIONER_, but not ANY */
    int32_t partition_count; /* default: that of the topics it is joined to, else its input's */
} weir_repartition_options;

/* Sends the stream through a hop. Weir inserts one by itself wherever keys have changed. A null
 * key is rejected here, unless a join that accepts null keys follows. */
WEIR_API weir_stream *weir_stream_repartition(weir_builder *builder, weir_stream *stream,
                                              const char *name,
                                              const weir_repartition_options *options);

/* ---- Sinks ---- */

/* How long a topic that Weir creates keeps results, unless a topic setting says. Kafka counts that
 * from a record's timestamp, so it would at once delete results whose times are long past. */
enum {
    /* For ever if a source's `decode` or `timestamp` may set the time; else as the sources. */
    WEIR_RETAIN_DEFAULT,
    WEIR_RETAIN_AS_SOURCES, /* as long as the source topics keep their own records */
    WEIR_RETAIN_FOR_EVER
};

typedef struct weir_sink_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    const char *name; /* default: TOPIC.sink */
    /* A window is appended to the encoded key afterwards, and plays no part in placing it. */
    weir_record_fn encode;
    /* Computes the topic, in place of a fixed one. A computed topic must exist. */
    weir_bytes_fn topic;
    weir_partition_fn partition; /* gets the encoded key; negative leaves it to `partitioner` */
    int32_t partitioner;         /* WEIR_PARTITIONER_, but not ANY */

    /* The rest apply if Weir creates the topic, and come before the application's options. */
    int32_t partition_count;           /* default: the leftmost source's */
    const char *const *topic_settings; /* Kafka's, as "key=value", ending with NULL */
    int32_t replication_factor;        /* default: the highest among the sources */
    int32_t retention;                 /* WEIR_RETAIN_ */
} weir_sink_options;

/* `topic` is NULL if `options->topic` computes it. */
WEIR_API void weir_stream_to(weir_builder *builder, weir_stream *stream, const char *topic,
                             const weir_sink_options *options);
#endif
