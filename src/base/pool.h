/* A pool cuts allocations out of large blocks, and takes them all back at once. It can be reset and
 * used again without calling malloc, and it can be charged to the memory budget, so it suits the
 * working memory of one record or one batch. A zeroed pool is empty and ready.
 *
 * An arena (arena.h) is the simpler choice for a few things that are set up once. It calls malloc
 * for each of them, so the tests that fail every allocation in turn reach each caller. */
#ifndef WEIR_BASE_POOL_H
#define WEIR_BASE_POOL_H
#include "base/bytes.h"
#include "base/heap.h"

#include <sanitizer/asan_interface.h>

/* Counts what a group of pools has taken from a memory budget, all together. */
typedef struct weir_account {
    weir_heap *budget;
    size_t held;
    size_t refused; /* if the budget refused the last block: what they would have held with it */
} weir_account;

typedef struct weir_pool {
    uint8_t *at;
    size_t left;
    struct weir_pool_block *blocks;
    struct weir_pool_cleanup *cleanups;
    size_t held;           /* bytes in all blocks */
    weir_account *account; /* optional; it is set while the pool is empty, and stays */
} weir_pool;

/* The slow path of weir_pool_alloc: adds a block, and allocates `size` bytes from it. */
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

static inline bool weir_pool_is_used(const weir_pool *pool) {
    return pool->left != pool->held;
}

/* Takes back all it handed out, but keeps the memory: once warm, it allocates no more. */
void weir_pool_reset(weir_pool *pool);
void weir_pool_release(weir_pool *pool);
#endif
