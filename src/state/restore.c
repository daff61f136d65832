/* Prepares a state to be restored: ties it to its changelog partition, finds what the disk has of
 * it, and reads the checkpoint that says where the replay starts. It loads the stash, whereas
 * the entries by key come back into memory as they are used. The replay itself is in changelog.c.
 */
#include "base/error.h"
#include "state/checkpoint.h"
#include "state/internal.h"

/* The checkpoint is deleted first. A crash may then leave some of the entries, but the next bind
 * finds no checkpoint and wipes them. */
static weir_status wipe(weir_state *state, bool has_checkpoint) {
    weir_kv_pool *pool = state->pool;
    uint8_t key[WEIR_KEYSPACE_BYTES];
    weir_checkpoint_key(state, key);
    weir_write removal = {{key, sizeof key}, WEIR_NULL, WEIR_WRITE_KEY, 0};
    if (state->writeback.in_flight) WEIR_TRY(weir_writeback_await(pool));
    if (has_checkpoint) WEIR_TRY(weir_disk_write(pool->disk, &removal, 1, &pool->error));
    for (size_t i = 0; i < state->spec->part_count; i++) {
        WEIR_TRY(weir_spilled_erase(&state->parts[i]));
        weir_kv_clear(&state->parts[i]);
    }
    weir_checkpoint_clear(state);
    weir_writeback_reset(state);
    if (!state->stash.has_leftovers) return WEIR_OK;
    state->stash.has_leftovers = false;
    uint8_t keys[2][WEIR_STASH_KEY_BYTES];
    removal = weir_stash_removal(keys, state->claim.number);
    return weir_disk_write(pool->disk, &removal, 1, &pool->error);
}

weir_status weir_state_wipe(weir_state *state) {
    return weir_kv_pool_check(state->pool, wipe(state, state->changelog != NULL));
}

static weir_status read_block(weir_state *state, int64_t number, weir_buf *block) {
    uint8_t key[WEIR_STASH_KEY_BYTES];
    weir_stash_key(key, state->claim.number, number);
    weir_storage_engine *storage = weir_disk_storage(state->pool->disk);
    return storage->ops->get_once(storage, weir_bytes_of(key, sizeof key), block,
                                  &state->pool->error);
}

static weir_status load_entry(weir_kv *kv, weir_bytes key, weir_bytes value) {
    kv->state->stash.entries++;
    return weir_kv_restore(kv, key, value);
}

/* Returns WEIR_SKIP if the block is missing or cannot be read. */
static weir_status load_block(weir_state *state, weir_bytes block) {
    if (!block.size || block.data[0] >= state->spec->part_count ||
        !state->parts[block.data[0]].logged)
        return WEIR_SKIP;
    state->stash.bytes += block.size;
    weir_status status = weir_changelog_read_block(&state->parts[block.data[0]],
                                                   weir_bytes_after(block, 1), load_entry);
    return status == WEIR_CORRUPT && !state->pool->error ? WEIR_SKIP : status;
}

/* The stash has these keys, so it must hear if one of them is deleted. */
static void mark_stashed(weir_dirty_list *dirty) {
    for (; dirty->stashed < dirty->count; dirty->stashed++)
        if (dirty->items[dirty->stashed])
            weir_item_clear(dirty->items[dirty->stashed], WEIR_ITEM_NOT_ON_DISK);
}

static weir_status load_stash(weir_state *state) {
    weir_stash *stash = &state->stash;
    weir_buf block = weir_buf_on(state->pool->allocator.heap);
    /* A larger share may have written the blocks, so entries must make way for the buffer. */
    size_t buffer_bytes = (size_t)2 * WEIR_STASH_BLOCK_BYTES;
    state->pool->allocator.used_bytes += buffer_bytes;
    stash->is_loading = true;
    weir_status status = stash->block_count ? weir_kv_pool_make_room(state->pool) : WEIR_OK;
    for (int64_t i = 0; i < stash->block_count && status == WEIR_OK; i++) {
        status = read_block(state, i, &block);
        if (status == WEIR_OK) status = load_block(state, weir_buf_bytes(&block));
    }
    stash->is_loading = false;
    weir_buf_release(&block);
    state->pool->allocator.used_bytes -= buffer_bytes;
    WEIR_TRY(status);
    for (size_t i = 0; i < state->spec->part_count && !stash->is_outdated; i++)
        if (state->parts[i].logged) mark_stashed(&state->parts[i].dirty);
    return WEIR_OK;
}

static weir_status find_on_disk(weir_state *state) {
    weir_kv_pool *pool = state->pool;
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_kv *kv = &state->parts[i];
        if (kv->spec.scratch) continue;
        weir_kv_start_logging(kv, weir_changelog_max_entry_bytes(state->changelog));
        weir_spilled_set_keyspace(kv, WEIR_KEYSPACE_LOGGED, state->claim.number, i);
        WEIR_TRY(weir_spilled_discover(kv));
    }
    uint8_t key[WEIR_KEYSPACE_BYTES];
    weir_checkpoint_key(state, key);
    weir_storage_engine *storage = weir_disk_storage(pool->disk);
    weir_buf *value = &pool->buffers.value;
    WEIR_TRY(storage->ops->get(storage, weir_bytes_of(key, sizeof key), value, &pool->error));
    bool has_checkpoint = weir_buf_bytes(value).data != NULL;
    weir_status status = weir_checkpoint_decode(state, weir_buf_bytes(value));
    if (status == WEIR_OK) weir_writeback_reset(state);
    if (status == WEIR_OK) status = load_stash(state);
    WEIR_TRY(status == WEIR_SKIP ? wipe(state, has_checkpoint) : status);
    if (state->stash.block_count) return WEIR_OK;
    WEIR_TRY(read_block(state, 0, value));
    state->stash.has_leftovers = weir_buf_bytes(value).data != NULL;
    return WEIR_OK;
}

weir_status weir_state_bind(weir_state *state, const weir_topic *changelog,
                            weir_checkpoint *checkpoint) {
    weir_kv_pool *pool = state->pool;
    *checkpoint = (weir_checkpoint){.offset = -1};
    if (!pool->logged || state->changelog)
        return weir_fail(&pool->error, WEIR_INVALID, "state '%s' cannot be bound to topic %s",
                         state->spec->name, changelog->name);
    WEIR_TRY(weir_kv_pool_check(pool, weir_disk_status(pool->disk, &pool->error)));
    state->claim.number = weir_hash(weir_bytes_text(changelog->name), (uint64_t)state->partition);
    if (!weir_disk_claim(pool->disk, &state->claim)) return WEIR_UNAVAILABLE;
    state->changelog = changelog;
    WEIR_TRY(weir_kv_pool_check(pool, find_on_disk(state)));
    *checkpoint = state->reached;
    return WEIR_OK;
}

void weir_state_rebuild_from(weir_state *state, int64_t offset) {
    weir_trim_start_reading(&state->trim, offset);
}

bool weir_state_is_whole(const weir_state *state) {
    return state->trim.read_from <= state->trim.announced;
}
