#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct weir_arena_block {
    struct weir_arena_block *next;
    max_align_t data[];
};

void *weir_arena_alloc(weir_arena *arena, size_t count, size_t size) {
    if (size && count > (SIZE_MAX / 2) / size) return NULL;
    struct weir_arena_block *block = calloc(1, sizeof *block + count * size);
    if (!block) return NULL;
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *weir_arena_copy(weir_arena *arena, const void *data, size_t size) {
    void *copy = weir_arena_alloc(arena, 1, size);
    if (copy && size) memcpy(copy, data, size);
    return copy;
}

char *weir_arena_format(weir_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : weir_arena_alloc(arena, 1, (size_t)length + 1);
    if (!text) return NULL;
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void *weir_arena_grow(weir_arena *arena, void *items, size_t count, size_t size) {
    if (count & (count - 1)) return items; /* capacity is the next power of two */
    void *grown = weir_arena_alloc(arena, count ? count * 2 : 1, size);
    if (grown && count) memcpy(grown, items, count * size);
    return grown;
}

void weir_arena_release(weir_arena *arena) {
    while (arena->blocks) {
        struct weir_arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
