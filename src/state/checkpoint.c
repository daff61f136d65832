#include "state/checkpoint.h"

#include "state/internal.h"

enum { CHECKPOINT_VERSION = 1 };

void weir_checkpoint_clear(weir_state *state) {
    state->reached = (weir_checkpoint){.offset = -1};
    state->last_change_offset = -1;
    weir_stash_empty(&state->stash);
    weir_trim_init(&state->trim);
    weir_rewrite_reset(&state->rewrite, state->pool->allocator.heap);
}

void weir_checkpoint_advance(weir_state *state, const weir_checkpoint *reached) {
    if (!state->changelog) return;
    if (reached->offset > state->reached.offset) {
        state->reached.offset = reached->offset;
        weir_trim_add_mark(&state->trim, reached->offset);
    }
    state->reached.topic_id = reached->topic_id;
}

void weir_checkpoint_key(const weir_state *state, uint8_t key[WEIR_KEYSPACE_BYTES]) {
    weir_put_keyspace(key, WEIR_KEYSPACE_LOGGED, state->claim.number, WEIR_CHECKPOINT_PART);
}

size_t weir_checkpoint_encode(const weir_state *state, uint8_t out[WEIR_CHECKPOINT_MAX_BYTES]) {
    out[0] = CHECKPOINT_VERSION;
    out[1] = (uint8_t)state->spec->part_count;
    weir_put_i64(out + 2, state->reached.offset);
    weir_put_i64(out + 10, (int64_t)state->reached.topic_id);
    uint8_t *end = weir_trim_put(out + 18, &state->trim, state->spec->part_count);
    return (size_t)(weir_rewrite_put(end, &state->rewrite) - out);
}

size_t weir_checkpoint_add_stash(const weir_state *state, uint8_t *checkpoint, size_t size) {
    if (!state->stash.block_count) return size;
    weir_put_i64(checkpoint + size, state->stash.block_count);
    return size + 8;
}

weir_status weir_checkpoint_decode(weir_state *state, weir_bytes stored) {
    weir_reader reader = weir_reader_of(stored);
    if (weir_read_u8(&reader) != CHECKPOINT_VERSION) return WEIR_SKIP;
    size_t part_count = weir_read_u8(&reader);
    if (part_count > state->spec->part_count) return WEIR_SKIP;
    for (size_t i = part_count; i < state->spec->part_count; i++)
        if (!state->spec->parts[i].optional) return WEIR_SKIP;
    state->reached.offset = weir_read_i64(&reader);
    state->reached.topic_id = (uint64_t)weir_read_i64(&reader);
    weir_trim_read(&reader, &state->trim, part_count);
    WEIR_TRY(weir_rewrite_read(&reader, &state->rewrite, part_count));
    if (reader.left) state->stash.block_count = weir_read_i64(&reader);
    if (reader.bad || reader.left || state->reached.offset < 0 || state->stash.block_count < 0)
        return WEIR_SKIP;
    /* The blocks below the checkpoint are not read again, so any of them may have held changes. */
    state->last_change_offset = state->reached.offset - 1;
    return WEIR_OK;
}
