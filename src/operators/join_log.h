/* The join log holds one side's records in memory, in the order in which they came. It appends them
 * to *chunks* of a fixed size, and drops a chunk whole once all of its records have expired.
 *
 * A hash table finds them by key. Each bucket has the address of its newest entry, and each entry
 * that of the one before it, which makes a *chain*. Addresses rise as entries are appended. So one
 * below the first chunk simply ends a chain, and expiry touches neither the table nor the entries.
 *   G1. All of its memory comes from weir_kv_alloc, and so counts against the budget. It declines
 *       a record for which there is none.
 *   G2. A chain has at most WEIR_JOIN_MAX_CHAIN entries, so a search takes bounded time, however
 *       hot its key is. The log declines a record that would make one longer.
 *   G3. An entry never moves, and stays valid until the log expires a time after its timestamp. */
#ifndef WEIR_OPERATORS_JOIN_LOG_H
#define WEIR_OPERATORS_JOIN_LOG_H
#include "operators/join_record.h"
#include "state/kv.h"

enum {
    WEIR_JOIN_MAX_CHAIN = 255,
    WEIR_JOIN_MAX_ENTRY_BYTES = 4000 /* of key and packed record; it declines larger ones */
};

typedef struct weir_join_bucket {
    uint32_t newest; /* an address; if that has expired, the other fields mean nothing */
    uint16_t filter; /* a Bloom filter of the chain's keys, which spares most searches the walk */
    uint8_t length;  /* at least that of the chain */
    bool is_full;    /* it takes no more entries until all of them have expired */
} weir_join_bucket;

/* It is empty if all but `owner` is zero. */
typedef struct weir_join_log {
    weir_kv *owner; /* the part that its memory is charged to */
    struct weir_join_chunk *chunks;
    uint32_t chunk_count;
    uint32_t chunk_capacity;
    uint32_t first_address; /* that of the first chunk; never 0 while there is one */
    uint32_t entry_count;
    weir_join_bucket *buckets;
    uint32_t bucket_count; /* a power of two */
} weir_join_log;

/* Frees its memory and leaves it empty. */
void weir_join_log_release(weir_join_log *log);

/* Starts to load the key's bucket into the processor's cache. */
static inline void weir_join_log_prefetch(const weir_join_log *log, weir_join_key key) {
    if (log->buckets) __builtin_prefetch(&log->buckets[key.hash & (log->bucket_count - 1)]);
}

/* Copies a record into the log. Returns NULL if the log declines it. */
weir_join_entry *weir_join_log_add(weir_join_log *log, weir_join_key key, weir_join_place place,
                                   weir_bytes packed);

/* Puts the entries that the search asks for into `found`, in order, and returns their count. */
size_t weir_join_log_search(const weir_join_log *log, const weir_join_search *search,
                            weir_join_entry *found[WEIR_JOIN_MAX_CHAIN]);
/* NULL if it has no such entry. */
weir_join_entry *weir_join_log_find(const weir_join_log *log, weir_join_key key,
                                    weir_join_place place);

/* Drops chunks that have only earlier timestamps. Searches may still find some such entries. */
void weir_join_log_expire(weir_join_log *log, int64_t time_ms);
#endif
