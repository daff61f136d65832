/* The public functions with which a callback charges its own memory to Weir's budget. A weir_budget
 * is the heap of base/heap.h under its public name. */
#include "base/buf.h"

weir_budget *weir_buf_budget(const weir_buf *buf) {
    return buf->heap;
}

size_t weir_budget_size(const weir_budget *budget) {
    return budget ? budget->limit_bytes : SIZE_MAX;
}

void *weir_budget_alloc(weir_budget *budget, size_t size) {
    return weir_heap_alloc(budget, size);
}

void weir_budget_free(weir_budget *budget, void *memory, size_t size) {
    weir_heap_free(budget, memory, size);
}
