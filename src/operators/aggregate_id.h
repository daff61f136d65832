/* Identifies one aggregate of a step by its key and window. sets.c and pieces.c use that to find
 * what they keep beside the aggregate's value. */
#ifndef WEIR_OPERATORS_AGGREGATE_ID_H
#define WEIR_OPERATORS_AGGREGATE_ID_H
#include "base/buf.h"

/* Without windows, both times are 0. */
typedef struct weir_aggregate_id {
    weir_bytes key;
    int64_t time_ms; /* what the window expires by: its start, or a session's end */
    int64_t start_ms;
} weir_aggregate_id;

/* Sets `out` to a key of state that starts with `lead`. Such keys sort by time. */
static inline weir_status weir_aggregate_id_pack(weir_buf *out, uint8_t lead,
                                                 const weir_aggregate_id *id) {
    weir_buf_reset(out);
    weir_buf_add_u8(out, lead);
    weir_buf_add_i64(out, id->time_ms);
    weir_buf_add_i64(out, id->start_ms);
    return weir_buf_add(out, id->key);
}

static inline weir_status weir_aggregate_id_unpack(weir_bytes packed, weir_aggregate_id *id) {
    weir_reader reader = weir_reader_of(packed);
    weir_read_u8(&reader);
    id->time_ms = weir_read_i64(&reader);
    id->start_ms = weir_read_i64(&reader);
    id->key = weir_read_bytes(&reader, reader.left);
    return reader.bad ? WEIR_CORRUPT : WEIR_OK;
}
#endif
