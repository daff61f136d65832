#include "state/index.h"

#include "base/checks.h"

enum { SEGMENT_BYTES = sizeof(weir_segment) + sizeof(weir_item) + WEIR_TIME_BYTES };

/* ---- Segments ---- */

/* A segment's label lies right behind it, in the same allocation. */
static weir_item *label_of(weir_segment *segment) {
    return (weir_item *)(segment + 1);
}

static weir_segment *segment_of(weir_item *label) {
    return label ? (weir_segment *)label - 1 : NULL;
}

static weir_bytes time_of(weir_bytes key) {
    return weir_bytes_of(key.data, key.size < WEIR_TIME_BYTES ? key.size : WEIR_TIME_BYTES);
}

static bool is_segment_of(weir_segment *segment, weir_bytes key) {
    return segment && key.size >= WEIR_TIME_BYTES &&
           memcmp(label_of(segment)->bytes, key.data, WEIR_TIME_BYTES) == 0;
}

static weir_segment *find_segment(weir_index *index, weir_bytes key) {
    if (!index->segmented) return &index->whole;
    for (size_t i = 0; i < WEIR_COUNT(index->recent); i++)
        if (is_segment_of(index->recent[i], key)) return index->recent[i];
    weir_leaf_slot slot;
    weir_segment *segment = segment_of(weir_tree_find(&index->segments, time_of(key), &slot));
    if (!segment) return NULL;
    index->recent[1] = index->recent[0];
    return index->recent[0] = segment;
}

static weir_segment *add_segment(weir_index *index, weir_bytes key) {
    weir_segment *segment = weir_allocator_alloc(index->allocator, SEGMENT_BYTES);
    if (!segment) return NULL;
    memset(segment, 0, SEGMENT_BYTES);
    weir_item_set_key(label_of(segment), time_of(key));
    if (weir_tree_add(&index->segments, index->allocator, label_of(segment)) == WEIR_OK)
        return segment;
    weir_allocator_free(index->allocator, segment, SEGMENT_BYTES);
    return NULL;
}

static void free_segment(weir_index *index, weir_segment *segment) {
    weir_hash_table_release(&segment->table, index->allocator);
    for (size_t i = 0; i < WEIR_COUNT(index->recent); i++)
        if (index->recent[i] == segment) index->recent[i] = NULL;
    memset(index->prefetched, 0, sizeof index->prefetched);
    weir_allocator_free(index->allocator, segment, SEGMENT_BYTES);
}

static void remove_key(weir_index *index, weir_tree *tree, const weir_item *item) {
    weir_leaf_slot slot;
    if (weir_tree_find(tree, weir_item_key(item), &slot))
        weir_tree_remove(tree, index->allocator, slot);
}

/* ---- The tree beside a table ---- */

static void unsort(weir_index *index, weir_segment *segment) {
    weir_tree_drop_below(&segment->tree, index->allocator, WEIR_NULL, NULL, NULL);
    if (segment->sorted) *index->unsorted += segment->table.count;
    segment->sorted = false;
}

static weir_status sort(weir_index *index, weir_segment *segment) {
    segment->added_since_seek = 0;
    if (segment->sorted) return WEIR_OK;
    weir_status status = weir_tree_add_table(&segment->tree, index->allocator, &segment->table);
    segment->sorted = true;
    *index->unsorted -= segment->table.count;
    if (status != WEIR_OK) unsort(index, segment);
    return status;
}

/* Adds a new entry to the tree too, if there is one. Once that has cost about as much since the
 * last seek as building the tree again would, it drops the tree. */
static void keep_sorted(weir_index *index, weir_segment *segment, weir_item *item) {
    if (!segment->sorted) return;
    if (++segment->added_since_seek > segment->table.count / 2 + 16 ||
        weir_tree_add(&segment->tree, index->allocator, item) != WEIR_OK)
        unsort(index, segment);
}

/* ---- By key ---- */

void weir_index_init(weir_index *index, const weir_kv_spec *spec, weir_allocator *allocator,
                     size_t *unsorted) {
    *index = (weir_index){.allocator = allocator,
                          .ordered = spec->ordered,
                          .segmented = spec->timed && !spec->ordered,
                          .whole.sorted = spec->ordered};
    index->unsorted = unsorted;
}

/* The first 8 bytes of a key, as a number. A queue's new keys come after all of its tombstones, and
 * comparing this with `last_tombstone` shows so without a lookup in the table. */
static uint64_t lead_of(weir_bytes key) {
    uint8_t lead[WEIR_TIME_BYTES] = {0};
    const uint8_t *at = key.size >= sizeof lead ? key.data : memcpy(lead, key.data, key.size);
    return (uint64_t)weir_get_i64(at);
}

void weir_index_find(weir_index *index, weir_bytes key, weir_lookup *lookup) {
    weir_segment *segment = find_segment(index, key);
    *lookup = (weir_lookup){.segment = segment};
    if (index->ordered) {
        lookup->item = weir_tree_find(&index->whole.tree, key, &lookup->slot);
        if (lookup->item || !index->whole.table.count || lead_of(key) > index->last_tombstone)
            return;
    }
    lookup->hash = weir_key_hash(key);
    if (segment) lookup->bucket = weir_hash_table_find(&segment->table, key, lookup->hash);
    if (lookup->bucket) lookup->item = lookup->bucket->item;
}

void weir_index_locate(weir_index *index, const weir_item *item, weir_lookup *lookup) {
    weir_bytes key = weir_item_key(item);
    if (!index->ordered || !weir_item_is(item, WEIR_ITEM_TOMBSTONE)) {
        weir_index_find(index, key, lookup);
        return;
    }
    weir_bucket *bucket = weir_hash_table_find(&index->whole.table, key, weir_key_hash(key));
    *lookup = (weir_lookup){.item = bucket->item, .segment = &index->whole, .bucket = bucket};
}

bool weir_index_has_tombstone(weir_index *index, weir_bytes key) {
    const weir_segment *segment = find_segment(index, key);
    if (!segment || !segment->table.count) return false;
    const weir_bucket *bucket = weir_hash_table_find(&segment->table, key, weir_key_hash(key));
    return bucket && weir_item_is(bucket->item, WEIR_ITEM_TOMBSTONE);
}

/* Prefetches this key's bucket, and the item of a key whose bucket was prefetched a few calls
 * ago. */
void weir_index_prefetch(weir_index *index, weir_bytes key) {
    if (index->ordered) {
        weir_tree_prefetch(&index->whole.tree, key);
        return;
    }
    const weir_segment *segment = find_segment(index, key);
    if (!segment || !segment->table.count) return;
    struct weir_prefetched *old = &index->prefetched[index->prefetch_count++ % WEIR_PREFETCH_LAG];
    if (old->segment && old->segment->table.count)
        weir_hash_table_prefetch_item(&old->segment->table, old->hash);
    uint32_t hash = weir_key_hash(key);
    *old = (struct weir_prefetched){segment, hash};
    const weir_shard *shard = weir_shard_of(&segment->table, hash);
    if (!shard->count) return;
    /* A probe often runs into the next line. */
    __builtin_prefetch(&shard->buckets[hash & (shard->capacity - 1)]);
    __builtin_prefetch(&shard->buckets[(hash + 4) & (shard->capacity - 1)]);
}

static weir_status add_tombstone(weir_index *index, weir_item *item) {
    weir_bytes key = weir_item_key(item);
    if (!index->whole.table.count || lead_of(key) > index->last_tombstone)
        index->last_tombstone = lead_of(key);
    return weir_hash_table_add(&index->whole.table, index->allocator, item, weir_key_hash(key));
}

weir_status weir_index_add(weir_index *index, const weir_lookup *lookup, weir_item *item) {
    bool is_tombstone = weir_item_is(item, WEIR_ITEM_TOMBSTONE);
    if (index->ordered) {
        if (is_tombstone) return add_tombstone(index, item);
        return weir_tree_insert(&index->whole.tree, index->allocator, lookup->slot, item);
    }
    weir_segment *segment = lookup->segment;
    if (!segment) segment = add_segment(index, weir_item_key(item));
    if (!segment) return WEIR_NO_MEMORY;
    WEIR_TRY(weir_hash_table_add(&segment->table, index->allocator, item, lookup->hash));
    if (!segment->sorted) ++*index->unsorted;
    if (!is_tombstone) keep_sorted(index, segment, item);
    return WEIR_OK;
}

void weir_index_replace(weir_index *index, const weir_lookup *lookup, weir_item *item) {
    if (lookup->bucket) lookup->bucket->item = item;
    if (!lookup->segment->sorted || weir_item_is(item, WEIR_ITEM_TOMBSTONE)) return;
    weir_leaf_slot slot = lookup->slot;
    if (index->ordered || weir_tree_find(&lookup->segment->tree, weir_item_key(item), &slot))
        weir_tree_replace(slot, item);
}

static weir_status toggle_ordered(weir_index *index, const weir_lookup *lookup) {
    if (lookup->bucket) {
        WEIR_TRY(
            weir_tree_insert(&index->whole.tree, index->allocator, lookup->slot, lookup->item));
        weir_hash_table_remove(&index->whole.table, index->allocator, lookup->bucket);
    } else {
        WEIR_TRY(add_tombstone(index, lookup->item));
        weir_tree_remove(&index->whole.tree, index->allocator, lookup->slot);
    }
    return WEIR_OK;
}

weir_status weir_index_toggle_tombstone(weir_index *index, const weir_lookup *lookup) {
    if (index->ordered)
        WEIR_TRY(toggle_ordered(index, lookup));
    else if (weir_item_is(lookup->item, WEIR_ITEM_TOMBSTONE))
        keep_sorted(index, lookup->segment, lookup->item);
    else
        remove_key(index, &lookup->segment->tree, lookup->item);
    lookup->item->flags ^= WEIR_ITEM_TOMBSTONE;
    return WEIR_OK;
}

void weir_index_remove(weir_index *index, const weir_lookup *lookup) {
    weir_segment *segment = lookup->segment;
    if (!lookup->bucket) {
        weir_tree_remove(&segment->tree, index->allocator, lookup->slot);
        return;
    }
    weir_hash_table_remove(&segment->table, index->allocator, lookup->bucket);
    if (!segment->sorted)
        --*index->unsorted;
    else if (!weir_item_is(lookup->item, WEIR_ITEM_TOMBSTONE))
        remove_key(index, &segment->tree, lookup->item);
    if (index->segmented && !segment->table.count) {
        remove_key(index, &index->segments, label_of(segment));
        free_segment(index, segment);
    }
}

/* ---- In order ---- */

weir_status weir_index_seek(weir_index *index, weir_seek way, weir_bytes key, weir_bytes prefix,
                            weir_item **found) {
    *found = NULL;
    if (!index->segmented) {
        assert(!index->ordered || index->whole.sorted); /* I1 */
        WEIR_TRY(sort(index, &index->whole));
        *found = weir_tree_seek(&index->whole.tree, way, key);
        return WEIR_OK;
    }
    bool forward = weir_seek_is_forward(way);
    weir_seek first = forward ? WEIR_AT_OR_AFTER : WEIR_AT_OR_BEFORE;
    /* Every key of a segment sorts at or after the bare time, so that segment cannot match. */
    if (way == WEIR_BEFORE && key.size <= WEIR_TIME_BYTES) first = WEIR_BEFORE;
    weir_item *label = weir_tree_seek(&index->segments, first, time_of(key));
    while (label && weir_bytes_starts_with(weir_item_key(label), time_of(prefix))) {
        WEIR_TRY(sort(index, segment_of(label)));
        *found = weir_tree_seek(&segment_of(label)->tree, way, key);
        if (*found) break;
        label = weir_tree_seek(&index->segments, forward ? WEIR_AFTER : WEIR_BEFORE,
                               weir_item_key(label));
    }
    return WEIR_OK;
}

typedef struct dropping {
    weir_index *index;
    weir_item_fn removed;
    void *user;
} dropping;

static void empty_table(const dropping *d, weir_segment *segment) {
    unsort(d->index, segment);
    *d->index->unsorted -= segment->table.count;
    if (d->removed) weir_hash_table_visit(&segment->table, d->removed, d->user);
    weir_hash_table_release(&segment->table, d->index->allocator);
}

static void drop_segment(void *user, weir_item *label) {
    const dropping *d = user;
    empty_table(d, segment_of(label));
    free_segment(d->index, segment_of(label));
}

void weir_index_drop_below(weir_index *index, weir_bytes time, weir_item_fn removed, void *user) {
    dropping d = {index, removed, user};
    if (index->segmented) {
        weir_tree_drop_below(&index->segments, index->allocator, time, drop_segment, &d);
        return;
    }
    if (index->ordered)
        weir_tree_drop_below(&index->whole.tree, index->allocator, time, removed, user);
    if (time.data) return;
    empty_table(&d, &index->whole);
    index->whole.sorted = index->ordered;
}
