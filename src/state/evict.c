/* Frees memory by dropping clean items, whose values the disk has. It uses the clock algorithm,
 * over the slab's pages instead of single items. It visits the oldest page, drops each clean item
 * that has not been read since its last visit, and sends the page to the back of the queue.
 *
 * Only a page that is wholly empty gives memory back. So if a visit leaves gaps in a page, the
 * items that remain are moved to other pages. */
#include "state/internal.h"

static weir_status evict_unused(weir_kv_pool *pool, weir_slab_page *page) {
    for (weir_item *item = weir_slab_next(page, NULL); item; item = weir_slab_next(page, item)) {
        if (weir_item_is(item, WEIR_ITEM_DIRTY | WEIR_ITEM_REFERENCED)) {
            weir_item_clear(item, WEIR_ITEM_REFERENCED);
            continue;
        }
        /* The disk has this very value, so dropping it loses nothing (P1, P2). */
        assert(pool->error || !weir_item_is(item, WEIR_ITEM_NOT_ON_DISK | WEIR_ITEM_TOMBSTONE));
        weir_kv *kv = pool->parts.by_number[item->owner];
        WEIR_TRY(weir_spilled_add(kv, weir_item_key(item)));
        assert(!WEIR_SLOW_CHECKS || weir_spilled_may_have(kv, weir_item_key(item))); /* P3 */
        weir_kv_forget(kv, item);
        pool->figures.evictions++;
    }
    return WEIR_OK;
}

static weir_status vacate(weir_kv_pool *pool, weir_slab_page *page) {
    size_t slots = (page->size - sizeof *page) / page->slot_size;
    if (page->used >= slots - slots / 8) return WEIR_OK;
    for (weir_item *item = weir_slab_next(page, NULL); item; item = weir_slab_next(page, item))
        WEIR_TRY(weir_kv_move(pool->parts.by_number[item->owner], item));
    return WEIR_OK;
}

weir_status weir_evict(weir_kv_pool *pool, size_t target_bytes) {
    assert(!pool->lent.newest); /* K2: the pool is being maintained, so nothing is lent */
    for (size_t i = 0; i < pool->parts.capacity; i++)
        if (pool->parts.by_number[i])
            weir_dirty_list_shrink(&pool->parts.by_number[i]->dirty, &pool->allocator);
    /* After two laps, every clean item has had its second chance. */
    for (size_t visits = 2 * pool->slab.page_count;
         visits && weir_kv_pool_load(pool) > target_bytes; visits--) {
        weir_slab_page *page = weir_slab_pin_oldest(&pool->slab);
        if (!page) break;
        weir_status status = evict_unused(pool, page);
        if (status == WEIR_OK) status = vacate(pool, page);
        weir_slab_unpin(&pool->slab, page);
        WEIR_TRY(status);
    }
    return WEIR_OK;
}
