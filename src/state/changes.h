/* A part's items that are not clean, oldest first. An item's `position` is its index, and one that
 * leaves leaves a NULL. A zeroed list is empty.
 *
 *   0 ... landed ... handed ... due ... count
 *     NULL    in flight    owed to   for a later
 *                         this sweep    sweep */
#ifndef WEIR_STATE_CHANGES_H
#define WEIR_STATE_CHANGES_H
#include "state/item.h"
#include "state/stock.h"

typedef struct weir_changes {
    weir_item **items;
    uint32_t landed;
    uint32_t handed;
    uint32_t due;
    uint32_t count;
    uint32_t capacity;
    uint32_t present; /* those that are not NULL */
    uint32_t *open;   /* the positions of the open items, in the order they were opened */
    uint32_t open_count;
    uint32_t open_capacity;
} weir_changes;

weir_status weir_changes_grow(weir_changes *changes, weir_stock *stock);
weir_status weir_changes_grow_open(weir_changes *changes, weir_stock *stock);

static inline void weir_changes_remove(weir_changes *changes, weir_item *item) {
    changes->items[item->position] = NULL;
    changes->present--;
    weir_item_clear(item, WEIR_ITEM_CHANGED | WEIR_ITEM_OPEN);
}

/* Lists an item that was written. One that is in flight is listed anew, so that it stays dirty. */
static inline weir_status weir_changes_add(weir_changes *changes, weir_stock *stock,
                                           weir_item *item) {
    if (weir_item_is(item, WEIR_ITEM_CHANGED) && item->position >= changes->handed) return WEIR_OK;
    if (WEIR_RARE(changes->count == changes->capacity)) WEIR_TRY(weir_changes_grow(changes, stock));
    if (weir_item_is(item, WEIR_ITEM_CHANGED)) weir_changes_remove(changes, item);
    item->position = changes->count;
    changes->items[changes->count++] = item;
    changes->present++;
    weir_item_set(item, WEIR_ITEM_CHANGED);
    return WEIR_OK;
}

/* The item is listed, and not open yet. */
static inline weir_status weir_changes_open(weir_changes *changes, weir_stock *stock,
                                            weir_item *item) {
    if (WEIR_RARE(changes->open_count == changes->open_capacity))
        WEIR_TRY(weir_changes_grow_open(changes, stock));
    changes->open[changes->open_count++] = item->position;
    weir_item_set(item, WEIR_ITEM_OPEN);
    return WEIR_OK;
}

/* Gives back the memory that it does not need now. */
void weir_changes_shrink(weir_changes *changes, weir_stock *stock);
#endif
