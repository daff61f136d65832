/* Writes a state's changes to its changelog at each commit, and replays them in a restore.
 *
 * Kafka Streams sends one message for each changed key. Here a message is a block of many entries
 * of one part, because a message costs the client about as much as ten entries cost Weir. The price
 * is that Kafka cannot compact the topic, so Weir keeps it short by itself (trim.h and rewrite.h).
 * docs/state.md gives the format. */
#include "base/error.h"
#include "base/times.h"
#include "state/checkpoint.h"
#include "state/internal.h"

#include <inttypes.h>

enum {
    /* Version 1 has the same layout, but 2 may hold entries that its readers do not know. */
    FORMAT_VERSION = 2,
    COPIES_BIT = 0x80, /* the block is from a rewrite, and changes nothing */
    KEY_BYTES = 26,
    SIZES_BYTES = 10, /* the two varints of an entry, at their longest */
    MAX_BLOCK_BYTES = 256 << 10,
    PREFETCH_AHEAD = 8,
    /* A replay checks the pool's memory after this many entries, and before each large one. */
    ROOM_EVERY = 256,
    LARGE_BYTES = 512
};

size_t weir_changelog_max_entry_bytes(const weir_topic *changelog) {
    size_t overhead = KEY_BYTES + SIZES_BYTES;
    return changelog->max_message_bytes > overhead ? changelog->max_message_bytes - overhead : 0;
}

static size_t part_index(const weir_kv *kv) {
    return (size_t)(kv - kv->state->parts);
}

/* The checksum is the last field of the message's key. It covers the fields before it, and the
 * block. */
static int64_t checksum(const uint8_t key[KEY_BYTES], weir_bytes block) {
    return (int64_t)weir_hash(block, weir_hash(weir_bytes_of(key, KEY_BYTES - 8), 0));
}

/* These two count an entry or a block that is in the changelog, whether just written or
 * replayed. */
static void note_entry(weir_kv *kv, weir_bytes key, weir_bytes value) {
    weir_writeback_note_logged(&kv->pool->writeback, 0, 1, key.size + value.size);
    if (!value.data) return;
    weir_trim_note_entry(&kv->state->trim, part_index(kv),
                         kv->spec.timed ? weir_get_i64(key.data) : WEIR_END_OF_TIME);
}

static void note_block(weir_state *state, weir_bytes block) {
    weir_writeback_note_logged(&state->pool->writeback, 1, 0, 0);
    weir_trim_note_message(&state->trim, KEY_BYTES + block.size);
}

/* ---- Writing ---- */

typedef struct logging {
    weir_state *state;
    const weir_outlet *outlet;
    weir_error **error;
    int64_t wall_ms;
    weir_buf *block;
    size_t block_bytes;
    uint8_t kind; /* of the block: its part, and perhaps COPIES_BIT */
    bool outlet_failed;
} logging;

static weir_status send_block(logging *l) {
    if (!l->block->size) return WEIR_OK;
    weir_bytes block = weir_buf_bytes(l->block);
    uint8_t key[KEY_BYTES] = {FORMAT_VERSION, l->kind};
    weir_put_i64(key + 2, weir_max(l->state->reached.offset, 0));
    weir_trim *trim = &l->state->trim;
    weir_trim_announce(trim, trim->start.offset);
    weir_put_i64(key + 10, trim->announced);
    weir_put_i64(key + 18, checksum(key, block));
    const weir_message message = {.topic = l->state->changelog,
                                  .key = {key, sizeof key},
                                  .value = block,
                                  .timestamp_ms = l->wall_ms,
                                  .offset = -1,
                                  .partition = l->state->partition};
    note_block(l->state, block);
    weir_status status = l->outlet->send(l->outlet->self, &message, 1, l->error);
    l->outlet_failed = status != WEIR_OK;
    weir_buf_reset(l->block);
    return status;
}

static inline weir_status add(logging *l, weir_kv *kv, size_t kind, weir_entry entry) {
    size_t entry_bytes = entry.key.size + entry.value.size;
    size_t size = l->block->size + entry_bytes;
    if (kind != l->kind || size > l->block_bytes || size > kv->max_entry_bytes)
        WEIR_TRY(send_block(l));
    l->kind = (uint8_t)kind;
    uint8_t *at = weir_buf_reserve(l->block, SIZES_BYTES + entry_bytes);
    if (!at) return WEIR_NO_MEMORY;
    weir_buf_wrote(l->block, weir_put_sized(weir_put_sized(at, entry.key), entry.value));
    note_entry(kv, entry.key, entry.value);
    return WEIR_OK;
}

static weir_status log_copy(void *l, weir_kv *kv, weir_entry entry) {
    return add(l, kv, COPIES_BIT | part_index(kv), entry);
}

static weir_status log_changes(logging *l, weir_kv *kv) {
    weir_dirty_list *dirty = &kv->dirty;
    size_t kind = part_index(kv);
    for (uint32_t i = 0; i < dirty->uncommitted_count; i++) {
        if (dirty->uncommitted_count - i > PREFETCH_AHEAD)
            __builtin_prefetch(dirty->items[dirty->uncommitted[i + PREFETCH_AHEAD]]);
        weir_item *item = dirty->items[dirty->uncommitted[i]];
        if (!item) continue;
        WEIR_TRY(add(l, kv, kind, (weir_entry){weir_item_key(item), weir_item_value(item)}));
        weir_item_clear(item, WEIR_ITEM_UNCOMMITTED | WEIR_ITEM_NOT_IN_CHANGELOG);
        if (weir_item_is(item, WEIR_ITEM_TOMBSTONE) && weir_item_is(item, WEIR_ITEM_NOT_ON_DISK))
            weir_kv_forget(kv, item);
    }
    dirty->uncommitted_count = 0;
    return WEIR_OK;
}

/* A rewrite's copies go before this commit's changes. Behind them, a replay would take the copies
 * for outdated (see apply_block). */
static weir_status log_all(logging *l) {
    WEIR_TRY(weir_rewrite_continue(l->state, log_copy, l));
    for (size_t i = 0; i < l->state->spec->part_count; i++)
        WEIR_TRY(log_changes(l, &l->state->parts[i]));
    return send_block(l);
}

weir_status weir_state_log(weir_state *state, const weir_outlet *outlet, int64_t wall_ms,
                           weir_error **error) {
    if (!state->uncommitted.bytes) return WEIR_OK;
    assert(state->changelog); /* L3 */
    weir_kv_pool *pool = state->pool;
    size_t block_bytes = pool->limits.share_bytes / 64;
    logging l = {.state = state,
                 .outlet = outlet,
                 .error = error,
                 .wall_ms = wall_ms,
                 .block = &pool->buffers.value,
                 .block_bytes = block_bytes < MAX_BLOCK_BYTES ? block_bytes : MAX_BLOCK_BYTES};
    weir_buf_reset(l.block);
    weir_status status = log_all(&l);
    if (status == WEIR_OK || l.outlet_failed) return status;
    (void)weir_kv_pool_explain(pool, status);
    (void)weir_error_copy(error, pool->error);
    return status;
}

bool weir_state_has_changes(const weir_state *state) {
    return state->uncommitted.bytes || state->uncommitted.has_expiry;
}

void weir_state_committed(weir_state *state, const weir_checkpoint *reached) {
    weir_uncommitted_clear(state);
    int64_t expired_below_ms[WEIR_MAX_PARTS] = {0};
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_kv_mark_committed(&state->parts[i]);
        expired_below_ms[i] = state->parts[i].committed_below_ms;
    }
    weir_checkpoint_advance(state, reached);
    weir_trim_advance(&state->trim, expired_below_ms);
    weir_rewrite_committed(state);
}

int64_t weir_state_trim_offset(const weir_state *state) {
    return state->trim.announced;
}

int64_t weir_state_end_offset(const weir_state *state) {
    return weir_max(state->reached.offset, 0);
}

weir_status weir_state_rewrite_below(weir_state *state, int64_t offset, bool *is_done) {
    bool needs_checkpoint;
    offset = weir_min(offset, weir_state_end_offset(state));
    WEIR_TRY(weir_rewrite_request(state, offset, is_done, &needs_checkpoint));
    if (needs_checkpoint) weir_writeback_request_checkpoint(state);
    return WEIR_OK;
}

/* ---- Replaying ---- */

weir_status weir_changelog_read_block(weir_kv *kv, weir_bytes block, weir_restore_fn restore) {
    weir_reader ahead = weir_reader_of(block);
    weir_reader reader = ahead;
    for (size_t lead = 0, done = 0; reader.left; lead--) {
        for (; lead < PREFETCH_AHEAD && ahead.left && !ahead.bad; lead++) {
            weir_bytes key = weir_read_sized(&ahead);
            if (key.data) weir_kv_prefetch(kv, key);
            (void)weir_read_sized(&ahead);
        }
        weir_bytes key = weir_read_sized(&reader);
        weir_bytes value = weir_read_sized(&reader);
        if (reader.bad || !key.data || key.size > WEIR_MAX_KEY_BYTES ||
            value.size > WEIR_MAX_VALUE_BYTES || !weir_kv_is_key(kv, key))
            return WEIR_CORRUPT;
        if (done++ % ROOM_EVERY == 0 || value.size >= LARGE_BYTES)
            WEIR_TRY(weir_kv_pool_make_room(kv->pool));
        WEIR_TRY(restore(kv, key, value));
    }
    return WEIR_OK;
}

static weir_status apply(weir_kv *kv, weir_bytes key, weir_bytes value) {
    note_entry(kv, key, value);
    return weir_kv_restore(kv, key, value);
}

static weir_status apply_if_absent(weir_kv *kv, weir_bytes key, weir_bytes value) {
    note_entry(kv, key, value);
    weir_bytes known;
    WEIR_TRY(weir_kv_get(kv, key, &known));
    return known.data ? WEIR_OK : weir_kv_restore(kv, key, value);
}

/* Without transactions, a worker that was expelled from the group may go on with a rewrite, so that
 * its copies land after the changes of the task's next owner. A block of copies says how much of
 * the changelog its writer knew. If a block of changes lies beyond that, the copies are outdated,
 * and only fill in keys that are absent. */
static weir_status apply_block(weir_kv *kv, const weir_message *message) {
    weir_state *state = kv->state;
    bool has_copies = message->key.data[1] & COPIES_BIT;
    bool is_outdated =
        has_copies && weir_get_i64(message->key.data + 2) <= state->last_change_offset;
    if (!has_copies) state->last_change_offset = message->offset;
    weir_trim_announce(&state->trim, weir_get_i64(message->key.data + 10));
    note_block(state, message->value);
    return weir_changelog_read_block(kv, message->value, is_outdated ? apply_if_absent : apply);
}

static weir_status apply_message(weir_state *state, const weir_message *message) {
    weir_bytes key = message->key;
    if (key.size && key.data[0] > FORMAT_VERSION) return WEIR_INCOMPATIBLE;
    if (key.size != KEY_BYTES || !key.data[0] || !message->value.data ||
        weir_get_i64(key.data + 18) != checksum(key.data, message->value))
        return WEIR_CORRUPT;
    size_t index = key.data[1] & (COPIES_BIT - 1);
    if (index >= state->spec->part_count || !state->parts[index].logged) return WEIR_CORRUPT;
    return apply_block(&state->parts[index], message);
}

static weir_status refuse(weir_state *state, const weir_message *message, weir_status status) {
    if (status != WEIR_CORRUPT && status != WEIR_INCOMPATIBLE)
        return weir_kv_pool_explain(state->pool, status);
    return weir_fail(&state->pool->error, status,
                     "cannot restore state '%s': the message at offset %" PRId64
                     " of topic %s, partition %" PRId32 ", %s",
                     state->spec->name, message->offset,
                     state->changelog ? state->changelog->name : "(none)", state->partition,
                     status == WEIR_CORRUPT
                         ? "is damaged or was not written for this state; reset the application "
                           "to rebuild its state from the sources"
                         : "is in a format that this release does not know; use the release that "
                           "wrote it, or reset the application");
}

weir_status weir_state_replay(weir_state *state, const weir_message *messages, size_t count,
                              const weir_checkpoint *reached) {
    assert(!state->uncommitted.bytes); /* L1: an abort reopens the state before it replays */
    for (size_t i = 0; i < count; i++) {
        weir_status status = apply_message(state, &messages[i]);
        if (status != WEIR_OK) return refuse(state, &messages[i], status);
    }
    weir_checkpoint_advance(state, reached);
    return WEIR_OK;
}
