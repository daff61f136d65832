#include "base/pool.h"

enum { FIRST_BLOCK_SIZE = 4096, KEPT_SIZE = 16 << 20 };
/* A new block has room to spare, as much as the pool had before but no more than this. */
enum { MOST_SPARE_SIZE = 1 << 20 };

struct weir_pool_block {
    struct weir_pool_block *older;
    size_t size;
    _Alignas(16) uint8_t memory[];
};

struct weir_pool_cleanup {
    struct weir_pool_cleanup *older;
    void (*release)(void *);
    void *thing;
};

static void use_block(weir_pool *pool, struct weir_pool_block *block) {
    pool->blocks = block;
    pool->at = block->memory;
    pool->left = block->size;
    ASAN_POISON_MEMORY_REGION(block->memory, block->size);
}

static void *take_memory(weir_account *account, size_t size) {
    if (!account) return weir_heap_alloc(NULL, size);
    void *memory = weir_heap_alloc(account->budget, size);
    account->refused = memory ? 0 : account->held + size;
    if (memory) account->held += size;
    return memory;
}

static void give_memory(weir_account *account, void *memory, size_t size) {
    if (account) account->held -= size;
    weir_heap_free(account ? account->budget : NULL, memory, size);
}

void *weir_pool_grow(weir_pool *pool, size_t size) {
    if (size > SIZE_MAX / 4) return NULL;
    size_t spare = pool->held < MOST_SPARE_SIZE ? pool->held : MOST_SPARE_SIZE;
    size_t block_size = ((size + 15) & ~(size_t)15) + spare + FIRST_BLOCK_SIZE;
    struct weir_pool_block *block = take_memory(pool->account, sizeof *block + block_size);
    if (!block) return NULL;
    block->older = pool->blocks;
    block->size = block_size;
    pool->held += block_size;
    use_block(pool, block);
    return weir_pool_alloc(pool, size);
}

void *weir_pool_array(weir_pool *pool, size_t count, size_t size) {
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total)) return NULL;
    void *memory = weir_pool_alloc(pool, total);
    return memory ? memset(memory, 0, total) : NULL;
}

char *weir_pool_text(weir_pool *pool, const void *data, size_t size) {
    char *copy = weir_pool_alloc(pool, size + 1);
    if (!copy) return NULL;
    if (size) memcpy(copy, data, size);
    copy[size] = 0;
    return copy;
}

bool weir_pool_defer(weir_pool *pool, void (*release)(void *), void *thing) {
    struct weir_pool_cleanup *cleanup = weir_pool_alloc(pool, sizeof *cleanup);
    if (!cleanup) {
        release(thing);
        return false;
    }
    *cleanup = (struct weir_pool_cleanup){pool->cleanups, release, thing};
    pool->cleanups = cleanup;
    return true;
}

static void clean_up(weir_pool *pool) {
    for (; pool->cleanups; pool->cleanups = pool->cleanups->older)
        pool->cleanups->release(pool->cleanups->thing);
}

void weir_pool_reset(weir_pool *pool) {
    struct weir_pool_block *newest = pool->blocks;
    if (!newest) return;
    size_t held = pool->held;
    if (newest->older || held > KEPT_SIZE) {
        weir_pool_release(pool);
        /* Replace the blocks with a single one, so that the same work fits next time. If that
         * fails, the pool is empty and the next allocation tries again. */
        if (held > KEPT_SIZE || !weir_pool_grow(pool, held)) return;
    }
    clean_up(pool);
    use_block(pool, pool->blocks);
}

void weir_pool_release(weir_pool *pool) {
    clean_up(pool);
    while (pool->blocks) {
        struct weir_pool_block *block = pool->blocks;
        pool->blocks = block->older;
        give_memory(pool->account, block, sizeof *block + block->size);
    }
    *pool = (weir_pool){.account = pool->account};
}
