/* Growable byte buffers. include/weir/base.h declares weir_buf as an opaque type for callbacks to
 * write into. This header shows its fields, so that Weir's own code can embed buffers in structs
 * and append to them without a call. A zeroed weir_buf is empty, ready for use, and charged to no
 * heap.
 *
 * A buffer remembers its first failure and ignores later writes, so a caller may append several
 * things and check `status` once. An append tests only `room`, and leaves every unusual case to
 * weir_buf_extend. These rules make that one test enough:
 *   B1. `data` equals `own`, unless the content is borrowed or null. In those cases `room` is 0.
 *   B2. After a failure `room` is 0. */
#ifndef WEIR_BASE_BUF_H
#define WEIR_BASE_BUF_H
#include "base/bytes.h"
#include "base/heap.h"

struct weir_buf {
    const uint8_t *data; /* the content */
    size_t size;
    size_t room;  /* how large the content may grow without a call */
    uint8_t *own; /* the buffer's own memory, of `capacity` bytes */
    size_t capacity;
    weir_heap *heap; /* which `own` is charged to; may be NULL */
    char *message;   /* of a callback's failure or warning */
    /* While the buffer holds an aggregate that keeps sets in its store: see operators/sets.h. */
    struct weir_sets *sets;
    weir_status status;
    int16_t reason; /* with WEIR_FAILED: a WEIR_REASON_ plus one, or 0 for the step's default */
    bool is_null;
    bool warned;
};

/* An empty buffer whose memory will be charged to `heap`. */
static inline weir_buf weir_buf_on(weir_heap *heap) {
    return (weir_buf){.heap = heap};
}

/* Frees its memory and leaves it empty. */
void weir_buf_release(weir_buf *buf);

/* Empties it and forgets any failure, but keeps its memory. */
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

static inline bool weir_buf_has_room(const weir_buf *buf, size_t size) {
    return size < buf->room && buf->size < buf->room - size;
}

/* Returns where `size` more bytes may be written, or NULL if the buffer has failed. The caller
 * writes up to that many, and then passes their end to weir_buf_wrote. */
static inline uint8_t *weir_buf_reserve(weir_buf *buf, size_t size) {
    if (weir_buf_has_room(buf, size)) return buf->own + buf->size;
    /* The slow path is a public function, so that libweir-sql can call it too. */
    uint8_t *at = weir_buf_extend(buf, size);
    if (at) buf->size -= size;
    return at;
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

/* These two append text without a zero byte after it. */
static inline weir_status weir_buf_add_text(weir_buf *buf, const char *text) {
    return weir_buf_add(buf, weir_bytes_text(text));
}
weir_status weir_buf_add_format(weir_buf *buf, const char *format, ...) WEIR_PRINTF(2);
/* Lends the content as a C string until the next write; "" if the buffer has failed. */
const char *weir_buf_c_text(weir_buf *buf);

/* Appends the size and then the bytes, in the form of weir_put_sized. */
weir_status weir_buf_add_sized(weir_buf *buf, weir_bytes bytes);
/* Resets it to a copy of `bytes`, null or not. */
weir_status weir_buf_assign(weir_buf *buf, weir_bytes bytes);

/* Appends `bytes` as one field of a composite key. Each 00 becomes 00 ff, and 00 00 ends the field.
 * So no encoded field is a prefix of another, and keys sort by this field whatever follows it. */
weir_status weir_buf_add_escaped(weir_buf *buf, weir_bytes bytes);
/* Returns the escaped field that `bytes` starts with, including the 00 00 that ends it. If there is
 * no such end, it returns all of `bytes`. */
weir_bytes weir_first_escaped(weir_bytes bytes);
/* Reads an escaped field. The result points into the input, or into `scratch` if it held a 00. */
weir_status weir_read_escaped(weir_reader *reader, weir_buf *scratch, weir_bytes *out);
#endif
