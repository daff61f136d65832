/* An arena hands out zeroed memory and frees all of it at once. It suits things that are set up
 * once and share a lifetime, such as the nodes and names of a topology. It is not charged to the
 * memory budget (heap.h), so nothing that grows with the data belongs in one. */
#ifndef WEIR_BASE_ARENA_H
#define WEIR_BASE_ARENA_H
#include <stddef.h>

/* A zeroed arena is empty and ready. */
typedef struct weir_arena {
    struct weir_arena_block *blocks;
} weir_arena;

/* All return NULL when out of memory. */
void *weir_arena_alloc(weir_arena *arena, size_t count, size_t size);
void *weir_arena_copy(weir_arena *arena, const void *data, size_t size);
char *weir_arena_format(weir_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes room for one more item in an array that has `count` items of `size` bytes, and returns the
 * array, which may have moved. The capacity is worked out from `count`, so the caller must start
 * from an empty array and call this before adding each item. */
void *weir_arena_grow(weir_arena *arena, void *items, size_t count, size_t size);

void weir_arena_release(weir_arena *arena);
#endif
