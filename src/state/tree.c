#include "state/tree.h"

#include <stddef.h>

enum { FANOUT = 32, PREFIX_MAX = 42, MAX_HEIGHT = 32, CACHE_LINE = 64 };
enum { MAX_RUN = 32 << 10, PREFETCH_AHEAD = 8 };

/* No leaf is empty. An inner node has `count` separators, which it owns, and one more child; the
 * keys under children[i + 1] are at least keys[i]. */
struct weir_tree_node {
    uint16_t count;
    uint16_t skip; /* every key starts with this much of `prefix` */
    bool is_leaf;
    uint8_t prefix[PREFIX_MAX];
    weir_tree_node *previous; /* of a leaf */
    weir_tree_node *next;
    uint64_t heads[FANOUT]; /* each key's 8 bytes after `skip`, padded with zeros */
    weir_item *keys[FANOUT];
    weir_tree_node *children[]; /* FANOUT + 1 of them in an inner node */
};
typedef weir_tree_node node;

/* The inner nodes above a leaf, from the root, and the child taken in each. */
typedef struct path {
    node *nodes[MAX_HEIGHT];
    uint32_t taken[MAX_HEIGHT];
    size_t depth;
} path;

/* ---- Within a node ---- */

static inline uint64_t head_of(weir_bytes key, size_t skip) {
    if (key.size >= skip + 8) return (uint64_t)weir_get_i64(key.data + skip);
    if (key.size <= skip) return 0;
    if (key.size >= 8)
        return (uint64_t)weir_get_i64(key.data + key.size - 8) << (8 * (skip + 8 - key.size));
    uint64_t head = 0;
    for (size_t i = skip; i < key.size; i++) head |= (uint64_t)key.data[i] << (56 - 8 * (i - skip));
    return head;
}

static inline size_t shared_size(weir_bytes a, weir_bytes b) {
    size_t most = a.size < b.size ? a.size : b.size;
    size_t size = 0;
    if (most < 8) {
        while (size < most && a.data[size] == b.data[size]) size++;
        return size;
    }
    /* The last word may overlap the one before it. */
    for (;; size = size + 16 <= most ? size + 8 : most - 8) {
        uint64_t differing = (uint64_t)(weir_get_i64(a.data + size) ^ weir_get_i64(b.data + size));
        if (differing) return size + (size_t)__builtin_clzll(differing) / 8;
        if (size + 8 == most) return most;
    }
}

static uint32_t count_heads_below(const node *n, uint64_t head) {
    uint32_t at = 0;
    for (uint32_t left = n->count; left > 1; left -= left / 2)
        at += n->heads[at + left / 2 - 1] < head ? left / 2 : 0;
    return at + (n->heads[at] < head);
}

/* How many of its keys are below `key`, and whether the next equals it. */
static uint32_t rank(const node *n, weir_bytes key, bool *equal) {
    *equal = false;
    if (!n->count) return 0;
    size_t shared = shared_size(key, weir_bytes_of(n->prefix, n->skip));
    if (shared < n->skip)
        return shared == key.size || key.data[shared] < n->prefix[shared] ? 0 : n->count;
    uint64_t head = head_of(key, n->skip);
    if (head < n->heads[0]) return 0;
    if (head > n->heads[n->count - 1]) return n->count;
    uint32_t low = count_heads_below(n, head);
    uint32_t high = low;
    while (high < n->count && n->heads[high] == head) __builtin_prefetch(n->keys[high++]);
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        int order = weir_bytes_compare(weir_item_key(n->keys[middle]), key);
        if (order == 0) {
            *equal = true;
            return middle;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint32_t child_for(const node *n, weir_bytes key) {
    bool equal;
    uint32_t below = rank(n, key, &equal);
    return below + equal;
}

/* Sets the node's prefix to the longest that its keys share, and recomputes the heads unless they
 * are valid and the prefix is unchanged. */
static void lengthen_prefix(node *n, bool heads_are_valid) {
    if (!n->count) return;
    weir_bytes first = weir_item_key(n->keys[0]);
    size_t skip = shared_size(first, weir_item_key(n->keys[n->count - 1]));
    if (skip > PREFIX_MAX) skip = PREFIX_MAX;
    if (heads_are_valid && skip == n->skip) return;
    n->skip = (uint16_t)skip;
    memcpy(n->prefix, first.data, skip);
    for (uint32_t i = 0; i < n->count; i++) n->heads[i] = head_of(weir_item_key(n->keys[i]), skip);
}

/* Shortens the prefix to what `key` shares of it. The bytes given up move into the heads. */
static void shorten_prefix(node *n, weir_bytes key) {
    weir_bytes prefix = weir_bytes_of(n->prefix, n->skip);
    size_t skip = shared_size(key, prefix);
    size_t lost = n->skip - skip;
    if (!lost) return;
    uint64_t top = head_of(prefix, skip);
    for (uint32_t i = 0; i < n->count; i++)
        n->heads[i] = top | (lost < 8 ? n->heads[i] >> (8 * lost) : 0);
    n->skip = (uint16_t)skip;
}

static void put_key(node *n, uint32_t at, weir_item *item) {
    weir_bytes key = weir_item_key(item);
    if (n->count) shorten_prefix(n, key);
    memmove(&n->heads[at + 1], &n->heads[at], (n->count - at) * sizeof(uint64_t));
    memmove(&n->keys[at + 1], &n->keys[at], (n->count - at) * sizeof(weir_item *));
    n->heads[at] = head_of(key, n->skip);
    n->keys[at] = item;
    if (++n->count == 1) lengthen_prefix(n, false);
}

static void cut_keys(node *n, uint32_t at, uint32_t count) {
    size_t after = n->count - at - count;
    memmove(&n->heads[at], &n->heads[at + count], after * sizeof(uint64_t));
    memmove(&n->keys[at], &n->keys[at + count], after * sizeof(weir_item *));
    n->count = (uint16_t)(n->count - count);
}

static size_t node_size(bool is_leaf) {
    return sizeof(node) + (is_leaf ? 0 : (FANOUT + 1) * sizeof(node *));
}

static node *new_node(weir_allocator *allocator, bool is_leaf) {
    node *n = weir_allocator_alloc(allocator, node_size(is_leaf));
    if (!n) return NULL;
    memset(n, 0, offsetof(node, heads));
    n->is_leaf = is_leaf;
    return n;
}

static void free_node(weir_tree *tree, weir_allocator *allocator, node *n) {
    if (n->previous) n->previous->next = n->next;
    if (n->next) n->next->previous = n->previous;
    if (tree->finger.leaf == n) tree->finger.leaf = NULL;
    if (tree->filled == n) tree->filled = NULL;
    weir_allocator_free(allocator, n, node_size(n->is_leaf));
}

/* ---- Finding ---- */

/* Whether the key certainly belongs in this leaf. For a key that falls between this leaf and a
 * neighbour, only the separators above them can tell. */
static bool belongs_in(node *leaf, weir_bytes key, weir_leaf_slot *slot, bool *equal) {
    if (!leaf) return false;
    *slot = (weir_leaf_slot){leaf, rank(leaf, key, equal)};
    return *equal ||
           ((slot->index || !leaf->previous) && (slot->index < leaf->count || !leaf->next));
}

static node *descend(node *n, weir_bytes key) {
    while (!n->is_leaf) {
        n = n->children[child_for(n, key)];
        for (size_t at = 0; at < sizeof *n; at += CACHE_LINE) __builtin_prefetch((char *)n + at);
    }
    return n;
}

weir_item *weir_tree_find(const weir_tree *tree, weir_bytes key, weir_leaf_slot *slot) {
    *slot = (weir_leaf_slot){NULL, 0};
    if (!tree->root) return NULL;
    bool equal;
    if (!belongs_in(tree->finger.leaf, key, slot, &equal) &&
        !belongs_in(tree->filled, key, slot, &equal))
        (void)belongs_in(descend(tree->root, key), key, slot, &equal);
    return equal ? slot->leaf->keys[slot->index] : NULL;
}

void weir_tree_prefetch(const weir_tree *tree, weir_bytes key) {
    if (tree->root) (void)descend(tree->root, key);
}

static weir_leaf_slot end_of(const weir_tree *tree, bool first) {
    node *n = tree->root;
    while (!n->is_leaf) n = n->children[first ? 0 : n->count];
    return (weir_leaf_slot){n, first ? 0 : n->count};
}

/* Like weir_tree_find, but needs no search if `key` is the one that the last seek returned. */
static bool find_near(const weir_tree *tree, weir_bytes key, weir_leaf_slot *slot) {
    *slot = tree->finger;
    if (slot->leaf && slot->index < slot->leaf->count) {
        const weir_item *item = slot->leaf->keys[slot->index];
        if (item->bytes == key.data && weir_item_key(item).size == key.size) return true;
    }
    return weir_tree_find(tree, key, slot) != NULL;
}

weir_item *weir_tree_seek(weir_tree *tree, weir_seek way, weir_bytes key) {
    if (!tree->root) return NULL;
    bool forward = weir_seek_is_forward(way);
    weir_leaf_slot gap;
    if (!key.data)
        gap = end_of(tree, forward);
    else if (find_near(tree, key, &gap) && (way == WEIR_AFTER || way == WEIR_AT_OR_BEFORE))
        gap.index++;

    if (forward) {
        if (gap.index == gap.leaf->count) gap = (weir_leaf_slot){gap.leaf->next, 0};
        if (!gap.leaf) return NULL;
        if (gap.index + 2 < gap.leaf->count) __builtin_prefetch(gap.leaf->keys[gap.index + 2]);
    } else {
        if (!gap.index) {
            gap.leaf = gap.leaf->previous;
            if (!gap.leaf) return NULL;
            gap.index = gap.leaf->count;
        }
        gap.index--;
    }
    tree->finger = gap;
    return gap.leaf->keys[gap.index];
}

void weir_tree_replace(weir_leaf_slot slot, weir_item *item) {
    slot.leaf->keys[slot.index] = item;
}

/* ---- Inserting ---- */

/* The shortest key above `below` and at most `above`. */
static weir_item *new_separator(weir_allocator *allocator, weir_bytes below, weir_bytes above) {
    above.size = shared_size(below, above) + 1;
    weir_item *separator = weir_allocator_alloc(allocator, sizeof *separator + above.size);
    if (!separator) return NULL;
    memset(separator, 0, sizeof *separator);
    weir_item_set_key(separator, above);
    return separator;
}

static void move_tail(node *left, node *right, uint32_t from) {
    right->count = (uint16_t)(left->count - from);
    right->skip = left->skip;
    memcpy(right->prefix, left->prefix, left->skip);
    memcpy(right->heads, &left->heads[from], right->count * sizeof(uint64_t));
    memcpy(right->keys, &left->keys[from], right->count * sizeof(weir_item *));
    left->count = (uint16_t)from;
}

/* Both return the separator, or NULL with nothing changed. */
static weir_item *split_leaf(weir_allocator *allocator, node *left, node *right,
                             weir_bytes coming) {
    /* Keys that arrive in order leave nearly full leaves behind them. */
    bool appending =
        !left->next && weir_bytes_compare(coming, weir_item_key(left->keys[FANOUT - 1])) > 0;
    uint32_t from = appending ? FANOUT - 2 : FANOUT / 2;
    weir_item *separator = new_separator(allocator, weir_item_key(left->keys[from - 1]),
                                         weir_item_key(left->keys[from]));
    if (!separator) return NULL;
    move_tail(left, right, from);
    right->previous = left;
    right->next = left->next;
    if (left->next) left->next->previous = right;
    left->next = right;
    return separator;
}

static weir_item *split_inner(node *left, node *right) {
    uint32_t from = FANOUT / 2 + 1;
    move_tail(left, right, from);
    memcpy(right->children, &left->children[from], (right->count + 1U) * sizeof(node *));
    return left->keys[--left->count];
}

static bool split_child(weir_tree *tree, weir_allocator *allocator, node *parent, uint32_t at,
                        weir_bytes coming) {
    node *left = parent->children[at];
    node *right = new_node(allocator, left->is_leaf);
    if (!right) return false;
    weir_item *separator =
        left->is_leaf ? split_leaf(allocator, left, right, coming) : split_inner(left, right);
    if (!separator) {
        free_node(tree, allocator, right);
        return false;
    }
    lengthen_prefix(left, true);
    lengthen_prefix(right, true);
    memmove(&parent->children[at + 2], &parent->children[at + 1],
            (parent->count - at) * sizeof(node *));
    parent->children[at + 1] = right;
    put_key(parent, at, separator);
    return true;
}

/* Splits every full node on the way to `key`. */
static bool make_room(weir_tree *tree, weir_allocator *allocator, weir_bytes key) {
    if (!tree->root || tree->root->count == FANOUT) {
        node *root = new_node(allocator, !tree->root);
        if (!root) return false;
        if (tree->root) root->children[0] = tree->root;
        tree->root = root;
    }
    for (node *n = tree->root; !n->is_leaf; n = n->children[child_for(n, key)]) {
        uint32_t at = child_for(n, key);
        if (n->children[at]->count == FANOUT && !split_child(tree, allocator, n, at, key))
            return false;
    }
    return true;
}

weir_status weir_tree_insert(weir_tree *tree, weir_allocator *allocator, weir_leaf_slot slot,
                             weir_item *item) {
    while (WEIR_RARE(!slot.leaf || slot.leaf->count == FANOUT)) {
        if (!make_room(tree, allocator, weir_item_key(item))) return WEIR_NO_MEMORY;
        (void)weir_tree_find(tree, weir_item_key(item), &slot);
    }
    put_key(slot.leaf, slot.index, item);
    tree->filled = slot.leaf;
    return WEIR_OK;
}

weir_status weir_tree_add(weir_tree *tree, weir_allocator *allocator, weir_item *item) {
    weir_leaf_slot slot;
    (void)weir_tree_find(tree, weir_item_key(item), &slot);
    return weir_tree_insert(tree, allocator, slot, item);
}

/* ---- Adding a table ---- */

/* A key that follows the one before it goes into the same leaf, without a search from the root. So
 * a table's items are gathered in runs, and each run is first put in order by its heads. That order
 * is only a help, so ties may stay as they are, and without memory for a run it is left out. */
typedef struct run_item {
    uint64_t head;
    weir_item *item;
} run_item;

typedef struct table_run {
    weir_tree *tree;
    weir_allocator *allocator;
    weir_status status;
    run_item *items; /* `capacity` of them, and as many again for the sort; or NULL */
    size_t count, capacity;
} table_run;

/* A radix sort, which passes over the bytes that all heads share. Returns the array that holds the
 * result. */
static const run_item *sort_by_heads(run_item *from, run_item *to, size_t count) {
    uint64_t differing = 0;
    for (size_t i = 0; i < count; i++) differing |= from[i].head ^ from[0].head;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift)) continue;
        uint32_t starts[UINT8_MAX + 2] = {0};
        for (size_t i = 0; i < count; i++) starts[(uint8_t)(from[i].head >> shift) + 1]++;
        for (size_t digit = 0; digit < UINT8_MAX; digit++) starts[digit + 1] += starts[digit];
        for (size_t i = 0; i < count; i++) to[starts[(uint8_t)(from[i].head >> shift)]++] = from[i];
        run_item *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

static void add_run(table_run *run) {
    size_t count = run->count;
    run->count = 0;
    if (!count) return;
    weir_bytes shared = weir_item_key(run->items[0].item);
    for (size_t i = 1; i < count; i++)
        shared.size = shared_size(shared, weir_item_key(run->items[i].item));
    for (size_t i = 0; i < count; i++)
        run->items[i].head = head_of(weir_item_key(run->items[i].item), shared.size);
    const run_item *sorted = sort_by_heads(run->items, run->items + run->capacity, count);
    for (size_t i = 0; i < count && run->status == WEIR_OK; i++) {
        if (count - i > PREFETCH_AHEAD) __builtin_prefetch(sorted[i + PREFETCH_AHEAD].item);
        run->status = weir_tree_add(run->tree, run->allocator, sorted[i].item);
    }
}

static void gather(void *user, weir_item *item) {
    table_run *run = user;
    if (run->status != WEIR_OK || weir_item_is(item, WEIR_ITEM_TOMBSTONE)) return;
    if (!run->items) {
        run->status = weir_tree_add(run->tree, run->allocator, item);
        return;
    }
    run->items[run->count++].item = item;
    if (run->count == run->capacity) add_run(run);
}

weir_status weir_tree_add_table(weir_tree *tree, weir_allocator *allocator,
                                const weir_hash_table *table) {
    table_run run = {.tree = tree, .allocator = allocator, .capacity = MAX_RUN};
    /* A run fits in the room that a pool keeps above its limit, and few sizes mean few spares. */
    while (run.capacity > FANOUT &&
           (run.capacity / 2 >= table->count ||
            2 * run.capacity * sizeof(run_item) > allocator->limit_bytes / 64))
        run.capacity /= 2;
    size_t bytes = 2 * run.capacity * sizeof(run_item);
    if (run.capacity > FANOUT) run.items = weir_allocator_alloc(allocator, bytes);
    weir_hash_table_visit(table, gather, &run);
    add_run(&run);
    weir_allocator_free(allocator, run.items, bytes);
    return run.status;
}

/* ---- Removing ---- */

/* A null key leads to the first leaf. */
static node *trace(const weir_tree *tree, weir_bytes key, path *above) {
    node *n = tree->root;
    for (above->depth = 0; !n->is_leaf; above->depth++) {
        uint32_t at = key.data ? child_for(n, key) : 0;
        above->nodes[above->depth] = n;
        above->taken[above->depth] = at;
        n = n->children[at];
    }
    return n;
}

/* Frees the node that the path leads to, and each ancestor that is left without a child. */
static void prune(weir_tree *tree, weir_allocator *allocator, path *above, node *n) {
    free_node(tree, allocator, n);
    while (above->depth && !above->nodes[above->depth - 1]->count)
        free_node(tree, allocator, above->nodes[--above->depth]);
    if (!above->depth) {
        tree->root = NULL;
        return;
    }
    node *parent = above->nodes[above->depth - 1];
    uint32_t at = above->taken[above->depth - 1];
    uint32_t separator = at ? at - 1 : 0;
    memmove(&parent->children[at], &parent->children[at + 1],
            (parent->count - at) * sizeof(node *));
    weir_allocator_free(allocator, parent->keys[separator],
                        weir_item_size(parent->keys[separator]));
    cut_keys(parent, separator, 1);
    while (!tree->root->is_leaf && !tree->root->count) {
        node *root = tree->root;
        tree->root = root->children[0];
        free_node(tree, allocator, root);
    }
}

static bool fit_together(const node *left, const node *right) {
    return left && right && left->count + right->count <= FANOUT * 3 / 4;
}

/* Joins the leaf that the path leads to with a sibling, if both are small. */
static void merge(weir_tree *tree, weir_allocator *allocator, path *above, node *leaf) {
    if (!above->depth) return;
    uint32_t *taken = &above->taken[above->depth - 1];
    node *right = leaf;
    if (!*taken || !fit_together(leaf->previous, leaf)) {
        if (*taken == above->nodes[above->depth - 1]->count) return;
        if (!fit_together(leaf, leaf->next)) return;
        right = leaf->next;
        ++*taken;
    }
    node *left = right->previous;
    memcpy(&left->keys[left->count], right->keys, right->count * sizeof(weir_item *));
    left->count = (uint16_t)(left->count + right->count);
    lengthen_prefix(left, false);
    prune(tree, allocator, above, right);
}

void weir_tree_remove(weir_tree *tree, weir_allocator *allocator, weir_leaf_slot slot) {
    node *leaf = slot.leaf;
    weir_bytes key = weir_item_key(leaf->keys[slot.index]);
    cut_keys(leaf, slot.index, 1);
    if (leaf->count >= FANOUT / 4) return;
    if (leaf->count && !fit_together(leaf->previous, leaf) && !fit_together(leaf, leaf->next))
        return;
    path above;
    (void)trace(tree, key, &above);
    if (leaf->count)
        merge(tree, allocator, &above, leaf);
    else
        prune(tree, allocator, &above, leaf);
}

void weir_tree_drop_below(weir_tree *tree, weir_allocator *allocator, weir_bytes key,
                          weir_item_fn removed, void *user) {
    while (tree->root) {
        path above;
        node *leaf = trace(tree, WEIR_NULL, &above);
        bool equal;
        uint32_t count = key.data ? rank(leaf, key, &equal) : leaf->count;
        for (uint32_t i = 0; removed && i < count; i++) __builtin_prefetch(leaf->keys[i]);
        for (uint32_t i = 0; removed && i < count; i++) removed(user, leaf->keys[i]);
        if (count < leaf->count) {
            if (count) cut_keys(leaf, 0, count);
            return;
        }
        prune(tree, allocator, &above, leaf);
    }
}
