#include "state/slab.h"

static weir_item *slot_at(weir_slab_page *page, size_t offset) {
    return (weir_item *)((uint8_t *)page + offset);
}

static bool has_room(const weir_slab_page *page) {
    return page->free_at || page->size - page->end_at >= page->slot_size;
}

static void list(weir_slab *slab, weir_slab_page *page) {
    LIST_INSERT_HEAD(&slab->classes[weir_size_class(page->slot_size)], page, in_class);
    page->listed = true;
}

static void unlist(weir_slab_page *page) {
    if (page->listed) LIST_REMOVE(page, in_class);
    page->listed = false;
}

static weir_slab_page *add_page(weir_slab *slab, size_t size, size_t slot_size) {
    weir_slab_page *page = weir_allocator_alloc(slab->allocator, size);
    if (!page) return NULL;
    *page = (weir_slab_page){
        .size = (uint32_t)size, .slot_size = (uint32_t)slot_size, .end_at = sizeof *page};
    TAILQ_INSERT_TAIL(&slab->queue, page, in_queue);
    slab->page_count++;
    return page;
}

/* Frees the page if it is empty. Otherwise lists it in its class, if it has a free slot. */
static void settle(weir_slab *slab, weir_slab_page *page) {
    if (page->used) {
        if (!page->listed && has_room(page)) list(slab, page);
        return;
    }
    unlist(page);
    TAILQ_REMOVE(&slab->queue, page, in_queue);
    slab->page_count--;
    weir_allocator_free(slab->allocator, page, page->size);
}

static weir_slab_page *page_for(weir_slab *slab, size_t size) {
    if (size > slab->page_size / 8) {
        size_t slot_size = weir_slab_slot_size(slab, size);
        return add_page(slab, sizeof(weir_slab_page) + slot_size, slot_size);
    }
    size_t size_class = weir_size_class(size);
    weir_slab_page *page = LIST_FIRST(&slab->classes[size_class]);
    if (page) return page;
    page = add_page(slab, slab->page_size, weir_class_size(size_class));
    if (page) list(slab, page);
    return page;
}

void weir_slab_init(weir_slab *slab, weir_allocator *allocator, size_t page_size) {
    slab->allocator = allocator;
    slab->page_size = page_size;
    TAILQ_INIT(&slab->queue);
}

void weir_slab_release(weir_slab *slab) {
    for (weir_slab_page *page; (page = TAILQ_FIRST(&slab->queue)) != NULL;) {
        page->used = 0;
        settle(slab, page);
    }
}

weir_item *weir_slab_alloc(weir_slab *slab, size_t size) {
    weir_slab_page *page = page_for(slab, size);
    if (WEIR_RARE(!page)) return NULL;
    uint32_t offset = page->free_at ? page->free_at : page->end_at;
    weir_item *item = slot_at(page, offset);
    if (page->free_at)
        page->free_at = item->list_index;
    else
        page->end_at += page->slot_size;
    page->used++;
    if (!has_room(page)) unlist(page);
    WEIR_UNPOISON(item, page->slot_size);
    item->page_at = (uint16_t)(offset / 8);
    item->flags = WEIR_ITEM_ALLOCATED;
    return item;
}

void weir_slab_free(weir_slab *slab, weir_item *item) {
    uint32_t offset = (uint32_t)item->page_at * 8;
    weir_slab_page *page = (weir_slab_page *)((uint8_t *)item - offset);
    item->flags = 0;
    item->list_index = page->free_at;
    WEIR_POISON(item->bytes, page->slot_size - sizeof *item);
    page->free_at = offset;
    page->used--;
    if (!page->is_pinned) settle(slab, page);
}

weir_slab_page *weir_slab_pin_oldest(weir_slab *slab) {
    weir_slab_page *page = TAILQ_FIRST(&slab->queue);
    if (!page) return NULL;
    unlist(page);
    page->is_pinned = true;
    return page;
}

void weir_slab_unpin(weir_slab *slab, weir_slab_page *page) {
    page->is_pinned = false;
    TAILQ_REMOVE(&slab->queue, page, in_queue);
    TAILQ_INSERT_TAIL(&slab->queue, page, in_queue);
    settle(slab, page);
}

weir_item *weir_slab_next(weir_slab_page *page, const weir_item *item) {
    size_t offset = item ? (size_t)item->page_at * 8 + page->slot_size : sizeof *page;
    for (; offset < page->end_at; offset += page->slot_size)
        if (weir_item_is(slot_at(page, offset), WEIR_ITEM_ALLOCATED)) return slot_at(page, offset);
    return NULL;
}
