/* An paged: one query, put to each slot in turn, and their answers merged into a page.
 *
 * new -> ask each slot -> finish. One thread uses it at a time, and may hand it to another. */
#ifndef WEIR_API_PAGED_QUERY_H
#define WEIR_API_PAGED_QUERY_H
#include "runtime/slot.h"
#include <weir/query.h>

typedef struct weir_paged_query weir_paged_query;

/* Checks and copies the caller's arguments. It borrows the frozen graph and `heap`. */
weir_status weir_paged_query_new(const weir_graph *graph, weir_heap *heap, const char *store,
                                 const weir_query_options *given, weir_paged_query **paged,
                                 weir_error **error);
void weir_paged_query_free(weir_paged_query *paged);

/* Adds a started slot's rows, on the thread that owns it. It does nothing if the slot has no such
 * store, or if that partition has answered, so every slot may be asked, global ones included. */
weir_status weir_paged_query_ask(weir_paged_query *paged, const weir_slot *slot,
                                 weir_error **error);

/* Makes the page. The paged must still be freed. */
weir_status weir_paged_query_finish(weir_paged_query *paged, weir_page **page,
                                    weir_error **error);
#endif
