#include "state/writeback.h"

#include "state/internal.h"

#include <sys/mman.h>

enum {
    PREFETCH_AHEAD = 8,
    LEAST_MAPPED_BYTES = 4 << 20,
    /* Blocks gain nothing from a larger batch, so the rest of one need not become resident. */
    MAX_BATCHED_BLOCK_BYTES = 8 << 20,
    MAX_STASH_COST = 4800000, /* of loading all of a pool's stashes; see weir_replay_cost */
    /* A write-back is small if it has less than one entry for each this many bytes of the share. */
    SHARE_BYTES_PER_ENTRY = 64 << 10
};

static weir_state *first_state(const weir_kv_pool *pool) {
    return TAILQ_FIRST(&pool->writeback.states);
}

static weir_state *next_state(const weir_state *state) {
    return TAILQ_NEXT(state, writeback.in_queue);
}

/* ---- Filling the batch ---- */

/* The batch is one allocation. Its writes grow from the front, and their bytes from the back. */
typedef struct filling {
    weir_kv_pool *pool;
    size_t bytes_at;
    weir_status status;
} filling;

static void free_batch(weir_kv_pool *pool) {
    weir_writeback *writeback = &pool->writeback;
    if (writeback->batch_capacity < LEAST_MAPPED_BYTES) {
        weir_heap_free(pool->allocator.heap, writeback->batch.writes, writeback->batch_capacity);
    } else {
        (void)munmap(writeback->batch.writes, writeback->batch_capacity);
        weir_heap_refund(pool->allocator.heap, writeback->batch_capacity);
    }
    writeback->batch.writes = NULL;
    writeback->batch_capacity = 0;
}

/* A large batch comes straight from the kernel. Freed to malloc it would stay resident, and once a
 * little of it was reused, the next batch would need as much again. */
static weir_write *allocate_writes(weir_heap *heap, size_t size) {
    if (size < LEAST_MAPPED_BYTES) return weir_heap_alloc(heap, size);
    if (!weir_heap_charge(heap, size)) return NULL;
    void *mapped = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) {
        weir_heap_refund(heap, size);
        return NULL;
    }
    (void)madvise(mapped, size, MADV_HUGEPAGE); /* for fewer page faults */
    return mapped;
}

static bool allocate_batch(filling *f, size_t needed) {
    weir_kv_pool *pool = f->pool;
    size_t capacity = weir_writeback_batch_bytes(pool->limits.share_bytes);
    if (capacity < needed) capacity = needed;
    free_batch(pool);
    weir_write *writes = allocate_writes(pool->allocator.heap, capacity);
    if (!writes) {
        weir_allocator_free_spares(&pool->allocator, 0);
        writes = allocate_writes(pool->allocator.heap, capacity);
    }
    if (!writes) {
        f->status = WEIR_NO_MEMORY;
        return false;
    }
    pool->writeback.batch.writes = writes;
    f->bytes_at = pool->writeback.batch_capacity = capacity;
    return true;
}

/* Adds a write, and returns where the caller must put its value. Returns NULL if the batch is full.
 * An empty batch grows to take a write of any size. */
static uint8_t *reserve(filling *f, weir_write_kind kind, const uint8_t *keyspace, weir_bytes key,
                        weir_bytes value) {
    weir_write_batch *batch = &f->pool->writeback.batch;
    size_t key_size = WEIR_KEYSPACE_BYTES + key.size;
    size_t needed = (batch->count + 1) * sizeof(weir_write) + key_size + value.size;
    if (needed > f->bytes_at && (batch->count || !allocate_batch(f, needed))) return NULL;
    f->bytes_at -= key_size + value.size;
    uint8_t *at = (uint8_t *)batch->writes + f->bytes_at;
    memcpy(at, keyspace, WEIR_KEYSPACE_BYTES);
    memcpy(at + WEIR_KEYSPACE_BYTES, key.data, key.size);
    if (value.data) value.data = at + key_size;
    batch->writes[batch->count++] = (weir_write){{at, key_size}, value, kind, 0};
    return at + key_size;
}

static bool add(filling *f, weir_write_kind kind, const uint8_t *keyspace, weir_bytes key,
                weir_bytes value) {
    uint8_t *at = reserve(f, kind, keyspace, key, value);
    if (at && value.size) memcpy(at, value.data, value.size);
    return at != NULL;
}

/* One range deletion removes all of a part's expired keys from the disk. */
static bool add_expiry(filling *f, weir_kv *kv) {
    weir_spilled *spilled = &kv->spilled;
    if (!weir_spilled_is_on_disk(spilled) || spilled->disk_first_ms >= kv->committed_below_ms)
        return true;
    uint8_t end[WEIR_KEYSPACE_BYTES + WEIR_TIME_BYTES];
    memcpy(end, spilled->keyspace, WEIR_KEYSPACE_BYTES);
    weir_put_i64(end + WEIR_KEYSPACE_BYTES, kv->committed_below_ms);
    if (!add(f, WEIR_WRITE_EXPIRY, spilled->keyspace, WEIR_EMPTY, weir_bytes_of(end, sizeof end)))
        return false;
    weir_spilled_note_expiry(spilled, kv->committed_below_ms);
    return true;
}

static bool add_items(filling *f, weir_kv *kv) {
    weir_dirty_list *dirty = &kv->dirty;
    for (; dirty->submitted < dirty->due; dirty->submitted++) {
        if (dirty->due - dirty->submitted > PREFETCH_AHEAD)
            __builtin_prefetch(dirty->items[dirty->submitted + PREFETCH_AHEAD]);
        weir_item *item = dirty->items[dirty->submitted];
        if (!item) continue;
        assert(!weir_item_is(item, WEIR_ITEM_UNCOMMITTED)); /* L1 */
        if (!add(f, WEIR_WRITE_KEY, kv->spilled.keyspace, weir_item_key(item),
                 weir_item_value(item)))
            return false;
        weir_item_clear(item, WEIR_ITEM_NOT_ON_DISK | WEIR_ITEM_NOT_IN_CHANGELOG);
        weir_spilled_note_write(&kv->spilled, kv->spec.timed ? weir_get_i64(item->bytes) : 0);
        f->pool->figures.disk_writes++;
    }
    return true;
}

/* ---- The stash ---- */

static size_t sized_bytes(weir_bytes bytes) {
    size_t size = bytes.size + 1;
    for (size_t code = bytes.size + 1; code >= 0x80; code >>= 7) size++;
    return size;
}

/* Returns where the next block ends in the dirty list, and adds the size of its entries. */
static uint32_t measure_block(const weir_kv *kv, size_t *size) {
    const weir_dirty_list *dirty = &kv->dirty;
    size_t most_bytes = weir_writeback_batch_bytes(kv->pool->limits.share_bytes) / 4;
    if (most_bytes > WEIR_STASH_BLOCK_BYTES) most_bytes = WEIR_STASH_BLOCK_BYTES;
    uint32_t end = dirty->stashed;
    for (; end < dirty->due && *size <= most_bytes; end++) {
        if (dirty->due - end > PREFETCH_AHEAD)
            __builtin_prefetch(dirty->items[end + PREFETCH_AHEAD]);
        const weir_item *item = dirty->items[end];
        if (item) *size += sized_bytes(weir_item_key(item)) + sized_bytes(weir_item_value(item));
    }
    return end;
}

static bool add_blocks(filling *f, weir_kv *kv) {
    weir_dirty_list *dirty = &kv->dirty;
    weir_stash *stash = &kv->state->stash;
    assert(!stash->is_outdated); /* ST2 */
    while (kv->logged && dirty->stashed < dirty->due) {
        size_t size = 0;
        uint32_t end = measure_block(kv, &size);
        if (!size++) break;
        if (f->pool->writeback.batch_capacity - f->bytes_at > MAX_BATCHED_BLOCK_BYTES) return false;
        uint8_t key[WEIR_STASH_KEY_BYTES];
        weir_stash_key(key, kv->state->claim.number, stash->block_count);
        uint8_t *at = reserve(f, WEIR_WRITE_KEY, key, weir_bytes_of(key + WEIR_KEYSPACE_BYTES, 8),
                              weir_bytes_of(key, size));
        if (!at) return false;
        *at++ = (uint8_t)(kv - kv->state->parts);
        for (; dirty->stashed < end; dirty->stashed++) {
            weir_item *item = dirty->items[dirty->stashed];
            if (!item) continue;
            assert(!weir_item_is(item, WEIR_ITEM_UNCOMMITTED)); /* L1 */
            at = weir_put_sized(weir_put_sized(at, weir_item_key(item)), weir_item_value(item));
            weir_item_clear(item, WEIR_ITEM_NOT_ON_DISK | WEIR_ITEM_NOT_IN_CHANGELOG);
            stash->entries++;
            f->pool->figures.stash_writes++;
        }
        stash->bytes += size;
        stash->block_count++;
    }
    return true;
}

/* A state adds to each batch once, and this comes first, so it follows the checkpoint (ST3). */
static bool add_removal_of_leftovers(filling *f, weir_state *state) {
    if (!state->stash.has_leftovers) return true;
    assert(!state->stash.block_count);
    uint8_t keys[2][WEIR_STASH_KEY_BYTES];
    weir_write removal = weir_stash_removal(keys, state->claim.number);
    if (!add(f, removal.kind, removal.key.data, WEIR_EMPTY, removal.value)) return false;
    state->stash.has_leftovers = false;
    return true;
}

/* ---- One state's write-back ---- */

static weir_changelog_point point_reached(const weir_state *state) {
    return (weir_changelog_point){state->reached.offset, state->trim.end_bytes};
}

/* What loading the pool's stashes would cost, if this state added to its own now. */
static uint64_t stash_cost_with(const weir_state *state) {
    uint64_t entries = 0;
    uint64_t bytes = 0;
    for (const weir_state *other = first_state(state->pool); other; other = next_state(other)) {
        entries += other->stash.entries;
        bytes += other->stash.bytes;
    }
    for (const weir_kv *kv = state->parts; kv < state->parts + state->spec->part_count; kv++) {
        if (!kv->logged) continue;
        uint64_t added = kv->dirty.count - kv->dirty.stashed;
        if (added > kv->dirty.present) added = kv->dirty.present;
        entries += added;
        bytes += added * (kv->bytes / (kv->entries + 1));
    }
    return weir_replay_cost(0, entries, bytes);
}

/* The stash only puts off writing by key, and lengthens a restart. So it is not used if that
 * writing is little work, or will soon be needed for eviction or for a rewrite (RW1). */
static bool suits_stash(const weir_state *state) {
    const weir_kv_pool *pool = state->pool;
    size_t dirty_count = 0;
    for (const weir_kv *kv = state->parts; kv < state->parts + state->spec->part_count; kv++)
        if (kv->logged) dirty_count += kv->dirty.present;
    return state->writeback.requested == WEIR_WRITEBACK_LOGGED && !state->stash.is_outdated &&
           !state->stash.is_loading &&
           dirty_count > pool->limits.share_bytes / SHARE_BYTES_PER_ENTRY &&
           !weir_kv_pool_is_nearly_full(pool) && stash_cost_with(state) <= MAX_STASH_COST &&
           !weir_rewrite_would_pay(state, point_reached(state));
}

static void begin(weir_state *state) {
    weir_state_writeback *own = &state->writeback;
    weir_stash *stash = &state->stash;
    own->is_by_key = !suits_stash(state);
    stash->is_outdated = own->is_by_key && stash->block_count;
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_kv *kv = &state->parts[i];
        if (kv->logged || own->requested == WEIR_WRITEBACK_ALL) kv->dirty.due = kv->dirty.count;
        if (own->is_by_key) kv->dirty.stashed = 0;
    }
    own->checkpoint_size = 0;
    if (state->reached.offset > own->begun.offset ||
        (stash->is_outdated && state->reached.offset >= 0)) {
        own->checkpoint_size = weir_checkpoint_encode(state, own->checkpoint);
        own->begun = point_reached(state);
    }
    if (stash->is_loading) own->checkpoint_size = 0;
    own->requested = WEIR_WRITEBACK_NONE;
    own->is_running = true;
}

static bool add_checkpoint(filling *f, weir_state *state) {
    weir_state_writeback *own = &state->writeback;
    size_t size = own->checkpoint_size;
    if (!own->is_by_key) size = weir_checkpoint_add_stash(state, own->checkpoint, size);
    uint8_t key[WEIR_KEYSPACE_BYTES];
    weir_checkpoint_key(state, key);
    if (!add(f, WEIR_WRITE_KEY, key, WEIR_EMPTY, weir_bytes_of(own->checkpoint, size)))
        return false;
    if (own->is_by_key) weir_stash_empty(&state->stash);
    return true;
}

/* Adds what is left of a state's write-back. Returns false if the batch filled up first. */
static bool add_state(filling *f, weir_state *state) {
    weir_state_writeback *own = &state->writeback;
    own->in_flight = true;
    if (!add_removal_of_leftovers(f, state)) return false;
    for (size_t i = 0; i < state->spec->part_count; i++)
        if (!(own->is_by_key ? add_items : add_blocks)(f, &state->parts[i])) return false;
    for (size_t i = 0; i < state->spec->part_count; i++)
        if (!add_expiry(f, &state->parts[i])) return false;
    if (state->uncommitted.has_expiry) {
        /* Expiry has dropped items that the disk never got. An abort would need them back from the
         * changelog, so the checkpoint must wait for a write-back after the commit. */
        own->checkpoint_size = 0;
        own->begun.offset = -1;
    }
    if (own->checkpoint_size && !add_checkpoint(f, state)) return false;
    own->is_running = false;
    return true;
}

/* States take turns. One that finishes, or that has uncommitted writes, goes to the back of the
 * queue. One that fills the batch stays at the front. */
static weir_status fill(weir_kv_pool *pool) {
    weir_writeback *writeback = &pool->writeback;
    /* With a second batch in flight, a checkpoint could overtake its entries (D1). */
    assert(!writeback->in_flight);
    filling f = {pool, writeback->batch_capacity, WEIR_OK};
    weir_state *stop = NULL;
    writeback->batch.count = 0;
    for (weir_state *state; (state = first_state(pool)) != stop;) {
        const weir_state_writeback *own = &state->writeback;
        if (!state->uncommitted.bytes) {
            if (own->requested != WEIR_WRITEBACK_NONE && !own->is_running) begin(state);
            if (own->is_running && !add_state(&f, state)) break;
        }
        TAILQ_REMOVE(&writeback->states, state, writeback.in_queue);
        TAILQ_INSERT_TAIL(&writeback->states, state, writeback.in_queue);
        if (!stop) stop = state;
    }
    return f.status;
}

/* ---- Submitting it and taking it back ---- */

static void mark_written(weir_state *state) {
    weir_state_writeback *own = &state->writeback;
    for (size_t i = 0; i < state->spec->part_count; i++) weir_kv_mark_written(&state->parts[i]);
    if (!own->is_running && own->begun.offset >= 0 && !state->stash.block_count)
        own->on_disk = own->begun;
    own->in_flight = false;
}

static void await_batch(weir_kv_pool *pool) {
    if (pool->writeback.in_flight) weir_disk_await(pool->disk, &pool->writeback.batch);
}

weir_status weir_writeback_await(weir_kv_pool *pool) {
    if (!pool->disk) return WEIR_OK;
    await_batch(pool);
    pool->writeback.in_flight = false;
    /* The batch has no status of its own. If it failed, the disk still says so (D2). */
    WEIR_TRY(weir_disk_status(pool->disk, &pool->error));
    for (weir_state *state = first_state(pool); state; state = next_state(state))
        if (state->writeback.in_flight) mark_written(state);
    return WEIR_OK;
}

static bool has_work(const weir_kv_pool *pool) {
    for (weir_state *state = first_state(pool); state; state = next_state(state))
        if (state->writeback.is_running || state->writeback.requested != WEIR_WRITEBACK_NONE)
            return true;
    return false;
}

weir_status weir_writeback_poll(weir_kv_pool *pool) {
    weir_writeback *writeback = &pool->writeback;
    if (writeback->in_flight) {
        if (!atomic_load(&writeback->batch.done)) return WEIR_OK;
        WEIR_TRY(weir_writeback_await(pool));
    }
    if (!writeback->has_work) {
        free_batch(pool);
        return WEIR_OK;
    }
    /* Filling can fail only before it adds its first write, so no item is lost between the two. */
    WEIR_TRY(fill(pool));
    writeback->has_work = has_work(pool);
    if (!writeback->batch.count) return weir_writeback_await(pool);
    writeback->in_flight = true;
    weir_disk_submit(pool->disk, &writeback->batch);
    return WEIR_OK;
}

weir_status weir_writeback_finish(weir_kv_pool *pool) {
    /* One poll that submits nothing is not enough. In it a state may end an earlier write-back
     * without a write, and it begins the requested one only in the next. */
    for (int idle_polls = 0; idle_polls < 2; idle_polls += !pool->writeback.in_flight) {
        WEIR_TRY(weir_writeback_await(pool));
        WEIR_TRY(weir_writeback_poll(pool));
    }
    return WEIR_OK;
}

/* ---- Requests ---- */

static void request(weir_state *state, weir_writeback_kind kind) {
    if (state->writeback.requested < kind) state->writeback.requested = kind;
}

void weir_writeback_request(weir_kv_pool *pool, weir_writeback_kind kind) {
    for (weir_state *state = first_state(pool); state; state = next_state(state))
        request(state, kind);
    pool->writeback.replay_cost = 0;
    pool->writeback.has_work = true;
}

void weir_writeback_request_checkpoint(weir_state *state) {
    request(state, WEIR_WRITEBACK_BY_KEY);
    state->pool->writeback.has_work = true;
}

/* ---- Pools and states come and go ---- */

void weir_writeback_init(weir_writeback *writeback) {
    TAILQ_INIT(&writeback->states);
}

void weir_writeback_release(weir_kv_pool *pool) {
    await_batch(pool);
    free_batch(pool);
}

void weir_writeback_reset(weir_state *state) {
    state->writeback.is_running = false;
    state->writeback.begun = state->writeback.on_disk = point_reached(state);
    if (state->stash.block_count) state->writeback.on_disk = (weir_changelog_point){-1, 0};
}

void weir_writeback_add_state(weir_state *state) {
    weir_writeback_reset(state);
    TAILQ_INSERT_TAIL(&state->pool->writeback.states, state, writeback.in_queue);
}

void weir_writeback_remove_state(weir_state *state) {
    /* The batch is not taken back here. That frees items of other states, which is allowed only
     * while the pool is being maintained (K2). */
    if (state->writeback.in_flight) await_batch(state->pool);
    TAILQ_REMOVE(&state->pool->writeback.states, state, writeback.in_queue);
}
