/* Each entry starts with a byte that says whether another follows. */
#include "operators/chunks.h"

/* The result is lent from the spare room of `key`. */
static weir_status chunk_key(weir_buf *key, uint32_t number, weir_bytes *out) {
    uint8_t *end = weir_buf_reserve(key, WEIR_CHUNK_NUMBER_SIZE);
    if (!end) return key->status;
    weir_put_u32(end, number);
    *out = weir_bytes_of(end - key->size, key->size + WEIR_CHUNK_NUMBER_SIZE);
    return WEIR_OK;
}

weir_status weir_chunks_put(weir_kv *kv, weir_buf *key, weir_bytes value) {
    for (uint32_t number = 0; value.size; number++) {
        weir_bytes at = WEIR_NULL;
        WEIR_TRY(chunk_key(key, number, &at));
        size_t size = value.size;
        while (size > 1 && !weir_kv_fits(kv, at.size, 1 + size)) size /= 2;
        uint8_t has_more = size < value.size;
        WEIR_TRY(weir_kv_put(kv, at, weir_bytes_of(&has_more, 1), weir_bytes_of(value.data, size)));
        value = weir_bytes_after(value, size);
    }
    return WEIR_OK;
}

/* Copies each chunk to `out` or, if that is NULL, deletes it. */
static weir_status visit(weir_kv *kv, weir_buf *key, weir_buf *out) {
    bool has_more = true;
    for (uint32_t number = 0; has_more; number++) {
        weir_bytes at = WEIR_NULL;
        weir_bytes chunk;
        WEIR_TRY(chunk_key(key, number, &at));
        WEIR_TRY(weir_kv_get(kv, at, &chunk));
        if (!chunk.size) return WEIR_CORRUPT;
        has_more = chunk.data[0];
        WEIR_TRY(out ? weir_buf_add(out, weir_bytes_after(chunk, 1)) : weir_kv_delete(kv, at));
    }
    return WEIR_OK;
}

weir_status weir_chunks_get(weir_kv *kv, weir_buf *key, weir_buf *out) {
    weir_buf_reset(out);
    return visit(kv, key, out);
}

weir_status weir_chunks_delete(weir_kv *kv, weir_buf *key) {
    return visit(kv, key, NULL);
}
