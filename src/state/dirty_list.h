/* Lists the items of one part that are not clean, in the order in which they became dirty, so that
 * neither a commit nor a write-back has to search for them. Each item knows its index in the list.
 * An item that leaves is replaced by NULL, and those gaps are closed when the list would otherwise
 * grow. A zeroed list is empty. Three cursors divide it:
 *
 *   [0, written)           all NULL, because the disk has written them
 *   [written, submitted)   in the batch that the disk is writing
 *   [submitted, due)       still to be submitted by the running write-back
 *   [due, count)           left for a later write-back
 *
 * The state's stash has the values of the items below a fourth cursor, `stashed`, which is 0
 * while a write-back by key runs. A second array lists the uncommitted items among them. */
#ifndef WEIR_STATE_DIRTY_LIST_H
#define WEIR_STATE_DIRTY_LIST_H
#include "state/allocator.h"
#include "state/item.h"

typedef struct weir_dirty_list {
    weir_item **items;
    uint32_t written;
    uint32_t submitted;
    uint32_t due;
    uint32_t stashed;
    uint32_t count;
    uint32_t capacity;
    uint32_t present;      /* those that are not NULL */
    uint32_t *uncommitted; /* indexes in `items`, in the order of their first write */
    uint32_t uncommitted_count;
    uint32_t uncommitted_capacity;
} weir_dirty_list;

weir_status weir_dirty_list_grow(weir_dirty_list *list, weir_allocator *allocator);
weir_status weir_dirty_list_grow_uncommitted(weir_dirty_list *list, weir_allocator *allocator);

static inline void weir_dirty_list_remove(weir_dirty_list *list, weir_item *item) {
    list->items[item->list_index] = NULL;
    list->present--;
    weir_item_clear(item, WEIR_ITEM_DIRTY | WEIR_ITEM_UNCOMMITTED);
}

/* Lists an item that was written. If the disk is writing its older value, or the stash has that,
 * the item moves to the end of the list, so that the next write-back takes it. */
static inline weir_status weir_dirty_list_add(weir_dirty_list *list, weir_allocator *allocator,
                                              weir_item *item) {
    if (weir_item_is(item, WEIR_ITEM_DIRTY) && item->list_index >= list->submitted &&
        item->list_index >= list->stashed)
        return WEIR_OK;
    if (WEIR_RARE(list->count == list->capacity)) WEIR_TRY(weir_dirty_list_grow(list, allocator));
    if (weir_item_is(item, WEIR_ITEM_DIRTY)) weir_dirty_list_remove(list, item);
    item->list_index = list->count;
    list->items[list->count++] = item;
    list->present++;
    weir_item_set(item, WEIR_ITEM_DIRTY);
    return WEIR_OK;
}

/* The item must be in the list, and not yet marked as uncommitted. */
static inline weir_status
weir_dirty_list_add_uncommitted(weir_dirty_list *list, weir_allocator *allocator, weir_item *item) {
    if (WEIR_RARE(list->uncommitted_count == list->uncommitted_capacity))
        WEIR_TRY(weir_dirty_list_grow_uncommitted(list, allocator));
    list->uncommitted[list->uncommitted_count++] = item->list_index;
    weir_item_set(item, WEIR_ITEM_UNCOMMITTED);
    return WEIR_OK;
}

/* Gives back the memory that it does not need now. */
void weir_dirty_list_shrink(weir_dirty_list *list, weir_allocator *allocator);
/* Empties the list and frees its memory, without looking at the items. */
void weir_dirty_list_release(weir_dirty_list *list, weir_allocator *allocator);
#endif
