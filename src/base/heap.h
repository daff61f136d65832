/* The memory budget. A weir_heap is a counter with a limit, in front of malloc. Every allocation
 * that grows with the data is charged to one, and fails if it would pass the limit, so that Weir
 * reports an error instead of being killed by the kernel. Threads may share a heap. A NULL heap
 * charges nothing and has no limit. */
#ifndef WEIR_BASE_HEAP_H
#define WEIR_BASE_HEAP_H
#include <stdatomic.h>
#include <stddef.h>

#define WEIR_DEFAULT_MEMORY_BYTES ((size_t)512 << 20)

typedef struct weir_heap {
    size_t limit_bytes;
    atomic_size_t used_bytes;
} weir_heap;

void weir_heap_init(weir_heap *heap, size_t limit_bytes);
size_t weir_heap_used(const weir_heap *heap);

/* These return NULL when the budget or the system refuses. The heap does not record the size of a
 * block, so the caller passes it again to resize or free the block. */
void *weir_heap_alloc(weir_heap *heap, size_t size);
void *weir_heap_zalloc(weir_heap *heap, size_t size);
/* On failure `block` stays as it was. */
void *weir_heap_realloc(weir_heap *heap, void *block, size_t old_size, size_t new_size);
void weir_heap_free(weir_heap *heap, void *block, size_t size);
#endif
