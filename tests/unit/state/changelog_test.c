/* Changelog messages, checkpoints and pressure, on a ramdisk. */
#include "base/hash.h"
#include "state/stash.h"
#include "state_rig.h"
#include "support/ramdisk.h"

enum { KEYED, QUEUE, SCRATCH, WINDOWS, MAX_MESSAGE = 1000 };
static const weir_state_spec spec = {
    "sums", {{0}, {.timed = true, .ordered = true}, {.scratch = true}, {.timed = true}}, 4};

static int set_up(void **fixture) {
    test_worker *w = *fixture = calloc(1, sizeof *w);
    assert_non_null(w);
    w->spec = &spec;
    w->share_bytes = 256 << 10;
    w->options = (weir_disk_options){.storage = weir_ramdisk_new(1), .no_thread = true};
    test_log_init(&w->log, "app-sums-changelog", MAX_MESSAGE);
    return test_worker_open(w, NULL);
}

static int tear_down(void **fixture) {
    test_worker *w = *fixture;
    test_worker_close(w);
    test_log_release(&w->log);
    weir_ramdisk_free(w->options.storage);
    free(w);
    return 0;
}

static weir_kv *part(const test_worker *w, size_t index) {
    return weir_state_part(w->state, index);
}

static void restart(test_worker *w) {
    test_worker_close(w);
    assert_ok(test_worker_open(w, NULL));
}

static void put_text(const test_worker *w, const char *key, const char *value) {
    assert_ok(weir_kv_put(part(w, KEYED), weir_bytes_text(key), weir_bytes_text(value), WEIR_NULL));
}

#define BYTES(literal) weir_bytes_of(literal, sizeof(literal) - 1)

static void assert_block(const test_worker *w, int64_t offset, weir_bytes block) {
    assert_true(offset < w->log.end);
    assert_true(weir_bytes_equal(w->log.messages[offset].value, block));
}

/* Replays all that is left of the changelog onto an empty disk. */
static void lose_disk(test_worker *w) {
    test_worker_close(w);
    weir_ramdisk_free(w->options.storage);
    w->options.storage = weir_ramdisk_new(2);
    assert_ok(test_worker_open(w, NULL));
    weir_state_rebuild_from(w->state, w->log.whole_from);
    assert_ok(test_worker_restore(w));
}

static int64_t trim(test_worker *w) {
    test_log_trim(&w->log, weir_state_trim_offset(w->state));
    int64_t bytes = 0;
    for (int64_t offset = w->log.whole_from; offset < w->log.end; offset++)
        bytes += (int64_t)w->log.messages[offset].value.size;
    return bytes;
}

static void a_commit_logs_the_last_value_of_each_key(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_put(part(w, SCRATCH), 0, 0, 8));
    assert_ok(weir_kv_delete(part(w, KEYED), BYTES("never")));
    assert_false(weir_state_has_changes(w->state));
    put_text(w, "x", "first");
    put_text(w, "y", "");
    put_text(w, "x", "a later one, which needs another slot");
    put_text(w, "brief", "v");
    assert_ok(weir_kv_delete(part(w, KEYED), BYTES("brief")));
    assert_true(weir_state_has_changes(w->state));
    assert_ok(test_worker_commit(w));
    assert_false(weir_state_has_changes(w->state));
    assert_ok(weir_kv_delete(part(w, KEYED), BYTES("x")));
    assert_ok(test_worker_commit(w));

    assert_int_equal(w->log.end, 2);
    assert_block(w, 0, BYTES("\2x\46a later one, which needs another slot\2y\1"));
    assert_block(w, 1, BYTES("\2x\0"));
}

static void blocks_have_a_stable_format(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(weir_kv_put(part(w, QUEUE), BYTES("\0\0\0\0\0\0\0\5k"), BYTES("v"), WEIR_NULL));
    assert_ok(test_worker_commit(w));
    assert_block(w, 0, BYTES("\12\0\0\0\0\0\0\0\5k\2v"));
    assert_int_equal(w->log.messages[0].key.size, 26);
    assert_memory_equal(w->log.messages[0].key.data,
                        "\2\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x57\x8b\x47\x5a\x56\x12\x76\x93", 26);
}

/* The rig checks each message against the limit. */
static void whatever_fits_can_be_logged(void **fixture) {
    test_worker *w = *fixture;
    for (size_t index = KEYED; index <= QUEUE; index++) {
        size_t size = 8;
        for (; weir_kv_fits(part(w, index), sizeof(test_key), size); size++) {
            assert_ok(test_put(part(w, index), 0, (int64_t)size % 7, size));
            if (size % 5 == 0) assert_ok(test_worker_commit(w));
        }
        assert_in_range(size, MAX_MESSAGE - 58, MAX_MESSAGE);
        assert_ok(test_worker_commit(w));
        assert_int_equal(test_put(part(w, index), 0, 99, size), WEIR_TOO_LARGE);
        assert_false(weir_state_has_changes(w->state));
    }
    assert_ok(test_put(part(w, SCRATCH), 0, 0, 2 * MAX_MESSAGE));
}

static void assert_refused(test_worker *w, weir_bytes key, weir_bytes value, weir_status status) {
    weir_message message = {.key = key, .value = value, .offset = 41};
    assert_int_equal(weir_state_replay(w->state, &message, 1, &(weir_checkpoint){.offset = 42}),
                     status);
    assert_mentions(weir_kv_pool_error(w->pool),
                    "offset 41 of topic app-sums-changelog, partition 0");
    restart(w);
}

static weir_bytes key_for(uint8_t key[26], uint8_t kind, int64_t offset, weir_bytes block) {
    key[0] = 1;
    key[1] = kind;
    weir_put_i64(key + 2, offset);
    weir_put_i64(key + 10, 0);
    weir_put_i64(key + 18, (int64_t)weir_hash(block, weir_hash(weir_bytes_of(key, 18), 0)));
    return weir_bytes_of(key, 26);
}

static void assert_block_refused(test_worker *w, uint8_t kind, weir_bytes block) {
    uint8_t key[26];
    assert_refused(w, key_for(key, kind, 0, block), block, WEIR_CORRUPT);
}

static void strange_messages_are_refused(void **fixture) {
    test_worker *w = *fixture;
    assert_refused(w, BYTES("\3\0k"), BYTES("v"), WEIR_INCOMPATIBLE);
    assert_refused(w, WEIR_NULL, BYTES("v"), WEIR_CORRUPT);
    assert_refused(w, BYTES("\1"), BYTES("v"), WEIR_CORRUPT);
    assert_block_refused(w, WINDOWS + 1, BYTES("\2k\2v"));
    assert_block_refused(w, SCRATCH, BYTES("\2k\2v"));
    assert_block_refused(w, KEYED, BYTES("\2k\7cut"));
    assert_block_refused(w, KEYED, BYTES("\0\2v"));
    assert_block_refused(w, WINDOWS, BYTES("\2k\2v"));
    assert_block_refused(w, WINDOWS, BYTES("\11\xff\0\0\0\0\0\0\0\2v"));

    assert_ok(test_worker_fill(w, QUEUE, 1, 4, 8));
    weir_message block = w->log.messages[0];
    uint8_t damaged[MAX_MESSAGE];
    for (size_t at = 0; at < block.value.size; at++) {
        memcpy(damaged, block.value.data, block.value.size);
        damaged[at] ^= 4;
        assert_refused(w, block.key, weir_bytes_of(damaged, block.value.size), WEIR_CORRUPT);
    }
    assert_refused(w, block.key, WEIR_NULL, WEIR_CORRUPT);
}

static void a_clean_stop_leaves_nothing_to_replay(void **fixture) {
    test_worker *w = *fixture;
    assert_int_equal(w->checkpoint.offset, -1);
    assert_ok(test_worker_fill(w, KEYED, 0, 3000, 100));
    assert_ok(weir_kv_pool_flush(w->pool));
    test_worker_close(w);
    weir_ramdisk_crash(w->options.storage, SIZE_MAX);
    assert_ok(test_worker_open(w, NULL));
    assert_int_equal(w->checkpoint.offset, w->log.end);
    assert_int_equal(w->checkpoint.topic_id, 7);
    for (int64_t id = 0; id < 3000; id += 7) assert_true(test_holds(part(w, KEYED), 0, id, 100));

    assert_ok(weir_state_wipe(w->state));
    assert_false(test_holds(part(w, KEYED), 0, 0, 100));
    assert_int_equal(weir_disk_bytes(w->disk), 0);
}

static void hot_keys_do_not_lengthen_the_tail(void **fixture) {
    test_worker *w = *fixture;
    for (int round = 0; round < 2000; round++) assert_ok(test_worker_fill(w, KEYED, 0, 40, 8));
    assert_int_equal(weir_kv_pool_measure(w->pool).disk_reads,
                     3); /* one look at each logged part */
    assert_true(weir_kv_pool_measure(w->pool).disk_writes < 500);
    restart(w);
    assert_in_range(w->log.end - w->checkpoint.offset, 0, w->log.end / 4);
}

static void an_idle_state_is_checkpointed(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, KEYED, 0, 3, 8));
    for (int64_t wall_ms = 0; wall_ms <= 100000; wall_ms += 1000) {
        weir_state_committed(w->state, &(weir_checkpoint){-1, 7});
        assert_ok(weir_kv_pool_tick(w->pool, wall_ms));
        (void)weir_disk_write_next(w->disk);
    }
    restart(w);
    assert_int_equal(w->checkpoint.offset, w->log.end);
}

static void an_uncommitted_expiry_loses_nothing(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, WINDOWS, 0, 3, 8));
    for (int round = 0; round < 2; round++) { /* of dirty entries, then of clean ones */
        assert_ok(weir_kv_expire(part(w, WINDOWS), 1));
        assert_ok(weir_kv_pool_flush(w->pool));
        assert_int_equal(weir_state_trim_offset(w->state), 0);
        restart(w);
        assert_ok(test_worker_restore(w));
        assert_true(test_holds(part(w, WINDOWS), 0, 2, 8));
        assert_ok(weir_kv_pool_flush(w->pool));
    }
}

/* Nothing obliges a worker to commit for an expiry alone, as when a slot starts. */
static void an_uncommitted_expiry_holds_back_only_the_checkpoint(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_put(part(w, KEYED), 0, 0, 8));
    assert_ok(test_worker_fill(w, WINDOWS, 1, 3, 8));
    assert_ok(weir_kv_expire(part(w, WINDOWS), 1));
    assert_ok(weir_kv_pool_flush(w->pool));
    assert_int_equal(weir_kv_pool_measure(w->pool).dirty_bytes, 0);
    assert_ok(test_worker_commit(w));
    assert_ok(weir_kv_pool_flush(w->pool));
    restart(w);
    assert_int_equal(w->checkpoint.offset, w->log.end);
}

static void a_slow_disk_forces_commits_and_then_a_pause(void **fixture) {
    test_worker *w = *fixture;
    int commits = 0;
    for (int64_t id = 0; !weir_kv_pool_is_full(w->pool); id++) {
        assert_ok(test_put(part(w, KEYED), 0, id, 100));
        assert_ok(weir_kv_pool_tick(w->pool, 0));
        if (!weir_kv_pool_wants_commit(w->pool)) continue;
        assert_true(weir_kv_pool_is_pressed(w->pool));
        assert_ok(test_log_write(&w->log, w->state));
        test_log_commit(&w->log, w->state);
        commits++;
    }
    assert_in_range(commits, 2, 6);
    assert_true(weir_kv_pool_is_pressed(w->pool));
    assert_ok(test_worker_tick(w));
    assert_false(weir_kv_pool_is_pressed(w->pool));
}

static void an_endless_windowed_stream_stays_flat(void **fixture) {
    enum { KEPT = 100, PER_TIME = 30, ENTRY_BYTES = 140, LOGGED_BYTES = 118 };
    test_worker *w = *fixture;
    for (int64_t time = 0; time < 6 * KEPT; time++) {
        for (int64_t id = 0; id < PER_TIME; id++) {
            assert_ok(test_put(part(w, WINDOWS), time, id, 100));
            if (weir_kv_pool_is_pressed(w->pool)) assert_ok(test_worker_commit(w));
        }
        assert_ok(weir_kv_expire(part(w, WINDOWS), time - KEPT));
        assert_ok(test_worker_commit(w));
        if (time % 20) continue;
        int64_t untrimmed = trim(w) / LOGGED_BYTES;
        assert_in_range(untrimmed, (time < KEPT ? time : KEPT) * PER_TIME, KEPT * PER_TIME * 5 / 4);
        assert_true(weir_disk_bytes(w->disk) < KEPT * PER_TIME * ENTRY_BYTES * 5 / 4);
        /* Restarts, however frequent, must not hold trimming back. */
        if (time < 3 * KEPT) continue;
        restart(w);
        assert_ok(test_worker_restore(w));
    }
}

static void expiry_never_trims_an_untimed_value(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, WINDOWS, 1, 3, 8));
    assert_ok(test_worker_fill(w, KEYED, 1, 2, 8));
    assert_ok(test_worker_fill(w, WINDOWS, 3, 5, 8));
    assert_ok(weir_kv_expire(part(w, WINDOWS), INT64_MAX));
    assert_ok(test_worker_commit(w));
    assert_int_equal(weir_state_trim_offset(w->state), 0); /* no message has announced it */
    assert_ok(test_worker_fill(w, KEYED, 2, 3, 8));
    assert_int_equal(weir_state_trim_offset(w->state), 1);
}

/* Most rows are written once, and must outlive the trimming of that message. */
static void update_a_few_of(test_worker *w, int64_t rows, int64_t restart_every) {
    enum { HOT = 40, LOGGED_BYTES = 118 };
    int64_t between_checkpoints = (int64_t)w->share_bytes / 16;
    assert_ok(test_worker_fill(w, KEYED, 0, rows, 100));
    assert_ok(weir_kv_delete(part(w, KEYED), test_key_of(&(test_key){0}, 0, rows - 1)));
    for (int64_t round = 1; round <= 1500; round++) {
        assert_ok(test_worker_fill(w, KEYED, 1, HOT, 100));
        assert_in_range(trim(w) / LOGGED_BYTES, rows - 1, 7 * rows + between_checkpoints);
        if (round % restart_every) continue;
        assert_ok(weir_kv_pool_flush(w->pool));
        restart(w);
    }
    assert_true(w->log.whole_from > w->log.end / 2);
    lose_disk(w);
    assert_true(weir_state_is_whole(w->state));
    for (int64_t id = 0; id < rows; id++) {
        assert_int_equal(test_holds(part(w, KEYED), 0, id, 100), id < rows - 1);
        assert_ok(test_worker_tick(w));
    }
}

static void endless_updates_leave_the_changelog_short(void **fixture) {
    update_a_few_of(*fixture, 300, INT64_MAX);
}

static void a_spilled_state_is_rewritten_across_restarts(void **fixture) {
    update_a_few_of(*fixture, 3000, 10);
}

static void a_state_that_only_grows_is_not_rewritten(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, KEYED, 0, 20000, 100));
    assert_int_equal(trim(w), 20000 * 118);
}

static void a_quiet_state_is_rewritten_on_request(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, KEYED, 0, 3000, 100));
    for (int has_empty_key = 0; has_empty_key < 2; has_empty_key++) {
        put_text(w, has_empty_key ? "" : "other", "kept");
        assert_true(weir_state_has_lasting_changes(w->state));
        assert_ok(test_worker_commit(w));
        int64_t end = weir_state_end_offset(w->state);
        bool is_done = false;
        for (int turn = 0; !is_done; turn++) {
            assert_true(turn < 10000);
            assert_ok(weir_state_rewrite_below(w->state, end, &is_done));
            assert_ok(test_worker_commit(w));
            if (turn != 100) continue;
            restart(w);
            assert_ok(test_worker_restore(w));
        }
        (void)trim(w);
        assert_true(w->log.whole_from >= end);
        lose_disk(w);
        assert_true(weir_state_is_whole(w->state));
        for (int64_t id = 0; id < 3000; id++) {
            assert_true(test_holds(part(w, KEYED), 0, id, 100));
            assert_ok(weir_kv_pool_maintain(w->pool));
        }
        weir_bytes value;
        assert_ok(weir_kv_get(part(w, KEYED), WEIR_EMPTY, &value));
        assert_int_equal(value.data != NULL, has_empty_key);
    }
}

static void a_rebuild_notices_what_others_deleted(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, KEYED, 0, 200, 8));
    test_log_trim(&w->log, 1);
    lose_disk(w);
    assert_false(weir_state_is_whole(w->state));
    assert_ok(weir_kv_pool_flush(w->pool));
    restart(w);
    assert_false(weir_state_is_whole(w->state));
}

static void late_copies_do_not_undo_changes(void **fixture) {
    test_worker *w = *fixture;
    put_text(w, "a", "new");
    assert_ok(test_worker_commit(w));
    uint8_t key[26];
    weir_bytes copies = BYTES("\2a\4old\2b\4old");
    assert_ok(test_log_append(&w->log, (weir_message){.topic = &w->log.topic,
                                                      .key = key_for(key, 0x80, 0, copies),
                                                      .value = copies}));
    w->log.committed_end++;
    lose_disk(w);
    weir_bytes value;
    assert_ok(weir_kv_get(part(w, KEYED), BYTES("a"), &value));
    assert_true(weir_bytes_equal(value, BYTES("new")));
    assert_ok(weir_kv_get(part(w, KEYED), BYTES("b"), &value));
    assert_true(weir_bytes_equal(value, BYTES("old")));
}

static void a_batch_may_exceed_the_pool(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, KEYED, 0, 10000, 100));
    assert_ok(weir_state_wipe(w->state));
    assert_ok(weir_state_replay(w->state, w->log.messages, (size_t)w->log.end,
                                &(weir_checkpoint){w->log.end, 7}));
    for (int64_t id = 0; id < 10000; id += 97) assert_true(test_holds(part(w, KEYED), 0, id, 100));
}

static void a_partition_has_one_owner_on_a_disk(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, KEYED, 0, 3, 8));
    assert_ok(weir_kv_pool_flush(w->pool));
    weir_state *same;
    weir_state *other;
    weir_checkpoint at;
    assert_ok(weir_state_open(w->pool, &spec, 0, &same));
    assert_ok(weir_state_open(w->pool, &spec, 1, &other));
    assert_ok(weir_state_bind(other, &w->log.topic, &at));
    assert_int_equal(at.offset, -1);
    assert_int_equal(weir_state_bind(same, &w->log.topic, &at), WEIR_UNAVAILABLE);
    weir_state_close(other);
    weir_state_close(w->state);
    w->state = same;
    assert_ok(weir_state_bind(same, &w->log.topic, &at));
    assert_int_equal(at.offset, w->log.end);
}

static void an_unbound_state_spills_and_leaves_nothing(void **fixture) {
    test_worker *w = *fixture;
    weir_state *global;
    assert_ok(weir_state_open(w->pool, &spec, -1, &global));
    for (int64_t id = 0; id < 5000; id++) {
        assert_ok(test_put(weir_state_part(global, KEYED), 0, id, 100));
        if (weir_kv_pool_is_pressed(w->pool)) assert_ok(test_worker_tick(w));
    }
    assert_false(weir_state_has_changes(global));
    assert_true(weir_state_measure(global).spilled);
    assert_true(test_holds(weir_state_part(global, KEYED), 0, 0, 100));
    weir_state_close(global);
    assert_int_equal(weir_disk_bytes(w->disk), 0);
}

/* ---- The stash ---- */

static void flush_and_restart(test_worker *w) {
    assert_ok(weir_kv_pool_flush(w->pool));
    restart(w);
    assert_int_equal(w->checkpoint.offset, w->log.end);
}

static void delete_id(test_worker *w, int64_t id) {
    test_key key;
    assert_ok(weir_kv_delete(part(w, KEYED), test_key_of(&key, 0, id)));
}

static void state_that_fits_is_restored_from_its_stash(void **fixture) {
    test_worker *w = *fixture;
    assert_ok(test_worker_fill(w, KEYED, 0, 500, 40));
    assert_ok(weir_kv_pool_flush(w->pool));
    assert_ok(test_worker_fill(w, KEYED, 100, 110, 48));
    delete_id(w, 7);
    assert_ok(test_worker_commit(w));
    assert_ok(weir_kv_pool_flush(w->pool));
    assert_int_equal(weir_kv_pool_measure(w->pool).stash_writes, 511);
    assert_int_equal(weir_kv_pool_measure(w->pool).disk_writes, 0);

    /* A deletion that is only replayed must reach the stash too. */
    delete_id(w, 8);
    assert_ok(test_worker_commit(w));
    restart(w);
    assert_ok(test_worker_restore(w));
    flush_and_restart(w);
    assert_int_equal(weir_state_measure(w->state).entries, 498);
    assert_false(weir_state_measure(w->state).spilled);
    for (int64_t id = 0; id < 500; id++)
        assert_int_equal(test_holds(part(w, KEYED), 0, id, id / 10 == 10 ? 48 : 40),
                         id != 7 && id != 8);
    assert_ok(weir_state_wipe(w->state));
    assert_int_equal(weir_disk_bytes(w->disk), 0);
}

static bool has_first_block(test_worker *w) {
    uint8_t key[WEIR_STASH_KEY_BYTES];
    weir_stash_key(key, weir_hash(weir_bytes_text(w->log.topic.name), 0), 0);
    weir_buf value = {0};
    weir_storage_engine *storage = w->options.storage;
    assert_ok(storage->ops->get(storage, weir_bytes_of(key, sizeof key), &value, NULL));
    bool is_there = value.size > 0;
    weir_buf_release(&value);
    return is_there;
}

static void a_stash_may_exceed_the_next_pool(void **fixture) {
    test_worker *w = *fixture;
    w->share_bytes = 8 << 20;
    restart(w);
    assert_ok(test_worker_fill(w, KEYED, 0, 12000, 300));
    w->share_bytes = weir_kv_pool_floor_bytes(spec.part_count);
    flush_and_restart(w);
    assert_true(weir_kv_pool_measure(w->pool).evictions > 4000);
    restart(w); /* with some entries on disk by key, and the stash still needed */
    assert_ok(test_worker_fill(w, KEYED, 0, 10, 8));
    assert_true(has_first_block(w));
    flush_and_restart(w);
    assert_int_equal(weir_state_measure(w->state).entries, 0);
    for (int64_t id = 0; id < 12000; id++) {
        assert_true(test_holds(part(w, KEYED), 0, id, id < 10 ? 8 : 300));
        assert_ok(test_worker_tick(w));
    }
    assert_ok(weir_kv_pool_flush(w->pool));
    assert_false(has_first_block(w));
}

static void a_state_with_an_unreadable_stash_is_rebuilt(void **fixture) {
    test_worker *w = *fixture;
    const weir_bytes blocks[] = {WEIR_NULL, BYTES("\x02\x02k\x02v"), BYTES("\x00\x09k")};
    assert_ok(test_worker_fill(w, KEYED, 0, 500, 40));
    for (size_t i = 0; i < WEIR_COUNT(blocks); i++) {
        assert_ok(weir_kv_pool_flush(w->pool));
        uint8_t key[WEIR_STASH_KEY_BYTES];
        weir_stash_key(key, weir_hash(weir_bytes_text(w->log.topic.name), 0), 1);
        weir_write damage = {{key, sizeof key}, blocks[i], WEIR_WRITE_KEY, 0};
        assert_ok(weir_disk_write(w->disk, &damage, 1, NULL));
        restart(w);
        assert_int_equal(w->checkpoint.offset, -1);
        assert_int_equal(weir_state_measure(w->state).entries, 0);
        assert_int_equal(weir_disk_bytes(w->disk), 0);
        assert_ok(test_worker_restore(w));
        assert_int_equal(weir_state_measure(w->state).entries, 500);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_commit_logs_the_last_value_of_each_key),
        TEST(blocks_have_a_stable_format),
        TEST(whatever_fits_can_be_logged),
        TEST(strange_messages_are_refused),
        TEST(a_clean_stop_leaves_nothing_to_replay),
        TEST(hot_keys_do_not_lengthen_the_tail),
        TEST(an_idle_state_is_checkpointed),
        TEST(an_uncommitted_expiry_loses_nothing),
        TEST(an_uncommitted_expiry_holds_back_only_the_checkpoint),
        TEST(a_slow_disk_forces_commits_and_then_a_pause),
        TEST(an_endless_windowed_stream_stays_flat),
        TEST(expiry_never_trims_an_untimed_value),
        TEST(endless_updates_leave_the_changelog_short),
        TEST(a_spilled_state_is_rewritten_across_restarts),
        TEST(a_state_that_only_grows_is_not_rewritten),
        TEST(a_quiet_state_is_rewritten_on_request),
        TEST(a_rebuild_notices_what_others_deleted),
        TEST(late_copies_do_not_undo_changes),
        TEST(a_batch_may_exceed_the_pool),
        TEST(a_partition_has_one_owner_on_a_disk),
        TEST(an_unbound_state_spills_and_leaves_nothing),
        TEST(state_that_fits_is_restored_from_its_stash),
        TEST(a_stash_may_exceed_the_next_pool),
        TEST(a_state_with_an_unreadable_stash_is_rebuilt),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
