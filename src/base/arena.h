/* Zeroed allocations that are freed together: for things set up once, such as a topology. */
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

/* Returns an array with `items`' content and room for one more, given that every earlier item was
 * added this way. */
void *weir_arena_grow(weir_arena *arena, void *items, size_t count, size_t size);

void weir_arena_release(weir_arena *arena);
#endif
