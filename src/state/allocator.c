#include "state/allocator.h"

enum { MALLOC_OVERHEAD = 16 };

static size_t block_size(size_t size_class) {
    return weir_class_size(size_class) + MALLOC_OVERHEAD;
}

static void *pop_spare(weir_allocator *allocator, size_t size_class) {
    void *block = allocator->spare[size_class];
    WEIR_UNPOISON(block, weir_class_size(size_class));
    allocator->spare[size_class] = *(void **)block;
    allocator->spare_bytes -= block_size(size_class);
    return block;
}

void weir_allocator_free_spares(weir_allocator *allocator, size_t total_bytes) {
    size_t size_class = WEIR_SPARE_CLASSES - 1;
    while (allocator->spare_bytes && allocator->used_bytes + allocator->spare_bytes > total_bytes) {
        while (!allocator->spare[size_class]) size_class--;
        weir_heap_free(allocator->heap, pop_spare(allocator, size_class),
                       weir_class_size(size_class));
    }
}

static void *grow(weir_allocator *allocator, void *block, size_t old_size, size_t new_size) {
    size_t growth = new_size > old_size ? new_size - old_size : 0;
    weir_allocator_free_spares(
        allocator, allocator->limit_bytes > growth ? allocator->limit_bytes - growth : 0);
    void *grown = weir_heap_realloc(allocator->heap, block, old_size, new_size);
    if (grown || !allocator->spare_bytes) return grown;
    weir_allocator_free_spares(allocator, 0);
    return weir_heap_realloc(allocator->heap, block, old_size, new_size);
}

void *weir_allocator_alloc(weir_allocator *allocator, size_t size) {
    size_t size_class = weir_size_class(size);
    bool has_spare = size_class < WEIR_SPARE_CLASSES && allocator->spare[size_class];
    void *block = has_spare ? pop_spare(allocator, size_class)
                            : grow(allocator, NULL, 0, weir_class_size(size_class));
    if (block) allocator->used_bytes += block_size(size_class);
    return block;
}

void weir_allocator_free(weir_allocator *allocator, void *block, size_t size) {
    if (!block) return;
    size_t size_class = weir_size_class(size);
    allocator->used_bytes -= block_size(size_class);
    if (size_class >= WEIR_SPARE_CLASSES) {
        weir_heap_free(allocator->heap, block, weir_class_size(size_class));
        return;
    }
    *(void **)block = allocator->spare[size_class];
    allocator->spare[size_class] = block;
    allocator->spare_bytes += block_size(size_class);
    WEIR_POISON((uint8_t *)block + sizeof(void *), weir_class_size(size_class) - sizeof(void *));
}

void *weir_allocator_resize(weir_allocator *allocator, void *array, size_t old_size,
                            size_t new_size) {
    void *resized = NULL;
    if (new_size) {
        resized = grow(allocator, array, old_size, new_size);
        if (!resized) return NULL;
    } else {
        weir_heap_free(allocator->heap, array, old_size);
    }
    allocator->used_bytes = allocator->used_bytes - old_size + new_size;
    return resized;
}
