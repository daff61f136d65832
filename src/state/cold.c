/* Reading the entries of a part that are on disk and not in memory. */
#include "base/error.h"
#include "base/times.h"
#include "state/parts.h"

struct weir_loan {
    weir_loan *next;
    size_t size;
    uint8_t bytes[];
};

static weir_medium *medium_of(const weir_kv *kv) {
    return weir_disk_medium(kv->pool->disk);
}

/* ---- Keys and ranges ---- */

bool weir_add_successor(weir_buf *out, weir_bytes prefix) {
    while (prefix.size && prefix.data[prefix.size - 1] == 0xff) prefix.size--;
    if (!prefix.size) return false;
    if (weir_buf_add(out, prefix) == WEIR_OK) out->own[out->size - 1]++;
    return true;
}

static weir_bytes space_of(const weir_kv *kv) {
    return weir_bytes_of(kv->space, WEIR_SPACE_BYTES);
}

static weir_bytes bare(weir_bytes key) {
    return weir_bytes_after(key, WEIR_SPACE_BYTES);
}

/* The key as it is on disk, or with `next` the first key after that. */
static weir_status spell(weir_buf *out, const weir_kv *kv, weir_bytes key, bool next) {
    (void)weir_buf_assign(out, space_of(kv));
    (void)weir_buf_add(out, key);
    return next ? weir_buf_add_u8(out, 0) : out->status;
}

static weir_status spell_end(weir_buf *out, const weir_kv *kv, weir_bytes prefix) {
    WEIR_TRY(weir_buf_assign(out, space_of(kv)));
    if (!weir_add_successor(out, prefix)) out->own[WEIR_SPACE_BYTES - 1]++;
    return out->status;
}

static int compare(const weir_buf *a, const weir_buf *b) {
    return weir_bytes_compare(weir_buf_bytes(a), weir_buf_bytes(b));
}

static bool is_within(const weir_range *range, weir_bytes key) {
    return weir_bytes_compare(key, weir_buf_bytes(&range->low)) >= 0 &&
           weir_bytes_compare(key, weir_buf_bytes(&range->high)) < 0;
}

static weir_status narrow(weir_range *range, const weir_range *within) {
    if (compare(&range->low, &within->low) < 0)
        WEIR_TRY(weir_buf_assign(&range->low, weir_buf_bytes(&within->low)));
    if (compare(&range->high, &within->high) > 0)
        WEIR_TRY(weir_buf_assign(&range->high, weir_buf_bytes(&within->high)));
    return WEIR_OK;
}

/* ---- The cold range (P3) ---- */

static weir_bytes bare_bound(const weir_buf *bound) {
    return bare(weir_bytes_of(bound->data, bound->size));
}

static bool is_below(const weir_kv *kv, weir_bytes key) {
    return weir_bytes_compare(key, bare_bound(&kv->cold.low)) < 0;
}

static bool is_above(const weir_kv *kv, weir_bytes key) {
    return weir_bytes_compare(key, bare_bound(&kv->cold.high)) >= 0;
}

static int64_t time_of(const weir_kv *kv, weir_bytes key) {
    return kv->spec.timed ? weir_get_i64(key.data) : 0;
}

static weir_bytes stem_of(const weir_kv *kv, weir_bytes key) {
    if (kv->spec.escaped_stem) return weir_first_escaped(key);
    if (key.size >= kv->spec.suffix_bytes) key.size -= kv->spec.suffix_bytes;
    return key;
}

bool weir_cold_covers(const weir_kv *kv, weir_bytes key) {
    return !is_above(kv, key) && !is_below(kv, key) &&
           weir_filter_may_hold(&kv->filter, time_of(kv, key), stem_of(kv, key));
}

static bool lacks_stem(const weir_kv *kv, weir_bytes prefix) {
    bool has_stems = kv->spec.suffix_bytes || kv->spec.escaped_stem;
    return has_stems && prefix.size && weir_kv_is_key(kv, prefix) &&
           !weir_filter_may_hold(&kv->filter, time_of(kv, prefix), prefix);
}

static weir_status widen(weir_kv *kv, weir_bytes key) {
    weir_cold_end_scan(kv);
    if (!kv->is_cold || is_below(kv, key)) WEIR_TRY(spell(&kv->cold.low, kv, key, false));
    if (!kv->is_cold || is_above(kv, key)) WEIR_TRY(spell(&kv->cold.high, kv, key, true));
    kv->is_cold = true;
    return WEIR_OK;
}

weir_status weir_cold_add(weir_kv *kv, weir_bytes key) {
    weir_filter_add(&kv->filter, &kv->pool->filter_room, time_of(kv, key), stem_of(kv, key));
    return widen(kv, key);
}

static weir_status raise_low(weir_kv *kv, weir_bytes key) {
    if (weir_bytes_compare(key, weir_buf_bytes(&kv->cold.low)) <= 0) return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&kv->cold.low, key));
    kv->is_cold = compare(&kv->cold.low, &kv->cold.high) < 0;
    if (!kv->is_cold) weir_filter_clear(&kv->filter, &kv->pool->filter_room);
    return WEIR_OK;
}

weir_status weir_cold_expire(weir_kv *kv, weir_bytes time) {
    weir_filter_expire(&kv->filter, &kv->pool->filter_room, time_of(kv, time));
    WEIR_TRY(spell(&kv->pool->key, kv, time, false));
    return raise_low(kv, weir_buf_bytes(&kv->pool->key));
}

/* ---- Scans ---- */

void weir_cold_end_scan(weir_kv *kv) {
    if (!kv->scan.cursor) return;
    medium_of(kv)->ops->cursor_free(kv->scan.cursor);
    kv->scan.cursor = NULL;
}

static weir_status arrive(weir_kv *kv, weir_status status) {
    kv->scan.loan.key = WEIR_NULL;
    kv->pool->figures.disk_reads++;
    if (status == WEIR_OK && kv->scan.at.key.data && !weir_kv_is_key(kv, bare(kv->scan.at.key)))
        status = weir_fail(&kv->pool->error, WEIR_INCOMPATIBLE,
                           "the state folder holds keys that do not fit state '%s'; delete the "
                           "folder to have it rebuilt",
                           kv->state->spec->name);
    if (status != WEIR_OK) weir_cold_end_scan(kv);
    return status;
}

static weir_status step(weir_kv *kv) {
    return arrive(kv, medium_of(kv)->ops->step(kv->scan.cursor, &kv->scan.at, &kv->pool->error));
}

static weir_status remember(weir_cold_scan *scan, const weir_range *range) {
    WEIR_TRY(weir_buf_assign(&scan->range.low, weir_buf_bytes(&range->low)));
    return weir_buf_assign(&scan->range.high, weir_buf_bytes(&range->high));
}

static weir_status start(weir_kv *kv, const weir_range *range, bool forward) {
    weir_cold_scan *scan = &kv->scan;
    weir_medium *medium = medium_of(kv);
    WEIR_TRY(remember(scan, range));
    if (!scan->cursor) scan->cursor = medium->ops->cursor_new(medium);
    if (!scan->cursor) return WEIR_NO_MEMORY;
    scan->forward = forward;
    return arrive(kv, medium->ops->start(scan->cursor, weir_buf_bytes(&range->low),
                                         weir_buf_bytes(&range->high), forward, &scan->at,
                                         &kv->pool->error));
}

/* Whether `range` is what is left of the scan's, as when a caller goes on from its last key. */
static bool continues(const weir_cold_scan *scan, const weir_range *range, bool forward) {
    if (!scan->cursor || scan->forward != forward) return false;
    int low = compare(&range->low, &scan->range.low);
    int high = compare(&range->high, &scan->range.high);
    return forward ? high == 0 && low >= 0 : low == 0 && high <= 0;
}

static bool has_reached(const weir_cold_scan *scan, const weir_range *range) {
    return !scan->at.key.data || is_within(range, scan->at.key);
}

static weir_status position(weir_kv *kv, const weir_range *range, bool forward) {
    weir_cold_scan *scan = &kv->scan;
    if (!continues(scan, range, forward)) return start(kv, range, forward);
    if (has_reached(scan, range)) return WEIR_OK;
    WEIR_TRY(step(kv));
    return has_reached(scan, range) ? remember(scan, range) : start(kv, range, forward);
}

static weir_status discover_end(weir_kv *kv, bool first, int64_t *time_ms) {
    weir_range *all = &kv->pool->range;
    WEIR_TRY(spell(&all->low, kv, WEIR_EMPTY, false));
    WEIR_TRY(spell_end(&all->high, kv, WEIR_EMPTY));
    WEIR_TRY(start(kv, all, first));
    if (!kv->scan.at.key.data) return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&kv->pool->key, bare(kv->scan.at.key)));
    *time_ms = time_of(kv, weir_buf_bytes(&kv->pool->key));
    return widen(kv, weir_buf_bytes(&kv->pool->key));
}

weir_status weir_cold_discover(weir_kv *kv) {
    WEIR_TRY(discover_end(kv, true, &kv->disk_first_ms));
    if (kv->is_cold) {
        WEIR_TRY(discover_end(kv, false, &kv->disk_last_ms));
        weir_filter_add_all(&kv->filter, kv->disk_first_ms, kv->disk_last_ms);
    }
    weir_cold_end_scan(kv);
    return WEIR_OK;
}

/* ---- Reads ---- */

weir_status weir_cold_get(weir_kv *kv, weir_bytes key, weir_bytes *value) {
    weir_kv_pool *pool = kv->pool;
    weir_medium *medium = medium_of(kv);
    pool->figures.disk_reads++;
    WEIR_TRY(spell(&pool->key, kv, key, false));
    WEIR_TRY(medium->ops->get(medium, weir_buf_bytes(&pool->key), &pool->value, &pool->error));
    *value = weir_buf_bytes(&pool->value);
    return WEIR_OK;
}

/* Scanned entries are lent as copies outside the index, so that a scan evicts nothing useful. */
static weir_status lend(weir_kv *kv, weir_entry *out) {
    weir_kv_pool *pool = kv->pool;
    weir_cold_scan *scan = &kv->scan;
    if (!scan->loan.key.data || scan->loan_round != pool->loan_round) {
        weir_bytes key = bare(scan->at.key);
        weir_bytes value = scan->at.value;
        size_t size = sizeof(weir_loan) + key.size + value.size;
        weir_loan *loan = weir_stock_take(&pool->stock, size);
        if (!loan) return WEIR_NO_MEMORY;
        loan->next = pool->loans;
        loan->size = size;
        pool->loans = loan;
        pool->loan_bytes += size;
        memcpy(loan->bytes, key.data, key.size);
        memcpy(loan->bytes + key.size, value.data, value.size);
        scan->loan = (weir_entry){{loan->bytes, key.size}, {loan->bytes + key.size, value.size}};
        scan->loan_round = pool->loan_round;
    }
    *out = scan->loan;
    return WEIR_OK;
}

void weir_cold_end_loans(weir_kv_pool *pool) {
    while (pool->loans) {
        weir_loan *loan = pool->loans;
        pool->loans = loan->next;
        weir_stock_give(&pool->stock, loan, loan->size);
    }
    pool->loan_bytes = 0;
    pool->loan_round++;
}

/* The cold keys that a seek could find. Its start is already clamped to the prefix. */
static weir_status range_sought(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                                weir_range *range) {
    bool forward = weir_seek_is_forward(way);
    WEIR_TRY(spell(&range->low, kv, forward ? key : prefix, way == WEIR_AFTER));
    if (forward || !key.data)
        WEIR_TRY(spell_end(&range->high, kv, prefix));
    else
        WEIR_TRY(spell(&range->high, kv, key, way == WEIR_AT_OR_BEFORE));
    return narrow(range, &kv->cold);
}

static bool is_nearer(const weir_cold_scan *scan, weir_bytes rival) {
    if (!scan->at.key.data || !rival.data) return scan->at.key.data != NULL;
    int order = weir_bytes_compare(bare(scan->at.key), rival);
    return scan->forward ? order < 0 : order > 0;
}

weir_status weir_cold_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                           weir_entry *best) {
    bool forward = weir_seek_is_forward(way);
    if (best->key.data && (forward ? is_below(kv, best->key) : is_above(kv, best->key)))
        return WEIR_OK;
    if (lacks_stem(kv, prefix)) return WEIR_OK;
    weir_range *range = &kv->pool->range;
    weir_cold_scan *scan = &kv->scan;
    WEIR_TRY(range_sought(kv, way, key, prefix, range));
    if (compare(&range->low, &range->high) >= 0) return WEIR_OK;
    WEIR_TRY(position(kv, range, forward));
    while (is_nearer(scan, best->key) && weir_index_has_marker(&kv->index, bare(scan->at.key)))
        WEIR_TRY(step(kv));
    /* A queue is emptied from its front. No later seek need cross what was deleted there. */
    if (forward && compare(&scan->range.low, &kv->cold.low) <= 0)
        WEIR_TRY(raise_low(kv, scan->at.key.data ? scan->at.key : weir_buf_bytes(&range->high)));
    return is_nearer(scan, best->key) ? lend(kv, best) : WEIR_OK;
}

/* ---- The part as a whole ---- */

static bool is_on_disk(const weir_kv *kv) {
    return kv->disk_first_ms <= kv->disk_last_ms;
}

static weir_bytes space_after(const weir_kv *kv, uint8_t space[WEIR_SPACE_BYTES]) {
    memcpy(space, kv->space, WEIR_SPACE_BYTES);
    space[WEIR_SPACE_BYTES - 1]++;
    return weir_bytes_of(space, WEIR_SPACE_BYTES);
}

weir_status weir_cold_start(weir_kv *kv, weir_medium_cursor *cursor, weir_bytes from,
                            weir_entry *first) {
    weir_kv_pool *pool = kv->pool;
    uint8_t end[WEIR_SPACE_BYTES];
    WEIR_TRY(spell(&pool->key, kv, from, false));
    return medium_of(kv)->ops->start(cursor, weir_buf_bytes(&pool->key), space_after(kv, end), true,
                                     first, &pool->error);
}

weir_status weir_cold_erase(weir_kv *kv) {
    if (!is_on_disk(kv)) return WEIR_OK;
    uint8_t end[WEIR_SPACE_BYTES];
    weir_write all = {space_of(kv), space_after(kv, end), WEIR_WRITE_RANGE, 0};
    return weir_disk_write(kv->pool->disk, &all, 1, &kv->pool->error);
}

uint64_t weir_cold_measure(const weir_kv *kv) {
    if (!is_on_disk(kv)) return 0;
    uint8_t end[WEIR_SPACE_BYTES];
    return medium_of(kv)->ops->measure(medium_of(kv), space_of(kv), space_after(kv, end));
}

void weir_cold_release(weir_kv *kv) {
    weir_buf *buffers[] = {&kv->cold.low, &kv->cold.high, &kv->scan.range.low,
                           &kv->scan.range.high};
    weir_cold_end_scan(kv);
    for (size_t i = 0; i < WEIR_COUNT(buffers); i++) {
        weir_buf_release(buffers[i]);
        *buffers[i] = weir_buf_on(kv->pool->stock.heap);
    }
    weir_filter_clear(&kv->filter, &kv->pool->filter_room);
    kv->is_cold = false;
    kv->disk_first_ms = WEIR_END_OF_TIME;
    kv->disk_last_ms = WEIR_NO_TIME;
}
