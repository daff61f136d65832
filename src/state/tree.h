/* A B+ tree of items, in key order. Following a pointer to an item usually misses the processor's
 * cache, so a node keeps the prefix that its keys share and the next 8 bytes of each key, and a
 * search seldom has to read an item. A zeroed tree is empty. Removing never allocates, and so
 * cannot fail. */
#ifndef WEIR_STATE_TREE_H
#define WEIR_STATE_TREE_H
#include "state/hash_table.h"
#include "state/kv.h"

typedef struct weir_tree_node weir_tree_node;

typedef struct weir_leaf_slot {
    weir_tree_node *leaf;
    uint32_t index;
} weir_leaf_slot;

typedef struct weir_tree {
    weir_tree_node *root;
    /* A search tries these two leaves before it descends from the root. That makes it cheap to
     * scan, and to work at both ends of a queue. */
    weir_leaf_slot finger;  /* where the last seek ended */
    weir_tree_node *filled; /* the leaf of the last insert */
} weir_tree;

static inline bool weir_seek_is_forward(weir_seek way) {
    return way == WEIR_AT_OR_AFTER || way == WEIR_AFTER;
}

/* Returns the item with that key, or NULL. Sets `slot` to where the key is or belongs, which stays
 * valid until the tree changes. */
weir_item *weir_tree_find(const weir_tree *tree, weir_bytes key, weir_leaf_slot *slot);
void weir_tree_prefetch(const weir_tree *tree, weir_bytes key);
weir_status weir_tree_insert(weir_tree *tree, weir_allocator *allocator, weir_leaf_slot slot,
                             weir_item *item);
/* Like weir_tree_find followed by weir_tree_insert. The item's key must be absent. */
weir_status weir_tree_add(weir_tree *tree, weir_allocator *allocator, weir_item *item);
/* Adds the table's entries, but not its tombstones. Their keys must be absent. */
weir_status weir_tree_add_table(weir_tree *tree, weir_allocator *allocator,
                                const weir_hash_table *table);
/* The item must have the key of the one it replaces. */
void weir_tree_replace(weir_leaf_slot slot, weir_item *item);
void weir_tree_remove(weir_tree *tree, weir_allocator *allocator, weir_leaf_slot slot);

/* Returns the item nearest to `key` in that direction, or NULL. With a null key, a forward seek
 * finds the first item and a backward seek the last. */
weir_item *weir_tree_seek(weir_tree *tree, weir_seek way, weir_bytes key);

/* Removes the items below `key`, or all if it is null. `removed`, if not NULL, may free each. */
void weir_tree_drop_below(weir_tree *tree, weir_allocator *allocator, weir_bytes key,
                          weir_item_fn removed, void *user);
#endif
