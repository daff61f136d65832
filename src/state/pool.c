/* Keeps a pool within its share of the memory budget. As the pool fills, it takes these measures in
 * turn: it starts a write-back, so that there are clean items to evict; it evicts; and if dirty
 * items still fill it, it reports that it is full, so that the worker pauses its input. It also
 * asks for a commit when too much is uncommitted, and for checkpoints when a restart would have too
 * much to replay. An unlogged pool has no background thread, and writes to its disk on the spot. */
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

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static size_t memory_bytes(const weir_kv_pool *pool) {
    return pool->allocator.used_bytes + pool->allocator.spare_bytes +
           pool->writeback.batch_capacity;
}

/* ---- Making and freeing ---- */

size_t weir_kv_pool_floor_bytes(size_t part_count) {
    return FLOOR_BYTES + part_count * FLOOR_BYTES_PER_PART;
}

/* The target leaves room in the share for the write batch, and for what one record may add before
 * the pool can next be maintained. */
static void update_limits(weir_kv_pool *pool) {
    size_t share_bytes = weir_share_update(&pool->share, memory_bytes(pool));
    share_bytes -= smaller(pool->disk_bytes, share_bytes / 2);
    size_t room_bytes = smaller(share_bytes / 8, ((size_t)8 << 20) + share_bytes / 32);
    pool->limits.share_bytes = share_bytes;
    pool->limits.target_bytes = share_bytes - room_bytes - weir_writeback_batch_bytes(share_bytes);
    pool->limits.pressure_bytes = larger(pool->limits.target_bytes, pool->limits.stuck_bytes);
    pool->allocator.limit_bytes = pool->limits.target_bytes;
    pool->limits.max_uncommitted_bytes =
        smaller(pool->limits.target_bytes / 4, MAX_UNCOMMITTED_BYTES);
    weir_allocator_free_spares(&pool->allocator, pool->limits.target_bytes);
}

static weir_kv_pool *new_pool(weir_heap *heap, size_t share_bytes) {
    weir_kv_pool *pool = calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pool->allocator.heap = heap;
    pool->bloom_budget.allocator = &pool->allocator;
    pool->share.fixed_bytes = share_bytes;
    update_limits(pool);
    size_t page_size = MIN_PAGE_BYTES;
    while (page_size < WEIR_MAX_PAGE_BYTES && page_size < share_bytes / 1024) page_size *= 2;
    weir_slab_init(&pool->slab, &pool->allocator, page_size);
    weir_writeback_init(&pool->writeback);
    pool->checkpoint_ms = WEIR_NO_TIME;
    weir_buf empty = weir_buf_on(heap);
    pool->buffers = (weir_kv_buffers){empty, empty, empty, {empty, empty}};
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

void weir_kv_pool_share_heap(weir_kv_pool *pool, const weir_sharing_rule *rule) {
    assert(pool->allocator.heap && rule->pool_count);
    pool->share.heap = pool->allocator.heap;
    pool->share.rule = *rule;
    update_limits(pool);
}

void weir_kv_pool_begin_teardown(weir_kv_pool *pool) {
    pool->in_teardown = true;
}

void weir_kv_pool_free(weir_kv_pool *pool) {
    if (!pool) return;
    assert(!pool->parts.count); /* its states are closed */
    weir_writeback_release(pool);
    if (!pool->logged) weir_disk_free(pool->disk);
    weir_spilled_free_lent_copies(pool);
    (void)weir_allocator_resize(&pool->allocator, pool->parts.by_number,
                                pool->parts.capacity * sizeof(weir_kv *), 0);
    assert(pool->in_teardown || !pool->slab.page_count);
    weir_slab_release(&pool->slab);
    weir_allocator_release(&pool->allocator);
    weir_buf *buffers[] = {&pool->buffers.key, &pool->buffers.value, &pool->buffers.bound,
                           &pool->buffers.range.low, &pool->buffers.range.high};
    for (size_t i = 0; i < WEIR_COUNT(buffers); i++) weir_buf_release(buffers[i]);
    (void)weir_share_update(&pool->share, 0);
    weir_error_free(pool->error);
    free(pool->spill_dir);
    free(pool);
}

/* ---- Pressure ---- */

bool weir_kv_pool_is_logged(const weir_kv_pool *pool) {
    return pool->logged;
}

bool weir_kv_pool_is_pressed(const weir_kv_pool *pool) {
    return weir_kv_pool_load(pool) > pool->limits.pressure_bytes ||
           pool->usage.uncommitted_bytes > pool->limits.max_uncommitted_bytes ||
           pool->lent.bytes > pool->limits.target_bytes / 32 || pool->limits.is_full ||
           weir_share_is_stale(&pool->share);
}

bool weir_kv_pool_wants_commit(const weir_kv_pool *pool) {
    return pool->usage.uncommitted_bytes >
           (pool->limits.is_full ? 0 : pool->limits.max_uncommitted_bytes);
}

bool weir_kv_pool_is_full(const weir_kv_pool *pool) {
    return pool->limits.is_full;
}

/* Eviction goes a margin below the target, so that it is not needed again at once. If what cannot
 * be evicted exceeds the target, the pool carries on until the heap refuses, and tries again each
 * time it has grown by that margin. */
static weir_status evict(weir_kv_pool *pool) {
    size_t target = pool->limits.target_bytes;
    size_t margin = target / 32;
    WEIR_TRY(weir_evict(pool, target - margin));
    weir_allocator_free_spares(&pool->allocator, target);
    size_t load = weir_kv_pool_load(pool);
    pool->limits.stuck_bytes = load <= target ? 0 : load + margin;
    update_limits(pool);
    return WEIR_OK;
}

/* RocksDB's memory comes out of the share, from the moment that it is needed. */
static weir_status open_spill(weir_kv_pool *pool) {
    size_t disk_bytes =
        smaller(weir_disk_memory_bytes(pool->limits.share_bytes), pool->limits.share_bytes / 2);
    WEIR_TRY(weir_disk_open_temporary(pool->spill_dir, disk_bytes, &pool->disk, &pool->error));
    pool->disk_bytes = disk_bytes;
    update_limits(pool);
    return WEIR_OK;
}

static weir_status maintain_unlogged(weir_kv_pool *pool) {
    if (weir_kv_pool_load(pool) <= pool->limits.pressure_bytes) return WEIR_OK;
    if (pool->usage.dirty_bytes > pool->usage.item_bytes / 2) {
        if (!pool->disk) WEIR_TRY(open_spill(pool));
        weir_writeback_request(pool, WEIR_WRITEBACK_ALL);
        WEIR_TRY(weir_writeback_finish(pool));
    }
    return evict(pool);
}

/* Write-back starts before the pool is full, so that clean items are ready when needed. */
static bool needs_room(const weir_kv_pool *pool) {
    return weir_kv_pool_is_nearly_full(pool) &&
           pool->usage.dirty_bytes > pool->usage.item_bytes / 3;
}

static weir_status maintain_logged(weir_kv_pool *pool) {
    WEIR_TRY(weir_writeback_poll(pool));
    bool is_over = weir_kv_pool_load(pool) > pool->limits.pressure_bytes;
    /* Waiting for the disk helps only if that frees a fair part of the share. */
    pool->limits.is_full = is_over && pool->usage.dirty_bytes > pool->usage.item_bytes / 4 * 3 &&
                           pool->usage.dirty_bytes > pool->limits.target_bytes / 16;
    bool is_idle = !pool->writeback.has_work && !pool->writeback.in_flight;
    if (pool->limits.is_full || (is_idle && needs_room(pool)))
        weir_writeback_request(pool, WEIR_WRITEBACK_ALL);
    else if (is_idle &&
             pool->writeback.replay_cost > smaller(MAX_REPLAY_COST, pool->limits.share_bytes / 16))
        weir_writeback_request(pool, WEIR_WRITEBACK_LOGGED);
    if (!pool->writeback.in_flight) WEIR_TRY(weir_writeback_poll(pool));
    return is_over && !pool->limits.is_full ? evict(pool) : WEIR_OK;
}

weir_status weir_kv_pool_maintain(weir_kv_pool *pool) {
    weir_spilled_free_lent_copies(pool);
    if (pool->in_teardown) return WEIR_OK;
    update_limits(pool);
    return weir_kv_pool_check(pool, pool->logged ? maintain_logged(pool) : maintain_unlogged(pool));
}

weir_status weir_kv_pool_make_room(weir_kv_pool *pool) {
    if (weir_kv_pool_load(pool) <= pool->limits.pressure_bytes &&
        !weir_share_is_stale(&pool->share))
        return WEIR_OK;
    WEIR_TRY(weir_kv_pool_maintain(pool));
    while (pool->limits.is_full && pool->writeback.in_flight) {
        WEIR_TRY(weir_writeback_await(pool));
        WEIR_TRY(weir_kv_pool_maintain(pool));
    }
    return WEIR_OK;
}

weir_status weir_kv_pool_tick(weir_kv_pool *pool, int64_t wall_ms) {
    if (pool->checkpoint_ms == WEIR_NO_TIME || wall_ms < pool->checkpoint_ms)
        pool->checkpoint_ms = wall_ms;
    if (pool->logged && wall_ms - pool->checkpoint_ms >= CHECKPOINT_INTERVAL_MS) {
        pool->checkpoint_ms = wall_ms;
        weir_writeback_request(pool, WEIR_WRITEBACK_LOGGED);
    }
    return weir_kv_pool_maintain(pool);
}

static weir_status flush(weir_kv_pool *pool) {
    weir_writeback_request(pool, WEIR_WRITEBACK_LOGGED);
    WEIR_TRY(weir_writeback_finish(pool));
    weir_storage_engine *storage = weir_disk_storage(pool->disk);
    return storage->ops->sync(storage, &pool->error);
}

weir_status weir_kv_pool_flush(weir_kv_pool *pool) {
    return pool->logged ? weir_kv_pool_check(pool, flush(pool)) : WEIR_OK;
}

weir_kv_pool_figures weir_kv_pool_measure(const weir_kv_pool *pool) {
    weir_kv_pool_figures figures = pool->figures;
    figures.memory_bytes = memory_bytes(pool);
    figures.dirty_bytes = pool->usage.dirty_bytes;
    return figures;
}
