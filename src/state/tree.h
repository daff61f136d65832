/* Items in key order: a B+ tree. A node keeps the prefix that its keys share and the next 8 bytes
 * of each, so a search seldom reads an item. A zeroed tree is empty. Removal never allocates. */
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
    /* Only hints. They make a scan, and both ends of a queue, cost no descent. */
    weir_leaf_slot finger;  /* where the last seek ended */
    weir_tree_node *filled; /* the leaf of the last insert */
} weir_tree;

static inline bool weir_seek_is_forward(weir_seek way) {
    return way == WEIR_AT_OR_AFTER || way == WEIR_AFTER;
}

/* The item with that key, or NULL. `spot` is where it is or belongs, until the tree changes. */
weir_item *weir_tree_find(const weir_tree *tree, weir_bytes key, weir_leaf_slot *slot);
void weir_tree_prefetch(const weir_tree *tree, weir_bytes key);
weir_status weir_tree_insert(weir_tree *tree, weir_allocator *allocator, weir_leaf_slot slot,
                             weir_item *item);
/* Finds the spot and inserts. Its key must be absent. */
weir_status weir_tree_add(weir_tree *tree, weir_allocator *allocator, weir_item *item);
/* The item must have the key of the one it replaces. */
void weir_tree_replace(weir_leaf_slot slot, weir_item *item);
void weir_tree_remove(weir_tree *tree, weir_allocator *allocator, weir_leaf_slot slot);

/* A null key starts at the end that `way` leads away from. */
weir_item *weir_tree_seek(weir_tree *tree, weir_seek way, weir_bytes key);

/* Removes the items below `key`, or all if it is null. `removed`, if not NULL, may free each. */
void weir_tree_drop_below(weir_tree *tree, weir_allocator *allocator, weir_bytes key,
                          weir_item_fn removed, void *user);
#endif
