#include "state/rewrite.h"

#include "base/times.h"
#include "state/internal.h"

enum {
    /* A changelog is rewritten when it is GROWTH times the size of its state. Each commit then
     * copies PACE times the size of its own changes. So a steady stream of updates pays half a byte
     * of copies for each byte that it logs. */
    GROWTH = 3,
    PACE = 2,
    MAX_FLOOR_BYTES = 4 << 20
};

void weir_rewrite_reset(weir_rewrite *rewrite, weir_heap *heap) {
    weir_buf_release(&rewrite->from);
    *rewrite = (weir_rewrite){.below.offset = -1, .from = weir_buf_on(heap), .considered_at = -1};
}

/* A changelog below this size is not worth a rewrite. */
static int64_t floor_bytes(const weir_state *state) {
    return weir_min((int64_t)(state->pool->limits.share_bytes / 64), MAX_FLOOR_BYTES);
}

/* Estimates the size of the state. The disk's figure may be too low, so for a spilled state the
 * size of the last rewrite serves as a lower bound. */
static int64_t live_bytes(const weir_state *state) {
    uint64_t bytes = 0;
    bool spilled = false;
    for (const weir_kv *kv = state->parts; kv < state->parts + state->spec->part_count; kv++) {
        if (!kv->logged) continue;
        bytes += kv->bytes + (kv->spilled.any ? weir_spilled_measure(kv) : 0);
        spilled |= kv->spilled.any;
    }
    return weir_max((int64_t)bytes, spilled ? state->rewrite.last_bytes : 0);
}

bool weir_rewrite_would_pay(const weir_state *state, weir_changelog_point below) {
    int64_t freed_bytes = weir_time_sub(below.bytes, state->trim.start.bytes);
    return freed_bytes > floor_bytes(state) && freed_bytes / GROWTH > live_bytes(state);
}

static bool is_too_long(weir_state *state) {
    if (state->rewrite.considered_at == state->writeback.on_disk.offset) return false;
    state->rewrite.considered_at = state->writeback.on_disk.offset;
    return weir_rewrite_would_pay(state, state->writeback.on_disk);
}

static bool is_wanted(const weir_state *state) {
    return state->trim.start.offset < state->rewrite.wanted_below;
}

static void begin_if_due(weir_state *state) {
    weir_rewrite *rewrite = &state->rewrite;
    if (rewrite->below.offset >= 0) return;
    bool is_ready = is_wanted(state) && state->writeback.on_disk.offset >= rewrite->wanted_below;
    if (!is_ready && !is_too_long(state)) return;
    assert(state->writeback.on_disk.offset >= 0); /* RW1: the disk has a checkpoint */
    rewrite->below = state->writeback.on_disk;
    rewrite->part = 0;
    rewrite->bytes = 0;
    weir_buf_reset(&rewrite->from);
}

typedef struct copying {
    weir_relog_fn relog;
    void *user;
    weir_storage_cursor *cursor;
    int64_t room_bytes;
} copying;

static weir_status start_scan(copying *s, weir_kv *kv, weir_entry *first) {
    weir_bytes from = weir_buf_bytes(&kv->state->rewrite.from);
    uint8_t floor[WEIR_TIME_BYTES];
    weir_put_i64(floor, kv->expired_below_ms);
    if (kv->spec.timed && weir_bytes_compare(from, weir_bytes_of(floor, sizeof floor)) < 0)
        from = weir_bytes_of(floor, sizeof floor);
    return weir_spilled_start(kv, s->cursor, from, first);
}

/* Whether the disk's value for this key is the latest. If not, it need not be copied (RW1). */
static bool is_current(weir_kv *kv, weir_bytes key) {
    weir_lookup lookup;
    if (!weir_kv_is_key(kv, key)) return false;
    weir_index_find(&kv->index, key, &lookup);
    return !lookup.item || !weir_item_is(lookup.item, WEIR_ITEM_DIRTY);
}

static weir_status copy_from_part(copying *s, weir_kv *kv) {
    weir_rewrite *rewrite = &kv->state->rewrite;
    const weir_storage_ops *storage = weir_disk_storage(kv->pool->disk)->ops;
    weir_entry entry = {WEIR_NULL, WEIR_NULL};
    if (kv->logged) WEIR_TRY(start_scan(s, kv, &entry));
    while (entry.key.data) {
        entry.key = weir_bytes_after(entry.key, WEIR_KEYSPACE_BYTES);
        if (s->room_bytes <= 0) return weir_buf_assign(&rewrite->from, entry.key);
        int64_t size = (int64_t)(sizeof(weir_item) + entry.key.size + entry.value.size);
        s->room_bytes -= size;
        rewrite->bytes = weir_time_add(rewrite->bytes, size);
        if (is_current(kv, entry.key)) {
            /* The topic's limit on messages was lowered since this entry was logged. Only the old
             * message can hold it, so the rewrite gives up. */
            if (!weir_kv_fits(kv, entry.key.size, entry.value.size)) {
                rewrite->below.offset = -1;
                rewrite->is_impossible = rewrite->wanted_below > 0;
                return WEIR_OK;
            }
            WEIR_TRY(s->relog(s->user, kv, entry));
        }
        WEIR_TRY(storage->next(s->cursor, &entry, &kv->pool->error));
    }
    rewrite->part++;
    weir_buf_reset(&rewrite->from);
    return WEIR_OK;
}

static bool has_more(const weir_state *state) {
    return state->rewrite.below.offset >= 0 && state->rewrite.part < state->spec->part_count;
}

/* Whether the part's entries stay in the changelog until a rewrite, because they never expire. */
static bool is_lasting(const weir_kv *kv) {
    return kv->logged && !kv->spec.timed;
}

static weir_kv *lasting_part(weir_state *state) {
    for (weir_kv *kv = state->parts; kv < state->parts + state->spec->part_count; kv++)
        if (is_lasting(kv)) return kv;
    return NULL;
}

weir_status weir_rewrite_continue(weir_state *state, weir_relog_fn relog, void *user) {
    assert(state->uncommitted.bytes); /* RW2: so no checkpoint can record this portion early */
    if (state->rewrite.must_announce)
        WEIR_TRY(relog(user, lasting_part(state), (weir_entry){WEIR_EMPTY, WEIR_NULL}));
    state->rewrite.must_announce = false;
    begin_if_due(state);
    if (!has_more(state)) return WEIR_OK;
    weir_storage_engine *storage = weir_disk_storage(state->pool->disk);
    int64_t least_bytes = floor_bytes(state) / (is_wanted(state) ? 4 : 64);
    copying s = {relog, user, storage->ops->cursor_new(storage),
                 weir_max((int64_t)state->uncommitted.bytes * PACE, least_bytes)};
    if (!s.cursor) return WEIR_NO_MEMORY;
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && s.room_bytes > 0 && has_more(state))
        status = copy_from_part(&s, &state->parts[state->rewrite.part]);
    storage->ops->cursor_free(s.cursor);
    return status;
}

void weir_rewrite_committed(weir_state *state) {
    weir_rewrite *rewrite = &state->rewrite;
    if (rewrite->below.offset < 0 || has_more(state)) return;
    weir_trim_pass(&state->trim, rewrite->below);
    rewrite->below.offset = -1;
    rewrite->last_bytes = rewrite->bytes;
    state->pool->figures.rewrites++;
}

bool weir_state_has_lasting_changes(const weir_state *state) {
    for (const weir_kv *kv = state->parts; kv < state->parts + state->spec->part_count; kv++)
        if (is_lasting(kv) && kv->dirty.uncommitted_count) return true;
    return false;
}

/* A changelog is trimmed only as far as one of its messages says, and a state without changes sends
 * none. To force a message that changes nothing, this logs the empty key as it is: with its value,
 * or as absent. */
static weir_status announce(weir_state *state, weir_kv *kv) {
    weir_bytes value;
    WEIR_TRY(weir_kv_get(kv, WEIR_EMPTY, &value));
    state->rewrite.must_announce = !value.data;
    return value.data ? weir_kv_put(kv, WEIR_EMPTY, value, WEIR_NULL) : WEIR_OK;
}

weir_status weir_rewrite_request(weir_state *state, int64_t offset, bool *is_done,
                                 bool *needs_checkpoint) {
    weir_rewrite *rewrite = &state->rewrite;
    weir_kv *kv = lasting_part(state);
    *needs_checkpoint = false;
    *is_done = !kv || state->trim.announced >= offset || rewrite->is_impossible;
    rewrite->wanted_below = *is_done ? 0 : offset;
    rewrite->is_impossible = false;
    if (*is_done) return WEIR_OK;
    if (!is_wanted(state)) {
        WEIR_TRY(announce(state, kv));
    } else if (rewrite->below.offset < 0 && state->writeback.on_disk.offset < offset) {
        /* The rewrite copies what the disk has, so that must come first (RW1). */
        *needs_checkpoint = true;
        return WEIR_OK;
    }
    /* Only a state that counts as changed is logged. */
    if (!state->uncommitted.bytes) weir_uncommitted_add(state, 1);
    return WEIR_OK;
}

/* The key at which the scan continues is cut short if it is long. After a restart the scan then
 * begins a little earlier, which does no harm. */
uint8_t *weir_rewrite_put(uint8_t *at, const weir_rewrite *rewrite) {
    weir_bytes from = weir_bytes_of(rewrite->from.data, rewrite->from.size);
    if (from.size > WEIR_REWRITE_KEY_BYTES) from.size = WEIR_REWRITE_KEY_BYTES;
    at = weir_changelog_point_put(at, rewrite->below);
    weir_put_i64(at, rewrite->bytes);
    weir_put_i64(at + 8, rewrite->last_bytes);
    at[16] = (uint8_t)rewrite->part;
    return weir_put_sized(at + 17, from.size ? from : WEIR_EMPTY);
}

weir_status weir_rewrite_read(weir_reader *reader, weir_rewrite *rewrite, size_t part_count) {
    rewrite->below = weir_changelog_point_read(reader);
    rewrite->bytes = weir_read_i64(reader);
    rewrite->last_bytes = weir_read_i64(reader);
    rewrite->part = weir_read_u8(reader);
    weir_bytes from = weir_read_sized(reader);
    reader->bad |= rewrite->part > part_count || !from.data;
    return from.size ? weir_buf_assign(&rewrite->from, from) : WEIR_OK;
}
