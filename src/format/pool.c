#include "format/pool.h"

#include <stdarg.h>
#include <stdio.h>

enum { FIRST_BLOCK_SIZE = 4096, KEPT_SIZE = 16 << 20, FIRST_TEXT_SIZE = 64 };
/* A new block has room to spare, as much as the pool had before but no more than this. */
enum { MOST_SPARE_SIZE = 1 << 20 };
/* Work that the budget refuses is at fault itself if it wanted more than this part of it. */
enum { FAIR_PART = 32 };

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
    if (!account) return weir_budget_alloc(NULL, size);
    void *memory = weir_budget_alloc(account->budget, size);
    account->refused = memory ? 0 : account->held + size;
    if (memory) account->held += size;
    return memory;
}

static void give_memory(weir_account *account, void *memory, size_t size) {
    if (account) account->held -= size;
    weir_budget_free(account ? account->budget : NULL, memory, size);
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
        /* One block for all, so that the same work fits next time. Failing costs nothing yet. */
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

bool weir_scratch_fail(weir_scratch *scratch, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(scratch->message, sizeof scratch->message, format, arguments);
    va_end(arguments);
    scratch->status = WEIR_FAILED;
    return false;
}

bool weir_scratch_reject(weir_scratch *scratch, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(scratch->message, sizeof scratch->message, format, arguments);
    va_end(arguments);
    scratch->status = WEIR_INVALID;
    return false;
}

bool weir_scratch_stop(weir_scratch *scratch, weir_status status) {
    const weir_account *account = scratch->pool.account;
    if (status == WEIR_NO_MEMORY && account &&
        account->refused > weir_budget_size(account->budget) / FAIR_PART) {
        /* Stopping would only meet the same record again at every start. */
        status = WEIR_TOO_LARGE;
        weir_scratch_fail(scratch,
                          "the work on it needs at least %zu MiB, which the memory budget does not "
                          "have; raise that (--memory)",
                          (account->refused >> 20) + 1);
    } else if (status == WEIR_TOO_LARGE) {
        weir_scratch_fail(scratch, "a value may take %d MiB, and the work on a record %d MiB",
                          WEIR_VALUE_SIZE_LIMIT >> 20, WEIR_SCRATCH_SIZE_LIMIT >> 20);
    } else {
        weir_scratch_fail(scratch, "%s", weir_status_name(status));
    }
    scratch->status = status;
    return false;
}

bool weir_scratch_prefix(weir_scratch *scratch, const char *format, ...) {
    char prefix[sizeof scratch->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    size_t added = strlen(prefix);
    size_t size = strlen(scratch->message) + 1;
    if (added + size > sizeof scratch->message) return false; /* the cause matters more */
    memmove(scratch->message + added, scratch->message, size);
    memcpy(scratch->message, prefix, added);
    return false;
}

weir_status weir_scratch_report(const weir_scratch *scratch, weir_buf *out) {
    if (scratch->status == WEIR_NO_MEMORY) return WEIR_NO_MEMORY;
    if (scratch->status == WEIR_TOO_LARGE)
        return weir_buf_reject(out, WEIR_REASON_TOO_LARGE, scratch->message);
    return weir_buf_fail(out, scratch->message);
}

void *weir_scratch_grow(weir_scratch *scratch, size_t size) {
    if (size > WEIR_SCRATCH_SIZE_LIMIT || scratch->pool.held + size > WEIR_SCRATCH_SIZE_LIMIT) {
        weir_scratch_stop(scratch, WEIR_TOO_LARGE);
        return NULL;
    }
    void *memory = weir_pool_grow(&scratch->pool, size);
    if (!memory) weir_scratch_stop(scratch, WEIR_NO_MEMORY);
    return memory;
}

uint8_t *weir_text_grow(weir_text *text, size_t size) {
    uint8_t *grown = NULL;
    size_t capacity = text->size * 2 + size + FIRST_TEXT_SIZE;
    if (text->failed) return NULL;
    if (size > WEIR_VALUE_SIZE_LIMIT || text->size + size > WEIR_VALUE_SIZE_LIMIT)
        weir_scratch_stop(text->scratch, WEIR_TOO_LARGE);
    else
        grown = weir_scratch_alloc(text->scratch, capacity);
    if (!grown) {
        text->failed = true;
        text->capacity = text->size;
        return NULL;
    }
    if (text->size) memcpy(grown, text->data, text->size);
    text->data = grown;
    text->capacity = capacity;
    return grown + text->size;
}
