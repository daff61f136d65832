/* Growable buffers, by value. A zeroed weir_buf is empty, uncharged and ready.
 *   B1. `data` is `own`, unless the content is borrowed or null; then `room` is 0.
 *   B2. After a failure `room` is 0, so every write takes the slow path and does nothing. */
#ifndef WEIR_BASE_BUF_H
#define WEIR_BASE_BUF_H
#include "base/bytes.h"
#include "base/heap.h"

struct weir_buf {
    const uint8_t *data;
    size_t size;
    size_t room; /* how large the content may grow by the fast path */
    uint8_t *own;
    size_t capacity;
    weir_heap *heap;
    char *message;
    struct weir_sets *sets; /* of the aggregate that it holds, if it holds one that has any */
    weir_status status;
    int16_t reason; /* with WEIR_FAILED: a WEIR_REASON_ plus one, or 0 for the step's default */
    bool is_null;
    bool warned;
};

static inline weir_buf weir_buf_on(weir_heap *heap) {
    return (weir_buf){.heap = heap};
}

/* Frees its memory and leaves it empty. */
void weir_buf_release(weir_buf *buf);

static inline void weir_buf_reset(weir_buf *buf) {
    buf->data = buf->own;
    buf->size = 0;
    buf->room = buf->capacity;
    buf->status = WEIR_OK;
    buf->is_null = false;
    buf->warned = false;
}

static inline weir_bytes weir_buf_bytes(const weir_buf *buf) {
    if (buf->data) return (weir_bytes){buf->data, buf->size};
    return buf->is_null ? WEIR_NULL : WEIR_EMPTY;
}

uint8_t *weir_buf_make_room(weir_buf *buf, size_t size);

/* Room for `size` more bytes, or NULL. Write some, then pass their end to weir_buf_wrote. */
static inline uint8_t *weir_buf_reserve(weir_buf *buf, size_t size) {
    if (size < buf->room && buf->size < buf->room - size) return buf->own + buf->size;
    return weir_buf_make_room(buf, size);
}

static inline void weir_buf_wrote(weir_buf *buf, const uint8_t *end) {
    buf->size = (size_t)(end - buf->own);
}

/* `bytes` must lie outside the buffer. Null adds nothing. */
static inline weir_status weir_buf_add(weir_buf *buf, weir_bytes bytes) {
    uint8_t *at = weir_buf_reserve(buf, bytes.size);
    if (!at) return buf->status;
    weir_copy_bytes(at, bytes.data, bytes.size);
    buf->size += bytes.size;
    return WEIR_OK;
}

static inline weir_status weir_buf_add_i64(weir_buf *buf, int64_t number) {
    uint8_t bytes[8];
    weir_put_i64(bytes, number);
    return weir_buf_add(buf, weir_bytes_of(bytes, sizeof bytes));
}

static inline weir_status weir_buf_add_u8(weir_buf *buf, uint8_t number) {
    return weir_buf_add(buf, weir_bytes_of(&number, 1));
}

/* As weir_put_sized. */
weir_status weir_buf_add_sized(weir_buf *buf, weir_bytes bytes);
/* Resets it to a copy of `bytes`, null or not. */
weir_status weir_buf_assign(weir_buf *buf, weir_bytes bytes);

/* Adds bytes so that whatever follows them cannot change how they sort, and so that no encoding is
 * a prefix of another: 00 becomes 00 ff, and 00 00 ends them. */
weir_status weir_buf_add_escaped(weir_buf *buf, weir_bytes bytes);
/* The escaped bytes that `bytes` starts with, and their end; all of it if there is no end. */
weir_bytes weir_first_escaped(weir_bytes bytes);
/* Reads such bytes. The result lies in the input, or in `scratch` if it had to be unescaped. */
weir_status weir_read_escaped(weir_reader *reader, weir_buf *scratch, weir_bytes *out);
#endif
