/* Loads the entries that the next records will need into the processor's cache. In large state a
 * lookup misses that cache twice, for its bucket and for its item, and waiting for memory then
 * takes longer than all else that a step does.
 *
 * Whoever holds a queue of records knows their keys, but not which parts the steps will look them
 * up in. A prefetcher learns that by watching a few records now and then. It notes each large hash
 * part that is asked for the record's key, or for a time followed by that key, as in a window. So
 * it serves any step, a program's own processors too. A wrong guess costs only a little time. */
#ifndef WEIR_STATE_PREFETCH_H
#define WEIR_STATE_PREFETCH_H
#include "state/state.h"

enum {
    WEIR_PREFETCH_DISTANCE = 8, /* how many records ahead to call weir_prefetch */
    WEIR_PREFETCH_TARGETS = 4,
    WEIR_PREFETCH_KEY_BYTES = 120, /* longer keys are not prefetched */
    /* It watches the first records of each round. */
    WEIR_PREFETCH_ROUND = 512,
    WEIR_PREFETCH_WATCHED = 8
};

typedef struct weir_prefetch_target {
    int64_t time_ms; /* that precedes the key, or -1 */
    uint16_t part;   /* its number in the pool, which is safe to use after the part has closed */
    bool is_seen;    /* in this round */
} weir_prefetch_target;

/* For one queue of records. Zeroed, it knows nothing. */
typedef struct weir_prefetcher {
    uint32_t records;
    uint32_t target_count;
    weir_prefetch_target targets[WEIR_PREFETCH_TARGETS];
} weir_prefetcher;

/* Call it for each record. If it returns true, process the record between weir_prefetcher_watch and
 * weir_prefetcher_stop_watching. */
static inline bool weir_prefetcher_wants_to_watch(weir_prefetcher *prefetcher) {
    return prefetcher->records++ % WEIR_PREFETCH_ROUND < WEIR_PREFETCH_WATCHED;
}

/* A pool has one watcher at a time, so this ends any earlier watch. */
void weir_prefetcher_watch(weir_prefetcher *prefetcher, weir_kv_pool *pool, weir_bytes key);
void weir_prefetcher_stop_watching(weir_kv_pool *pool);

/* Whether weir_prefetch would do anything. */
static inline bool weir_prefetcher_is_useful(const weir_prefetcher *prefetcher) {
    return prefetcher->target_count != 0;
}

/* Starts to load the entries for a later record's key, which may be null. */
void weir_prefetch(const weir_prefetcher *prefetcher, weir_kv_pool *pool, weir_bytes key);
#endif
