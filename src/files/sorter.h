/* An external merge sort: it sorts byte strings by a number, keeping the order of equal ones. What
 * does not fit in its memory budget goes to a temporary file in sorted runs, which are then merged.
 * Add every item first, and then take them. */
#ifndef WEIR_FILES_SORTER_H
#define WEIR_FILES_SORTER_H
#include "base/heap.h"
#include "files/wording.h"

typedef struct weir_sorter weir_sorter;

/* It holds up to about `budget_bytes`, or one item if that is more, and reserves what it holds on
 * `heap`, which may be NULL. Returns NULL when out of memory. */
weir_sorter *weir_sorter_new(weir_heap *heap, size_t budget_bytes);
void weir_sorter_free(weir_sorter *sorter);

/* Sets `*item` to `size` bytes, not aligned, which the caller fills before the next call. */
weir_status weir_sorter_add(weir_sorter *sorter, int64_t key, size_t size, uint8_t **item,
                            weir_error **error);
/* Lends the next item until the next call. It has no data after the last. */
weir_status weir_sorter_take(weir_sorter *sorter, int64_t *key, weir_bytes *item,
                             weir_error **error);
#endif
