#include "state/allocator.h"

/* A huge page is resident from its first byte on, which only a pool of some size can afford. */
enum {
    MALLOC_OVERHEAD = 16,
    HUGE_LEAST_BLOCK_BYTES = 12 << 10,
    HUGE_FROM_BYTES = 4 << 20,
    HUGE_LEAST_LIMIT_BYTES = 64 << 20
};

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
        allocator->has_freed_spares = true;
        void *block = pop_spare(allocator, size_class);
        size_t size = weir_class_size(size_class);
        if (weir_huge_pages_own(&allocator->huge, block)) {
            weir_huge_pages_free(&allocator->huge, block, size);
            weir_heap_refund(allocator->heap, size);
        } else {
            weir_heap_free(allocator->heap, block, size);
        }
    }
}

void weir_allocator_release(weir_allocator *allocator) {
    weir_allocator_free_spares(allocator, 0);
    weir_huge_pages_release(&allocator->huge);
}

/* Only until the pool first meets its limit. From then on it frees blocks to make room for others,
 * and what it gives back to malloc stays resident, so it must allocate there too. */
static void *cut_from_huge_pages(weir_allocator *allocator, size_t size) {
    size_t total_bytes = allocator->used_bytes + allocator->spare_bytes + size;
    if (total_bytes < HUGE_FROM_BYTES || total_bytes > allocator->limit_bytes ||
        allocator->limit_bytes < HUGE_LEAST_LIMIT_BYTES || allocator->has_freed_spares ||
        !weir_heap_charge(allocator->heap, size))
        return NULL;
    void *block = weir_huge_pages_alloc(&allocator->huge, size, allocator->limit_bytes);
    if (!block) weir_heap_refund(allocator->heap, size);
    return block;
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
    void *block = has_spare ? pop_spare(allocator, size_class) : NULL;
    size = weir_class_size(size_class);
    if (!block && size_class < WEIR_SPARE_CLASSES && size >= HUGE_LEAST_BLOCK_BYTES)
        block = cut_from_huge_pages(allocator, size);
    if (!block) block = grow(allocator, NULL, 0, size);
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
