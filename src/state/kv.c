#include "base/error.h"
#include "state/internal.h"

/* ---- Items and their accounts ---- */

static void account_for(weir_kv *kv, const weir_item *item) {
    size_t size = weir_item_size(item);
    kv->bytes += size;
    kv->entries += !weir_item_is(item, WEIR_ITEM_TOMBSTONE);
    kv->pool->item_bytes += size;
    if (weir_item_is(item, WEIR_ITEM_DIRTY)) kv->pool->dirty_bytes += size;
}

static void unaccount_for(weir_kv *kv, const weir_item *item) {
    size_t size = weir_item_size(item);
    kv->bytes -= size;
    kv->entries -= !weir_item_is(item, WEIR_ITEM_TOMBSTONE);
    kv->pool->item_bytes -= size;
    if (weir_item_is(item, WEIR_ITEM_DIRTY)) kv->pool->dirty_bytes -= size;
}

static void count_open(weir_kv *kv, size_t size) {
    kv->state->open_bytes += size;
    kv->pool->open_bytes += size;
}

/* Frees an item that has left the index. */
static void discard(void *part, weir_item *item) {
    weir_kv *kv = part;
    unaccount_for(kv, item);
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

/* Indexes a new item, or frees it. */
static weir_status adopt(weir_kv *kv, const weir_lookup *lookup, weir_item *item, unsigned flags) {
    if (WEIR_RARE(!item)) return WEIR_NO_MEMORY;
    weir_item_set(item, flags);
    weir_status status = weir_index_add(&kv->index, lookup, item);
    if (WEIR_RARE(status != WEIR_OK))
        weir_slab_free(&kv->pool->slab, item);
    else
        account_for(kv, item);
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

void weir_kv_clear(weir_kv *kv) {
    weir_index_drop_below(&kv->index, WEIR_NULL, discard, kv);
    weir_dirty_list_shrink(&kv->dirty, &kv->pool->allocator);
    weir_spilled_release(kv);
    kv->expired_below_ms = kv->committed_below_ms = 0;
}

/* ---- Reading ---- */

static bool is_expired(const weir_kv *kv, weir_bytes key) {
    return kv->spec.timed && weir_get_i64(key.data) < kv->expired_below_ms;
}

static bool may_be_on_disk(const weir_kv *kv, weir_bytes key) {
    return kv->is_cold && weir_spilled_may_have(kv, key);
}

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
    *value = WEIR_NULL;
    if (WEIR_RARE(!weir_kv_is_key(kv, key))) return WEIR_OK;
    weir_lookup lookup;
    weir_index_find(&kv->index, key, &lookup);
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

/* Moves a start that lies before the prefix, as the seek goes, up to the prefix's edge. */
static weir_status clamp(weir_kv_pool *pool, weir_seek *way, weir_bytes *key, weir_bytes prefix) {
    if (key->data && weir_bytes_starts_with(*key, prefix)) return WEIR_OK;
    bool forward = weir_seek_is_forward(*way);
    if (key->data && (weir_bytes_compare(*key, prefix) > 0) == forward) return WEIR_OK;
    *way = forward ? WEIR_AT_OR_AFTER : WEIR_BEFORE;
    *key = prefix;
    if (forward) return WEIR_OK;
    weir_buf_reset(&pool->bound);
    *key = weir_add_successor(&pool->bound, prefix) ? weir_buf_bytes(&pool->bound) : WEIR_NULL;
    return pool->bound.status;
}

static weir_status seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                        weir_entry *out) {
    weir_item *item;
    WEIR_TRY(clamp(kv->pool, &way, &key, prefix));
    WEIR_TRY(weir_index_seek(&kv->index, way, key, prefix, &item));
    if (item && weir_bytes_starts_with(weir_item_key(item), prefix))
        *out = (weir_entry){weir_item_key(item), weir_item_value(item)};
    return kv->is_cold ? weir_spilled_seek(kv, way, key, prefix, out) : WEIR_OK;
}

weir_status weir_kv_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                         weir_entry *out) {
    *out = (weir_entry){WEIR_NULL, WEIR_NULL};
    return weir_kv_pool_check(kv->pool, seek(kv, way, key, prefix.data ? prefix : WEIR_EMPTY, out));
}

/* ---- Writing. `opens` is false for a change that needs no logging. ---- */

static weir_status note_change(weir_kv *kv, weir_item *item, bool needs_logging) {
    if (weir_item_is(item, WEIR_ITEM_UNCOMMITTED)) return WEIR_OK;
    bool was_clean = !weir_item_is(item, WEIR_ITEM_DIRTY);
    WEIR_TRY(weir_dirty_list_add(&kv->dirty, &kv->pool->allocator, item));
    if (was_clean) kv->pool->dirty_bytes += weir_item_size(item);
    if (!needs_logging) return WEIR_OK;
    count_open(kv, weir_item_size(item));
    return weir_dirty_list_add_uncommitted(&kv->dirty, &kv->pool->allocator, item);
}

static bool lies_in(const weir_item *item, weir_bytes bytes) {
    return (uintptr_t)bytes.data - (uintptr_t)item < weir_item_size(item);
}

/* Gives the recent entry a new value, in place if it fills the same slot. */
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
        count_open(kv, size - old_size);
    unaccount_for(kv, item);
    if (copy)
        replace_item(kv, item, copy);
    else
        set_value(item, head, tail);
    account_for(kv, kv->recent);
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
        weir_index_find(&kv->index, key, &lookup);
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

static weir_status erase(weir_kv *kv, weir_bytes key, bool needs_logging) {
    weir_lookup lookup;
    weir_index_find(&kv->index, key, &lookup);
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
    if (WEIR_RARE(!weir_kv_fits(kv, key.size, head.size + tail.size))) return WEIR_TOO_LARGE;
    if (WEIR_RARE(!weir_kv_is_key(kv, key)))
        return weir_fail(&kv->pool->error, WEIR_INVALID,
                         "state '%s' was given a key that does not start with a time",
                         kv->state->spec->name);
    if (WEIR_RARE(is_expired(kv, key))) return WEIR_OK;
    return weir_kv_pool_check(kv->pool, store(kv, key, head, tail, kv->logged));
}

weir_status weir_kv_delete(weir_kv *kv, weir_bytes key) {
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
        kv->state->open_expiry = true;
    return kv->is_cold ? weir_kv_pool_check(kv->pool, weir_spilled_expire(kv, time)) : WEIR_OK;
}
