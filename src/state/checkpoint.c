/* How a logged state stands to its changelog: binding, checkpoints, commits and wiping. */
#include "base/error.h"
#include "state/internal.h"

enum { CHECKPOINT_VERSION = 1 };

void weir_checkpoint_key(const weir_state *state, uint8_t key[WEIR_KEYSPACE_BYTES]) {
    weir_put_keyspace(key, WEIR_KEYSPACE_LOGGED, state->claim.number, WEIR_CHECKPOINT_PART);
}

void weir_checkpoint_prepare(weir_state *state) {
    uint8_t *at = state->record;
    at[0] = CHECKPOINT_VERSION;
    at[1] = (uint8_t)state->spec->part_count;
    weir_put_i64(at + 2, state->reached.offset);
    weir_put_i64(at + 10, (int64_t)state->reached.topic_id);
    uint8_t *end = weir_trim_put(at + 18, &state->trim, state->spec->part_count);
    state->record_size = (size_t)(weir_rewrite_put(end, &state->rewrite) - at);
    state->swept = (weir_changelog_point){state->reached.offset, state->trim.end_bytes};
}

void weir_checkpoint_clear(weir_state *state) {
    state->reached = (weir_checkpoint){.offset = -1};
    state->swept = state->landed = (weir_changelog_point){.offset = -1};
    state->changed_at = -1;
    weir_trim_init(&state->trim);
    weir_rewrite_reset(&state->rewrite, state->pool->allocator.heap);
}

/* WEIR_SKIP for anything that it cannot read, which the changelog can replace. */
static weir_status parse(weir_state *state, weir_bytes record) {
    weir_reader reader = weir_reader_of(record);
    if (weir_read_u8(&reader) != CHECKPOINT_VERSION) return WEIR_SKIP;
    size_t part_count = weir_read_u8(&reader);
    if (part_count > state->spec->part_count) return WEIR_SKIP;
    for (size_t i = part_count; i < state->spec->part_count; i++)
        if (!state->spec->parts[i].optional) return WEIR_SKIP;
    state->reached.offset = weir_read_i64(&reader);
    state->reached.topic_id = (uint64_t)weir_read_i64(&reader);
    weir_trim_read(&reader, &state->trim, part_count);
    WEIR_TRY(weir_rewrite_read(&reader, &state->rewrite, part_count));
    if (reader.bad || reader.left || state->reached.offset < 0) return WEIR_SKIP;
    state->swept = state->landed =
        (weir_changelog_point){state->reached.offset, state->trim.end_bytes};
    state->changed_at = state->reached.offset - 1;
    return WEIR_OK;
}

/* The checkpoint goes first, so that what a crash leaves of the rest is wiped at the next bind. */
static weir_status wipe(weir_state *state, bool has_checkpoint) {
    weir_kv_pool *pool = state->pool;
    uint8_t key[WEIR_KEYSPACE_BYTES];
    weir_checkpoint_key(state, key);
    weir_write removal = {{key, sizeof key}, WEIR_NULL, WEIR_WRITE_KEY, 0};
    if (state->in_flight) WEIR_TRY(weir_writeback_await(pool));
    if (has_checkpoint) WEIR_TRY(weir_disk_write(pool->disk, &removal, 1, &pool->error));
    for (size_t i = 0; i < state->spec->part_count; i++) {
        WEIR_TRY(weir_spilled_erase(&state->parts[i]));
        weir_kv_clear(&state->parts[i]);
    }
    state->sweeping = false;
    weir_checkpoint_clear(state);
    return WEIR_OK;
}

weir_status weir_state_wipe(weir_state *state) {
    return weir_kv_pool_check(state->pool, wipe(state, state->changelog != NULL));
}

static weir_status load(weir_state *state) {
    weir_kv_pool *pool = state->pool;
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_kv *kv = &state->parts[i];
        if (kv->spec.scratch) continue;
        kv->logged = true;
        kv->max_entry_bytes = weir_changelog_room(state->changelog);
        weir_put_keyspace(kv->keyspace, WEIR_KEYSPACE_LOGGED, state->claim.number, i);
        WEIR_TRY(weir_spilled_discover(kv));
    }
    uint8_t key[WEIR_KEYSPACE_BYTES];
    weir_checkpoint_key(state, key);
    weir_storage_engine *storage = weir_disk_storage(pool->disk);
    WEIR_TRY(
        storage->ops->get(storage, weir_bytes_of(key, sizeof key), &pool->value, &pool->error));
    weir_bytes record = weir_buf_bytes(&pool->value);
    weir_status status = parse(state, record);
    return status == WEIR_SKIP ? wipe(state, record.data != NULL) : status;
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
    WEIR_TRY(weir_kv_pool_check(pool, load(state)));
    *checkpoint = state->reached;
    return WEIR_OK;
}

bool weir_state_has_changes(const weir_state *state) {
    return state->open_bytes || state->open_expiry;
}

void weir_state_committed(weir_state *state, const weir_checkpoint *reached) {
    state->pool->open_bytes -= state->open_bytes;
    state->open_bytes = 0;
    state->open_expiry = false;
    int64_t expired_below_ms[WEIR_MAX_PARTS] = {0};
    for (size_t i = 0; i < state->spec->part_count; i++)
        expired_below_ms[i] = state->parts[i].committed_below_ms = state->parts[i].expired_below_ms;
    weir_checkpoint_reach(state, reached);
    weir_trim_advance(&state->trim, expired_below_ms);
    weir_rewrite_committed(state);
}

void weir_checkpoint_reach(weir_state *state, const weir_checkpoint *reached) {
    if (!state->changelog) return;
    if (reached->offset > state->reached.offset) {
        state->reached.offset = reached->offset;
        weir_trim_note(&state->trim, reached->offset);
    }
    state->reached.topic_id = reached->topic_id;
}

int64_t weir_state_trim_offset(const weir_state *state) {
    return state->trim.announced;
}

void weir_state_rebuild_from(weir_state *state, int64_t offset) {
    state->trim.read_from = offset;
}

bool weir_state_is_whole(const weir_state *state) {
    return state->trim.read_from <= state->trim.announced;
}
