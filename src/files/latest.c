/* The rows are kept in a hash table. When that is full, it is emptied into a sorter, keyed by hash.
 * The sort is stable, so it brings each key's versions together, oldest first, and passing them
 * through the table once more leaves the newest. */
#include "files/latest.h"

#include "base/hash.h"
#include "files/sorter.h"

#include <stdlib.h>

enum { FIRST_BUCKETS = 1024, DRAINED_AT_ONCE = 256, RESERVED_AHEAD = 16 << 10 };

/* How a key and its value lie in memory and in the sorter: this, the key, the value. */
typedef struct sizes {
    uint32_t key;
    uint32_t value; /* UINT32_MAX: deleted */
} sizes;

typedef struct entry {
    uint8_t *item;
    uint32_t room; /* for a value */
    uint32_t hash;
} entry;

typedef struct bucket {
    uint32_t hash;
    uint32_t number; /* of its entry, from 1 */
} bucket;

struct weir_latest {
    weir_heap *heap;
    size_t budget;
    size_t reserved;
    size_t item_bytes;
    weir_pool items;
    entry *entries; /* half as many as buckets */
    size_t count;
    bucket *buckets;
    size_t bucket_count;
    weir_sorter *spilled;
};

weir_latest *weir_latest_new(weir_heap *heap, size_t budget_bytes) {
    weir_latest *latest = calloc(1, sizeof *latest);
    if (latest) *latest = (weir_latest){.heap = heap, .budget = budget_bytes};
    return latest;
}

static void release_table(weir_latest *latest) {
    weir_pool_release(&latest->items);
    free(latest->entries);
    free(latest->buckets);
    weir_heap_reserve(latest->heap, &latest->reserved, 0);
    *latest =
        (weir_latest){.heap = latest->heap, .budget = latest->budget, .spilled = latest->spilled};
}

void weir_latest_free(weir_latest *latest) {
    if (!latest) return;
    release_table(latest);
    weir_sorter_free(latest->spilled);
    free(latest);
}

/* Returns the item's whole size. */
static size_t open_item(const uint8_t *item, weir_bytes *key, weir_bytes *value) {
    sizes of;
    memcpy(&of, item, sizeof of);
    *key = weir_bytes_of(item + sizeof of, of.key);
    *value = of.value == UINT32_MAX ? WEIR_NULL : weir_bytes_of(key->data + of.key, of.value);
    return sizeof of + key->size + value->size;
}

static bool grow(weir_latest *latest) {
    size_t count = latest->bucket_count ? 2 * latest->bucket_count : FIRST_BUCKETS;
    entry *entries = realloc(latest->entries, count / 2 * sizeof *entries);
    if (entries) latest->entries = entries;
    bucket *buckets = entries ? calloc(count, sizeof *buckets) : NULL;
    if (!buckets) return false;
    for (size_t i = 0; i < latest->count; i++) {
        size_t at = entries[i].hash & (count - 1);
        while (buckets[at].number) at = (at + 1) & (count - 1);
        buckets[at] = (bucket){entries[i].hash, (uint32_t)i + 1};
    }
    free(latest->buckets);
    latest->buckets = buckets;
    latest->bucket_count = count;
    return true;
}

static entry *find_or_add(weir_latest *latest, weir_bytes key) {
    if (2 * latest->count == latest->bucket_count && !grow(latest)) return NULL;
    uint32_t hash = (uint32_t)weir_hash(key, 0);
    size_t mask = latest->bucket_count - 1;
    size_t at = hash & mask;
    for (; latest->buckets[at].number; at = (at + 1) & mask) {
        if (latest->buckets[at].hash != hash) continue;
        entry *found = &latest->entries[latest->buckets[at].number - 1];
        weir_bytes its_key;
        weir_bytes its_value;
        open_item(found->item, &its_key, &its_value);
        if (weir_bytes_equal(key, its_key)) return found;
    }
    latest->entries[latest->count++] = (entry){.hash = hash};
    latest->buckets[at] = (bucket){hash, (uint32_t)latest->count};
    return &latest->entries[latest->count - 1];
}

static weir_status store(weir_latest *latest, weir_bytes key, weir_bytes value,
                         weir_error **error) {
    if (!key.data) key = WEIR_EMPTY; /* as it reads back from an item */
    entry *e = find_or_add(latest, key);
    if (!e) return weir_fail_memory(error);
    if (!e->item || e->room < value.size) {
        /* A value that has grown once will grow again. */
        e->room = (uint32_t)(value.size + (e->item ? value.size / 2 : 0));
        latest->item_bytes += sizeof(sizes) + key.size + e->room + 8;
        e->item = weir_pool_alloc(&latest->items, sizeof(sizes) + key.size + e->room);
        if (!e->item) return weir_fail_memory(error);
        if (key.size) memcpy(e->item + sizeof(sizes), key.data, key.size);
    }
    sizes of = {(uint32_t)key.size, value.data ? (uint32_t)value.size : UINT32_MAX};
    memcpy(e->item, &of, sizeof of);
    if (value.data) memcpy(e->item + sizeof of + key.size, value.data, value.size);
    return WEIR_OK;
}

static void clear(weir_latest *latest) {
    if (latest->buckets) memset(latest->buckets, 0, latest->bucket_count * sizeof *latest->buckets);
    weir_pool_reset(&latest->items);
    latest->count = latest->item_bytes = 0;
}

static weir_status spill(weir_latest *latest, weir_error **error) {
    if (!latest->spilled) latest->spilled = weir_sorter_new(latest->heap, latest->budget / 4);
    if (!latest->spilled) return weir_fail_memory(error);
    for (const entry *e = latest->entries; e < latest->entries + latest->count; e++) {
        weir_bytes key;
        weir_bytes value;
        size_t size = open_item(e->item, &key, &value);
        uint8_t *copy = NULL;
        WEIR_TRY(weir_sorter_add(latest->spilled, e->hash, size, &copy, error));
        memcpy(copy, e->item, size);
    }
    release_table(latest);
    return WEIR_OK;
}

/* A quarter of its budget is kept for the sorter. Beyond its budget it only borrows, so it spills
 * well before state would have to. */
static bool may_hold(const weir_latest *latest, size_t bytes) {
    size_t own_bytes = latest->budget / 4 * 3;
    if (bytes <= own_bytes) return true;
    return latest->heap && bytes <= 2 * own_bytes &&
           weir_heap_room(latest->heap) > latest->heap->limit_bytes / 8 * 3;
}

weir_status weir_latest_put(weir_latest *latest, weir_bytes key, weir_bytes value,
                            weir_error **error) {
    /* A table that has just doubled has four buckets and two entries for each key. */
    size_t held = latest->item_bytes + latest->count * (4 * sizeof(bucket) + 2 * sizeof(entry));
    if (!may_hold(latest, held))
        WEIR_TRY(spill(latest, error));
    else if (held > latest->reserved)
        weir_heap_reserve(latest->heap, &latest->reserved, held + RESERVED_AHEAD);
    return store(latest, key, value, error);
}

static weir_status visit_all(weir_latest *latest, weir_latest_fn visit, void *user,
                             weir_error **error) {
    for (size_t i = 0; i < latest->count; i++) {
        weir_bytes key;
        weir_bytes value;
        open_item(latest->entries[i].item, &key, &value);
        if (value.data) WEIR_TRY(visit(user, key, value, error));
    }
    clear(latest);
    return WEIR_OK;
}

weir_status weir_latest_drain(weir_latest *latest, weir_latest_fn visit, void *user,
                              weir_error **error) {
    if (!latest->spilled) return visit_all(latest, visit, user, error);
    WEIR_TRY(spill(latest, error));
    for (int64_t previous = -1, hash = 0;; previous = hash) {
        weir_bytes item;
        WEIR_TRY(weir_sorter_take(latest->spilled, &hash, &item, error));
        if (!item.data) return visit_all(latest, visit, user, error);
        bool is_enough =
            latest->count >= DRAINED_AT_ONCE || latest->item_bytes > latest->budget / 2;
        if (hash != previous && is_enough) WEIR_TRY(visit_all(latest, visit, user, error));
        weir_bytes key;
        weir_bytes value;
        open_item(item.data, &key, &value);
        WEIR_TRY(store(latest, key, value, error));
    }
}
