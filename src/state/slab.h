/* Slots for items, in pages that each serve one size class. A large item has a page to itself.
 * Pages stand in a queue, oldest first, which eviction walks. */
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
    bool listed;      /* in its class: it has room and may be allocated from */
    bool is_pinned;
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

/* A slot of `size` bytes with `page_at` set and only WEIR_ITEM_ALLOCATED; NULL when out of memory.
 */
weir_item *weir_slab_alloc(weir_slab *slab, size_t size);
void weir_slab_free(weir_slab *slab, weir_item *item);

static inline size_t weir_slab_slot_size(const weir_slab *slab, size_t size) {
    if (size <= slab->page_size / 8) return weir_class_size(weir_size_class(size));
    return weir_class_size(weir_size_class(size + sizeof(weir_slab_page))) - sizeof(weir_slab_page);
}

/* Takes the oldest page, which is then neither allocated from nor freed; NULL if there is none. */
weir_slab_page *weir_slab_pin_oldest(weir_slab *slab);
/* Frees it if it is empty. Otherwise it becomes the newest. */
void weir_slab_unpin(weir_slab *slab, weir_slab_page *page);
/* The page's next live item after `item`, or its first after NULL. */
weir_item *weir_slab_next(weir_slab_page *page, const weir_item *item);
#endif
