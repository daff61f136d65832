/* Replays arbitrary messages. Whatever is accepted must read back in order, after a restart too.
 * The input is pairs of a sized key and a sized value. */
#include "base/hash.h"
#include "state/changelog.h"
#include "support/ramdisk.h"

#include <stdlib.h>

static const weir_state_spec spec = {
    "fuzzed",
    {{0}, {.ordered = true}, {.timed = true}, {.timed = true, .ordered = true}, {.scratch = true}},
    5};
static const weir_topic topic = {.name = "fuzzed", .max_message_bytes = 1 << 20};

static void require(bool condition) {
    if (!condition) abort();
}

/* No fuzzer would guess a checksum, so a key of two or three bytes is given the rest. */
static weir_bytes completed(weir_bytes key, weir_bytes value, uint8_t room[26]) {
    if (key.size < 2 || key.size > 3 || !value.data) return key;
    memcpy(room, key.data, 2);
    weir_put_i64(room + 2, key.size == 3 ? key.data[2] : 0);
    weir_put_i64(room + 10, 0);
    weir_put_i64(room + 18, (int64_t)weir_hash(value, weir_hash(weir_bytes_of(room, 18), 0)));
    return weir_bytes_of(room, 26);
}

static bool replay(weir_kv_pool *pool, weir_disk *disk, weir_state *state, weir_reader input) {
    for (int64_t offset = 1; input.left && !input.bad; offset++) {
        uint8_t room[26];
        weir_message message = {.key = weir_read_sized(&input), .offset = offset - 1};
        message.value = weir_read_sized(&input);
        message.key = completed(message.key, message.value, room);
        weir_status status = weir_state_replay(state, &message, 1, &(weir_checkpoint){offset, 1});
        if (status != WEIR_OK) {
            require((status == WEIR_CORRUPT || status == WEIR_INCOMPATIBLE) &&
                    weir_kv_pool_error(pool));
            return false;
        }
        (void)weir_disk_write_next(disk);
        require(weir_kv_pool_tick(pool, offset * 1000) == WEIR_OK);
    }
    return true;
}

static uint64_t digest(weir_state *state) {
    uint64_t sum = 0;
    for (size_t i = 0; i < spec.part_count; i++) {
        weir_kv *kv = weir_state_part(state, i);
        for (weir_bytes from = WEIR_NULL;;) {
            weir_entry entry;
            weir_bytes value;
            require(weir_kv_seek(kv, WEIR_AFTER, from, WEIR_NULL, &entry) == WEIR_OK);
            if (!entry.key.data) break;
            require(!from.data || weir_bytes_compare(from, entry.key) < 0);
            require(weir_kv_get(kv, entry.key, &value) == WEIR_OK);
            require(weir_bytes_equal(value, entry.value));
            sum = weir_hash(value, weir_hash(entry.key, sum + i));
            from = entry.key;
        }
    }
    return sum;
}

static weir_state *open_state(weir_kv_pool *pool) {
    weir_state *state;
    weir_checkpoint checkpoint;
    require(weir_state_open(pool, &spec, 0, &state) == WEIR_OK);
    require(weir_state_bind(state, &topic, &checkpoint) == WEIR_OK);
    return state;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_disk_options options = {.storage = weir_ramdisk_new(1), .no_thread = true};
    weir_disk *disk = NULL;
    weir_kv_pool *pool;
    require(options.storage && weir_disk_open(&options, &disk, NULL) == WEIR_OK);
    require(weir_kv_pool_new_logged(NULL, 16 << 10, disk, &pool, NULL) == WEIR_OK);
    weir_state *state = open_state(pool);
    if (replay(pool, disk, state, weir_reader_of(weir_bytes_of(data, size)))) {
        uint64_t before = digest(state);
        require(weir_kv_pool_flush(pool) == WEIR_OK);
        weir_state_close(state);
        state = open_state(pool);
        require(digest(state) == before);
    }
    weir_state_close(state);
    weir_kv_pool_free(pool);
    weir_disk_free(disk);
    weir_ramdisk_free(options.storage);
    return 0;
}
