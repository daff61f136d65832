#include "state/dirty_list.h"

enum { MIN_CAPACITY = 16, PREFETCH_AHEAD = 8 };

static uint32_t count_present(const weir_dirty_list *list, uint32_t from, uint32_t to) {
    uint32_t present = 0;
    for (uint32_t i = from; i < to; i++) present += list->items[i] != NULL;
    return present;
}

/* Closes the gaps, and adjusts everything that holds an index into the list. */
static void squeeze(weir_dirty_list *list) {
    uint32_t submitted = count_present(list, list->written, list->submitted);
    uint32_t due = submitted + count_present(list, list->submitted, list->due);
    uint32_t stashed = count_present(list, list->written, list->stashed);
    uint32_t kept = 0;
    for (uint32_t i = list->written; i < list->count; i++) {
        if (i + PREFETCH_AHEAD < list->count) __builtin_prefetch(list->items[i + PREFETCH_AHEAD]);
        if (list->items[i]) list->items[i]->list_index = kept++;
    }
    uint32_t uncommitted_count = 0;
    for (uint32_t i = 0; i < list->uncommitted_count; i++) {
        const weir_item *item = list->items[list->uncommitted[i]];
        if (item) list->uncommitted[uncommitted_count++] = item->list_index;
    }
    kept = 0;
    for (uint32_t i = list->written; i < list->count; i++)
        if (list->items[i]) list->items[kept++] = list->items[i];
    list->written = 0;
    list->submitted = submitted;
    list->due = due;
    list->stashed = stashed;
    list->count = kept;
    list->uncommitted_count = uncommitted_count;
}

/* Grows by half instead of doubling, because the growth must fit in the little room that the pool
 * keeps free for one record. */
static uint32_t roomier(uint32_t count) {
    uint64_t capacity = (uint64_t)count + count / 2 + MIN_CAPACITY;
    return capacity < UINT32_MAX ? (uint32_t)capacity : UINT32_MAX;
}

static weir_status resize_items(weir_dirty_list *list, weir_allocator *allocator,
                                uint32_t capacity) {
    weir_item **items =
        weir_allocator_resize(allocator, list->items, list->capacity * sizeof(weir_item *),
                              capacity * sizeof(weir_item *));
    if (!items && capacity) return WEIR_NO_MEMORY;
    list->items = items;
    list->capacity = capacity;
    return WEIR_OK;
}

static weir_status resize_uncommitted(weir_dirty_list *list, weir_allocator *allocator,
                                      uint32_t capacity) {
    uint32_t *uncommitted = weir_allocator_resize(allocator, list->uncommitted,
                                                  list->uncommitted_capacity * sizeof *uncommitted,
                                                  capacity * sizeof *uncommitted);
    if (!uncommitted && capacity) return WEIR_NO_MEMORY;
    list->uncommitted = uncommitted;
    list->uncommitted_capacity = capacity;
    return WEIR_OK;
}

weir_status weir_dirty_list_grow(weir_dirty_list *list, weir_allocator *allocator) {
    if (list->present < list->count - list->count / 3) squeeze(list);
    if (list->count < list->capacity) return WEIR_OK;
    if (list->count == UINT32_MAX) return WEIR_NO_MEMORY;
    return resize_items(list, allocator, roomier(list->count));
}

weir_status weir_dirty_list_grow_uncommitted(weir_dirty_list *list, weir_allocator *allocator) {
    if (list->uncommitted_count == UINT32_MAX) return WEIR_NO_MEMORY;
    return resize_uncommitted(list, allocator, roomier(list->uncommitted_count));
}

void weir_dirty_list_shrink(weir_dirty_list *list, weir_allocator *allocator) {
    if (list->present < list->capacity / 4 || !list->present) {
        squeeze(list);
        (void)resize_items(list, allocator, list->count + list->count / 2);
    }
    if (!list->uncommitted_count) (void)resize_uncommitted(list, allocator, 0);
}

void weir_dirty_list_release(weir_dirty_list *list, weir_allocator *allocator) {
    (void)resize_items(list, allocator, 0);
    (void)resize_uncommitted(list, allocator, 0);
    *list = (weir_dirty_list){0};
}
