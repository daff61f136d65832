/* A hash table of items, by linear probing. It is cut into shards that grow and shrink apart, so
 * that resizing never needs much memory at once. A zeroed table is empty. */
#ifndef WEIR_STATE_CELLS_H
#define WEIR_STATE_CELLS_H
#include "base/hash.h"
#include "state/item.h"
#include "state/stock.h"

typedef struct __attribute__((packed, aligned(4))) weir_cell {
    weir_item *item; /* NULL if vacant */
    uint32_t hash;
} weir_cell;

typedef struct weir_shard {
    weir_cell *cells;
    uint32_t capacity; /* 0 or a power of two */
    uint32_t count;
} weir_shard;

typedef struct weir_cells {
    weir_shard *shards; /* chosen by the top `bits` of the hash; NULL until the first item */
    weir_shard first;   /* while it is the only one; so a table with items does not move */
    size_t count;
    unsigned bits;
} weir_cells;

static inline uint32_t weir_key_hash(weir_bytes key) {
    return (uint32_t)weir_hash(key, 0);
}

static inline weir_shard *weir_shard_of(const weir_cells *table, uint32_t hash) {
    return &table->shards[(uint64_t)hash >> (32 - table->bits)];
}

/* NULL if the key is absent. Valid until the next add or remove. */
static inline weir_cell *weir_cells_find(const weir_cells *table, weir_bytes key, uint32_t hash) {
    if (!table->count) return NULL;
    const weir_shard *shard = weir_shard_of(table, hash);
    if (!shard->count) return NULL;
    for (uint32_t at = hash;; at++) {
        weir_cell *cell = &shard->cells[at & (shard->capacity - 1)];
        if (!cell->item) return NULL;
        if (cell->hash == hash && weir_item_has_key(cell->item, key)) return cell;
    }
}

/* The table is not empty. */
static inline void weir_cells_prefetch_item(const weir_cells *table, uint32_t hash) {
    const weir_shard *shard = weir_shard_of(table, hash);
    for (uint32_t at = hash; shard->count; at++) {
        const weir_cell *cell = &shard->cells[at & (shard->capacity - 1)];
        if (!cell->item) return;
        if (cell->hash != hash) continue;
        __builtin_prefetch(cell->item);
        __builtin_prefetch((const char *)cell->item + 48);
        return;
    }
}

/* Its key must be absent. */
weir_status weir_cells_add(weir_cells *table, weir_stock *stock, weir_item *item, uint32_t hash);
void weir_cells_remove(weir_cells *table, weir_stock *stock, weir_cell *cell);

typedef void (*weir_item_fn)(void *user, weir_item *item);
/* `visit` may free the item, but not change the table. */
void weir_cells_visit(const weir_cells *table, weir_item_fn visit, void *user);
/* Empties it. The items stay. */
void weir_cells_release(weir_cells *table, weir_stock *stock);
#endif
