/* Memory in the kernel's huge pages of 2 MiB, for a pool that has grown large. State is read in
 * random order, so with pages of 4 KiB nearly every lookup also misses the TLB, and filling the
 * pool takes 512 times as many page faults.
 *
 * Blocks are cut one after another from a range of addresses that is set aside on first use. A
 * freed block's memory goes back to the kernel, and its addresses are not used again. That is rare,
 * since the allocator (allocator.h) keeps freed blocks unless the pool is short of memory. Once the
 * range is used up, or if the system refuses it, the allocator carries on with malloc. */
#ifndef WEIR_STATE_HUGE_PAGES_H
#define WEIR_STATE_HUGE_PAGES_H
#include "base/bytes.h"

/* Zeroed, it has no range yet. The sizes are offsets from `start`. */
typedef struct weir_huge_pages {
    uint8_t *start;
    size_t size;
    size_t page_size;     /* of the system's ordinary pages */
    size_t cut_bytes;     /* the blocks lie below this */
    size_t usable_bytes;  /* the range may be read and written up to here */
    size_t settled_bytes; /* below this, the kernel makes no new huge pages */
    bool is_refused;
} weir_huge_pages;

/* Returns NULL unless `size` is a whole number of ordinary pages, and the range has room for it.
 * The first call sets aside about `range_bytes`. */
void *weir_huge_pages_alloc(weir_huge_pages *pages, size_t size, size_t range_bytes);
void weir_huge_pages_free(weir_huge_pages *pages, void *block, size_t size);
void weir_huge_pages_release(weir_huge_pages *pages);

static inline bool weir_huge_pages_own(const weir_huge_pages *pages, const void *block) {
    return (uintptr_t)block - (uintptr_t)pages->start < pages->cut_bytes;
}
#endif
