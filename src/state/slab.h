/* A slab allocator for items. A page is divided into slots of one size class, and a large item has
 * a page to itself. So an item costs no call to malloc and no header of malloc's. All pages stand
 * in one queue, oldest first, which is the order in which eviction visits them (evict.c). */
#ifndef WEIR_STATE_SLAB_H
#define WEIR_STATE_SLAB_H
#include "state/allocator.h"
#include "state/item.h"

#include <sys/queue.h>

enum { WEIR_MAX_PAGE_BYTES = 64 << 10, WEIR_SLAB_CLASSES = 65 };

typedef struct weir_slab_page {
    TAILQ_ENTRY(weir_slab_page) in_queue;
    LIST_ENTRY(weir_slab_page) in_class;
    uint32_t size;
    uint32_t slot_size;
    uint32_t used;    /* slots */
    uint32_t free_at; /* the offset of a freed slot, or 0 */
    uint32_t end_at;  /* slots from this offset on were never used */
    bool listed;      /* it is in its class's list of pages that have a free slot */
    bool is_pinned;   /* see weir_slab_pin_oldest */
} weir_slab_page;

typedef struct weir_slab {
    weir_allocator *allocator;
    size_t page_size;
    size_t page_count;
    TAILQ_HEAD(, weir_slab_page) queue;
    LIST_HEAD(, weir_slab_page) classes[WEIR_SLAB_CLASSES];
} weir_slab;

/* `slab` is zeroed, and `page_size` a power of two. It must not move afterwards. */
void weir_slab_init(weir_slab *slab, weir_allocator *allocator, size_t page_size);
/* Frees every page, with any items that are left in it. */
void weir_slab_release(weir_slab *slab);

/* Returns a slot for an item of `size` bytes, or NULL when out of memory. Only its `page_at` and
 * its flag WEIR_ITEM_ALLOCATED are set. */
weir_item *weir_slab_alloc(weir_slab *slab, size_t size);
void weir_slab_free(weir_slab *slab, weir_item *item);

static inline size_t weir_slab_slot_size(const weir_slab *slab, size_t size) {
    if (size <= slab->page_size / 8) return weir_class_size(weir_size_class(size));
    return weir_class_size(weir_size_class(size + sizeof(weir_slab_page))) - sizeof(weir_slab_page);
}

/* Pins the oldest page and returns it, or NULL if there is none. A pinned page gets no new items
 * and is not freed, so the caller can walk it while freeing and moving its items. */
weir_slab_page *weir_slab_pin_oldest(weir_slab *slab);
/* Frees the page if it is empty, and otherwise moves it to the back of the queue. */
void weir_slab_unpin(weir_slab *slab, weir_slab_page *page);
/* The page's next allocated item after `item`, or its first if `item` is NULL. */
weir_item *weir_slab_next(weir_slab_page *page, const weir_item *item);
#endif
