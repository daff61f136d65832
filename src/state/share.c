#include "state/share.h"

/* Others may take this part of the budget before the share is worked out again. */
enum { STEPS_PER_BUDGET = 128 };

static size_t minus(size_t a, size_t b) {
    return a > b ? a - b : 0;
}

size_t weir_share_update(weir_share *share, size_t pool_bytes) {
    weir_heap *heap = share->heap;
    if (!heap) return share->fixed_bytes;
    size_t growth = pool_bytes - share->reported_bytes; /* it wraps if the pool has shrunk */
    size_t state_bytes = atomic_fetch_add(&heap->state_bytes, growth) + growth;
    share->reported_bytes = pool_bytes;

    /* A pool that has grown since its last report counts as one of the others, which errs on the
     * safe side. */
    size_t left_bytes = minus(weir_heap_used(heap), state_bytes) + share->rule.headroom_bytes;
    if (left_bytes > share->rule.most_left_bytes) left_bytes = share->rule.most_left_bytes;

    /* While half of the budget is free, nobody is about to be refused. */
    share->stale_room_bytes = minus(weir_heap_room(heap), heap->limit_bytes / STEPS_PER_BUDGET);
    if (share->stale_room_bytes > heap->limit_bytes / 2)
        share->stale_room_bytes = heap->limit_bytes / 2;
    return minus(weir_heap_capacity(heap), left_bytes) / share->rule.pool_count;
}
