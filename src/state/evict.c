/* Eviction works a page at a time, oldest first. Clean items that were not used since its last
 * visit go; if that leaves gaps, the others move, so that the page itself is freed. */
#include "state/internal.h"

static weir_status evict_unused(weir_kv_pool *pool, weir_slab_page *page) {
    for (weir_item *item = weir_slab_next(page, NULL); item; item = weir_slab_next(page, item)) {
        if (weir_item_is(item, WEIR_ITEM_DIRTY | WEIR_ITEM_REFERENCED)) {
            weir_item_clear(item, WEIR_ITEM_REFERENCED);
            continue;
        }
        weir_kv *kv = pool->parts[item->owner];
        WEIR_TRY(weir_spilled_add(kv, weir_item_key(item)));
        weir_kv_forget(kv, item);
        pool->figures.evictions++;
    }
    return WEIR_OK;
}

static weir_status vacate(weir_kv_pool *pool, weir_slab_page *page) {
    size_t slots = (page->size - sizeof *page) / page->slot_size;
    if (page->used >= slots - slots / 8) return WEIR_OK;
    for (weir_item *item = weir_slab_next(page, NULL); item; item = weir_slab_next(page, item))
        WEIR_TRY(weir_kv_move(pool->parts[item->owner], item));
    return WEIR_OK;
}

weir_status weir_evict(weir_kv_pool *pool, size_t target_bytes) {
    for (size_t i = 0; i < pool->part_capacity; i++)
        if (pool->parts[i]) weir_dirty_list_shrink(&pool->parts[i]->dirty, &pool->allocator);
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
