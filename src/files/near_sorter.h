/* Sorts byte strings that are nearly in order already, by a number, keeping the order of equal
 * ones. Unlike the external sort (sorter.h), it holds only the latest items, and gives out the
 * first while more are being added. That works as long as no item belongs before one that was
 * taken, so the caller must check for that, and have another way to sort when it happens.
 *
 * Add items until it is full, take until it is not, and so on. At the end, take the rest. */
#ifndef WEIR_FILES_NEAR_SORTER_H
#define WEIR_FILES_NEAR_SORTER_H
#include "base/bytes.h"
#include "base/heap.h"

typedef struct weir_near_sorter weir_near_sorter;

/* It is full at about `budget_bytes`, and reserves what it holds on `heap`, which may be NULL.
 * Returns NULL when out of memory. */
weir_near_sorter *weir_near_sorter_new(weir_heap *heap, size_t budget_bytes);
void weir_near_sorter_free(weir_near_sorter *sorter);

/* An empty sorter is never full. */
bool weir_near_sorter_is_full(const weir_near_sorter *sorter);
/* Returns `size` bytes, which the caller fills, or NULL when out of memory. `key` must be at least
 * that of the last item taken. */
uint8_t *weir_near_sorter_add(weir_near_sorter *sorter, int64_t key, size_t size);
/* Lends the first item until weir_near_sorter_recycle. Returns NULL if it is empty. */
const uint8_t *weir_near_sorter_take(weir_near_sorter *sorter, int64_t *key);
/* Says that the items taken so far are no longer in use. */
void weir_near_sorter_recycle(weir_near_sorter *sorter);
#endif
