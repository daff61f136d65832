#include "allocator.h"

#include <stdlib.h>
#include <string.h>

volatile allocator weir_malloc_watch;
volatile int64_t weir_live_blocks;

static void *counted(void *block) {
    weir_live_blocks += block != NULL;
    return block;
}

static bool granted(void) {
    return !weir_malloc_watch.watching || ++weir_malloc_watch.count != weir_malloc_watch.fail_at;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap dictates these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
void *__real_aligned_alloc(size_t alignment, size_t size);
char *__real_strdup(const char *text);
void __real_free(void *block);

static void *resize(void *block, size_t size) {
    return block ? __real_realloc(block, size) : counted(__real_malloc(size));
}

void *__wrap_malloc(size_t size) {
    return granted() ? counted(__real_malloc(size)) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return granted() ? counted(__real_calloc(count, size)) : NULL;
}

void *__wrap_realloc(void *block, size_t size) {
    return granted() ? resize(block, size) : NULL;
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return granted() ? counted(__real_aligned_alloc(alignment, size)) : NULL;
}

char *__wrap_strdup(const char *text) {
    return granted() ? counted(__real_strdup(text)) : NULL;
}

void __wrap_free(void *block) {
    weir_live_blocks -= block != NULL;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */

void *weir_reallocate(void *block, size_t size) {
    void *moved = resize(block, size ? size : 1);
    if (!moved) abort();
    return moved;
}
