/* Works out a pool's share of a memory budget that it has in common with queues, records under way,
 * RocksDB, sorting and final rows. Only state can move to disk at any moment, so state takes what
 * the others are not using, and its share shrinks again as they grow. The pool then evicts.
 *
 * For example, a budget of 512 MiB has 100 MiB reserved (base/heap.h), and queues use 10 MiB. With
 * a headroom of 40 MiB, state gets 362 MiB, which its pools divide equally. The headroom is what
 * the others can allocate before a pool has had the chance to evict. */
#ifndef WEIR_STATE_SHARE_H
#define WEIR_STATE_SHARE_H
#include "state/state.h"

typedef struct weir_share {
    weir_heap *heap; /* NULL if the share is fixed */
    weir_sharing_rule rule;
    size_t fixed_bytes;
    size_t reported_bytes;   /* the pool's part of the heap's `state_bytes` */
    size_t stale_room_bytes; /* the share is out of date once the heap has less room than this */
} weir_share;

static inline bool weir_share_is_stale(const weir_share *share) {
    return share->heap && weir_heap_room(share->heap) < share->stale_room_bytes;
}

/* Tells the other pools that this one takes `pool_bytes` of the heap, and returns its share. */
size_t weir_share_update(weir_share *share, size_t pool_bytes);
#endif
