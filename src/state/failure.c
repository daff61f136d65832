/* Calls on states and parts return only a status, to keep the path of each record short. The
 * explanation is kept in the pool, where the caller fetches it. Most failures set it where they
 * happen, and this file words one for the rest, which are nearly all a lack of memory. */
#include "base/error.h"
#include "state/internal.h"

weir_status weir_kv_pool_explain(weir_kv_pool *pool, weir_status status) {
    if (status != WEIR_NO_MEMORY)
        return weir_fail(&pool->error, status, "state failed: %s", weir_status_name(status));
    return weir_fail(&pool->error, status,
                     "state ran out of memory, holding %zu KiB of its share of %zu KiB; raise the "
                     "memory budget",
                     pool->allocator.used_bytes >> 10, pool->limits.share_bytes >> 10);
}

const weir_error *weir_kv_pool_error(const weir_kv_pool *pool) {
    return pool->error;
}
