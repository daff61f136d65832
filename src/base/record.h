/* Helpers for weir_record, and its packed form. A record is packed into one string of bytes, with
 * all of its fields, when it crosses a hop or waits in a store.
 *   R1. A record's `topic` is NULL, or points at the `name` inside a weir_origin. Packing finds the
 *       topic's id just before that name, without a lookup. */
#ifndef WEIR_BASE_RECORD_H
#define WEIR_BASE_RECORD_H
#include "base/buf.h"

/* A source topic, as packed records refer to it. Its id is a hash of its name (weir_origin_id), so
 * that stored records keep their meaning when the topology is edited. */
typedef struct weir_origin {
    uint32_t id;
    char name[];
} weir_origin;

uint32_t weir_origin_id(const char *name);

typedef struct weir_origins {
    weir_origin **items;
    size_t count;
} weir_origins;

/* A record with no key, value or origin. */
static inline weir_record weir_record_blank(int64_t timestamp_ms) {
    return (weir_record){.struct_size = sizeof(weir_record),
                         .timestamp_ms = timestamp_ms,
                         .offset = -1,
                         .partition = -1};
}

/* A blank record with the key and window of `at`. */
static inline weir_record weir_record_at_key(const weir_record *at, int64_t timestamp_ms) {
    weir_record record = weir_record_blank(timestamp_ms);
    record.key = at->key;
    record.flags = at->flags & WEIR_RECORD_WINDOWED;
    record.window_start_ms = at->window_start_ms;
    record.window_end_ms = at->window_end_ms;
    return record;
}

static inline void weir_record_drop_window(weir_record *record) {
    record->flags &= ~(uint32_t)WEIR_RECORD_WINDOWED;
    record->window_start_ms = record->window_end_ms = 0;
}

/* Appends the packed form of `record` to `out`. */
weir_status weir_record_pack(weir_buf *out, const weir_record *record);
/* The result borrows from the reader's bytes. WEIR_CORRUPT if they are damaged. */
weir_status weir_record_unpack(weir_reader *from, const weir_origins *origins, weir_record *out);

enum { WEIR_PACKED_MIN_BYTES = 11 };

/* Reads only the timestamp of a packed record, which has at least WEIR_PACKED_MIN_BYTES. */
static inline int64_t weir_packed_timestamp(weir_bytes packed) {
    return weir_get_i64(packed.data + 1);
}

/* On a topic, a windowed key is the key followed by the window's bounds. This appends those bounds,
 * in the form that `window`, a WEIR_WINDOW_ constant, calls for. */
weir_status weir_record_add_window(weir_buf *out, const weir_record *record, int32_t window);
/* The reverse: cuts the bounds off the key, and sets the record's window from them. Returns false
 * if the key is too short. */
bool weir_record_take_window(weir_record *record, int32_t window, int64_t window_ms);
#endif
