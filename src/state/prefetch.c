#include "state/prefetch.h"

#include "state/internal.h"

/* Less than this stays in the processor's cache by itself. */
enum { LEAST_POOL_BYTES = 512 << 10, LEAST_ENTRIES = 256 };

static void begin_round(weir_prefetcher *prefetcher) {
    uint32_t kept = 0;
    for (uint32_t i = 0; i < prefetcher->target_count; i++) {
        if (!prefetcher->targets[i].is_seen) continue;
        prefetcher->targets[kept] = prefetcher->targets[i];
        prefetcher->targets[kept++].is_seen = false;
    }
    prefetcher->target_count = kept;
}

void weir_prefetcher_watch(weir_prefetcher *prefetcher, weir_kv_pool *pool, weir_bytes key) {
    if (prefetcher->records % WEIR_PREFETCH_ROUND == 1) begin_round(prefetcher);
    weir_prefetch_watch *watch = &pool->watch;
    watch->prefetcher = NULL;
    if (!key.data || key.size > sizeof watch->key || pool->usage.item_bytes < LEAST_POOL_BYTES)
        return;
    watch->prefetcher = prefetcher;
    watch->key_size = key.size;
    memcpy(watch->key, key.data, key.size);
}

void weir_prefetcher_stop_watching(weir_kv_pool *pool) {
    pool->watch.prefetcher = NULL;
}

void weir_prefetcher_note_lookup(const weir_kv *kv, weir_bytes key) {
    const weir_prefetch_watch *watch = &kv->pool->watch;
    size_t skipped = kv->spec.timed ? WEIR_TIME_BYTES : 0;
    if (kv->spec.ordered || kv->entries < LEAST_ENTRIES ||
        !weir_bytes_equal(weir_bytes_after(key, skipped),
                          weir_bytes_of(watch->key, watch->key_size)))
        return;
    weir_prefetcher *prefetcher = watch->prefetcher;
    weir_prefetch_target seen = {skipped ? weir_get_i64(key.data) : -1, kv->number, true};
    uint32_t at = 0;
    while (at < prefetcher->target_count && (prefetcher->targets[at].part != seen.part ||
                                             prefetcher->targets[at].time_ms != seen.time_ms))
        at++;
    if (at == WEIR_PREFETCH_TARGETS) return;
    prefetcher->targets[at] = seen;
    if (at == prefetcher->target_count) prefetcher->target_count++;
}

void weir_prefetch(const weir_prefetcher *prefetcher, weir_kv_pool *pool, weir_bytes key) {
    if (!key.data || key.size > WEIR_PREFETCH_KEY_BYTES) return;
    for (uint32_t i = 0; i < prefetcher->target_count; i++) {
        const weir_prefetch_target *target = &prefetcher->targets[i];
        weir_kv *kv = pool->parts.by_number[target->part];
        /* The number may have passed to a part of another kind. */
        if (!kv || kv->spec.timed != (target->time_ms >= 0)) continue;
        if (!kv->spec.timed) {
            weir_index_prefetch(&kv->index, key);
            continue;
        }
        uint8_t timed[WEIR_TIME_BYTES + WEIR_PREFETCH_KEY_BYTES];
        weir_put_i64(timed, target->time_ms);
        weir_copy_bytes(timed + WEIR_TIME_BYTES, key.data, key.size);
        weir_index_prefetch(&kv->index, weir_bytes_of(timed, WEIR_TIME_BYTES + key.size));
    }
}
