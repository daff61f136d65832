#include "state/index.h"

enum { SEGMENT_BYTES = sizeof(weir_segment) + sizeof(weir_item) + WEIR_TIME_BYTES };

/* ---- Segments ---- */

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
    weir_spot spot;
    weir_segment *segment = segment_of(weir_tree_find(&index->segments, time_of(key), &spot));
    if (!segment) return NULL;
    index->recent[1] = index->recent[0];
    return index->recent[0] = segment;
}

static weir_segment *add_segment(weir_index *index, weir_bytes key) {
    weir_segment *segment = weir_stock_take(index->stock, SEGMENT_BYTES);
    if (!segment) return NULL;
    memset(segment, 0, SEGMENT_BYTES);
    weir_item_set_key(label_of(segment), time_of(key));
    if (weir_tree_add(&index->segments, index->stock, label_of(segment)) == WEIR_OK) return segment;
    weir_stock_give(index->stock, segment, SEGMENT_BYTES);
    return NULL;
}

static void free_segment(weir_index *index, weir_segment *segment) {
    weir_cells_release(&segment->table, index->stock);
    for (size_t i = 0; i < WEIR_COUNT(index->recent); i++)
        if (index->recent[i] == segment) index->recent[i] = NULL;
    memset(index->prefetched, 0, sizeof index->prefetched);
    weir_stock_give(index->stock, segment, SEGMENT_BYTES);
}

static void remove_key(weir_index *index, weir_tree *tree, const weir_item *item) {
    weir_spot spot;
    if (weir_tree_find(tree, weir_item_key(item), &spot))
        weir_tree_remove(tree, index->stock, spot);
}

/* ---- The tree beside a table ---- */

static void unsort(weir_index *index, weir_segment *segment) {
    weir_tree_drop_below(&segment->tree, index->stock, WEIR_NULL, NULL, NULL);
    if (segment->sorted) *index->unsorted += segment->table.count;
    segment->sorted = false;
}

typedef struct sorting {
    weir_tree *tree;
    weir_stock *stock;
    weir_status status;
} sorting;

static void sort_in(void *user, weir_item *item) {
    sorting *s = user;
    if (s->status == WEIR_OK && !weir_item_is(item, WEIR_ITEM_MARKER))
        s->status = weir_tree_add(s->tree, s->stock, item);
}

static weir_status sort(weir_index *index, weir_segment *segment) {
    segment->unsought = 0;
    if (segment->sorted) return WEIR_OK;
    sorting s = {&segment->tree, index->stock, WEIR_OK};
    weir_cells_visit(&segment->table, sort_in, &s);
    segment->sorted = true;
    *index->unsorted -= segment->table.count;
    if (s.status != WEIR_OK) unsort(index, segment);
    return s.status;
}

/* Keeps the tree up to date until that has cost about as much as making it again would. */
static void keep_sorted(weir_index *index, weir_segment *segment, weir_item *item) {
    if (!segment->sorted) return;
    if (++segment->unsought > segment->table.count / 2 + 16 ||
        weir_tree_add(&segment->tree, index->stock, item) != WEIR_OK)
        unsort(index, segment);
}

/* ---- By key ---- */

void weir_index_init(weir_index *index, const weir_kv_spec *spec, weir_stock *stock,
                     size_t *unsorted) {
    *index = (weir_index){.stock = stock,
                          .ordered = spec->ordered,
                          .segmented = spec->timed && !spec->ordered,
                          .whole.sorted = spec->ordered};
    index->unsorted = unsorted;
}

/* Orders keys coarsely, so that a queue's new keys need not be sought among its markers. */
static uint64_t lead_of(weir_bytes key) {
    uint8_t lead[WEIR_TIME_BYTES] = {0};
    const uint8_t *at = key.size >= sizeof lead ? key.data : memcpy(lead, key.data, key.size);
    return (uint64_t)weir_get_i64(at);
}

void weir_index_find(weir_index *index, weir_bytes key, weir_place *place) {
    weir_segment *segment = find_segment(index, key);
    *place = (weir_place){.segment = segment};
    if (index->ordered) {
        place->item = weir_tree_find(&index->whole.tree, key, &place->spot);
        if (place->item || !index->whole.table.count || lead_of(key) > index->last_marker) return;
    }
    place->hash = weir_key_hash(key);
    if (segment) place->cell = weir_cells_find(&segment->table, key, place->hash);
    if (place->cell) place->item = place->cell->item;
}

void weir_index_locate(weir_index *index, const weir_item *item, weir_place *place) {
    weir_bytes key = weir_item_key(item);
    if (!index->ordered || !weir_item_is(item, WEIR_ITEM_MARKER)) {
        weir_index_find(index, key, place);
        return;
    }
    weir_cell *cell = weir_cells_find(&index->whole.table, key, weir_key_hash(key));
    *place = (weir_place){.item = cell->item, .segment = &index->whole, .cell = cell};
}

bool weir_index_has_marker(weir_index *index, weir_bytes key) {
    const weir_segment *segment = find_segment(index, key);
    if (!segment || !segment->table.count) return false;
    const weir_cell *cell = weir_cells_find(&segment->table, key, weir_key_hash(key));
    return cell && weir_item_is(cell->item, WEIR_ITEM_MARKER);
}

/* Fetches this key's cell, and the item of a key whose cell was fetched a few calls ago. */
void weir_index_prefetch(weir_index *index, weir_bytes key) {
    if (index->ordered) {
        weir_tree_prefetch(&index->whole.tree, key);
        return;
    }
    const weir_segment *segment = find_segment(index, key);
    if (!segment || !segment->table.count) return;
    struct weir_prefetched *old = &index->prefetched[index->prefetch_count++ % WEIR_PREFETCH_LAG];
    if (old->segment && old->segment->table.count)
        weir_cells_prefetch_item(&old->segment->table, old->hash);
    uint32_t hash = weir_key_hash(key);
    *old = (struct weir_prefetched){segment, hash};
    const weir_shard *shard = weir_shard_of(&segment->table, hash);
    if (!shard->count) return;
    /* A probe often runs into the next line. */
    __builtin_prefetch(&shard->cells[hash & (shard->capacity - 1)]);
    __builtin_prefetch(&shard->cells[(hash + 4) & (shard->capacity - 1)]);
}

static weir_status add_marker(weir_index *index, weir_item *item) {
    weir_bytes key = weir_item_key(item);
    if (!index->whole.table.count || lead_of(key) > index->last_marker)
        index->last_marker = lead_of(key);
    return weir_cells_add(&index->whole.table, index->stock, item, weir_key_hash(key));
}

weir_status weir_index_add(weir_index *index, const weir_place *place, weir_item *item) {
    bool is_marker = weir_item_is(item, WEIR_ITEM_MARKER);
    if (index->ordered) {
        if (is_marker) return add_marker(index, item);
        return weir_tree_insert(&index->whole.tree, index->stock, place->spot, item);
    }
    weir_segment *segment = place->segment;
    if (!segment) segment = add_segment(index, weir_item_key(item));
    if (!segment) return WEIR_NO_MEMORY;
    WEIR_TRY(weir_cells_add(&segment->table, index->stock, item, place->hash));
    if (!segment->sorted) ++*index->unsorted;
    if (!is_marker) keep_sorted(index, segment, item);
    return WEIR_OK;
}

void weir_index_replace(weir_index *index, const weir_place *place, weir_item *item) {
    if (place->cell) place->cell->item = item;
    if (!place->segment->sorted || weir_item_is(item, WEIR_ITEM_MARKER)) return;
    weir_spot spot = place->spot;
    if (index->ordered || weir_tree_find(&place->segment->tree, weir_item_key(item), &spot))
        weir_tree_replace(spot, item);
}

static weir_status flip_ordered(weir_index *index, const weir_place *place) {
    if (place->cell) {
        WEIR_TRY(weir_tree_insert(&index->whole.tree, index->stock, place->spot, place->item));
        weir_cells_remove(&index->whole.table, index->stock, place->cell);
    } else {
        WEIR_TRY(add_marker(index, place->item));
        weir_tree_remove(&index->whole.tree, index->stock, place->spot);
    }
    return WEIR_OK;
}

weir_status weir_index_flip(weir_index *index, const weir_place *place) {
    if (index->ordered)
        WEIR_TRY(flip_ordered(index, place));
    else if (weir_item_is(place->item, WEIR_ITEM_MARKER))
        keep_sorted(index, place->segment, place->item);
    else
        remove_key(index, &place->segment->tree, place->item);
    place->item->flags ^= WEIR_ITEM_MARKER;
    return WEIR_OK;
}

void weir_index_remove(weir_index *index, const weir_place *place) {
    weir_segment *segment = place->segment;
    if (!place->cell) {
        weir_tree_remove(&segment->tree, index->stock, place->spot);
        return;
    }
    weir_cells_remove(&segment->table, index->stock, place->cell);
    if (!segment->sorted)
        --*index->unsorted;
    else if (!weir_item_is(place->item, WEIR_ITEM_MARKER))
        remove_key(index, &segment->tree, place->item);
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
        WEIR_TRY(sort(index, &index->whole));
        *found = weir_tree_seek(&index->whole.tree, way, key);
        return WEIR_OK;
    }
    bool forward = weir_seek_is_forward(way);
    weir_seek first = forward ? WEIR_AT_OR_AFTER : WEIR_AT_OR_BEFORE;
    /* No key of a time lies before that time alone. */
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
    weir_cells_visit(&segment->table, d->removed, d->user);
    weir_cells_release(&segment->table, d->index->stock);
}

static void drop_segment(void *user, weir_item *label) {
    const dropping *d = user;
    empty_table(d, segment_of(label));
    free_segment(d->index, segment_of(label));
}

void weir_index_drop_below(weir_index *index, weir_bytes time, weir_item_fn removed, void *user) {
    dropping d = {index, removed, user};
    if (index->segmented) {
        weir_tree_drop_below(&index->segments, index->stock, time, drop_segment, &d);
        return;
    }
    if (index->ordered) weir_tree_drop_below(&index->whole.tree, index->stock, time, removed, user);
    if (time.data) return;
    empty_table(&d, &index->whole);
    index->whole.sorted = index->ordered;
}
