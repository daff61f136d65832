/* The structs behind weir_kv (a part), weir_state and weir_kv_pool. Only src/state includes this.
 * Each group of fields names the file that writes it; other files only read it. state.h has the
 * design and a map of the files.
 *
 *   P1. An item is uncommitted, dirty or clean (see item.h). Only clean items are evicted, so
 *       eviction never has to write.
 *   P2. What memory says about a key overrules the disk. So a deleted key stays in memory, as a
 *       tombstone, until the disk has deleted it too.
 *   P3. If a key is on disk, has not expired and is not in memory, then it lies in its part's
 *       spilled range and passes its Bloom filter. The disk is never asked for any other key.
 *
 * A failed call may leave these broken (K3), so their assertions allow for `pool->error`. */
#ifndef WEIR_STATE_INTERNAL_H
#define WEIR_STATE_INTERNAL_H
#include "base/checks.h"
#include "state/changelog.h"
#include "state/dirty_list.h"
#include "state/index.h"
#include "state/prefetch.h"
#include "state/rewrite.h"
#include "state/share.h"
#include "state/slab.h"
#include "state/spilled.h"
#include "state/stash.h"
#include "state/writeback.h"

struct weir_kv {
    /* kv.c */
    weir_kv_pool *pool;
    weir_state *state;
    weir_item *recent; /* the entry last found or written, or NULL; a put often follows a get */
    weir_kv_spec spec;
    bool logged;     /* its writes go to a changelog */
    uint16_t number; /* its index in the pool's part table */
    size_t max_entry_bytes;
    int64_t expired_below_ms;   /* entries with an earlier time have expired */
    int64_t committed_below_ms; /* the same as of the last commit, which is all the disk may drop */
    uint64_t entries;           /* in memory, without tombstones */
    uint64_t bytes;             /* of its items in memory */
    uint64_t step_bytes;        /* from weir_kv_alloc */

    weir_dirty_list dirty;
    weir_index index;
    weir_spilled spilled;
};

/* What the current transaction has done to a state. */
typedef struct weir_uncommitted {
    size_t bytes;    /* an estimate, which is 0 exactly if the commit has nothing to log */
    bool has_expiry; /* expiry has dropped dirty items, which an abort would need back */
} weir_uncommitted;

struct weir_state {
    /* state.c */
    weir_kv_pool *pool;
    const weir_state_spec *spec;
    int32_t partition;

    weir_uncommitted uncommitted; /* kv.c */

    /* restore.c */
    const weir_topic *changelog; /* NULL until it is bound */
    weir_claim claim;

    /* checkpoint.c */
    weir_checkpoint reached; /* how far into the changelog its committed content goes */
    /* changelog.c, which uses it in a replay: no block of changes so far had a later offset. */
    int64_t last_change_offset;

    weir_trim trim;
    weir_rewrite rewrite;
    weir_state_writeback writeback;
    weir_stash stash; /* writeback.c and restore.c */

    weir_kv parts[];
};

/* The bytes of a pool's items: all of them, those that are not clean, and the sum of its states'
 * weir_uncommitted. */
typedef struct weir_kv_usage {
    size_t item_bytes;
    size_t dirty_bytes;
    size_t uncommitted_bytes;
    size_t step_bytes; /* not items, but what steps have from weir_kv_alloc */
} weir_kv_usage;

/* The thresholds that keep a pool within its share. "Load" is weir_kv_pool_load. */
typedef struct weir_kv_limits {
    size_t share_bytes;
    size_t target_bytes;          /* eviction keeps the load below this */
    size_t stuck_bytes;           /* if the last eviction missed the target: when to try again */
    size_t pressure_bytes;        /* above this load, the pool asks to be maintained */
    size_t max_uncommitted_bytes; /* above this, it asks for a commit */
    bool is_full;                 /* dirty items fill it, so input must wait for the disk */
} weir_kv_limits;

/* Finds a part from the 16-bit number that each of its items holds. */
typedef struct weir_part_table {
    weir_kv **by_number; /* NULL where a number is free */
    size_t count;
    size_t capacity;
    uint64_t next_scratch_number; /* for the keyspaces of an unlogged pool */
} weir_part_table;

/* Working space for the call in progress. No file keeps anything here between calls. */
typedef struct weir_kv_buffers {
    weir_buf key;
    weir_buf value;
    weir_buf bound;
    weir_key_range range;
} weir_kv_buffers;

/* The record whose lookups a prefetcher is watching. */
typedef struct weir_prefetch_watch {
    weir_prefetcher *prefetcher; /* NULL if there is none */
    size_t key_size;
    uint8_t key[WEIR_PREFETCH_KEY_BYTES];
} weir_prefetch_watch;

/* The fields that every record reads come first. */
struct weir_kv_pool {
    size_t unsorted_count;     /* index.c: items that a seek may have to add to a tree */
    weir_kv_limits limits;     /* pool.c */
    weir_share share;          /* share.c */
    weir_kv_usage usage;       /* kv.c */
    weir_lent_copies lent;     /* spilled.c */
    weir_error *error;         /* the first failure, set by whichever file meets it */
    weir_prefetch_watch watch; /* prefetch.c */
    weir_allocator allocator;
    weir_slab slab;
    weir_bloom_budget bloom_budget;
    weir_part_table parts; /* state.c */
    weir_writeback writeback;

    /* pool.c */
    bool logged;
    bool in_teardown;  /* the slab may hold items of closed parts, which `usage` still counts */
    weir_disk *disk;   /* an unlogged pool opens one of its own when it first spills */
    size_t disk_bytes; /* the memory of such a disk */
    char *spill_dir;
    int64_t checkpoint_ms; /* the wall time at which the timer last asked for checkpoints */

    weir_kv_buffers buffers;
    weir_kv_pool_figures figures; /* each is counted where it happens */
};

/* The memory in use, plus what a seek may need at any moment to sort a hash part. */
static inline size_t weir_kv_pool_load(const weir_kv_pool *pool) {
    return pool->allocator.used_bytes + pool->unsorted_count * 24;
}

/* Whether to prepare for eviction. State that has fitted so far may go on fitting, so it gets less
 * warning, at the price of one short pause if it does not. */
static inline bool weir_kv_pool_is_nearly_full(const weir_kv_pool *pool) {
    size_t target_bytes = pool->limits.target_bytes;
    return weir_kv_pool_load(pool) >
           target_bytes - target_bytes / (pool->figures.evictions ? 4 : 32);
}

/* ---- failure.c ---- */

/* Gives the pool an error for `status`, unless it has one already, and returns `status`. */
weir_status weir_kv_pool_explain(weir_kv_pool *pool, weir_status status);

/* Every status passes through this on its way out of src/state, so that K3 and L4 hold. */
static inline weir_status weir_kv_pool_check(weir_kv_pool *pool, weir_status status) {
    return WEIR_RARE(status != WEIR_OK) ? weir_kv_pool_explain(pool, status) : WEIR_OK;
}

/* ---- pool.c ---- */

/* Maintains the pool if that is due, and waits for the disk if the pool is full. It is for a
 * restore, which cannot pause half way through a block. */
weir_status weir_kv_pool_make_room(weir_kv_pool *pool);

/* ---- kv.c ---- */

/* Makes part `index` of the state, empty and not logged. */
void weir_kv_init(weir_state *state, size_t index, uint16_t number);
/* From now on its writes are logged. It must still be empty. */
void weir_kv_start_logging(weir_kv *kv, size_t max_entry_bytes);

/* A timed part takes only keys that start with a time. Any other part takes every key. */
static inline bool weir_kv_is_key(const weir_kv *kv, weir_bytes key) {
    return !kv->spec.timed || (key.size >= WEIR_TIME_BYTES && weir_get_i64(key.data) >= 0);
}

/* Writes a value that is already in the changelog; null deletes. */
weir_status weir_kv_restore(weir_kv *kv, weir_bytes key, weir_bytes value);
/* Takes an item out of memory, and frees it. */
void weir_kv_forget(weir_kv *kv, weir_item *item);
/* Moves an item to a slot on another page. */
weir_status weir_kv_move(weir_kv *kv, weir_item *item);
/* The disk has written the batch that was in flight, so the part's items in it become clean. */
void weir_kv_mark_written(weir_kv *kv);
/* The transaction has committed, so the disk may drop what has expired. */
void weir_kv_mark_committed(weir_kv *kv);
/* Takes every item out of memory, and forgets what the disk holds. */
void weir_kv_clear(weir_kv *kv);

/* These keep a state's count of uncommitted bytes and its pool's in step. */
void weir_uncommitted_add(weir_state *state, size_t size);
void weir_uncommitted_clear(weir_state *state);

/* ---- prefetch.c ---- */

/* Tells the prefetcher that is watching the pool about a lookup. The key passes weir_kv_is_key. */
void weir_prefetcher_note_lookup(const weir_kv *kv, weir_bytes key);

/* ---- evict.c ---- */

/* Evicts and compacts until the load is at most `target_bytes`, or nothing more can go. */
weir_status weir_evict(weir_kv_pool *pool, size_t target_bytes);

/* ---- changelog.c ---- */

/* The most bytes of key and value together that one of its messages can carry. */
size_t weir_changelog_max_entry_bytes(const weir_topic *changelog);

typedef weir_status (*weir_restore_fn)(weir_kv *kv, weir_bytes key, weir_bytes value);
/* Passes each entry of a block to `restore`, and makes room in the pool as it goes. It returns
 * WEIR_CORRUPT if the block is not one of entries for this part. */
weir_status weir_changelog_read_block(weir_kv *kv, weir_bytes block, weir_restore_fn restore);
#endif
