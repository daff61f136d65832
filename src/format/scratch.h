/* A scratch is the working memory for one record, together with the reason why the work on that
 * record failed. Decoders, expressions and encoders allocate from it and never free; its owner
 * resets it before the next record. A weir_text builds a string in a scratch. Unlike a weir_buf it
 * needs no release, so a function can return its bytes as a value. */
#ifndef WEIR_FORMAT_SCRATCH_H
#define WEIR_FORMAT_SCRATCH_H
#include "base/pool.h"

enum {
    WEIR_VALUE_SIZE_LIMIT = 64 << 20,   /* bytes in one value or row */
    WEIR_SCRATCH_SIZE_LIMIT = 256 << 20 /* bytes of working memory for one record */
};

/* A zeroed one is ready. Functions that take one return false or NULL after setting `status`:
 * WEIR_FAILED for bad data, WEIR_INVALID for good data whose right result cannot be given,
 * WEIR_TOO_LARGE past a limit of size, or WEIR_NO_MEMORY. */
typedef struct weir_scratch {
    weir_pool pool;
    weir_status status;
    char message[256];
} weir_scratch;

/* These return false. The first sets WEIR_FAILED, and the second WEIR_INVALID. */
bool weir_scratch_fail(weir_scratch *scratch, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));
bool weir_scratch_reject(weir_scratch *scratch, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));
bool weir_scratch_stop(weir_scratch *scratch, weir_status status) __attribute__((cold));
/* Puts words before the message of a failure, such as where it happened. Returns false. */
bool weir_scratch_prefix(weir_scratch *scratch, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));
/* Fails a callback's `out` for the same cause, and returns the status for the callback. */
weir_status weir_scratch_report(const weir_scratch *scratch, weir_buf *out);

void *weir_scratch_grow(weir_scratch *scratch, size_t size);
static inline void *weir_scratch_alloc(weir_scratch *scratch, size_t size) {
    if (size >= scratch->pool.left) return weir_scratch_grow(scratch, size);
    return weir_pool_alloc(&scratch->pool, size);
}

static inline void weir_scratch_reset(weir_scratch *scratch) {
    if (WEIR_RARE(weir_pool_is_used(&scratch->pool))) weir_pool_reset(&scratch->pool);
    scratch->status = WEIR_OK;
}

/* Bytes that grow in a scratch. A failure sticks. */
typedef struct weir_text {
    weir_scratch *scratch;
    uint8_t *data;
    size_t size, capacity;
    bool failed;
} weir_text;

static inline weir_text weir_text_on(weir_scratch *scratch) {
    return (weir_text){.scratch = scratch};
}

uint8_t *weir_text_grow(weir_text *text, size_t size);
/* Room for `size` more bytes, or NULL. The caller adds what it writes to `text->size`. */
static inline uint8_t *weir_text_reserve(weir_text *text, size_t size) {
    return size < text->capacity - text->size ? text->data + text->size
                                              : weir_text_grow(text, size);
}

static inline void weir_text_add(weir_text *text, const void *data, size_t size) {
    uint8_t *at = weir_text_reserve(text, size);
    if (!at || !size) return;
    memcpy(at, data, size);
    text->size += size;
}

static inline void weir_text_add_byte(weir_text *text, int byte) {
    uint8_t *at = weir_text_reserve(text, 1);
    if (!at) return;
    *at = (uint8_t)byte;
    text->size++;
}

static inline void weir_text_add_string(weir_text *text, const char *string) {
    weir_text_add(text, string, strlen(string));
}

/* What it holds; never null. */
static inline weir_bytes weir_text_bytes(const weir_text *text) {
    return (weir_bytes){text->data ? text->data : (const uint8_t *)"", text->size};
}
#endif
