#include "base/record.h"

#include "base/checks.h"
#include "base/hash.h"
#include "base/times.h"
#include <weir/stream.h>

/* The first byte of a packed record: the two record flags, and which optional parts follow. */
enum {
    KEPT_FLAGS = WEIR_RECORD_WINDOWED | WEIR_RECORD_NOT_LATEST,
    HAS_OLD = 4,
    HAS_HEADERS = 8,
    HAS_ORIGIN = 16,
    HAS_INPUT = 32,
    UNKNOWN_PARTS = 64 | 128
};

uint32_t weir_origin_id(const char *name) {
    return (uint32_t)weir_hash(weir_bytes_text(name), 0);
}

static uint32_t id_before_name(const char *topic) {
    uint32_t id;
    memcpy(&id, topic - offsetof(weir_origin, name), sizeof id);
    assert(!WEIR_SLOW_CHECKS || id == weir_origin_id(topic)); /* R1 */
    return id;
}

weir_status weir_record_pack(weir_buf *out, const weir_record *record) {
    size_t most = record->key.size + record->value.size + record->old_value.size +
                  record->headers.size + (size_t)11 * WEIR_VARINT_MAX;
    uint8_t *start = weir_buf_reserve(out, most);
    if (!start) return out->status;
    uint32_t parts = record->flags & KEPT_FLAGS;
    weir_put_i64(start + 1, record->timestamp_ms);
    uint8_t *at = weir_put_sized(start + 9, record->key);
    at = weir_put_sized(at, record->value);
    if (parts & WEIR_RECORD_WINDOWED) {
        at = weir_put_varint(at, (uint64_t)record->window_start_ms);
        at = weir_put_varint(at, (uint64_t)record->window_end_ms);
    }
    if (record->old_value.data) {
        parts |= HAS_OLD;
        at = weir_put_sized(at, record->old_value);
    }
    if (record->headers.size) {
        parts |= HAS_HEADERS;
        at = weir_put_sized(at, record->headers);
    }
    if (record->topic) {
        parts |= HAS_ORIGIN;
        weir_put_u32(at, id_before_name(record->topic));
        at = weir_put_varint(at + 4, (uint32_t)record->partition);
        at = weir_put_varint(at, (uint64_t)record->offset);
    }
    if (record->input) {
        parts |= HAS_INPUT;
        at = weir_put_varint(at, record->input);
    }
    *start = (uint8_t)parts;
    weir_buf_wrote(out, at);
    return WEIR_OK;
}

/* NULL if the topology no longer reads that topic. */
static const char *origin_name(const weir_origins *origins, uint32_t id) {
    for (size_t i = 0; i < origins->count; i++)
        if (origins->items[i]->id == id) return origins->items[i]->name;
    return NULL;
}

weir_status weir_record_unpack(weir_reader *from, const weir_origins *origins, weir_record *out) {
    weir_reader own = *from; /* so that it stays in registers while `out` is written */
    weir_reader *reader = &own;
    uint8_t parts = weir_read_u8(reader);
    out->struct_size = sizeof *out;
    out->flags = parts & KEPT_FLAGS;
    out->timestamp_ms = weir_read_i64(reader);
    out->key = weir_read_sized(reader);
    out->value = weir_read_sized(reader);
    out->window_start_ms = parts & WEIR_RECORD_WINDOWED ? (int64_t)weir_read_varint(reader) : 0;
    out->window_end_ms = parts & WEIR_RECORD_WINDOWED ? (int64_t)weir_read_varint(reader) : 0;
    out->old_value = parts & HAS_OLD ? weir_read_sized(reader) : WEIR_NULL;
    out->headers = parts & HAS_HEADERS ? weir_read_sized(reader) : WEIR_NULL;
    out->topic = parts & HAS_ORIGIN ? origin_name(origins, weir_read_u32(reader)) : NULL;
    out->partition = parts & HAS_ORIGIN ? (int32_t)weir_read_varint(reader) : -1;
    out->offset = parts & HAS_ORIGIN ? (int64_t)weir_read_varint(reader) : -1;
    out->input = parts & HAS_INPUT ? (size_t)weir_read_varint(reader) : 0;
    *from = own;
    return reader->bad || (parts & UNKNOWN_PARTS) ? WEIR_CORRUPT : WEIR_OK;
}

weir_status weir_record_add_window(weir_buf *out, const weir_record *record, int32_t window) {
    if (window == WEIR_WINDOW_NONE) return out->status;
    if (window == WEIR_WINDOW_SESSION) weir_buf_add_i64(out, record->window_end_ms);
    return weir_buf_add_i64(out, record->window_start_ms);
}

bool weir_record_take_window(weir_record *record, int32_t window, int64_t window_ms) {
    size_t size = window == WEIR_WINDOW_SESSION ? 16 : 8;
    if (record->key.size < size) return false;
    record->key.size -= size;
    const uint8_t *bounds = record->key.data + record->key.size;
    record->window_start_ms = weir_get_i64(bounds + size - 8);
    if (window == WEIR_WINDOW_SESSION)
        record->window_end_ms = weir_get_i64(bounds);
    else if (window == WEIR_WINDOW_UNLIMITED)
        record->window_end_ms = WEIR_END_OF_TIME;
    else
        record->window_end_ms = weir_time_add(record->window_start_ms, window_ms);
    record->flags |= WEIR_RECORD_WINDOWED;
    return true;
}

int32_t weir_headers_next(weir_bytes *headers, weir_bytes *name, weir_bytes *value) {
    if (headers->size == 0) return 0;
    weir_reader reader = weir_reader_of(*headers);
    *name = weir_read_sized(&reader);
    *value = weir_read_sized(&reader);
    *headers = reader.bad ? WEIR_NULL : weir_bytes_of(reader.at, reader.left);
    return !reader.bad && name->data;
}

weir_status weir_headers_append(weir_buf *headers, const weir_bytes *name,
                                const weir_bytes *value) {
    if (!name || !name->data) return weir_buf_fail(headers, "a header needs a name");
    weir_buf_add_sized(headers, *name);
    return weir_buf_add_sized(headers, value ? *value : WEIR_NULL);
}
