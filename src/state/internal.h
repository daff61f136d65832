/* The insides of pools, states and parts, which only this room sees.
 *   P1. An item is open, dirty or clean. Only clean ones are evicted, so eviction never writes.
 *   P2. Memory overrules the disk. A deleted key stays as a marker until the disk has lost it too.
 *   P3. Every key that is on disk, unexpired and not in memory lies in its part's cold range,
 *       and its stem is in the part's filter. No other key is ever read from disk. */
#ifndef WEIR_STATE_INTERNAL_H
#define WEIR_STATE_INTERNAL_H
#include "state/bloom.h"
#include "state/changelog.h"
#include "state/dirty_list.h"
#include "state/index.h"
#include "state/rewrite.h"
#include "state/slab.h"
#include "state/write_batch.h"

/* Keys from `low` up to `high`, each led by the part's space. */
typedef struct weir_key_range {
    weir_buf low;
    weir_buf high;
} weir_key_range;

/* The latest seek on disk, kept for the next. Between the start of `range` and `at` the disk has
 * nothing that memory does not overrule. */
typedef struct weir_disk_scan {
    weir_storage_cursor *cursor; /* NULL if there is none */
    weir_key_range range;
    bool forward;
    weir_entry at;   /* lent by the cursor */
    weir_entry loan; /* a copy of `at`, if it has a key and was made in this `loan_round` */
    uint64_t loan_round;
} weir_disk_scan;

struct weir_kv {
    weir_kv_pool *pool;
    weir_state *state;
    weir_item *recent; /* the entry last found or written, or NULL */
    weir_kv_spec spec;
    bool logged;
    bool is_cold; /* the cold range is not empty */
    uint16_t number;
    size_t max_entry_bytes;
    int64_t expired_below_ms; /* everything below it has expired */
    int64_t committed_below_ms;
    uint64_t entries;
    uint64_t bytes;
    weir_dirty_list dirty;
    weir_index index;

    uint8_t keyspace[WEIR_KEYSPACE_BYTES];
    weir_key_range cold;
    weir_bloom bloom;
    weir_disk_scan scan;
    /* Bounds on the times on disk, all taken as 0 if it is not timed. The first is the greater
     * while the disk has nothing. */
    int64_t disk_first_ms;
    int64_t disk_last_ms;
};

typedef enum weir_writeback_kind {
    WEIR_WRITEBACK_NONE,
    WEIR_WRITEBACK_LOGGED, /* to shorten the changelog's tail */
    WEIR_WRITEBACK_ALL     /* to make room */
} weir_writeback_kind;

enum { WEIR_CHECKPOINT_MAX_BYTES = 18 + WEIR_TRIM_MAX_BYTES + WEIR_REWRITE_MAX_BYTES };

struct weir_state {
    TAILQ_ENTRY(weir_state) in_pool;
    weir_kv_pool *pool;
    const weir_state_spec *spec;
    int32_t partition;
    const weir_topic *changelog; /* NULL unless bound */
    weir_claim claim;
    size_t open_bytes; /* not 0 exactly while it holds an uncommitted write */
    bool open_expiry;  /* dirty items were dropped that an abort would need back */

    weir_checkpoint reached;
    weir_changelog_point swept;  /* where the latest sweep began */
    weir_changelog_point landed; /* the same, for the latest that the disk has whole */
    int64_t changed_at;          /* in a replay: no later block so far was one of changes */
    weir_trim trim;
    weir_rewrite rewrite;
    weir_writeback_kind wanted;
    bool sweeping;
    bool in_flight;
    size_t record_size; /* of the checkpoint that ends this sweep; 0 for none */
    uint8_t record[WEIR_CHECKPOINT_MAX_BYTES];

    weir_kv parts[];
};

typedef struct weir_lent_copy weir_lent_copy;

struct weir_kv_pool {
    size_t unsorted;
    size_t press_bytes; /* the load at which it is next pressed */
    size_t limit_bytes; /* the load that eviction keeps below */
    size_t open_bytes;
    size_t max_open_bytes;
    size_t loan_bytes;
    size_t item_bytes;
    size_t dirty_bytes; /* of open items too */
    bool full;
    bool logged;
    weir_error *error;
    weir_allocator allocator;
    weir_slab slab;
    weir_bloom_budget bloom_budget;

    TAILQ_HEAD(, weir_state) states;
    weir_kv **parts; /* by number; NULL where free */
    size_t part_count;
    size_t part_capacity;

    size_t share_bytes;
    weir_disk *disk; /* of an unlogged pool: its own, once it has spilled */
    char *spill_dir;
    uint64_t scratch_count;
    weir_write_batch batch;
    size_t batch_capacity; /* bytes at `slice.writes` */
    bool in_flight;
    bool has_sweeps; /* some state may want one, or be in one */
    uint64_t
        replay_cost; /* what was logged since sweeps were last asked for: see weir_replay_cost */
    int64_t swept_ms;

    weir_lent_copy *loans;
    uint64_t loan_round;
    weir_buf key; /* for the call in progress, like the next three */
    weir_buf value;
    weir_buf bound;
    weir_key_range range;
    weir_kv_pool_figures figures;
};

/* Memory in use, and what a seek may need at any moment to sort a hash part. */
static inline size_t weir_kv_pool_load(const weir_kv_pool *pool) {
    return pool->allocator.used_bytes + pool->unsorted * 24;
}

/* The work of replaying entries, in units of about a quarter of a microsecond. */
static inline uint64_t weir_replay_cost(size_t messages, size_t entries, size_t bytes) {
    return 3 * messages + entries + bytes / 128;
}

/* ---- pool.c ---- */

/* Explains a failure that has no explanation yet, and returns it. */
weir_status weir_kv_pool_explain(weir_kv_pool *pool, weir_status status);

static inline weir_status weir_kv_pool_check(weir_kv_pool *pool, weir_status status) {
    return WEIR_RARE(status != WEIR_OK) ? weir_kv_pool_explain(pool, status) : WEIR_OK;
}

/* ---- kv.c ---- */

/* A part that is not timed takes every key. */
static inline bool weir_kv_is_key(const weir_kv *kv, weir_bytes key) {
    return !kv->spec.timed || (key.size >= WEIR_TIME_BYTES && weir_get_i64(key.data) >= 0);
}

/* Writes a value that is already in the changelog; null deletes. */
weir_status weir_kv_restore(weir_kv *kv, weir_bytes key, weir_bytes value);
/* Takes an item out of memory. */
void weir_kv_forget(weir_kv *kv, weir_item *item);
/* Moves an item to a slot on another page. */
weir_status weir_kv_move(weir_kv *kv, weir_item *item);
/* Takes every item out of memory, and forgets the disk. */
void weir_kv_clear(weir_kv *kv);

/* ---- cold.c ---- */

bool weir_spilled_may_have(const weir_kv *kv, weir_bytes key);
/* Widens the cold range for a key that leaves memory. */
weir_status weir_spilled_add(weir_kv *kv, weir_bytes key);
/* Narrows it to the keys from `time` on. */
weir_status weir_spilled_expire(weir_kv *kv, weir_bytes time);
/* Sets it to whatever the disk holds. */
weir_status weir_spilled_discover(weir_kv *kv);
/* Lends the value until the next call on the pool. */
weir_status weir_spilled_get(weir_kv *kv, weir_bytes key, weir_bytes *value);
/* `best` is what the seek found in memory. Replaces it if the disk has something nearer. */
weir_status weir_spilled_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                              weir_entry *best);
/* Needed whenever memory stops overruling a key, since a cursor may not see the latest writes. */
void weir_spilled_end_scan(weir_kv *kv);
/* Starts a cursor on what the disk has of the part, from a key on. Keys come with their space. */
weir_status weir_spilled_start(weir_kv *kv, weir_storage_cursor *cursor, weir_bytes from,
                               weir_entry *first);
/* Deletes the part from the disk. None of it may be in flight. */
weir_status weir_spilled_erase(weir_kv *kv);
uint64_t weir_spilled_measure(const weir_kv *kv);
void weir_spilled_release(weir_kv *kv);
void weir_spilled_end_loans(weir_kv_pool *pool);

/* Adds the first key after all that start with `prefix`; false, adding nothing, if there is none.
 */
bool weir_add_successor(weir_buf *out, weir_bytes prefix);

/* ---- sweep.c ---- */

/* Has every state begin a sweep as soon as it can. */
void weir_writeback_request(weir_kv_pool *pool, weir_writeback_kind kind);
/* Takes back a slice that is done, and hands over the next if there is one. It never waits. */
weir_status weir_writeback_poll(weir_kv_pool *pool);
/* Waits for the slice in flight, if any, and takes it back. */
weir_status weir_writeback_await(weir_kv_pool *pool);
/* Sweeps until no state without changes has one to make. */
weir_status weir_writeback_finish(weir_kv_pool *pool);
void weir_writeback_release(weir_kv_pool *pool);

static inline size_t weir_write_batch_bytes(size_t share_bytes) {
    size_t most = (size_t)16 << 20;
    return share_bytes / 16 < most ? share_bytes / 16 : most;
}

/* ---- checkpoint.c ---- */

/* Fills `record` with the place that the state has reached. */
void weir_checkpoint_prepare(weir_state *state);
/* Forgets where it stood in its changelog. */
void weir_checkpoint_clear(weir_state *state);
void weir_checkpoint_key(const weir_state *state, uint8_t key[WEIR_KEYSPACE_BYTES]);
void weir_checkpoint_reach(weir_state *state, const weir_checkpoint *reached);

/* ---- evict.c ---- */

/* Evicts and compacts until the load is at most `target_bytes`, or nothing more can go. */
weir_status weir_evict(weir_kv_pool *pool, size_t target_bytes);

/* ---- changelog.c ---- */

/* The most bytes of key and value together that one of its messages can carry. */
size_t weir_changelog_room(const weir_topic *changelog);
#endif
