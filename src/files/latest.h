/* Keeps the last value of each key, which turns a table's updates into its final rows. Rows come
 * out in the order in which their keys first appeared. If they outgrow the memory budget they go
 * through a temporary file, and then come out in no useful order. */
#ifndef WEIR_FILES_LATEST_H
#define WEIR_FILES_LATEST_H
#include "base/heap.h"
#include "files/wording.h"

typedef struct weir_latest weir_latest;
typedef weir_status (*weir_latest_fn)(void *user, weir_bytes key, weir_bytes value,
                                      weir_error **error);

/* It reserves what it holds on `heap`, which may be NULL. That is up to `budget_bytes`, or twice as
 * much while the heap has plenty of room. Returns NULL when out of memory. */
weir_latest *weir_latest_new(weir_heap *heap, size_t budget_bytes);
void weir_latest_free(weir_latest *latest);

/* Copies both. A null value deletes the key. */
weir_status weir_latest_put(weir_latest *latest, weir_bytes key, weir_bytes value,
                            weir_error **error);
/* Lends each key that was not deleted, with its value. Nothing may be put afterwards. */
weir_status weir_latest_drain(weir_latest *latest, weir_latest_fn visit, void *user,
                              weir_error **error);
#endif
