/* The memory budget. A weir_heap is a counter with a limit, in front of malloc. Every allocation
 * that grows with the data is charged to one, and fails if it would pass the limit, so that Weir
 * reports an error instead of being killed by the kernel. Threads may share a heap. A NULL heap
 * charges nothing and has no limit.
 *
 * Some users of the budget, such as RocksDB and the sorter, allocate for themselves and keep to a
 * limit of their own. They *reserve* what they have taken, which is never refused. State watches
 * what is left, and grows or spills to fit it (state/share.h). */
#ifndef WEIR_BASE_HEAP_H
#define WEIR_BASE_HEAP_H
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define WEIR_DEFAULT_MEMORY_BYTES ((size_t)512 << 20)

typedef struct weir_heap {
    size_t limit_bytes;
    atomic_size_t used_bytes;
    atomic_size_t reserved_bytes;
    atomic_size_t state_bytes; /* the part of `used_bytes` that pools of state last reported */
} weir_heap;

void weir_heap_init(weir_heap *heap, size_t limit_bytes);
size_t weir_heap_used(const weir_heap *heap);

/* Changes one user's reservation, which it keeps in `*reserved_bytes`, to `bytes`. */
static inline void weir_heap_reserve(weir_heap *heap, size_t *reserved_bytes, size_t bytes) {
    if (heap)
        atomic_fetch_add_explicit(&heap->reserved_bytes, bytes - *reserved_bytes,
                                  memory_order_relaxed);
    *reserved_bytes = bytes;
}

/* The limit, less the reservations. */
static inline size_t weir_heap_capacity(const weir_heap *heap) {
    size_t reserved = atomic_load_explicit(&heap->reserved_bytes, memory_order_relaxed);
    return reserved < heap->limit_bytes ? heap->limit_bytes - reserved : 0;
}

/* What could still be allocated. */
static inline size_t weir_heap_room(const weir_heap *heap) {
    size_t capacity = weir_heap_capacity(heap);
    size_t used = atomic_load_explicit(&heap->used_bytes, memory_order_relaxed);
    return used < capacity ? capacity - used : 0;
}

/* For memory that does not come from malloc. Charging returns false if the budget refuses. */
bool weir_heap_charge(weir_heap *heap, size_t size);
void weir_heap_refund(weir_heap *heap, size_t size);

/* These return NULL when the budget or the system refuses. The heap does not record the size of a
 * block, so the caller passes it again to resize or free the block. */
void *weir_heap_alloc(weir_heap *heap, size_t size);
void *weir_heap_zalloc(weir_heap *heap, size_t size);
/* On failure `block` stays as it was. */
void *weir_heap_realloc(weir_heap *heap, void *block, size_t old_size, size_t new_size);
void weir_heap_free(weir_heap *heap, void *block, size_t size);
#endif
