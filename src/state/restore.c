/* Prepares a state to be restored: ties it to its changelog partition, finds what the disk has of
 * it, and reads the checkpoint that says where the replay starts. No entries are loaded here, since
 * they come back into memory as they are used. The replay itself is in changelog.c. */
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
    return WEIR_OK;
}

weir_status weir_state_wipe(weir_state *state) {
    return weir_kv_pool_check(state->pool, wipe(state, state->changelog != NULL));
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
    weir_bytes stored = weir_buf_bytes(value);
    weir_status status = weir_checkpoint_decode(state, stored);
    if (status == WEIR_OK) weir_writeback_reset(state);
    return status == WEIR_SKIP ? wipe(state, stored.data != NULL) : status;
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
