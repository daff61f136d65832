/* The key-value interface that steps use. A weir_kv is one part of a state (see state.h): a map
 * from bytes to bytes. Whether an entry is in memory or on disk changes only how long a call takes.
 * One thread uses a part at a time, so nothing locks.
 *   K1. Keys and values are never null, but may be empty. Keys sort by their unsigned bytes.
 *   K2. A get or a seek lends its result without copying it. Those bytes stay valid until that key
 *       is written or expires, or the pool is maintained. Reads never evict, so a step may pass a
 *       lent value on to other steps that read the same part.
 *   K3. Any failure other than WEIR_TOO_LARGE is fatal to the task. weir_kv_pool_error explains
 *       it. */
#ifndef WEIR_STATE_KV_H
#define WEIR_STATE_KV_H
#include "base/bytes.h"

typedef struct weir_kv weir_kv;

typedef struct weir_kv_spec {
    /* Keeps the part in a B+ tree. Choose this if records cause seeks. Otherwise the part is a hash
     * table, which is faster, but must sort its keys before a seek: all of them, or in a timed part
     * those of the time sought. */
    bool ordered;
    /* Every key starts with a time: 8 big-endian bytes, not negative. See weir_kv_expire. */
    bool timed;
    /* The part is not logged, and so is empty after a restart. It can still spill to disk. */
    bool scratch;
    /* Like a prefix extractor in RocksDB, this lets a seek skip the disk if no spilled key has its
     * prefix. If it is not 0, each key is a *stem* followed by this many bytes. No stem may start
     * with another, and the prefix of a seek must be a whole stem or empty. */
    uint8_t suffix_bytes;
    /* The same, for keys whose stem is a leading field from weir_buf_add_escaped. A timed part
     * cannot have this. */
    bool escaped_stem;
    /* The part was added in a later release. A checkpoint that lacks it is still valid, and the
     * part then starts empty. Such parts come last. */
    bool optional;
} weir_kv_spec;

/* `*value` is null if the key is absent. */
weir_status weir_kv_get(weir_kv *kv, weir_bytes key, weir_bytes *value);

/* Sets the key's value to `head` followed by `tail`, which saves the caller from joining them.
 * Either may be null, and then adds nothing. All three may be bytes that this part has lent.
 * Returns WEIR_TOO_LARGE, and changes nothing, if the entry would not fit a changelog message. */
weir_status weir_kv_put(weir_kv *kv, weir_bytes key, weir_bytes head, weir_bytes tail);
weir_status weir_kv_delete(weir_kv *kv, weir_bytes key);
/* False if a put of these sizes would give WEIR_TOO_LARGE. */
bool weir_kv_fits(const weir_kv *kv, size_t key_size, size_t value_size);

/* Starts to load the key's memory into the processor's cache. Call it about 8 keys ahead of their
 * use, because it takes a few further calls to get from a key's bucket to its entry. */
void weir_kv_prefetch(weir_kv *kv, weir_bytes key);

typedef enum weir_seek { WEIR_AT_OR_AFTER, WEIR_AFTER, WEIR_AT_OR_BEFORE, WEIR_BEFORE } weir_seek;

typedef struct weir_entry {
    weir_bytes key; /* null if there is none */
    weir_bytes value;
} weir_entry;

/* Finds the entry nearest to `key` in the direction `way`, among the keys that start with `prefix`.
 * With a null `key`, a forward seek finds the first of those and a backward seek the last.
 *
 * There are no iterators. To scan, pass each key that you got to the next seek, which is cheap. You
 * may write between seeks, but copy a key before you delete it and seek on from it (K2). What a
 * seek reads from disk takes memory until the pool is maintained, so a scan of unknown length must
 * stop for that whenever weir_kv_pool_is_pressed. */
weir_status weir_kv_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                         weir_entry *out);

/* Drops every entry of a timed part whose time is below `time_ms`. Readers see that at once, it
 * needs no tombstones, and it is cheap when nothing is due. Later writes below that time are
 * ignored. Expiry is not logged, so the step must derive the time from a clock that is, and call
 * this again after a restore. */
weir_status weir_kv_expire(weir_kv *kv, int64_t time_ms);

/* Memory for a structure that a step keeps beside a part, such as an index of it. It counts against
 * the pool's share, but cannot be evicted. So a pool gives out only a small part of its share this
 * way, and then returns NULL. That is no failure: the step must be able to do without. `size` is at
 * least 8, and the memory must be freed before the state is closed. */
void *weir_kv_alloc(weir_kv *kv, size_t size);
/* Accepts NULL. */
void weir_kv_free(weir_kv *kv, void *memory, size_t size);
#endif
