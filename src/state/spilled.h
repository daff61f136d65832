/* Reads the entries of a part that have spilled, which means that they are on disk and not in
 * memory. A read from RocksDB costs as much as hundreds of reads from memory, so the main job here
 * is to avoid it. Each part keeps the range of the keys that it has evicted and a Bloom filter of
 * them, and the disk is asked only for a key that passes both (P3 in internal.h). A part that has
 * always fitted in memory therefore never reads the disk. */
#ifndef WEIR_STATE_SPILLED_H
#define WEIR_STATE_SPILLED_H
#include "base/times.h"
#include "state/bloom.h"
#include "state/state.h"
#include "state/write_batch.h"

/* The keys from `low` up to but excluding `high`. Both start with the part's keyspace. */
typedef struct weir_key_range {
    weir_buf low;
    weir_buf high;
} weir_key_range;

/* The cursor of the latest seek on disk. It is kept so that a caller who scans by one seek after
 * another pays for a move of the cursor, and not for a new search. Between the start of `range`
 * and `at`, the disk has no key that memory does not overrule. */
typedef struct weir_disk_scan {
    weir_storage_cursor *cursor; /* NULL if there is none */
    weir_key_range range;
    bool forward;
    weir_entry at;   /* where the cursor stands; valid until it moves */
    weir_entry copy; /* of `at`; valid if it has a key and the pool is still in `copy_round` */
    uint64_t copy_round;
} weir_disk_scan;

/* What one part knows about its entries on disk. */
typedef struct weir_spilled {
    bool any; /* `range` is not empty */
    uint8_t keyspace[WEIR_KEYSPACE_BYTES];
    weir_key_range range;
    weir_bloom bloom;
    weir_disk_scan scan;
    /* Bounds on the times of all its keys on disk, whether or not they are in memory too. Keys that
     * are not timed count as time 0. While the disk has none, the first is after the last. */
    int64_t disk_first_ms;
    int64_t disk_last_ms;
} weir_spilled;

/* The copies of entries that seeks have read from disk and lent to their callers, across a pool.
 * They are all freed when the pool is next maintained (K2), which starts a new round. */
typedef struct weir_lent_copies {
    size_t bytes;
    struct weir_lent_copy *newest;
    uint64_t round;
} weir_lent_copies;

/* ---- Keeping track of what is on disk ---- */

void weir_spilled_set_keyspace(weir_kv *kv, uint8_t kind, uint64_t number, size_t index);
/* After a restart: counts everything that the disk holds in the part's keyspace as spilled. */
weir_status weir_spilled_discover(weir_kv *kv);
/* A key is about to be evicted. */
weir_status weir_spilled_add(weir_kv *kv, weir_bytes key);
/* The keys below `time`, which is in the form that starts a key, have expired. */
weir_status weir_spilled_expire(weir_kv *kv, weir_bytes time);

/* A key of this time is on its way to disk. */
static inline void weir_spilled_note_write(weir_spilled *spilled, int64_t time_ms) {
    spilled->disk_first_ms = weir_min(spilled->disk_first_ms, time_ms);
    spilled->disk_last_ms = weir_max(spilled->disk_last_ms, time_ms);
}

/* A deletion of all keys below this time is on its way to disk. */
static inline void weir_spilled_note_expiry(weir_spilled *spilled, int64_t time_ms) {
    spilled->disk_first_ms = time_ms;
}

static inline bool weir_spilled_is_on_disk(const weir_spilled *spilled) {
    return spilled->disk_first_ms <= spilled->disk_last_ms;
}

/* ---- Reading. The first three are only for a part that has spilled `any`. ---- */

/* If this is false, the key is either in memory or absent (P3). */
bool weir_spilled_may_have(const weir_kv *kv, weir_bytes key);
/* Lends the value until the next call on the pool. */
weir_status weir_spilled_get(weir_kv *kv, weir_bytes key, weir_bytes *value);
/* `best` is what the seek found in memory. It is replaced if the disk has a nearer entry. */
weir_status weir_spilled_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                              weir_entry *best);
/* Drops the kept cursor. That is needed whenever memory stops overruling a key, because the cursor
 * may not see the write that brought the disk up to date. */
void weir_spilled_end_scan(weir_kv *kv);
void weir_spilled_free_lent_copies(weir_kv_pool *pool);

/* ---- The part's whole keyspace ---- */

/* Moves the caller's own cursor to the part's first key on disk from `from` on. The keys that the
 * cursor gives start with the keyspace. */
weir_status weir_spilled_start(weir_kv *kv, weir_storage_cursor *cursor, weir_bytes from,
                               weir_entry *first);
/* Deletes the part from the disk. No batch in flight may hold any of it. */
weir_status weir_spilled_erase(weir_kv *kv);
/* Estimates the part's bytes on disk. */
uint64_t weir_spilled_measure(const weir_kv *kv);
/* Frees the range and the filter, and takes the disk to hold nothing of the part. */
void weir_spilled_reset(weir_kv *kv);

/* Appends the first key that sorts after every key with this prefix. If there is no such key, it
 * appends nothing and returns false. */
bool weir_add_successor(weir_buf *out, weir_bytes prefix);
#endif
