/* Keeping a pool within its share: when to sweep, evict, commit and pause. */
#include "base/error.h"
#include "base/times.h"
#include "state/internal.h"

#include <stdlib.h>

enum {
    MIN_PAGE_BYTES = 512,
    MAX_UNCOMMITTED_BYTES = 32 << 20,
    CHECKPOINT_INTERVAL_MS = 10000,
    MAX_REPLAY_COST = 1200000,
    FLOOR_BYTES = 2 << 20,
    FLOOR_BYTES_PER_PART = 8 << 10
};

static size_t smaller(size_t a, size_t b) {
    return a < b ? a : b;
}

weir_status weir_kv_pool_explain(weir_kv_pool *pool, weir_status status) {
    if (status != WEIR_NO_MEMORY)
        return weir_fail(&pool->error, status, "state failed: %s", weir_status_name(status));
    return weir_fail(&pool->error, status,
                     "state ran out of memory, holding %zu KiB of its share of %zu KiB; raise the "
                     "memory budget",
                     pool->allocator.used_bytes >> 10, pool->share_bytes >> 10);
}

const weir_error *weir_kv_pool_error(const weir_kv_pool *pool) {
    return pool->error;
}

/* ---- Making and freeing ---- */

size_t weir_kv_pool_floor_bytes(size_t part_count) {
    return FLOOR_BYTES + part_count * FLOOR_BYTES_PER_PART;
}

/* Above the limit there is room for a slice, and for what one record may add. */
static void set_share(weir_kv_pool *pool, size_t share_bytes) {
    size_t room_bytes = smaller(share_bytes / 8, ((size_t)8 << 20) + share_bytes / 32);
    pool->share_bytes = share_bytes;
    pool->limit_bytes = share_bytes - room_bytes - weir_write_batch_bytes(share_bytes);
    pool->press_bytes = pool->limit_bytes;
    pool->allocator.limit_bytes = pool->limit_bytes;
    pool->max_open_bytes = smaller(pool->limit_bytes / 4, MAX_UNCOMMITTED_BYTES);
}

static weir_kv_pool *new_pool(weir_heap *heap, size_t share_bytes) {
    weir_kv_pool *pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pool->allocator.heap = heap;
    pool->bloom_budget.allocator = &pool->allocator;
    set_share(pool, share_bytes);
    size_t page_size = MIN_PAGE_BYTES;
    while (page_size < WEIR_MAX_PAGE_BYTES && page_size < share_bytes / 1024) page_size *= 2;
    weir_slab_init(&pool->slab, &pool->allocator, page_size);
    TAILQ_INIT(&pool->states);
    pool->swept_ms = WEIR_NO_TIME;
    pool->key = pool->value = pool->bound = pool->range.low = pool->range.high = weir_buf_on(heap);
    return pool;
}

weir_status weir_kv_pool_new_unlogged(weir_heap *heap, size_t share_bytes, const char *spill_dir,
                                      weir_kv_pool **pool, weir_error **error) {
    *pool = NULL;
    weir_kv_pool *made = new_pool(heap, share_bytes);
    if (made && spill_dir) made->spill_dir = strdup(spill_dir);
    if (!made || (spill_dir && !made->spill_dir)) {
        weir_kv_pool_free(made);
        return weir_fail_memory(error);
    }
    *pool = made;
    return WEIR_OK;
}

weir_status weir_kv_pool_new_logged(weir_heap *heap, size_t share_bytes, weir_disk *disk,
                                    weir_kv_pool **pool, weir_error **error) {
    *pool = new_pool(heap, share_bytes);
    if (!*pool) return weir_fail_memory(error);
    (*pool)->logged = true;
    (*pool)->disk = disk;
    return WEIR_OK;
}

void weir_kv_pool_free(weir_kv_pool *pool) {
    if (!pool) return;
    if (pool->in_flight) weir_disk_await(pool->disk, &pool->batch);
    if (!pool->logged) weir_disk_free(pool->disk);
    weir_writeback_release(pool);
    weir_spilled_end_loans(pool);
    (void)weir_allocator_resize(&pool->allocator, pool->parts,
                                pool->part_capacity * sizeof(weir_kv *), 0);
    weir_allocator_free_spares(&pool->allocator, 0);
    weir_buf *buffers[] = {&pool->key, &pool->value, &pool->bound, &pool->range.low,
                           &pool->range.high};
    for (size_t i = 0; i < WEIR_COUNT(buffers); i++) weir_buf_release(buffers[i]);
    weir_error_free(pool->error);
    free(pool->spill_dir);
    free(pool);
}

/* ---- Pressure ---- */

bool weir_kv_pool_is_pressed(const weir_kv_pool *pool) {
    return weir_kv_pool_load(pool) > pool->press_bytes || pool->open_bytes > pool->max_open_bytes ||
           pool->loan_bytes > pool->limit_bytes / 32 || pool->full;
}

bool weir_kv_pool_wants_commit(const weir_kv_pool *pool) {
    return pool->open_bytes > (pool->full ? 0 : pool->max_open_bytes);
}

bool weir_kv_pool_is_full(const weir_kv_pool *pool) {
    return pool->full;
}

static size_t load_with_step(const weir_kv_pool *pool) {
    return weir_kv_pool_load(pool) + pool->limit_bytes / 32;
}

/* If what cannot be evicted exceeds the limit, the pool goes on until the heap refuses. */
static weir_status evict(weir_kv_pool *pool) {
    WEIR_TRY(weir_evict(pool, pool->limit_bytes - pool->limit_bytes / 32));
    weir_allocator_free_spares(&pool->allocator, pool->limit_bytes);
    bool fits = weir_kv_pool_load(pool) <= pool->limit_bytes;
    pool->press_bytes = fits ? pool->limit_bytes : load_with_step(pool);
    return WEIR_OK;
}

/* RocksDB's memory comes out of the share, from the moment that it is needed. */
static weir_status open_spill(weir_kv_pool *pool) {
    size_t memory_bytes = smaller(weir_disk_memory_bytes(pool->share_bytes), pool->share_bytes / 2);
    WEIR_TRY(weir_disk_open_temporary(pool->spill_dir, memory_bytes, &pool->disk, &pool->error));
    set_share(pool, pool->share_bytes - memory_bytes);
    return WEIR_OK;
}

static weir_status maintain_unlogged(weir_kv_pool *pool) {
    if (weir_kv_pool_load(pool) <= pool->press_bytes) return WEIR_OK;
    if (pool->dirty_bytes > pool->item_bytes / 2) {
        if (!pool->disk) WEIR_TRY(open_spill(pool));
        weir_writeback_request(pool, WEIR_WRITEBACK_ALL);
        WEIR_TRY(weir_writeback_finish(pool));
    }
    return evict(pool);
}

static bool needs_room(const weir_kv_pool *pool) {
    return weir_kv_pool_load(pool) > pool->limit_bytes / 4 * 3 &&
           pool->dirty_bytes > pool->item_bytes / 3;
}

static weir_status maintain_logged(weir_kv_pool *pool) {
    WEIR_TRY(weir_writeback_poll(pool));
    bool is_over = weir_kv_pool_load(pool) > pool->press_bytes;
    /* Waiting for the disk helps only if that frees a fair part of the share. */
    pool->full = is_over && pool->dirty_bytes > pool->item_bytes / 4 * 3 &&
                 pool->dirty_bytes > pool->limit_bytes / 16;
    bool is_idle = !pool->has_sweeps && !pool->in_flight;
    if (pool->full || (is_idle && needs_room(pool)))
        weir_writeback_request(pool, WEIR_WRITEBACK_ALL);
    else if (is_idle && pool->replay_cost > smaller(MAX_REPLAY_COST, pool->share_bytes / 16))
        weir_writeback_request(pool, WEIR_WRITEBACK_LOGGED);
    if (!pool->in_flight) WEIR_TRY(weir_writeback_poll(pool));
    return is_over && !pool->full ? evict(pool) : WEIR_OK;
}

weir_status weir_kv_pool_maintain(weir_kv_pool *pool) {
    weir_spilled_end_loans(pool);
    return weir_kv_pool_check(pool, pool->logged ? maintain_logged(pool) : maintain_unlogged(pool));
}

weir_status weir_kv_pool_tick(weir_kv_pool *pool, int64_t wall_ms) {
    if (pool->swept_ms == WEIR_NO_TIME || wall_ms < pool->swept_ms) pool->swept_ms = wall_ms;
    if (pool->logged && wall_ms - pool->swept_ms >= CHECKPOINT_INTERVAL_MS) {
        pool->swept_ms = wall_ms;
        weir_writeback_request(pool, WEIR_WRITEBACK_LOGGED);
    }
    return weir_kv_pool_maintain(pool);
}

static weir_status flush(weir_kv_pool *pool) {
    weir_writeback_request(pool, WEIR_WRITEBACK_LOGGED);
    WEIR_TRY(weir_writeback_finish(pool));
    weir_storage_engine *storage = weir_disk_storage(pool->disk);
    return storage->ops->flush(storage, &pool->error);
}

weir_status weir_kv_pool_flush(weir_kv_pool *pool) {
    return pool->logged ? weir_kv_pool_check(pool, flush(pool)) : WEIR_OK;
}

weir_kv_pool_figures weir_kv_pool_measure(const weir_kv_pool *pool) {
    weir_kv_pool_figures figures = pool->figures;
    figures.memory_bytes =
        pool->allocator.used_bytes + pool->allocator.spare_bytes + pool->batch_capacity;
    figures.dirty_bytes = pool->dirty_bytes;
    return figures;
}
