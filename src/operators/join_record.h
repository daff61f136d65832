/* What the files of a join buffer have in common: how a stored record is named and lent. Start at
 * join_buffer.h. */
#ifndef WEIR_OPERATORS_JOIN_RECORD_H
#define WEIR_OPERATORS_JOIN_RECORD_H
#include "base/hash.h"

typedef struct weir_join_key {
    weir_bytes bytes; /* escaped */
    uint32_t hash;
} weir_join_key;

static inline weir_join_key weir_join_key_of(weir_bytes escaped) {
    return (weir_join_key){escaped, (uint32_t)weir_hash(escaped, 0)};
}

/* Where a record stands among those of its key. Numbers rise as records come. */
typedef struct weir_join_place {
    int64_t timestamp_ms;
    int64_t number;
} weir_join_place;

static inline bool weir_join_place_is_before(weir_join_place a, weir_join_place b) {
    return a.timestamp_ms != b.timestamp_ms ? a.timestamp_ms < b.timestamp_ms : a.number < b.number;
}

/* Waiting records close in order of timestamp, then key, then number. */
static inline bool weir_join_closes_before(weir_join_place a, weir_bytes a_key, weir_join_place b,
                                           weir_bytes b_key) {
    if (a.timestamp_ms != b.timestamp_ms) return a.timestamp_ms < b.timestamp_ms;
    int order = weir_bytes_compare(a_key, b_key);
    return order ? order < 0 : a.number < b.number;
}

/* A record as it lies in the log. */
typedef struct weir_join_entry {
    weir_join_place place;
    /* join_queue.c */
    struct weir_join_entry *next;
    struct weir_join_entry *child;
    /* join_log.c */
    uint32_t older; /* the address of the entry before it in its chain */
    uint32_t hash;
    uint16_t key_size;
    uint16_t packed_size;
    /* join_queue.c */
    bool is_waiting;
    bool is_queued;
    /* join_journal.c: the page that has it, or -1 if it was restored, and its offset there */
    uint16_t page_at;
    int64_t page_number;
    uint8_t bytes[]; /* the key, and then the packed record */
} weir_join_entry;

static inline weir_bytes weir_join_entry_key(const weir_join_entry *entry) {
    return weir_bytes_of(entry->bytes, entry->key_size);
}

static inline weir_bytes weir_join_entry_packed(const weir_join_entry *entry) {
    return weir_bytes_of(entry->bytes + entry->key_size, entry->packed_size);
}

/* A record that a search has found. */
typedef struct weir_join_partner {
    weir_join_place place;
    weir_bytes packed;
    weir_join_entry *entry; /* NULL if it lies in the overflow */
} weir_join_partner;

/* Any status but WEIR_OK ends the search with that status. */
typedef weir_status (*weir_join_visitor)(void *user, const weir_join_partner *partner);

/* Asks for a key's records from a place to a time, both included, in order of place. */
typedef struct weir_join_search {
    weir_join_key key;
    weir_join_place from;
    int64_t to_ms;
} weir_join_search;
#endif
