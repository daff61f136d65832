#include "state/stock.h"

enum { MALLOC_OVERHEAD = 16 };

static size_t block_size(size_t size_class) {
    return weir_class_size(size_class) + MALLOC_OVERHEAD;
}

static void *pop_spare(weir_stock *stock, size_t size_class) {
    void *block = stock->spare[size_class];
    WEIR_UNPOISON(block, weir_class_size(size_class));
    stock->spare[size_class] = *(void **)block;
    stock->spare_bytes -= block_size(size_class);
    return block;
}

void weir_stock_trim(weir_stock *stock, size_t total_bytes) {
    size_t size_class = WEIR_STOCK_CLASSES - 1;
    while (stock->spare_bytes && stock->used_bytes + stock->spare_bytes > total_bytes) {
        while (!stock->spare[size_class]) size_class--;
        weir_heap_free(stock->heap, pop_spare(stock, size_class), weir_class_size(size_class));
    }
}

static void *grow(weir_stock *stock, void *block, size_t old_size, size_t new_size) {
    size_t growth = new_size > old_size ? new_size - old_size : 0;
    weir_stock_trim(stock, stock->limit_bytes > growth ? stock->limit_bytes - growth : 0);
    void *grown = weir_heap_realloc(stock->heap, block, old_size, new_size);
    if (grown || !stock->spare_bytes) return grown;
    weir_stock_trim(stock, 0);
    return weir_heap_realloc(stock->heap, block, old_size, new_size);
}

void *weir_stock_take(weir_stock *stock, size_t size) {
    size_t size_class = weir_size_class(size);
    bool has_spare = size_class < WEIR_STOCK_CLASSES && stock->spare[size_class];
    void *block = has_spare ? pop_spare(stock, size_class)
                            : grow(stock, NULL, 0, weir_class_size(size_class));
    if (block) stock->used_bytes += block_size(size_class);
    return block;
}

void weir_stock_give(weir_stock *stock, void *block, size_t size) {
    if (!block) return;
    size_t size_class = weir_size_class(size);
    stock->used_bytes -= block_size(size_class);
    if (size_class >= WEIR_STOCK_CLASSES) {
        weir_heap_free(stock->heap, block, weir_class_size(size_class));
        return;
    }
    *(void **)block = stock->spare[size_class];
    stock->spare[size_class] = block;
    stock->spare_bytes += block_size(size_class);
    WEIR_POISON((uint8_t *)block + sizeof(void *), weir_class_size(size_class) - sizeof(void *));
}

void *weir_stock_resize(weir_stock *stock, void *array, size_t old_size, size_t new_size) {
    void *resized = NULL;
    if (new_size) {
        resized = grow(stock, array, old_size, new_size);
        if (!resized) return NULL;
    } else {
        weir_heap_free(stock->heap, array, old_size);
    }
    stock->used_bytes = stock->used_bytes - old_size + new_size;
    return resized;
}
