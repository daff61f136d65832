/* The primitive types of Kafka's protocol. Writing appends to a weir_buf and reading takes from a
 * weir_reader. Both remember a failure, so callers check once, at the end of a message.
 *
 * The "compact" forms belong to the newer versions of some requests. There a length is a varint of
 * the length plus one, and every structure ends with a list of tagged fields. */
#ifndef WEIR_KAFKA_PROTOCOL_WIRE_H
#define WEIR_KAFKA_PROTOCOL_WIRE_H
#include "base/buf.h"

static inline void weir_wire_put_i16(uint8_t *at, int number) {
    at[0] = (uint8_t)((unsigned)number >> 8);
    at[1] = (uint8_t)number;
}

static inline void weir_wire_add_i16(weir_buf *out, int number) {
    uint8_t bytes[2];
    weir_wire_put_i16(bytes, number);
    weir_buf_add(out, weir_bytes_of(bytes, sizeof bytes));
}

static inline void weir_wire_add_i32(weir_buf *out, int32_t number) {
    uint8_t bytes[4];
    weir_put_u32(bytes, (uint32_t)number);
    weir_buf_add(out, weir_bytes_of(bytes, sizeof bytes));
}

static inline void weir_wire_add_varint(weir_buf *out, uint64_t number) {
    uint8_t *at = weir_buf_reserve(out, WEIR_VARINT_MAX);
    if (at) weir_buf_wrote(out, weir_put_varint(at, number));
}

/* `text` may be NULL. */
static inline void weir_wire_add_string(weir_buf *out, const char *text) {
    weir_wire_add_i16(out, text ? (int)strlen(text) : -1);
    weir_buf_add_text(out, text);
}

static inline void weir_wire_add_compact_string(weir_buf *out, const char *text) {
    weir_buf_add_sized(out, weir_bytes_text(text));
}

static inline void weir_wire_add_bytes(weir_buf *out, weir_bytes bytes) {
    weir_wire_add_i32(out, (int32_t)bytes.size);
    weir_buf_add(out, bytes);
}

static inline int16_t weir_wire_i16(weir_reader *from) {
    weir_bytes bytes = weir_read_bytes(from, 2);
    return (int16_t)(bytes.size ? bytes.data[0] << 8 | bytes.data[1] : 0);
}

static inline int32_t weir_wire_i32(weir_reader *from) {
    return (int32_t)weir_read_u32(from);
}

/* These three give what is null as empty. */
static inline uint32_t weir_wire_count(weir_reader *from) {
    int32_t count = weir_wire_i32(from);
    return count < 0 ? 0 : (uint32_t)count;
}

static inline weir_bytes weir_wire_string(weir_reader *from) {
    int16_t size = weir_wire_i16(from);
    return weir_read_bytes(from, size < 0 ? 0 : (uint64_t)size);
}

static inline uint64_t weir_wire_compact_count(weir_reader *from) {
    uint64_t count = weir_read_varint(from);
    return count ? count - 1 : 0;
}

/* An array whose items have a fixed size, or bytes if that is 1. */
static inline weir_bytes weir_wire_array(weir_reader *from, size_t item_size) {
    return weir_read_bytes(from, (uint64_t)weir_wire_count(from) * item_size);
}

static inline void weir_wire_skip_tags(weir_reader *from) {
    for (uint64_t left = weir_read_varint(from); left && !from->bad; left--) {
        weir_read_varint(from);
        weir_read_bytes(from, weir_read_varint(from));
    }
}
#endif
