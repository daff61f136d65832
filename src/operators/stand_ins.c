#include "operators/stand_ins.h"

#include "base/hash.h"
#include "base/times.h"

enum { HASH_SIZE = 16, KEY_SIZE = HASH_SIZE + 8 };

/* The value itself may have been rejected for its size, so the key has only 128 bits of it. */
static weir_status read_count(weir_kv *kv, weir_bytes group, weir_bytes rejected,
                              uint8_t key[KEY_SIZE], int64_t *count) {
    for (size_t half = 0; half < 2; half++)
        weir_put_i64(key + 8 * half, (int64_t)weir_hash(rejected, weir_hash(group, half)));
    weir_bytes stored;
    WEIR_TRY(weir_kv_get(kv, weir_bytes_of(key, HASH_SIZE), &stored));
    if (stored.data && stored.size != 8) return WEIR_CORRUPT;
    *count = stored.data ? weir_get_i64(stored.data) : 0;
    return WEIR_OK;
}

static weir_status write_count(weir_kv *kv, const uint8_t key[KEY_SIZE], int64_t count) {
    uint8_t stored[8];
    weir_put_i64(stored, count);
    weir_bytes hash = weir_bytes_of(key, HASH_SIZE);
    return count ? weir_kv_put(kv, hash, weir_bytes_of(stored, sizeof stored), WEIR_NULL)
                 : weir_kv_delete(kv, hash);
}

weir_status weir_stand_in_take(weir_kv *kv, int64_t *total, weir_bytes group, weir_bytes *value,
                               weir_buf *room) {
    uint8_t key[KEY_SIZE];
    int64_t count;
    WEIR_TRY(read_count(kv, group, *value, key, &count));
    if (!count) return WEIR_OK;
    weir_bytes stored;
    weir_put_i64(key + HASH_SIZE, count - 1);
    WEIR_TRY(weir_kv_get(kv, weir_bytes_of(key, KEY_SIZE), &stored));
    if (!stored.size) return WEIR_CORRUPT;
    WEIR_TRY(weir_buf_assign(room, stored.data[0] ? weir_bytes_after(stored, 1) : WEIR_NULL));
    *value = weir_buf_bytes(room);
    --*total;
    WEIR_TRY(weir_kv_delete(kv, weir_bytes_of(key, KEY_SIZE)));
    return write_count(kv, key, count - 1);
}

weir_status weir_stand_in_add(weir_kv *kv, int64_t *total, weir_bytes group, weir_bytes rejected,
                              weir_bytes stand_in) {
    uint8_t key[KEY_SIZE];
    int64_t count;
    WEIR_TRY(read_count(kv, group, rejected, key, &count));
    weir_put_i64(key + HASH_SIZE, count);
    uint8_t is_value = stand_in.data != NULL;
    WEIR_TRY(weir_kv_put(kv, weir_bytes_of(key, KEY_SIZE), weir_bytes_of(&is_value, 1), stand_in));
    *total = weir_max(*total, 0) + 1;
    return write_count(kv, key, count + 1);
}
