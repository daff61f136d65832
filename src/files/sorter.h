/* A stable sort of byte strings by a number, within a budget. Beyond it, sorted runs go to a
 * temporary file and are merged. Add every item, then take them. */
#ifndef WEIR_FILES_SORTER_H
#define WEIR_FILES_SORTER_H
#include "files/wording.h"

typedef struct weir_sorter weir_sorter;

/* It holds about `budget_bytes`, or one item if that is more. NULL when out of memory. */
weir_sorter *weir_sorter_new(size_t budget_bytes);
void weir_sorter_free(weir_sorter *sorter);

/* Sets `*item` to `size` bytes, not aligned, which the caller fills before the next call. */
weir_status weir_sorter_add(weir_sorter *sorter, int64_t key, size_t size, uint8_t **item,
                            weir_error **error);
/* Lends the next item until the next call. It has no data after the last. */
weir_status weir_sorter_take(weir_sorter *sorter, int64_t *key, weir_bytes *item,
                             weir_error **error);
#endif
