/* Joins. Keys are equal when their bytes are, and their windows if they have any. Weir adds a hop
 * wherever the two sides are not placed alike. */
#ifndef WEIR_JOIN_H
#define WEIR_JOIN_H
#include <weir/table.h>

/* One result in the making. The side that has no partner is null. */
typedef struct weir_match {
    size_t struct_size;
    const weir_record *record; /* the result's key, timestamp, window, headers and origin */
    weir_bytes left;
    weir_bytes right;
    weir_bytes right_key; /* differs from the result's key in global and foreign-key joins */
} weir_match;

typedef weir_status (*weir_join_fn)(void *user, const weir_match *match, weir_buf *out);

enum { WEIR_JOIN_INNER, WEIR_JOIN_LEFT, WEIR_JOIN_OUTER };

/* An option that a kind of join cannot use is an error there. */
typedef struct weir_join_options {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
    weir_join_fn joiner;
    weir_bytes_fn foreign_key; /* the right side's key for a left record; null for none */
    int32_t type;              /* WEIR_JOIN_ */
    int32_t stored;            /* table results: keep a store, for queries */
    /* Two streams pair up when left - before_ms <= right <= left + after_ms. */
    int64_t before_ms;
    int64_t after_ms;
    /* Two streams: how late a record may come. A stream and a versioned table: every stream
     * record is held this long. */
    int64_t grace_ms;
    /* A stream and a table: a record that finds no row waits this long for one, in event time.
     * Later records of its key queue behind it; others overtake. */
    int64_t wait_ms;
    /* Two streams: send a non-match at once, although a match may follow. */
    int64_t eager;
} weir_join_options;

/* Inner, left or outer, within a time window. A stream may be joined with itself. */
WEIR_API weir_stream *weir_stream_join(weir_builder *builder, weir_stream *left, weir_stream *right,
                                       const char *name, const weir_join_options *options);

/* Inner or left. With `foreign_key`, the stream is re-keyed first and the results have that key;
 * but with a global table, nothing moves and they keep the stream's. */
WEIR_API weir_stream *weir_stream_join_table(weir_builder *builder, weir_stream *stream,
                                             weir_table *table, const char *name,
                                             const weir_join_options *options);

/* Inner, left or outer, on the key. */
WEIR_API weir_table *weir_table_join(weir_builder *builder, weir_table *left, weir_table *right,
                                     const char *name, const weir_join_options *options);

/* Inner or left, on `foreign_key`. The result has the left table's keys and partitions. The two
 * tables may differ in partition count and partitioner. */
WEIR_API weir_table *weir_table_join_foreign(weir_builder *builder, weir_table *left,
                                             weir_table *right, const char *name,
                                             const weir_join_options *options);
#endif
