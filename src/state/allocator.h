/* A pool's allocator, between its data structures and the heap. It counts the bytes in use, which
 * is how the pool knows its load. It rounds each request up to a size class, and keeps freed blocks
 * as spares in a list for each class, so that a warm pool does not call malloc. Items come from the
 * slab (slab.h), which gets its pages here. Once a pool is large, its larger blocks come from huge
 * pages (huge_pages.h). */
#ifndef WEIR_STATE_ALLOCATOR_H
#define WEIR_STATE_ALLOCATOR_H
#include "base/bytes.h"
#include "base/heap.h"
#include "state/huge_pages.h"

/* AddressSanitizer is told which memory is spare, so that it catches a use of lent bytes after they
 * became invalid (K2). */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define WEIR_POISON(at, size) ASAN_POISON_MEMORY_REGION(at, size)
#define WEIR_UNPOISON(at, size) ASAN_UNPOISON_MEMORY_REGION(at, size)
#else
#define WEIR_POISON(at, size) ((void)(at), (void)(size))
#define WEIR_UNPOISON(at, size) ((void)(at), (void)(size))
#endif

/* Size classes are 8 bytes apart up to 128. Above that there are eight for each doubling. */
static inline size_t weir_size_class(size_t size) {
    if (size <= 128) return (size + 7) / 8;
    size_t top = 63 - (size_t)__builtin_clzll(size - 1);
    return 17 + (top - 7) * 8 + (((size - 1) >> (top - 3)) & 7);
}

static inline size_t weir_class_size(size_t size_class) {
    if (size_class <= 16) return size_class * 8;
    return (9 + (size_class - 17) % 8) << (4 + (size_class - 17) / 8);
}

enum { WEIR_SPARE_CLASSES = 121 }; /* up to 1 MiB; larger blocks are not kept */

typedef struct weir_allocator {
    weir_heap *heap;
    size_t used_bytes;
    size_t spare_bytes;
    size_t limit_bytes; /* spares are freed rather than let the two together pass this */
    bool has_freed_spares;
    weir_huge_pages huge;
    void *spare[WEIR_SPARE_CLASSES];
} weir_allocator;

/* NULL when out of memory. `size` is at least 8. */
void *weir_allocator_alloc(weir_allocator *allocator, size_t size);
/* Accepts NULL. */
void weir_allocator_free(weir_allocator *allocator, void *block, size_t size);

/* Allocates, resizes or frees an array, which is counted but never kept as a spare. A new size of 0
 * frees it and returns NULL. On failure it returns NULL, and `array` stays as it was. */
void *weir_allocator_resize(weir_allocator *allocator, void *array, size_t old_size,
                            size_t new_size);

/* Frees spares until they and the memory in use take at most `total_bytes`, or none is left. */
void weir_allocator_free_spares(weir_allocator *allocator, size_t total_bytes);
/* Every block must have been freed. */
void weir_allocator_release(weir_allocator *allocator);
#endif
