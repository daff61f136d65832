/* A state's stash holds its dirty entries on disk in unsorted blocks, like those of a changelog.
 * Storing an entry under its own key takes sorting, indexing and compaction, which is ten times the
 * work, and it is needed only so that the entry can be evicted or rewritten. So while a state fits
 * in memory, a large write-back (writeback.h) appends to the stash instead. Its items stay dirty,
 * and a restore loads the blocks before it replays the changelog. A write-back *by key* takes all
 * dirty items, and so empties the stash.
 *   ST1. The entries by key, then the blocks that the checkpoint counts, and then the changelog
 * from the checkpoint on, together give the state. ST2. Once a write-back by key has begun, the
 * blocks may be older than the entries by key. That is harmless only behind the present checkpoint,
 * so the next one must count no blocks. ST3. Blocks are deleted only in a later batch than the
 * checkpoint that stops counting them. */
#ifndef WEIR_STATE_STASH_H
#define WEIR_STATE_STASH_H
#include "state/write_batch.h"

enum {
    WEIR_STASH_KEY_BYTES = WEIR_KEYSPACE_BYTES + 8,
    WEIR_STASH_BLOCK_BYTES = 32 << 10 /* at most, before a block's last entry */
};

/* Zeroed, it is empty. */
typedef struct weir_stash {
    int64_t block_count;
    uint64_t entries, bytes; /* in those blocks */
    bool is_outdated;        /* ST2 */
    bool is_loading;         /* memory lacks some of its blocks, so it cannot be emptied */
    bool has_leftovers;      /* the disk may have blocks that no checkpoint counts */
} weir_stash;

/* A block's value is the index of its part, and then pairs of a sized key and a sized value. */
static inline void weir_stash_key(uint8_t key[WEIR_STASH_KEY_BYTES], uint64_t state_number,
                                  int64_t block) {
    weir_put_keyspace(key, WEIR_KEYSPACE_LOGGED, state_number, WEIR_STASH_PART);
    weir_put_i64(key + WEIR_KEYSPACE_BYTES, block);
}

/* A write that deletes all blocks of a state. It points into `keys`. */
static inline weir_write weir_stash_removal(uint8_t keys[2][WEIR_STASH_KEY_BYTES],
                                            uint64_t state_number) {
    weir_stash_key(keys[0], state_number, 0);
    weir_stash_key(keys[1], state_number, INT64_MAX);
    return (weir_write){
        {keys[0], WEIR_KEYSPACE_BYTES}, {keys[1], WEIR_STASH_KEY_BYTES}, WEIR_WRITE_RANGE, 0};
}

static inline void weir_stash_empty(weir_stash *stash) {
    *stash = (weir_stash){.has_leftovers = stash->has_leftovers || stash->block_count};
}
#endif
