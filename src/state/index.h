/* Finds a part's items in memory, by key or in order. It hides from kv.c which structure a part
 * uses. A *segment* is a hash table with a B+ tree beside it. A timed hash part has one segment for
 * each time, so that a window expires by dropping a whole table. Any other part has just one.
 *   I1. An ordered part keeps its entries in the tree. A hash part keeps them in tables. It builds
 *       a segment's tree when a seek needs it, and drops the tree again once seeks have stopped.
 *   I2. Tombstones are only ever in tables, also in an ordered part, so a seek never has to skip
 *       over them. */
#ifndef WEIR_STATE_INDEX_H
#define WEIR_STATE_INDEX_H
#include "state/tree.h"

enum { WEIR_TIME_BYTES = 8, WEIR_PREFETCH_LAG = 4 };

typedef struct weir_segment {
    weir_hash_table table;
    weir_tree tree;
    size_t added_since_seek; /* entries, not tombstones */
    bool sorted;             /* the tree has every entry */
} weir_segment;

typedef struct weir_index {
    weir_allocator *allocator;
    size_t *unsorted; /* counts the items that a seek could add to a tree, across a pool */
    bool ordered;
    bool segmented;
    weir_segment whole;      /* unless segmented */
    weir_tree segments;      /* holds a label for each segment: an item with its time as key */
    weir_segment *recent[2]; /* the latest first; NULL for none */
    uint64_t last_tombstone; /* in an ordered part, no tombstone's first 8 bytes exceed it */
    struct weir_prefetched {
        const weir_segment *segment; /* or NULL */
        uint32_t hash;
    } prefetched[WEIR_PREFETCH_LAG]; /* the latest, in a ring */
    uint32_t prefetch_count;
} weir_index;

/* What a lookup found, valid until the index next changes. */
typedef struct weir_lookup {
    weir_item *item; /* an entry, a tombstone or NULL */
    weir_segment *segment;
    weir_bucket *bucket;
    weir_leaf_slot slot; /* in an ordered part */
    uint32_t hash;       /* in a hash part */
} weir_lookup;

void weir_index_init(weir_index *index, const weir_kv_spec *spec, weir_allocator *allocator,
                     size_t *unsorted);

/* The key of a timed part must hold a time. */
void weir_index_find(weir_index *index, weir_bytes key, weir_lookup *lookup);
bool weir_index_has_tombstone(weir_index *index, weir_bytes key);
/* Looks up an item that is known to be in the index. */
void weir_index_locate(weir_index *index, const weir_item *item, weir_lookup *lookup);
void weir_index_prefetch(weir_index *index, weir_bytes key);

/* Adds an entry or a tombstone, where `lookup` found nothing. */
weir_status weir_index_add(weir_index *index, const weir_lookup *lookup, weir_item *item);
/* Puts `item`, which has the same key, in place of the item that `lookup` found. */
void weir_index_replace(weir_index *index, const weir_lookup *lookup, weir_item *item);
/* Turns the entry that `lookup` found into a tombstone, or the tombstone into an entry. */
weir_status weir_index_toggle_tombstone(weir_index *index, const weir_lookup *lookup);
void weir_index_remove(weir_index *index, const weir_lookup *lookup);

/* Like weir_tree_seek. `prefix` only saves it from sorting segments that cannot match, so the
 * caller must check that the result has the prefix. */
weir_status weir_index_seek(weir_index *index, weir_seek way, weir_bytes key, weir_bytes prefix,
                            weir_item **found);

/* Removes the entries below `time`, and passes each to `removed`, which frees it or is NULL. An
 * ordered part keeps its tombstones. If `time` is null, it removes everything. */
void weir_index_drop_below(weir_index *index, weir_bytes time, weir_item_fn removed, void *user);
#endif
