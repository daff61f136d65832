/* A pool's memory: counted, and kept by size class when given back, so that a warm pool does not
 * call malloc. */
#ifndef WEIR_STATE_ALLOCATOR_H
#define WEIR_STATE_ALLOCATOR_H
#include "base/bytes.h"
#include "base/heap.h"

/* Recycled memory is fenced off, so that AddressSanitizer sees a loan used after its end. */
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#define WEIR_POISON(at, size) ASAN_POISON_MEMORY_REGION(at, size)
#define WEIR_UNPOISON(at, size) ASAN_UNPOISON_MEMORY_REGION(at, size)
#else
#define WEIR_POISON(at, size) ((void)(at), (void)(size))
#define WEIR_UNPOISON(at, size) ((void)(at), (void)(size))
#endif

/* Classes step by 8 bytes up to 128, then by an eighth of each doubling. */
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
    void *spare[WEIR_SPARE_CLASSES];
} weir_allocator;

/* NULL when out of memory. `size` is at least 8. */
void *weir_allocator_alloc(weir_allocator *allocator, size_t size);
/* Accepts NULL. */
void weir_allocator_free(weir_allocator *allocator, void *block, size_t size);

/* For arrays, which are counted but never kept. A new size of 0 frees it and gives NULL. On failure
 * it gives NULL, and `array` stays as it was. */
void *weir_allocator_resize(weir_allocator *allocator, void *array, size_t old_size,
                            size_t new_size);

/* Frees spares until at most `total_bytes` are held, or none is left. */
void weir_allocator_free_spares(weir_allocator *allocator, size_t total_bytes);
#endif
