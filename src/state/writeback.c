/* A sweep takes to disk every item of a state that was dirty when it began, then the checkpoint at
 * which it began. It hands over one slice at a time, and only while the state has no open write, so
 * every value that it copies is committed. */
#include "base/times.h"
#include "state/internal.h"

enum { PREFETCH_AHEAD = 8 };

/* A slice being filled: its writes grow from the front of one block, their bytes from the back. */
typedef struct filling {
    weir_kv_pool *pool;
    size_t bytes_at;
    weir_status status;
} filling;

void weir_writeback_release(weir_kv_pool *pool) {
    weir_heap_free(pool->allocator.heap, pool->batch.writes, pool->batch_capacity);
    pool->batch.writes = NULL;
    pool->batch_capacity = 0;
}

static bool make_block(filling *f, size_t needed) {
    weir_kv_pool *pool = f->pool;
    size_t capacity = weir_write_batch_bytes(pool->share_bytes);
    if (capacity < needed) capacity = needed;
    weir_writeback_release(pool);
    pool->batch.writes = weir_heap_alloc(pool->allocator.heap, capacity);
    if (!pool->batch.writes) {
        weir_allocator_free_spares(&pool->allocator, 0);
        pool->batch.writes = weir_heap_alloc(pool->allocator.heap, capacity);
    }
    if (!pool->batch.writes) {
        f->status = WEIR_NO_MEMORY;
        return false;
    }
    f->bytes_at = pool->batch_capacity = capacity;
    return true;
}

/* False if the slice is full. An empty one takes anything. */
static bool add(filling *f, weir_write_kind kind, const uint8_t *keyspace, weir_bytes key,
                weir_bytes value) {
    weir_write_batch *batch = &f->pool->batch;
    size_t key_size = WEIR_KEYSPACE_BYTES + key.size;
    size_t needed = (batch->count + 1) * sizeof(weir_write) + key_size + value.size;
    if (needed > f->bytes_at && (batch->count || !make_block(f, needed))) return false;
    f->bytes_at -= key_size + value.size;
    uint8_t *at = (uint8_t *)batch->writes + f->bytes_at;
    memcpy(at, keyspace, WEIR_KEYSPACE_BYTES);
    memcpy(at + WEIR_KEYSPACE_BYTES, key.data, key.size);
    if (value.data) value.data = memcpy(at + key_size, value.data, value.size);
    batch->writes[batch->count++] = (weir_write){{at, key_size}, value, kind, 0};
    return true;
}

static bool has_expired_on_disk(const weir_kv *kv) {
    return kv->disk_first_ms <= kv->disk_last_ms && kv->disk_first_ms < kv->committed_below_ms;
}

static bool hand_expiry(filling *f, weir_kv *kv) {
    if (!has_expired_on_disk(kv)) return true;
    uint8_t end[WEIR_KEYSPACE_BYTES + WEIR_TIME_BYTES];
    memcpy(end, kv->keyspace, WEIR_KEYSPACE_BYTES);
    weir_put_i64(end + WEIR_KEYSPACE_BYTES, kv->committed_below_ms);
    if (!add(f, WEIR_WRITE_EXPIRY, kv->keyspace, WEIR_EMPTY, weir_bytes_of(end, sizeof end)))
        return false;
    kv->disk_first_ms = kv->committed_below_ms;
    return true;
}

static bool hand_items(filling *f, weir_kv *kv) {
    weir_dirty_list *dirty = &kv->dirty;
    for (; dirty->submitted < dirty->due; dirty->submitted++) {
        if (dirty->due - dirty->submitted > PREFETCH_AHEAD)
            __builtin_prefetch(dirty->items[dirty->submitted + PREFETCH_AHEAD]);
        weir_item *item = dirty->items[dirty->submitted];
        if (!item) continue;
        if (!add(f, WEIR_WRITE_KEY, kv->keyspace, weir_item_key(item), weir_item_value(item)))
            return false;
        weir_item_clear(item, WEIR_ITEM_NOT_ON_DISK | WEIR_ITEM_NOT_IN_CHANGELOG);
        int64_t time_ms = kv->spec.timed ? weir_get_i64(item->bytes) : 0;
        kv->disk_first_ms = weir_min(kv->disk_first_ms, time_ms);
        kv->disk_last_ms = weir_max(kv->disk_last_ms, time_ms);
        f->pool->figures.disk_writes++;
    }
    return true;
}

static void begin(weir_state *state) {
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_kv *kv = &state->parts[i];
        if (kv->logged || state->wanted == WEIR_WRITEBACK_ALL) kv->dirty.due = kv->dirty.count;
    }
    state->record_size = 0;
    if (state->reached.offset > state->swept.offset) weir_checkpoint_prepare(state);
    state->wanted = WEIR_WRITEBACK_NONE;
    state->sweeping = true;
}

/* Hands over what is left of a sweep; false if the slice filled first. */
static bool hand_state(filling *f, weir_state *state) {
    state->in_flight = true;
    for (size_t i = 0; i < state->spec->part_count; i++)
        if (!hand_items(f, &state->parts[i])) return false;
    for (size_t i = 0; i < state->spec->part_count; i++)
        if (!hand_expiry(f, &state->parts[i])) return false;
    if (state->open_expiry) {
        /* The disk lacks what was dropped, so the checkpoint is left to a sweep after the commit.
         */
        state->record_size = 0;
        state->swept.offset = -1;
    }
    uint8_t key[WEIR_KEYSPACE_BYTES];
    weir_checkpoint_key(state, key);
    weir_bytes record = weir_bytes_of(state->record, state->record_size);
    if (record.size && !add(f, WEIR_WRITE_KEY, key, WEIR_EMPTY, record)) return false;
    state->sweeping = false;
    return true;
}

/* States take turns: one that ends its sweep, or cannot sweep now, goes to the back. */
static weir_status fill(weir_kv_pool *pool) {
    filling f = {pool, pool->batch_capacity, WEIR_OK};
    weir_state *stop = NULL;
    pool->batch.count = 0;
    for (weir_state *state; (state = TAILQ_FIRST(&pool->states)) != stop;) {
        if (!state->open_bytes) {
            if (state->wanted != WEIR_WRITEBACK_NONE && !state->sweeping) begin(state);
            if (state->sweeping && !hand_state(&f, state)) break;
        }
        TAILQ_REMOVE(&pool->states, state, in_pool);
        TAILQ_INSERT_TAIL(&pool->states, state, in_pool);
        if (!stop) stop = state;
    }
    return f.status;
}

/* Items still in the flown part of the list are unchanged since they were copied. */
static void clean(weir_kv *kv) {
    weir_dirty_list *dirty = &kv->dirty;
    weir_spilled_end_scan(kv);
    for (; dirty->written < dirty->submitted; dirty->written++) {
        if (dirty->submitted - dirty->written > PREFETCH_AHEAD)
            __builtin_prefetch(dirty->items[dirty->written + PREFETCH_AHEAD]);
        weir_item *item = dirty->items[dirty->written];
        if (!item) continue;
        weir_dirty_list_remove(dirty, item);
        kv->pool->dirty_bytes -= weir_item_size(item);
        if (weir_item_is(item, WEIR_ITEM_TOMBSTONE)) weir_kv_forget(kv, item);
    }
}

static void clean_all(weir_kv_pool *pool) {
    for (weir_state *state = TAILQ_FIRST(&pool->states); state;
         state = TAILQ_NEXT(state, in_pool)) {
        for (size_t i = 0; state->in_flight && i < state->spec->part_count; i++)
            clean(&state->parts[i]);
        if (state->in_flight && !state->sweeping && state->swept.offset >= 0)
            state->landed = state->swept;
        state->in_flight = false;
    }
}

weir_status weir_writeback_await(weir_kv_pool *pool) {
    if (!pool->disk) return WEIR_OK;
    if (pool->in_flight) weir_disk_await(pool->disk, &pool->batch);
    pool->in_flight = false;
    WEIR_TRY(weir_disk_status(pool->disk, &pool->error));
    clean_all(pool);
    return WEIR_OK;
}

void weir_writeback_request(weir_kv_pool *pool, weir_writeback_kind kind) {
    for (weir_state *state = TAILQ_FIRST(&pool->states); state; state = TAILQ_NEXT(state, in_pool))
        if (state->wanted < kind) state->wanted = kind;
    pool->replay_cost = 0;
    pool->has_sweeps = true;
}

static bool has_sweeps(const weir_kv_pool *pool) {
    for (weir_state *state = TAILQ_FIRST(&pool->states); state; state = TAILQ_NEXT(state, in_pool))
        if (state->sweeping || state->wanted != WEIR_WRITEBACK_NONE) return true;
    return false;
}

weir_status weir_writeback_poll(weir_kv_pool *pool) {
    if (pool->in_flight) {
        if (!atomic_load(&pool->batch.done)) return WEIR_OK;
        WEIR_TRY(weir_writeback_await(pool));
    }
    if (!pool->has_sweeps) {
        weir_writeback_release(pool);
        return WEIR_OK;
    }
    /* Filling fails only before its first write, so nothing is left half handed. */
    WEIR_TRY(fill(pool));
    pool->has_sweeps = has_sweeps(pool);
    if (!pool->batch.count) return weir_writeback_await(pool);
    pool->in_flight = true;
    weir_disk_submit(pool->disk, &pool->batch);
    return WEIR_OK;
}

weir_status weir_writeback_finish(weir_kv_pool *pool) {
    /* A state may end an earlier sweep without a write, and begin the next only a turn later. */
    for (int idle_turns = 0; idle_turns < 2; idle_turns += !pool->in_flight) {
        WEIR_TRY(weir_writeback_await(pool));
        WEIR_TRY(weir_writeback_poll(pool));
    }
    return WEIR_OK;
}
