/* Reads and writes of one part. This file creates and frees the items, and keeps the index, the
 * dirty list and the counts of bytes in step with them. It turns to the disk, through spilled.h,
 * only for a key that is not in memory. */
#include "base/error.h"
#include "state/internal.h"

enum { PREFETCH_AHEAD = 8 };

/* ---- Items, and the counts of their bytes ---- */

static void count_in(weir_kv *kv, const weir_item *item) {
    size_t size = weir_item_size(item);
    kv->bytes += size;
    kv->entries += !weir_item_is(item, WEIR_ITEM_TOMBSTONE);
    kv->pool->usage.item_bytes += size;
    if (weir_item_is(item, WEIR_ITEM_DIRTY)) kv->pool->usage.dirty_bytes += size;
}

static void count_out(weir_kv *kv, const weir_item *item) {
    size_t size = weir_item_size(item);
    kv->bytes -= size;
    kv->entries -= !weir_item_is(item, WEIR_ITEM_TOMBSTONE);
    kv->pool->usage.item_bytes -= size;
    if (weir_item_is(item, WEIR_ITEM_DIRTY)) kv->pool->usage.dirty_bytes -= size;
}

void weir_uncommitted_add(weir_state *state, size_t size) {
    state->uncommitted.bytes += size;
    state->pool->usage.uncommitted_bytes += size;
}

void weir_uncommitted_clear(weir_state *state) {
    state->pool->usage.uncommitted_bytes -= state->uncommitted.bytes;
    state->uncommitted = (weir_uncommitted){0};
}

/* Frees an item that has left the index. */
static void discard(void *part, weir_item *item) {
    weir_kv *kv = part;
    count_out(kv, item);
    if (weir_item_is(item, WEIR_ITEM_DIRTY)) weir_dirty_list_remove(&kv->dirty, item);
    if (kv->recent == item) kv->recent = NULL;
    weir_slab_free(&kv->pool->slab, item);
}

static void set_value(weir_item *item, weir_bytes head, weir_bytes tail) {
    uint8_t *at = item->bytes + weir_item_key(item).size;
    if (head.size) memmove(at, head.data, head.size);
    if (tail.size) memcpy(at + head.size, tail.data, tail.size);
    item->value_size = (uint32_t)(head.size + tail.size);
}

static weir_item *new_item(weir_kv *kv, weir_bytes key, weir_bytes head, weir_bytes tail) {
    size_t size = sizeof(weir_item) + key.size + head.size + tail.size;
    weir_item *item = weir_slab_alloc(&kv->pool->slab, size);
    if (WEIR_RARE(!item)) return NULL;
    item->owner = kv->number;
    item->list_index = 0;
    weir_item_set_key(item, key);
    set_value(item, head, tail);
    return item;
}

/* Adds a new item to the index, and frees it if that fails. `item` is NULL if it could not be
 * allocated. */
static weir_status adopt(weir_kv *kv, const weir_lookup *lookup, weir_item *item, unsigned flags) {
    if (WEIR_RARE(!item)) return WEIR_NO_MEMORY;
    weir_item_set(item, flags);
    weir_status status = weir_index_add(&kv->index, lookup, item);
    if (WEIR_RARE(status != WEIR_OK))
        weir_slab_free(&kv->pool->slab, item);
    else
        count_in(kv, item);
    return status;
}

/* Has `copy` take over from `old`, which is freed. */
static void replace_item(weir_kv *kv, weir_item *old, weir_item *copy) {
    weir_lookup lookup;
    weir_index_locate(&kv->index, old, &lookup);
    copy->flags = old->flags;
    copy->list_index = old->list_index;
    weir_index_replace(&kv->index, &lookup, copy);
    if (weir_item_is(copy, WEIR_ITEM_DIRTY)) kv->dirty.items[copy->list_index] = copy;
    if (kv->recent == old) kv->recent = copy;
    weir_slab_free(&kv->pool->slab, old);
}

weir_status weir_kv_move(weir_kv *kv, weir_item *item) {
    weir_bytes key = weir_item_key(item);
    weir_item *copy =
        new_item(kv, key, weir_bytes_of(key.data + key.size, item->value_size), WEIR_NULL);
    if (!copy) return WEIR_NO_MEMORY;
    replace_item(kv, item, copy);
    return WEIR_OK;
}

void weir_kv_forget(weir_kv *kv, weir_item *item) {
    weir_lookup lookup;
    weir_index_locate(&kv->index, item, &lookup);
    weir_index_remove(&kv->index, &lookup);
    discard(kv, item);
}

/* ---- The life of a part ---- */

void weir_kv_init(weir_state *state, size_t index, uint16_t number) {
    weir_kv_pool *pool = state->pool;
    weir_kv *kv = &state->parts[index];
    *kv = (weir_kv){.pool = pool,
                    .state = state,
                    .spec = state->spec->parts[index],
                    .number = number,
                    .max_entry_bytes = SIZE_MAX};
    weir_index_init(&kv->index, &kv->spec, &pool->allocator, &pool->unsorted_count);
    weir_spilled_reset(kv);
}

void weir_kv_start_logging(weir_kv *kv, size_t max_entry_bytes) {
    /* An earlier write would reach the disk without being in the changelog (L1, L3). */
    assert(!kv->bytes && !kv->spilled.any);
    kv->logged = true;
    kv->max_entry_bytes = max_entry_bytes;
}

/* An item that was written again has moved to the end of the list. So those that are still among
 * the submitted ones have the value that the disk now has. */
void weir_kv_mark_written(weir_kv *kv) {
    weir_dirty_list *dirty = &kv->dirty;
    weir_spilled_end_scan(kv);
    for (; dirty->written < dirty->submitted; dirty->written++) {
        if (dirty->submitted - dirty->written > PREFETCH_AHEAD)
            __builtin_prefetch(dirty->items[dirty->written + PREFETCH_AHEAD]);
        weir_item *item = dirty->items[dirty->written];
        if (!item) continue;
        assert(!weir_item_is(item, WEIR_ITEM_UNCOMMITTED)); /* P1 */
        weir_dirty_list_remove(dirty, item);
        kv->pool->usage.dirty_bytes -= weir_item_size(item);
        if (weir_item_is(item, WEIR_ITEM_TOMBSTONE)) weir_kv_forget(kv, item); /* P2 */
    }
}

void weir_kv_mark_committed(weir_kv *kv) {
    /* Such a write would count as committed, although the changelog lacks it. */
    assert(!kv->dirty.uncommitted_count); /* L2 */
    kv->committed_below_ms = kv->expired_below_ms;
}

void weir_kv_clear(weir_kv *kv) {
    weir_index_drop_below(&kv->index, WEIR_NULL, kv->pool->in_teardown ? NULL : discard, kv);
    weir_dirty_list_release(&kv->dirty, &kv->pool->allocator);
    weir_spilled_reset(kv);
    kv->expired_below_ms = kv->committed_below_ms = 0;
}

/* ---- Memory for steps ---- */

void *weir_kv_alloc(weir_kv *kv, size_t size) {
    weir_kv_pool *pool = kv->pool;
    if (pool->usage.step_bytes + size > pool->limits.target_bytes / 4) return NULL;
    void *memory = weir_allocator_alloc(&pool->allocator, size);
    if (!memory) return NULL;
    kv->step_bytes += size;
    pool->usage.step_bytes += size;
    return memory;
}

void weir_kv_free(weir_kv *kv, void *memory, size_t size) {
    if (!memory) return;
    kv->step_bytes -= size;
    kv->pool->usage.step_bytes -= size;
    weir_allocator_free(&kv->pool->allocator, memory, size);
}

/* ---- Reading ---- */

static bool is_expired(const weir_kv *kv, weir_bytes key) {
    return kv->spec.timed && weir_get_i64(key.data) < kv->expired_below_ms;
}

static void find(weir_kv *kv, weir_bytes key, weir_lookup *lookup) {
    if (WEIR_RARE(kv->pool->watch.prefetcher)) weir_prefetcher_note_lookup(kv, key);
    weir_index_find(&kv->index, key, lookup);
}

static bool may_be_on_disk(const weir_kv *kv, weir_bytes key) {
    return kv->spilled.any && weir_spilled_may_have(kv, key);
}

/* Brings an entry from the disk into memory, as a clean item. */
static weir_status load(weir_kv *kv, weir_bytes key, weir_lookup *lookup) {
    weir_bytes value;
    WEIR_TRY(weir_spilled_get(kv, key, &value));
    if (!value.data) return WEIR_OK;
    weir_item *item = new_item(kv, key, value, WEIR_NULL);
    WEIR_TRY(adopt(kv, lookup, item, 0));
    lookup->item = item;
    return WEIR_OK;
}

weir_status weir_kv_get(weir_kv *kv, weir_bytes key, weir_bytes *value) {
    assert(!WEIR_SLOW_CHECKS || key.data); /* K1 */
    *value = WEIR_NULL;
    if (WEIR_RARE(!weir_kv_is_key(kv, key))) return WEIR_OK;
    weir_lookup lookup;
    find(kv, key, &lookup);
    if (lookup.item)
        weir_item_set(lookup.item, WEIR_ITEM_REFERENCED);
    else if (may_be_on_disk(kv, key))
        WEIR_TRY(weir_kv_pool_check(kv->pool, load(kv, key, &lookup)));
    if (lookup.item) *value = weir_item_value(lookup.item);
    kv->recent = value->data ? lookup.item : NULL;
    return WEIR_OK;
}

void weir_kv_prefetch(weir_kv *kv, weir_bytes key) {
    weir_index_prefetch(&kv->index, key);
}

/* If the seek would have to pass over other keys to reach those with the prefix, this moves its
 * start to the near edge of the prefix. */
static weir_status clamp(weir_kv_pool *pool, weir_seek *way, weir_bytes *key, weir_bytes prefix) {
    if (key->data && weir_bytes_starts_with(*key, prefix)) return WEIR_OK;
    bool forward = weir_seek_is_forward(*way);
    if (key->data && (weir_bytes_compare(*key, prefix) > 0) == forward) return WEIR_OK;
    *way = forward ? WEIR_AT_OR_AFTER : WEIR_BEFORE;
    *key = prefix;
    if (forward) return WEIR_OK;
    weir_buf_reset(&pool->buffers.bound);
    *key = weir_add_successor(&pool->buffers.bound, prefix) ? weir_buf_bytes(&pool->buffers.bound)
                                                            : WEIR_NULL;
    return pool->buffers.bound.status;
}

static weir_status seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                        weir_entry *out) {
    weir_item *item;
    WEIR_TRY(clamp(kv->pool, &way, &key, prefix));
    WEIR_TRY(weir_index_seek(&kv->index, way, key, prefix, &item));
    assert(!item || !weir_item_is(item, WEIR_ITEM_TOMBSTONE)); /* I2 */
    if (item && weir_bytes_starts_with(weir_item_key(item), prefix))
        *out = (weir_entry){weir_item_key(item), weir_item_value(item)};
    return kv->spilled.any ? weir_spilled_seek(kv, way, key, prefix, out) : WEIR_OK;
}

weir_status weir_kv_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                         weir_entry *out) {
    *out = (weir_entry){WEIR_NULL, WEIR_NULL};
    return weir_kv_pool_check(kv->pool, seek(kv, way, key, prefix.data ? prefix : WEIR_EMPTY, out));
}

/* ---- Writing. `needs_logging` is false in a replay, and in a part that is not logged. ---- */

static weir_status note_change(weir_kv *kv, weir_item *item, bool needs_logging) {
    if (weir_item_is(item, WEIR_ITEM_UNCOMMITTED)) return WEIR_OK;
    bool was_clean = !weir_item_is(item, WEIR_ITEM_DIRTY);
    WEIR_TRY(weir_dirty_list_add(&kv->dirty, &kv->pool->allocator, item));
    if (was_clean) kv->pool->usage.dirty_bytes += weir_item_size(item);
    if (!needs_logging) return WEIR_OK;
    weir_uncommitted_add(kv->state, weir_item_size(item));
    return weir_dirty_list_add_uncommitted(&kv->dirty, &kv->pool->allocator, item);
}

static bool lies_in(const weir_item *item, weir_bytes bytes) {
    return (uintptr_t)bytes.data - (uintptr_t)item < weir_item_size(item);
}

/* Gives `kv->recent` a new value: in place if it needs the same size of slot, or else in a copy. */
static weir_status overwrite(weir_kv *kv, weir_bytes head, weir_bytes tail) {
    weir_item *item = kv->recent;
    const weir_slab *slab = &kv->pool->slab;
    size_t old_size = weir_item_size(item);
    size_t size = old_size - item->value_size + head.size + tail.size;
    bool overlaps = lies_in(item, tail);
    if (size == old_size && !overlaps) {
        set_value(item, head, tail);
        return WEIR_OK;
    }
    weir_item *copy = NULL;
    if (overlaps || weir_slab_slot_size(slab, size) != weir_slab_slot_size(slab, old_size)) {
        copy = new_item(kv, weir_item_key(item), head, tail);
        if (!copy) return WEIR_NO_MEMORY;
    }
    if (size > old_size && weir_item_is(item, WEIR_ITEM_UNCOMMITTED))
        weir_uncommitted_add(kv->state, size - old_size);
    count_out(kv, item);
    if (copy)
        replace_item(kv, item, copy);
    else
        set_value(item, head, tail);
    count_in(kv, kv->recent);
    return WEIR_OK;
}

static weir_status insert(weir_kv *kv, const weir_lookup *lookup, weir_item *item,
                          bool needs_logging) {
    unsigned flags = 0;
    if (item && !may_be_on_disk(kv, weir_item_key(item)))
        flags = needs_logging || !kv->logged ? WEIR_ITEM_NOT_ON_DISK | WEIR_ITEM_NOT_IN_CHANGELOG
                                             : WEIR_ITEM_NOT_ON_DISK;
    WEIR_TRY(adopt(kv, lookup, item, flags));
    kv->recent = item;
    return note_change(kv, item, needs_logging);
}

static weir_status store(weir_kv *kv, weir_bytes key, weir_bytes head, weir_bytes tail,
                         bool needs_logging) {
    if (!kv->recent || !weir_item_has_key(kv->recent, key)) {
        weir_lookup lookup;
        find(kv, key, &lookup);
        if (!lookup.item) return insert(kv, &lookup, new_item(kv, key, head, tail), needs_logging);
        if (weir_item_is(lookup.item, WEIR_ITEM_TOMBSTONE)) {
            WEIR_TRY(weir_index_toggle_tombstone(&kv->index, &lookup));
            kv->entries++;
        }
        kv->recent = lookup.item;
    }
    WEIR_TRY(overwrite(kv, head, tail));
    return note_change(kv, kv->recent, needs_logging);
}

/* A deletion leaves a tombstone, unless neither the disk nor the changelog needs to hear of it. */
static weir_status erase(weir_kv *kv, weir_bytes key, bool needs_logging) {
    weir_lookup lookup;
    find(kv, key, &lookup);
    weir_item *item = lookup.item;
    kv->recent = NULL;
    if (!item) {
        if (!may_be_on_disk(kv, key)) return WEIR_OK;
        item = new_item(kv, key, WEIR_NULL, WEIR_NULL);
        WEIR_TRY(adopt(kv, &lookup, item, WEIR_ITEM_TOMBSTONE));
        return note_change(kv, item, needs_logging);
    }
    if (weir_item_is(item, WEIR_ITEM_TOMBSTONE)) return WEIR_OK;
    if (weir_item_is(item, WEIR_ITEM_NOT_ON_DISK) &&
        (!needs_logging || weir_item_is(item, WEIR_ITEM_NOT_IN_CHANGELOG))) {
        weir_index_remove(&kv->index, &lookup);
        discard(kv, item);
        return WEIR_OK;
    }
    WEIR_TRY(weir_index_toggle_tombstone(&kv->index, &lookup));
    kv->entries--;
    return note_change(kv, item, needs_logging);
}

bool weir_kv_fits(const weir_kv *kv, size_t key_size, size_t value_size) {
    return key_size <= WEIR_MAX_KEY_BYTES && value_size <= WEIR_MAX_VALUE_BYTES &&
           key_size + value_size <= kv->max_entry_bytes;
}

weir_status weir_kv_put(weir_kv *kv, weir_bytes key, weir_bytes head, weir_bytes tail) {
    assert(!WEIR_SLOW_CHECKS || key.data); /* K1 */
    if (WEIR_RARE(!weir_kv_fits(kv, key.size, head.size + tail.size))) return WEIR_TOO_LARGE;
    if (WEIR_RARE(!weir_kv_is_key(kv, key)))
        return weir_fail(&kv->pool->error, WEIR_INVALID,
                         "state '%s' was given a key that does not start with a time",
                         kv->state->spec->name);
    if (WEIR_RARE(is_expired(kv, key))) return WEIR_OK;
    return weir_kv_pool_check(kv->pool, store(kv, key, head, tail, kv->logged));
}

weir_status weir_kv_delete(weir_kv *kv, weir_bytes key) {
    assert(!WEIR_SLOW_CHECKS || key.data); /* K1 */
    if (WEIR_RARE(!weir_kv_is_key(kv, key) || is_expired(kv, key))) return WEIR_OK;
    if (WEIR_RARE(!weir_kv_fits(kv, key.size, 0))) {
        /* Such a key was never stored, unless the changelog's limit has been lowered since. */
        weir_bytes value;
        WEIR_TRY(weir_kv_get(kv, key, &value));
        return value.data ? WEIR_TOO_LARGE : WEIR_OK;
    }
    return weir_kv_pool_check(kv->pool, erase(kv, key, kv->logged));
}

weir_status weir_kv_restore(weir_kv *kv, weir_bytes key, weir_bytes value) {
    if (is_expired(kv, key)) return WEIR_OK;
    return value.data ? store(kv, key, value, WEIR_NULL, false) : erase(kv, key, false);
}

weir_status weir_kv_expire(weir_kv *kv, int64_t time_ms) {
    if (time_ms <= kv->expired_below_ms || !kv->spec.timed) return WEIR_OK;
    uint8_t bytes[WEIR_TIME_BYTES];
    weir_put_i64(bytes, time_ms);
    weir_bytes time = weir_bytes_of(bytes, sizeof bytes);
    uint32_t changed = kv->dirty.present;
    kv->expired_below_ms = time_ms;
    weir_index_drop_below(&kv->index, time, discard, kv);
    if (!kv->logged)
        kv->committed_below_ms = time_ms;
    else if (kv->dirty.present != changed)
        kv->state->uncommitted.has_expiry = true;
    return kv->spilled.any ? weir_kv_pool_check(kv->pool, weir_spilled_expire(kv, time)) : WEIR_OK;
}
