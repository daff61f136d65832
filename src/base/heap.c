#include "base/heap.h"

#include <stdlib.h>
#include <string.h>

void weir_heap_init(weir_heap *heap, size_t limit_bytes) {
    heap->limit_bytes = limit_bytes;
    atomic_init(&heap->used_bytes, 0);
    atomic_init(&heap->reserved_bytes, 0);
    atomic_init(&heap->state_bytes, 0);
}

size_t weir_heap_used(const weir_heap *heap) {
    return atomic_load_explicit(&heap->used_bytes, memory_order_relaxed);
}

void weir_heap_refund(weir_heap *heap, size_t size) {
    if (heap) atomic_fetch_sub_explicit(&heap->used_bytes, size, memory_order_relaxed);
}

bool weir_heap_charge(weir_heap *heap, size_t size) {
    if (!heap) return true;
    size_t capacity = weir_heap_capacity(heap);
    if (size > capacity) return false;
    size_t before = atomic_fetch_add_explicit(&heap->used_bytes, size, memory_order_relaxed);
    if (before <= capacity - size) return true;
    weir_heap_refund(heap, size);
    return false;
}

void *weir_heap_alloc(weir_heap *heap, size_t size) {
    if (!weir_heap_charge(heap, size)) return NULL;
    void *block = malloc(size ? size : 1);
    if (!block) weir_heap_refund(heap, size);
    return block;
}

void *weir_heap_zalloc(weir_heap *heap, size_t size) {
    if (!weir_heap_charge(heap, size)) return NULL;
    void *block = calloc(1, size ? size : 1);
    if (!block) weir_heap_refund(heap, size);
    return block;
}

void *weir_heap_realloc(weir_heap *heap, void *block, size_t old_size, size_t new_size) {
    size_t growth = new_size > old_size ? new_size - old_size : 0;
    if (!weir_heap_charge(heap, growth)) return NULL;
    void *moved = realloc(block, new_size ? new_size : 1);
    if (!moved)
        weir_heap_refund(heap, growth);
    else if (new_size < old_size)
        weir_heap_refund(heap, old_size - new_size);
    return moved;
}

void weir_heap_free(weir_heap *heap, void *block, size_t size) {
    if (!block) return;
    free(block);
    weir_heap_refund(heap, size);
}
