/* Remembers which keys have left memory, so that the disk is seldom asked for one that it lacks.
 * It is a chain of Bloom filters, each for a span of times, so it grows with a part and shrinks as
 * that expires. It may say yes wrongly, more often once memory is short, but never no. */
#ifndef WEIR_STATE_BLOOM_H
#define WEIR_STATE_BLOOM_H
#include "state/allocator.h"

/* What the filters of one pool share. Together they take a third of the stock's limit at most. */
typedef struct weir_bloom_budget {
    weir_allocator *allocator;
    size_t used_bytes;
} weir_bloom_budget;

/* A zeroed filter is empty. */
typedef struct weir_bloom {
    struct weir_bloom_layer *newest;
    int64_t expired_below_ms;
    bool
        has_unknown; /* from `blind_first_ms` to `blind_last_ms`, where it takes any key as added */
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
