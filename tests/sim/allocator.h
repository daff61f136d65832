/* Counts the allocations of Weir's own code, and fails them on request. The linker sends its calls
 * here. */
#ifndef WEIR_SIM_ALLOCATOR_H
#define WEIR_SIM_ALLOCATOR_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct allocator {
    bool watching; /* otherwise nothing is counted or failed */
    uint64_t count;
    uint64_t fail_at; /* the `count` of the allocation to fail, or 0 */
} allocator;
/* Volatile, since compilers assume that malloc reads no variable of ours. */
extern volatile allocator weir_malloc_watch;
/* Blocks not yet freed, watched or not. It shows a leak without the cost of a sanitizer. */
extern volatile int64_t weir_live_blocks;

/* For the harness and the broker: it is never watched and never returns NULL. */
void *weir_reallocate(void *block, size_t size);
#endif
