/* Remembers which keys a part has evicted, so that the disk is seldom asked for a key that it
 * lacks. RocksDB has Bloom filters too, but asking them costs microseconds.
 *
 * The number of keys is not known in advance, so this is a chain of Bloom filters, called layers. A
 * new layer is added when the newest is full, and a layer is freed once all of its keys have
 * expired. It never forgets a key that has not expired. It may claim a key that was never added,
 * and does so more often when memory is short. */
#ifndef WEIR_STATE_BLOOM_H
#define WEIR_STATE_BLOOM_H
#include "state/allocator.h"

/* What the filters of one pool share. Together they take at most a third of the allocator's
 * limit. */
typedef struct weir_bloom_budget {
    weir_allocator *allocator;
    size_t used_bytes;
} weir_bloom_budget;

/* A zeroed filter is empty. */
typedef struct weir_bloom {
    struct weir_bloom_layer *newest;
    int64_t expired_below_ms;
    /* Whether there is a span of times for which the keys are not known, as after a restart. In
     * that span every key counts as added. */
    bool has_unknown;
    int64_t unknown_first_ms;
    int64_t unknown_last_ms;
} weir_bloom;

void weir_bloom_add(weir_bloom *bloom, weir_bloom_budget *budget, int64_t time_ms, weir_bytes key);
/* Adds every possible key of those times. */
void weir_bloom_add_all(weir_bloom *bloom, int64_t first_ms, int64_t last_ms);
bool weir_bloom_may_hold(const weir_bloom *bloom, int64_t time_ms, weir_bytes key);

/* Frees what holds only earlier times. */
void weir_bloom_expire(weir_bloom *bloom, weir_bloom_budget *budget, int64_t time_ms);
void weir_bloom_clear(weir_bloom *bloom, weir_bloom_budget *budget);
#endif
