#include "state/changes.h"

enum { MIN_CAPACITY = 16, PREFETCH_AHEAD = 8 };

static uint32_t count_present(const weir_changes *changes, uint32_t from, uint32_t to) {
    uint32_t present = 0;
    for (uint32_t i = from; i < to; i++) present += changes->items[i] != NULL;
    return present;
}

/* Closes the gaps, and renumbers everything that holds a position. */
static void squeeze(weir_changes *changes) {
    uint32_t handed = count_present(changes, changes->landed, changes->handed);
    uint32_t due = handed + count_present(changes, changes->handed, changes->due);
    uint32_t kept = 0;
    for (uint32_t i = changes->landed; i < changes->count; i++) {
        if (i + PREFETCH_AHEAD < changes->count)
            __builtin_prefetch(changes->items[i + PREFETCH_AHEAD]);
        if (changes->items[i]) changes->items[i]->position = kept++;
    }
    uint32_t open_count = 0;
    for (uint32_t i = 0; i < changes->open_count; i++) {
        const weir_item *item = changes->items[changes->open[i]];
        if (item) changes->open[open_count++] = item->position;
    }
    kept = 0;
    for (uint32_t i = changes->landed; i < changes->count; i++)
        if (changes->items[i]) changes->items[kept++] = changes->items[i];
    changes->landed = 0;
    changes->handed = handed;
    changes->due = due;
    changes->count = kept;
    changes->open_count = open_count;
}

/* Only by half, since the growth must fit in the pool's headroom. */
static uint32_t roomier(uint32_t count) {
    uint64_t capacity = (uint64_t)count + count / 2 + MIN_CAPACITY;
    return capacity < UINT32_MAX ? (uint32_t)capacity : UINT32_MAX;
}

static weir_status resize_items(weir_changes *changes, weir_stock *stock, uint32_t capacity) {
    weir_item **items =
        weir_stock_resize(stock, changes->items, changes->capacity * sizeof(weir_item *),
                          capacity * sizeof(weir_item *));
    if (!items && capacity) return WEIR_NO_MEMORY;
    changes->items = items;
    changes->capacity = capacity;
    return WEIR_OK;
}

static weir_status resize_open(weir_changes *changes, weir_stock *stock, uint32_t capacity) {
    uint32_t *open = weir_stock_resize(stock, changes->open, changes->open_capacity * sizeof *open,
                                       capacity * sizeof *open);
    if (!open && capacity) return WEIR_NO_MEMORY;
    changes->open = open;
    changes->open_capacity = capacity;
    return WEIR_OK;
}

weir_status weir_changes_grow(weir_changes *changes, weir_stock *stock) {
    if (changes->present < changes->count - changes->count / 3) squeeze(changes);
    if (changes->count < changes->capacity) return WEIR_OK;
    if (changes->count == UINT32_MAX) return WEIR_NO_MEMORY;
    return resize_items(changes, stock, roomier(changes->count));
}

weir_status weir_changes_grow_open(weir_changes *changes, weir_stock *stock) {
    if (changes->open_count == UINT32_MAX) return WEIR_NO_MEMORY;
    return resize_open(changes, stock, roomier(changes->open_count));
}

void weir_changes_shrink(weir_changes *changes, weir_stock *stock) {
    if (changes->present < changes->capacity / 4 || !changes->present) {
        squeeze(changes);
        (void)resize_items(changes, stock, changes->count + changes->count / 2);
    }
    if (!changes->open_count) (void)resize_open(changes, stock, 0);
}
