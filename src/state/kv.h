/* A part of a task's state: a map from bytes to bytes, in a hot tier over the disk. One thread
 * uses it at a time, so nothing locks.
 *   K1. Keys and values are never null, and may be empty. Order is by unsigned bytes.
 *   K2. Lent bytes stay valid until that key is written or expired, or the pool is maintained.
 *       Reads never evict, so a step may forward a lent value to steps that read this part.
 *   K3. A failure other than WEIR_TOO_LARGE is fatal to the task; weir_kv_pool_error explains it.
 */
#ifndef WEIR_STATE_KV_H
#define WEIR_STATE_KV_H
#include "base/bytes.h"

typedef struct weir_kv weir_kv;

typedef struct weir_kv_spec {
    /* Seeks are on the per-record path. Otherwise it is a hash table, which sorts keys when a
     * seek needs them: all, for a query; in a timed part, only those of the time sought. */
    bool ordered;
    /* Every key starts with a time: 8 big-endian bytes, not negative. See weir_kv_expire. */
    bool timed;
    /* Not logged, and empty after a restart. It still spills. */
    bool scratch;
    /* If not 0, each key is a stem and this many bytes more. No stem starts with another, and a
     * seek's prefix is a whole stem or empty. A seek for an absent stem then spares the disk. */
    uint8_t suffix_bytes;
    /* The same, where the stem is the escaped bytes that each key starts with. Not if timed. */
    bool escaped_stem;
    /* State that was stored without this part is whole, and has it empty. Such parts come last. */
    bool optional;
} weir_kv_spec;

/* `*value` is null if the key is absent. */
weir_status weir_kv_get(weir_kv *kv, weir_bytes key, weir_bytes *value);

/* Stores `head` followed by `tail`; either may be null for nothing. Key and value may be lent by
 * this part. WEIR_TOO_LARGE, with nothing changed, if the changelog could not take the entry. */
weir_status weir_kv_put(weir_kv *kv, weir_bytes key, weir_bytes head, weir_bytes tail);
weir_status weir_kv_delete(weir_kv *kv, weir_bytes key);
/* False if a put of these sizes would give WEIR_TOO_LARGE. */
bool weir_kv_fits(const weir_kv *kv, size_t key_size, size_t value_size);

/* Tells the processor that `key` is about to be used. It works best about 8 keys ahead, since
 * later calls fetch the entries of earlier ones. */
void weir_kv_prefetch(weir_kv *kv, weir_bytes key);

typedef enum weir_seek { WEIR_AT_OR_AFTER, WEIR_AFTER, WEIR_AT_OR_BEFORE, WEIR_BEFORE } weir_seek;

typedef struct weir_entry {
    weir_bytes key; /* null if there is none */
    weir_bytes value;
} weir_entry;

/* Finds the nearest entry from `key` in that direction, among keys that start with `prefix`. A
 * null `key` starts at that end of the prefix. There is no cursor to invalidate: a scan passes
 * each key it got to the next seek, which is cheap, and may write in between. To delete and go on,
 * it copies the key first (K2). What it reads from disk takes memory until the pool is maintained,
 * so a scan without a bound stops for that whenever the pool is pressed. */
weir_status weir_kv_seek(weir_kv *kv, weir_seek way, weir_bytes key, weir_bytes prefix,
                         weir_entry *out);

/* Drops every entry of a timed part whose time is below `time_ms`, at once for readers, and
 * without tombstones. It is cheap when nothing is due. It is not logged: the owner derives the
 * time from a clock that is, and calls this again when it opens. It writes nothing below it. */
weir_status weir_kv_expire(weir_kv *kv, int64_t time_ms);
#endif
