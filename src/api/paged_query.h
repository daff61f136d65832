/* Answers an interactive query with one page of rows. The store is spread over partitions that
 * different threads own, so the caller makes the query, has each slot's thread add its rows
 * with weir_paged_query_ask, and then finishes the page. Only one thread may use the query at a
 * time. */
#ifndef WEIR_API_PAGED_QUERY_H
#define WEIR_API_PAGED_QUERY_H
#include "task/slot.h"
#include <weir/query.h>

typedef struct weir_paged_query weir_paged_query;

/* Checks and copies the caller's arguments. It borrows the frozen graph and `heap`. */
weir_status weir_paged_query_new(const weir_graph *graph, weir_heap *heap, const char *store,
                                 const weir_query_options *given, weir_paged_query **paged,
                                 weir_error **error);
void weir_paged_query_free(weir_paged_query *paged);

/* Adds the rows of a started slot, on the thread that owns it. It does nothing if the group
 * has no such store, or if that partition has answered already. So every group may be asked,
 * including those of global tables. */
weir_status weir_paged_query_ask(weir_paged_query *paged, const weir_slot *slot,
                                 weir_error **error);

/* Makes the page. The query must still be freed. */
weir_status weir_paged_query_finish(weir_paged_query *paged, weir_page **page, weir_error **error);
#endif
