/* Pools hand out memory that is released all at once. A zeroed pool is empty and ready. */
#ifndef WEIR_FORMAT_POOL_H
#define WEIR_FORMAT_POOL_H
#include <sanitizer/asan_interface.h>
#include <stdbool.h>
#include <string.h>
#include <weir/base.h>

/* What some pools have between them taken from a memory budget. */
typedef struct weir_account {
    weir_budget *budget;
    size_t held;
    size_t refused; /* what they would have held, when the budget last refused; else 0 */
} weir_account;

typedef struct weir_pool {
    uint8_t *at;
    size_t left;
    struct weir_pool_block *blocks;
    struct weir_pool_cleanup *cleanups;
    size_t held;           /* bytes in all blocks */
    weir_account *account; /* optional; it is set while the pool is empty, and stays */
} weir_pool;

void *weir_pool_grow(weir_pool *pool, size_t size);

/* Uninitialised and aligned for any type; NULL only when out of memory. */
static inline void *weir_pool_alloc(weir_pool *pool, size_t size) {
    if (size >= pool->left) return weir_pool_grow(pool, size);
    size_t step = (size + 15) & ~(size_t)15; /* `left` is a multiple of 16, so this fits too */
    void *memory = pool->at;
    pool->at += step;
    pool->left -= step;
    ASAN_UNPOISON_MEMORY_REGION(memory, size);
    return memory;
}

/* `count` zeroed items. */
void *weir_pool_array(weir_pool *pool, size_t count, size_t size);
#define WEIR_POOL_NEW(pool, type, count) ((type *)weir_pool_array(pool, count, sizeof(type)))
/* A copy with a zero byte after it. */
char *weir_pool_text(weir_pool *pool, const void *data, size_t size);
/* Calls `release(thing)` when the pool is reset or released; at once, if this returns false. */
bool weir_pool_defer(weir_pool *pool, void (*release)(void *), void *thing);

/* Takes back all it handed out, but keeps the memory: once warm, it allocates no more. */
void weir_pool_reset(weir_pool *pool);
void weir_pool_release(weir_pool *pool);

/* ---- Scratch: the memory for one record's work, and why that work failed ---- */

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
    weir_pool_reset(&scratch->pool);
    scratch->status = WEIR_OK;
}

/* As memcpy, without its call for the short texts that most columns hold. */
static inline void weir_copy(uint8_t *to, const uint8_t *from, size_t size) {
    if (size > 16) {
        memcpy(to, from, size);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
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
