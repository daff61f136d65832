/* Finds a part's items in memory.
 *   I1. An ordered part keeps its entries in a tree. A hash part keeps them in a table, one for
 *       each time if it is timed, and adds a tree to a table only while seeks visit it.
 *   I2. Markers are in tables only, so a seek never has to step over them. */
#ifndef WEIR_STATE_INDEX_H
#define WEIR_STATE_INDEX_H
#include "state/tree.h"

enum { WEIR_TIME_BYTES = 8, WEIR_PREFETCH_LAG = 4 };

typedef struct weir_segment {
    weir_hash_table table;
    weir_tree tree;
    size_t added_since_seek; /* entries added since the last seek */
    bool sorted;             /* the tree has every entry */
} weir_segment;

typedef struct weir_index {
    weir_allocator *allocator;
    size_t *unsorted; /* counts the items that a seek could add to a tree, across a pool */
    bool ordered;
    bool segmented;
    weir_segment whole;      /* unless segmented */
    weir_tree segments;      /* of items that each follow a segment, with its time as their key */
    weir_segment *recent[2]; /* the latest first; NULL for none */
    uint64_t last_tombstone; /* in an ordered part, no marker's first 8 bytes are greater */
    struct weir_prefetched {
        const weir_segment *segment; /* or NULL */
        uint32_t hash;
    } prefetched[WEIR_PREFETCH_LAG]; /* the latest, in a ring */
    uint32_t prefetch_count;
} weir_index;

/* What a lookup found, valid until the index next changes. */
typedef struct weir_lookup {
    weir_item *item; /* entry, marker or NULL */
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
void weir_index_locate(weir_index *index, const weir_item *item, weir_lookup *lookup);
void weir_index_prefetch(weir_index *index, weir_bytes key);

/* Adds an entry or a marker where none was found. */
weir_status weir_index_add(weir_index *index, const weir_lookup *lookup, weir_item *item);
/* Puts a copy of the item found in its place. */
void weir_index_replace(weir_index *index, const weir_lookup *lookup, weir_item *item);
/* Turns the entry found into a marker, or the marker into an entry. */
weir_status weir_index_toggle_tombstone(weir_index *index, const weir_lookup *lookup);
void weir_index_remove(weir_index *index, const weir_lookup *lookup);

/* As weir_tree_seek. `prefix` only spares it sorting what cannot match; the caller checks it. */
weir_status weir_index_seek(weir_index *index, weir_seek way, weir_bytes key, weir_bytes prefix,
                            weir_item **found);

/* Removes the entries below a time, though perhaps not the markers; or, for null, everything.
 * `removed` frees each. */
void weir_index_drop_below(weir_index *index, weir_bytes time, weir_item_fn removed, void *user);
#endif
