/* The changelog's messages, written and read. docs/state.md gives the format. */
#include "base/error.h"
#include "base/times.h"
#include "state/parts.h"

#include <inttypes.h>

enum {
    FORMAT_VERSION = 1,
    BLOCK_BIT = 0x80,
    LEAD_BYTES = 2,
    BLOCK_KEY_BYTES = LEAD_BYTES + 16,
    SIZES_BYTES = 10, /* the two varints of an entry in a block, at their longest */
    BATCH_MESSAGES = 256,
    MAX_BUFFER_BYTES = 256 << 10,
    PREFETCH_AHEAD = 8
};

static bool in_blocks(const weir_kv_spec *spec) {
    return spec->blocks && spec->timed;
}

size_t weir_changelog_room(const weir_topic *changelog, const weir_kv_spec *spec) {
    size_t overhead = in_blocks(spec) ? BLOCK_KEY_BYTES + SIZES_BYTES : LEAD_BYTES;
    return changelog->max_message_bytes > overhead ? changelog->max_message_bytes - overhead : 0;
}

static size_t part_index(const weir_kv *kv) {
    return (size_t)(kv - kv->state->parts);
}

/* The key is a digest of the content. So it is a checksum, and compaction can only drop a block in
 * favour of a later one that does the same. */
static void put_block_key(uint8_t key[BLOCK_KEY_BYTES], const weir_kv *kv, weir_bytes block) {
    key[0] = FORMAT_VERSION;
    key[1] = (uint8_t)(BLOCK_BIT | part_index(kv));
    weir_put_i64(key + LEAD_BYTES, (int64_t)weir_hash(block, 1));
    weir_put_i64(key + LEAD_BYTES + 8, (int64_t)weir_hash(block, 2));
}

/* Accounts for an entry that the changelog holds. */
static void note_logged(weir_kv *kv, weir_bytes key, weir_bytes value) {
    kv->pool->tail_cost += weir_tail_cost(0, 1, key.size + value.size);
    if (!value.data) return;
    int64_t *newest_ms = &kv->state->trim.newest_ms[part_index(kv)];
    *newest_ms = weir_max(*newest_ms, kv->spec.timed ? weir_get_i64(key.data) : WEIR_END_OF_TIME);
}

/* ---- Writing ---- */

typedef struct logging {
    weir_state *state;
    const weir_outlet *outlet;
    weir_error **error;
    int64_t wall_ms;
    weir_buf *buffer; /* a block, or the keys of the batch */
    size_t buffer_bytes;
    bool outlet_failed;
    size_t count;
    weir_message batch[BATCH_MESSAGES];
} logging;

static void add_message(logging *l, weir_bytes key, weir_bytes value) {
    l->batch[l->count++] = (weir_message){.topic = l->state->changelog,
                                          .key = key,
                                          .value = value,
                                          .timestamp_ms = l->wall_ms,
                                          .offset = -1,
                                          .partition = l->state->partition};
}

static weir_status send_buffered(logging *l, const weir_kv *kv) {
    if (!l->buffer->size) return WEIR_OK;
    uint8_t key[BLOCK_KEY_BYTES];
    if (in_blocks(&kv->spec)) {
        put_block_key(key, kv, weir_buf_bytes(l->buffer));
        add_message(l, weir_bytes_of(key, sizeof key), weir_buf_bytes(l->buffer));
    } else {
        /* Only now has the buffer stopped moving. */
        for (size_t i = 0, at = 0; i < l->count; at += l->batch[i++].key.size)
            l->batch[i].key.data = l->buffer->data + at;
    }
    kv->pool->tail_cost += weir_tail_cost(l->count, 0, 0);
    weir_status status = l->outlet->send(l->outlet->self, l->batch, l->count, l->error);
    l->outlet_failed = status != WEIR_OK;
    l->count = 0;
    weir_buf_reset(l->buffer);
    return status;
}

static weir_status log_keyed(logging *l, const weir_kv *kv, weir_bytes key, weir_bytes value) {
    if (l->count == BATCH_MESSAGES || l->buffer->size + key.size > l->buffer_bytes)
        WEIR_TRY(send_buffered(l, kv));
    uint8_t *at = weir_buf_reserve(l->buffer, LEAD_BYTES + key.size);
    if (!at) return WEIR_NO_MEMORY;
    at[0] = FORMAT_VERSION;
    at[1] = (uint8_t)part_index(kv);
    memcpy(at + LEAD_BYTES, key.data, key.size);
    weir_buf_wrote(l->buffer, at + LEAD_BYTES + key.size);
    add_message(l, weir_bytes_of(NULL, LEAD_BYTES + key.size), value);
    return WEIR_OK;
}

static weir_status log_in_block(logging *l, const weir_kv *kv, weir_bytes key, weir_bytes value) {
    size_t size = l->buffer->size + key.size + value.size;
    if (size > l->buffer_bytes || size > kv->max_entry_bytes) WEIR_TRY(send_buffered(l, kv));
    uint8_t *at = weir_buf_reserve(l->buffer, SIZES_BYTES + key.size + value.size);
    if (!at) return WEIR_NO_MEMORY;
    weir_buf_wrote(l->buffer, weir_put_sized(weir_put_sized(at, key), value));
    return WEIR_OK;
}

static weir_status log_part(logging *l, weir_kv *kv) {
    weir_changes *changes = &kv->changes;
    for (uint32_t i = 0; i < changes->open_count; i++) {
        if (changes->open_count - i > PREFETCH_AHEAD)
            __builtin_prefetch(changes->items[changes->open[i + PREFETCH_AHEAD]]);
        weir_item *item = changes->items[changes->open[i]];
        if (!item) continue;
        weir_bytes key = weir_item_key(item);
        weir_bytes value = weir_item_value(item);
        WEIR_TRY(in_blocks(&kv->spec) ? log_in_block(l, kv, key, value)
                                      : log_keyed(l, kv, key, value));
        note_logged(kv, key, value);
        weir_item_clear(item, WEIR_ITEM_OPEN | WEIR_ITEM_UNLOGGED);
        if (!value.data && weir_item_is(item, WEIR_ITEM_FRESH)) weir_kv_forget(kv, item);
    }
    changes->open_count = 0;
    return send_buffered(l, kv);
}

weir_status weir_state_log(weir_state *state, const weir_outlet *outlet, int64_t wall_ms,
                           weir_error **error) {
    if (!state->open_bytes) return WEIR_OK;
    weir_kv_pool *pool = state->pool;
    size_t buffer_bytes = pool->share_bytes / 64;
    logging l = {.state = state,
                 .outlet = outlet,
                 .error = error,
                 .wall_ms = wall_ms,
                 .buffer = &pool->value,
                 .buffer_bytes = buffer_bytes < MAX_BUFFER_BYTES ? buffer_bytes : MAX_BUFFER_BYTES};
    weir_buf_reset(l.buffer);
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_status status = log_part(&l, &state->parts[i]);
        if (status == WEIR_OK) continue;
        if (!l.outlet_failed) {
            (void)weir_kv_pool_explain(pool, status);
            (void)weir_error_copy(error, pool->error);
        }
        return status;
    }
    return WEIR_OK;
}

/* ---- Reading ---- */

static weir_status apply(weir_kv *kv, weir_bytes key, weir_bytes value) {
    if (!key.data || key.size > WEIR_MAX_KEY_BYTES || value.size > WEIR_MAX_VALUE_BYTES ||
        !weir_kv_is_key(kv, key))
        return WEIR_CORRUPT;
    note_logged(kv, key, value);
    return weir_kv_restore(kv, key, value);
}

static weir_status apply_block(weir_kv *kv, const weir_message *message) {
    if (!message->value.data) return WEIR_CORRUPT;
    uint8_t expected[BLOCK_KEY_BYTES];
    put_block_key(expected, kv, message->value);
    if (!weir_bytes_equal(message->key, weir_bytes_of(expected, sizeof expected)))
        return WEIR_CORRUPT;
    for (weir_reader reader = weir_reader_of(message->value); reader.left;) {
        weir_bytes key = weir_read_sized(&reader);
        weir_bytes value = weir_read_sized(&reader);
        if (reader.bad) return WEIR_CORRUPT;
        WEIR_TRY(apply(kv, key, value));
    }
    return WEIR_OK;
}

static weir_status apply_message(weir_state *state, const weir_message *message) {
    weir_bytes key = message->key;
    if (key.size < LEAD_BYTES || key.data[0] < FORMAT_VERSION) return WEIR_CORRUPT;
    if (key.data[0] > FORMAT_VERSION) return WEIR_INCOMPATIBLE;
    size_t index = key.data[1] & (BLOCK_BIT - 1);
    if (index >= state->spec->part_count || !state->parts[index].logged) return WEIR_CORRUPT;
    if (key.data[1] & BLOCK_BIT) return apply_block(&state->parts[index], message);
    return apply(&state->parts[index], weir_bytes_after(key, LEAD_BYTES), message->value);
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
    for (size_t i = 0; i < count; i++) {
        weir_status status = apply_message(state, &messages[i]);
        if (status != WEIR_OK) return refuse(state, &messages[i], status);
    }
    state->pool->tail_cost += weir_tail_cost(count, 0, 0);
    weir_checkpoint_reach(state, reached);
    return WEIR_OK;
}
