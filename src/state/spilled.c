#include "state/spilled.h"

#include "base/error.h"
#include "state/internal.h"

typedef struct weir_lent_copy {
    struct weir_lent_copy *next;
    size_t size;
    uint8_t bytes[];
} weir_lent_copy;

static weir_storage_engine *storage_of(const weir_kv *kv) {
    return weir_disk_storage(kv->pool->disk);
}

/* ---- Keys and ranges ---- */

bool weir_add_successor(weir_buf *out, weir_bytes prefix) {
    while (prefix.size && prefix.data[prefix.size - 1] == 0xff) prefix.size--;
    if (!prefix.size) return false;
    if (weir_buf_add(out, prefix) == WEIR_OK) out->own[out->size - 1]++;
    return true;
}

void weir_spilled_set_keyspace(weir_kv *kv, uint8_t kind, uint64_t number, size_t index) {
    weir_put_keyspace(kv->spilled.keyspace, kind, number, index);
}

static weir_bytes keyspace_of(const weir_kv *kv) {
    return weir_bytes_of(kv->spilled.keyspace, WEIR_KEYSPACE_BYTES);
}

static weir_bytes without_keyspace(weir_bytes key) {
    return weir_bytes_after(key, WEIR_KEYSPACE_BYTES);
}

/* Sets `out` to the key as it is on disk, or with `next` to the first possible key after that. */
static weir_status disk_key(weir_buf *out, const weir_kv *kv, weir_bytes key, bool next) {
    (void)weir_buf_assign(out, keyspace_of(kv));
    (void)weir_buf_add(out, key);
    return next ? weir_buf_add_u8(out, 0) : out->status;
}

static weir_status disk_key_after_prefix(weir_buf *out, const weir_kv *kv, weir_bytes prefix) {
    WEIR_TRY(weir_buf_assign(out, keyspace_of(kv)));
    if (!weir_add_successor(out, prefix)) out->own[WEIR_KEYSPACE_BYTES - 1]++;
    return out->status;
}

static int compare(const weir_buf *a, const weir_buf *b) {
    return weir_bytes_compare(weir_buf_bytes(a), weir_buf_bytes(b));
}

static bool is_within(const weir_key_range *range, weir_bytes key) {
    return weir_bytes_compare(key, weir_buf_bytes(&range->low)) >= 0 &&
           weir_bytes_compare(key, weir_buf_bytes(&range->high)) < 0;
}

static weir_status narrow(weir_key_range *range, const weir_key_range *within) {
    if (compare(&range->low, &within->low) < 0)
        WEIR_TRY(weir_buf_assign(&range->low, weir_buf_bytes(&within->low)));
    if (compare(&range->high, &within->high) > 0)
        WEIR_TRY(weir_buf_assign(&range->high, weir_buf_bytes(&within->high)));
    return WEIR_OK;
}

/* ---- The spilled range and the Bloom filter (P3) ---- */

static weir_bytes bound_key(const weir_buf *bound) {
    return without_keyspace(weir_bytes_of(bound->data, bound->size));
}

static bool is_below(const weir_kv *kv, weir_bytes key) {
    return weir_bytes_compare(key, bound_key(&kv->spilled.range.low)) < 0;
}

static bool is_above(const weir_kv *kv, weir_bytes key) {
    return weir_bytes_compare(key, bound_key(&kv->spilled.range.high)) >= 0;
}

static int64_t time_of(const weir_kv *kv, weir_bytes key) {
    return kv->spec.timed ? weir_get_i64(key.data) : 0;
}

static weir_bytes stem_of(const weir_kv *kv, weir_bytes key) {
    if (kv->spec.escaped_stem) return weir_first_escaped(key);
    if (key.size >= kv->spec.suffix_bytes) key.size -= kv->spec.suffix_bytes;
    return key;
}

bool weir_spilled_may_have(const weir_kv *kv, weir_bytes key) {
    return !is_above(kv, key) && !is_below(kv, key) &&
           weir_bloom_may_hold(&kv->spilled.bloom, time_of(kv, key), stem_of(kv, key));
}

/* Whether the filter shows that the disk has no key with this prefix. */
static bool lacks_stem(const weir_kv *kv, weir_bytes prefix) {
    bool has_stems = kv->spec.suffix_bytes || kv->spec.escaped_stem;
    return has_stems && prefix.size && weir_kv_is_key(kv, prefix) &&
           !weir_bloom_may_hold(&kv->spilled.bloom, time_of(kv, prefix), prefix);
}

static weir_status widen(weir_kv *kv, weir_bytes key) {
    weir_spilled_end_scan(kv);
    if (!kv->spilled.any || is_below(kv, key))
        WEIR_TRY(disk_key(&kv->spilled.range.low, kv, key, false));
    if (!kv->spilled.any || is_above(kv, key))
        WEIR_TRY(disk_key(&kv->spilled.range.high, kv, key, true));
    kv->spilled.any = true;
    return WEIR_OK;
}

weir_status weir_spilled_add(weir_kv *kv, weir_bytes key) {
    weir_bloom_add(&kv->spilled.bloom, &kv->pool->bloom_budget, time_of(kv, key), stem_of(kv, key));
    return widen(kv, key);
}

static weir_status raise_low(weir_kv *kv, weir_bytes key) {
    if (weir_bytes_compare(key, weir_buf_bytes(&kv->spilled.range.low)) <= 0) return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&kv->spilled.range.low, key));
    kv->spilled.any = compare(&kv->spilled.range.low, &kv->spilled.range.high) < 0;
    if (!kv->spilled.any) weir_bloom_clear(&kv->spilled.bloom, &kv->pool->bloom_budget);
    return WEIR_OK;
}

weir_status weir_spilled_expire(weir_kv *kv, weir_bytes time) {
    weir_bloom_expire(&kv->spilled.bloom, &kv->pool->bloom_budget, time_of(kv, time));
    WEIR_TRY(disk_key(&kv->pool->buffers.key, kv, time, false));
    return raise_low(kv, weir_buf_bytes(&kv->pool->buffers.key));
}

/* ---- Scans ---- */

void weir_spilled_end_scan(weir_kv *kv) {
    if (!kv->spilled.scan.cursor) return;
    storage_of(kv)->ops->cursor_free(kv->spilled.scan.cursor);
    kv->spilled.scan.cursor = NULL;
}

/* Follows every move of the cursor, whose outcome is `status`. */
static weir_status check_scan(weir_kv *kv, weir_status status) {
    kv->spilled.scan.copy.key = WEIR_NULL;
    kv->pool->figures.disk_reads++;
    if (status == WEIR_OK && kv->spilled.scan.at.key.data &&
        !weir_kv_is_key(kv, without_keyspace(kv->spilled.scan.at.key)))
        status = weir_fail(&kv->pool->error, WEIR_INCOMPATIBLE,
                           "the state folder holds keys that do not fit state '%s'; delete the "
                           "folder to have it rebuilt",
                           kv->state->spec->name);
    if (status != WEIR_OK) weir_spilled_end_scan(kv);
    return status;
}

static weir_status advance_scan(weir_kv *kv) {
    return check_scan(kv, storage_of(kv)->ops->next(kv->spilled.scan.cursor, &kv->spilled.scan.at,
                                                    &kv->pool->error));
}

static weir_status remember(weir_disk_scan *scan, const weir_key_range *range) {
    WEIR_TRY(weir_buf_assign(&scan->range.low, weir_buf_bytes(&range->low)));
    return weir_buf_assign(&scan->range.high, weir_buf_bytes(&range->high));
}

static weir_status start_scan(weir_kv *kv, const weir_key_range *range, bool forward) {
    weir_disk_scan *scan = &kv->spilled.scan;
    weir_storage_engine *storage = storage_of(kv);
    WEIR_TRY(remember(scan, range));
    if (!scan->cursor) scan->cursor = storage->ops->cursor_new(storage);
    if (!scan->cursor) return WEIR_NO_MEMORY;
    scan->forward = forward;
    return check_scan(kv, storage->ops->seek(scan->cursor, weir_buf_bytes(&range->low),
                                             weir_buf_bytes(&range->high), forward, &scan->at,
                                             &kv->pool->error));
}

/* Whether `range` is the rest of the kept scan's range, as it is when a caller seeks on from the
 * last key that it got. */
static bool continues(const weir_disk_scan *scan, const weir_key_range *range, bool forward) {
    if (!scan->cursor || scan->forward != forward) return false;
    int low = compare(&range->low, &scan->range.low);
    int high = compare(&range->high, &scan->range.high);
    return forward ? high == 0 && low >= 0 : low == 0 && high <= 0;
}

static bool has_reached(const weir_disk_scan *scan, const weir_key_range *range) {
    return !scan->at.key.data || is_within(range, scan->at.key);
}

/* Puts the cursor on the nearest key in `range`, by at most one move if it is close already. */
static weir_status position_scan(weir_kv *kv, const weir_key_range *range, bool forward) {
    weir_disk_scan *scan = &kv->spilled.scan;
    if (!continues(scan, range, forward)) return start_scan(kv, range, forward);
    if (has_reached(scan, range)) return WEIR_OK;
    WEIR_TRY(advance_scan(kv));
    return has_reached(scan, range) ? remember(scan, range) : start_scan(kv, range, forward);
}

/* Widens the spilled range to the part's first or last key on disk, and gives that key's time. */
static weir_status discover_end(weir_kv *kv, bool first, int64_t *time_ms) {
    weir_key_range *all = &kv->pool->buffers.range;
    WEIR_TRY(disk_key(&all->low, kv, WEIR_EMPTY, false));
    WEIR_TRY(disk_key_after_prefix(&all->high, kv, WEIR_EMPTY));
    WEIR_TRY(start_scan(kv, all, first));
    if (!kv->spilled.scan.at.key.data) return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&kv->pool->buffers.key, without_keyspace(kv->spilled.scan.at.key)));
    *time_ms = time_of(kv, weir_buf_bytes(&kv->pool->buffers.key));
    return widen(kv, weir_buf_bytes(&kv->pool->buffers.key));
}

weir_status weir_spilled_discover(weir_kv *kv) {
    WEIR_TRY(discover_end(kv, true, &kv->spilled.disk_first_ms));
    if (kv->spilled.any) {
        WEIR_TRY(discover_end(kv, false, &kv->spilled.disk_last_ms));
        weir_bloom_add_all(&kv->spilled.bloom, kv->spilled.disk_first_ms, kv->spilled.disk_last_ms);
    }
    weir_spilled_end_scan(kv);
    return WEIR_OK;
}

/* ---- Reads ---- */

weir_status weir_spilled_get(weir_kv *kv, weir_bytes key, weir_bytes *value) {
    assert(kv->spilled.any); /* P3 */
    weir_kv_pool *pool = kv->pool;
    weir_storage_engine *storage = storage_of(kv);
    pool->figures.disk_reads++;
    WEIR_TRY(disk_key(&pool->buffers.key, kv, key, false));
    WEIR_TRY(storage->ops->get(storage, weir_buf_bytes(&pool->buffers.key), &pool->buffers.value,
                               &pool->error));
    *value = weir_buf_bytes(&pool->buffers.value);
    return WEIR_OK;
}

/* An entry that a seek finds on disk is lent as a copy, and not added to the index. Otherwise a
 * long scan would push the entries that are in use out of memory. */
static weir_status lend(weir_kv *kv, weir_entry *out) {
    weir_kv_pool *pool = kv->pool;
    weir_disk_scan *scan = &kv->spilled.scan;
    if (!scan->copy.key.data || scan->copy_round != pool->lent.round) {
        weir_bytes key = without_keyspace(scan->at.key);
        weir_bytes value = scan->at.value;
        size_t size = sizeof(weir_lent_copy) + key.size + value.size;
        weir_lent_copy *copy = weir_allocator_alloc(&pool->allocator, size);
        if (!copy) return WEIR_NO_MEMORY;
        copy->next = pool->lent.newest;
        copy->size = size;
        pool->lent.newest = copy;
        pool->lent.bytes += size;
        memcpy(copy->bytes, key.data, key.size);
        memcpy(copy->bytes + key.size, value.data, value.size);
        scan->copy = (weir_entry){{copy->bytes, key.size}, {copy->bytes + key.size, value.size}};
        scan->copy_round = pool->lent.round;
    }
    *out = scan->copy;
    return WEIR_OK;
}

void weir_spilled_free_lent_copies(weir_kv_pool *pool) {
    while (pool->lent.newest) {
        weir_lent_copy *copy = pool->lent.newest;
        pool->lent.newest = copy->next;
        weir_allocator_free(&pool->allocator, copy, copy->size);
    }
    pool->lent.bytes = 0;
    pool->lent.round++;
}

/* Works out the range of spilled keys that a seek could find. The caller has already moved the
 * seek's start into the prefix. */
static weir_status range_sought(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                                weir_key_range *range) {
    bool forward = weir_seek_is_forward(way);
    WEIR_TRY(disk_key(&range->low, kv, forward ? key : prefix, way == WEIR_AFTER));
    if (forward || !key.data)
        WEIR_TRY(disk_key_after_prefix(&range->high, kv, prefix));
    else
        WEIR_TRY(disk_key(&range->high, kv, key, way == WEIR_AT_OR_BEFORE));
    return narrow(range, &kv->spilled.range);
}

static bool is_nearer(const weir_disk_scan *scan, weir_bytes rival) {
    if (!scan->at.key.data || !rival.data) return scan->at.key.data != NULL;
    int order = weir_bytes_compare(without_keyspace(scan->at.key), rival);
    return scan->forward ? order < 0 : order > 0;
}

weir_status weir_spilled_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                              weir_entry *best) {
    bool forward = weir_seek_is_forward(way);
    if (best->key.data && (forward ? is_below(kv, best->key) : is_above(kv, best->key)))
        return WEIR_OK;
    if (lacks_stem(kv, prefix)) return WEIR_OK;
    weir_key_range *range = &kv->pool->buffers.range;
    weir_disk_scan *scan = &kv->spilled.scan;
    WEIR_TRY(range_sought(kv, way, key, prefix, range));
    if (compare(&range->low, &range->high) >= 0) return WEIR_OK;
    WEIR_TRY(position_scan(kv, range, forward));
    while (is_nearer(scan, best->key) &&
           weir_index_has_tombstone(&kv->index, without_keyspace(scan->at.key)))
        WEIR_TRY(advance_scan(kv));
    /* Queues are emptied from the front, which leaves a run of deleted keys in RocksDB. This scan
     * began at the low end of the spilled range and has crossed that run, so raising the low end
     * saves later seeks from crossing it again. */
    if (forward && compare(&scan->range.low, &kv->spilled.range.low) <= 0)
        WEIR_TRY(raise_low(kv, scan->at.key.data ? scan->at.key : weir_buf_bytes(&range->high)));
    return is_nearer(scan, best->key) ? lend(kv, best) : WEIR_OK;
}

/* ---- The part as a whole ---- */

static weir_bytes keyspace_after(const weir_kv *kv, uint8_t keyspace[WEIR_KEYSPACE_BYTES]) {
    memcpy(keyspace, kv->spilled.keyspace, WEIR_KEYSPACE_BYTES);
    keyspace[WEIR_KEYSPACE_BYTES - 1]++;
    return weir_bytes_of(keyspace, WEIR_KEYSPACE_BYTES);
}

weir_status weir_spilled_start(weir_kv *kv, weir_storage_cursor *cursor, weir_bytes from,
                               weir_entry *first) {
    weir_kv_pool *pool = kv->pool;
    uint8_t end[WEIR_KEYSPACE_BYTES];
    WEIR_TRY(disk_key(&pool->buffers.key, kv, from, false));
    return storage_of(kv)->ops->seek(cursor, weir_buf_bytes(&pool->buffers.key),
                                     keyspace_after(kv, end), true, first, &pool->error);
}

weir_status weir_spilled_erase(weir_kv *kv) {
    if (!weir_spilled_is_on_disk(&kv->spilled)) return WEIR_OK;
    uint8_t end[WEIR_KEYSPACE_BYTES];
    weir_write all = {keyspace_of(kv), keyspace_after(kv, end), WEIR_WRITE_RANGE, 0};
    return weir_disk_write(kv->pool->disk, &all, 1, &kv->pool->error);
}

uint64_t weir_spilled_measure(const weir_kv *kv) {
    if (!weir_spilled_is_on_disk(&kv->spilled)) return 0;
    uint8_t end[WEIR_KEYSPACE_BYTES];
    return storage_of(kv)->ops->measure(storage_of(kv), keyspace_of(kv), keyspace_after(kv, end));
}

void weir_spilled_reset(weir_kv *kv) {
    weir_buf *buffers[] = {&kv->spilled.range.low, &kv->spilled.range.high,
                           &kv->spilled.scan.range.low, &kv->spilled.scan.range.high};
    weir_spilled_end_scan(kv);
    for (size_t i = 0; i < WEIR_COUNT(buffers); i++) {
        weir_buf_release(buffers[i]);
        *buffers[i] = weir_buf_on(kv->pool->allocator.heap);
    }
    weir_bloom_clear(&kv->spilled.bloom, &kv->pool->bloom_budget);
    kv->spilled.any = false;
    kv->spilled.disk_first_ms = WEIR_END_OF_TIME;
    kv->spilled.disk_last_ms = WEIR_NO_TIME;
}
