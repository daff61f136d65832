/* The stored records of one side of a stream-stream join. Time is cut into segments, so that old
 * records can be dropped a whole segment at a time. Most keys have only one record in a segment,
 * and a hash table finds that far sooner than a tree would. So there are two parts:
 *
 *   firsts  segment, key                    -> whether `others` has more, a number, the record
 *   others  segment, key, timestamp, number -> the record
 *
 * Callers pass keys escaped, and records packed. */
#ifndef WEIR_OPERATORS_JOIN_BUFFER_H
#define WEIR_OPERATORS_JOIN_BUFFER_H
#include "base/buf.h"
#include "state/kv.h"

typedef struct weir_join_buffer {
    weir_kv *firsts;
    weir_kv *others;
    int64_t segment_ms;
    weir_buf *at; /* scratch */
} weir_join_buffer;

/* Where a record stands among those of its key. Numbers rise as records are added. */
typedef struct weir_join_place {
    int64_t timestamp_ms;
    int64_t number;
} weir_join_place;

enum { WEIR_JOIN_PLACE_BYTES = 16 };

static inline int64_t weir_join_segment(const weir_join_buffer *buffer, int64_t timestamp_ms) {
    return timestamp_ms - timestamp_ms % buffer->segment_ms;
}

weir_status weir_join_buffer_add(weir_join_buffer *buffer, weir_bytes key, weir_join_place place,
                                 weir_bytes record);
/* Null if there is none. */
weir_status weir_join_buffer_get(weir_join_buffer *buffer, weir_bytes key, weir_join_place place,
                                 weir_bytes *record);

typedef weir_status (*weir_join_visitor)(void *user, int64_t number, weir_bytes record);
/* Visits a key's records from a place to a time, both included, in order. The visitor does not use
 * the buffer, and any status but WEIR_OK ends the visit with that status. */
weir_status weir_join_buffer_visit(weir_join_buffer *buffer, weir_bytes key, weir_join_place from,
                                   int64_t to_ms, weir_join_visitor visit, void *user);

weir_status weir_join_buffer_expire(weir_join_buffer *buffer, int64_t segment_ms);
#endif
