/* A hash table of items, with open addressing and linear probing. A bucket holds the hash beside
 * the pointer, so a probe seldom reads an item that does not match. The table is divided into
 * shards that are resized one at a time, because doubling a large table at once could exceed the
 * memory budget. A zeroed table is empty. */
#ifndef WEIR_STATE_HASH_TABLE_H
#define WEIR_STATE_HASH_TABLE_H
#include "base/hash.h"
#include "state/allocator.h"
#include "state/item.h"

typedef struct __attribute__((packed, aligned(4))) weir_bucket {
    weir_item *item; /* NULL if vacant */
    uint32_t hash;
} weir_bucket;

typedef struct weir_shard {
    weir_bucket *buckets;
    uint32_t capacity; /* 0 or a power of two */
    uint32_t count;
} weir_shard;

typedef struct weir_hash_table {
    weir_shard *shards; /* chosen by the top `bits` of the hash; NULL until the first item */
    weir_shard first;   /* the shard while there is only one, so a table in use must not move */
    size_t count;
    unsigned bits;
} weir_hash_table;

static inline uint32_t weir_key_hash(weir_bytes key) {
    return (uint32_t)weir_hash(key, 0);
}

static inline weir_shard *weir_shard_of(const weir_hash_table *table, uint32_t hash) {
    return &table->shards[(uint64_t)hash >> (32 - table->bits)];
}

/* NULL if the key is absent. Valid until the next add or remove. */
static inline weir_bucket *weir_hash_table_find(const weir_hash_table *table, weir_bytes key,
                                                uint32_t hash) {
    if (!table->count) return NULL;
    const weir_shard *shard = weir_shard_of(table, hash);
    if (!shard->count) return NULL;
    for (uint32_t at = hash;; at++) {
        weir_bucket *bucket = &shard->buckets[at & (shard->capacity - 1)];
        if (!bucket->item) return NULL;
        if (bucket->hash == hash && weir_item_has_key(bucket->item, key)) return bucket;
    }
}

/* Prefetches the item with this hash, if there is one. The table must not be empty. */
static inline void weir_hash_table_prefetch_item(const weir_hash_table *table, uint32_t hash) {
    const weir_shard *shard = weir_shard_of(table, hash);
    for (uint32_t at = hash; shard->count; at++) {
        const weir_bucket *bucket = &shard->buckets[at & (shard->capacity - 1)];
        if (!bucket->item) return;
        if (bucket->hash != hash) continue;
        __builtin_prefetch(bucket->item);
        __builtin_prefetch((const char *)bucket->item + 48);
        return;
    }
}

/* Its key must be absent. */
weir_status weir_hash_table_add(weir_hash_table *table, weir_allocator *allocator, weir_item *item,
                                uint32_t hash);
void weir_hash_table_remove(weir_hash_table *table, weir_allocator *allocator, weir_bucket *bucket);

typedef void (*weir_item_fn)(void *user, weir_item *item);
/* `visit` may free the item, but not change the table. */
void weir_hash_table_visit(const weir_hash_table *table, weir_item_fn visit, void *user);
/* Empties the table and frees its memory, but not the items. */
void weir_hash_table_release(weir_hash_table *table, weir_allocator *allocator);
#endif
