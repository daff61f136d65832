#include "state/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES ((size_t)2 << 20)

static size_t round_up(size_t size) {
    return (size + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
}

/* Addresses that cannot be accessed cost no memory, even where overcommit is off. */
static bool set_aside(weir_huge_pages *pages, size_t range_bytes) {
    size_t size = round_up(range_bytes);
    uint8_t *mapped =
        mmap(NULL, size + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED) return false;
    size_t before = round_up((uintptr_t)mapped) - (uintptr_t)mapped;
    if (before) (void)munmap(mapped, before);
    (void)munmap(mapped + before + size, HUGE_PAGE_BYTES - before);
    pages->start = mapped + before;
    pages->size = size;
    pages->page_size = (size_t)sysconf(_SC_PAGESIZE);
    (void)madvise(pages->start, size, MADV_HUGEPAGE); /* without them, it is ordinary memory */
    return true;
}

void *weir_huge_pages_alloc(weir_huge_pages *pages, size_t size, size_t range_bytes) {
    if (!pages->start && !pages->is_refused) pages->is_refused = !set_aside(pages, range_bytes);
    if (pages->is_refused || size % pages->page_size || size > pages->size - pages->cut_bytes)
        return NULL;
    size_t usable_bytes = round_up(pages->cut_bytes + size);
    if (usable_bytes > pages->usable_bytes &&
        mprotect(pages->start + pages->usable_bytes, usable_bytes - pages->usable_bytes,
                 PROT_READ | PROT_WRITE) != 0)
        return NULL;
    pages->usable_bytes = usable_bytes;
    pages->cut_bytes += size;
    return pages->start + pages->cut_bytes - size;
}

/* The kernel would in time fill the gap again to restore the huge page, outside the budget. So it
 * is first told to make no more of them here. Those that exist stay. */
void weir_huge_pages_free(weir_huge_pages *pages, void *block, size_t size) {
    if ((size_t)((uint8_t *)block - pages->start) + size > pages->settled_bytes) {
        (void)madvise(pages->start, pages->usable_bytes, MADV_NOHUGEPAGE);
        pages->settled_bytes = pages->usable_bytes;
    }
    (void)madvise(block, size, MADV_DONTNEED);
}

void weir_huge_pages_release(weir_huge_pages *pages) {
    if (pages->start) (void)munmap(pages->start, pages->size);
    *pages = (weir_huge_pages){0};
}
