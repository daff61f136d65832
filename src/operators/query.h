/* A scan of one step's store. An operator's `query` finds the next row and moves `position` there.
 *   Q1. Positions are the store's own keys, so they order the rows of all partitions alike.
 *   Q2. A scan holds nothing of the store, which may be written between two rows. */
#ifndef WEIR_OPERATORS_QUERY_H
#define WEIR_OPERATORS_QUERY_H
#include "operators/step.h"
#include <weir/query.h>

typedef struct weir_query {
    weir_buf low, high; /* inclusive bounds on keys, or null */
    weir_buf prefix;
    bool one_key; /* `low` is the only key that can match */
    bool reverse;
    int64_t from_ms, to_ms;
    int64_t as_of_ms; /* WEIR_END_OF_TIME for the newest */

    weir_buf position; /* null before the first row */
    bool inclusive;    /* the row at `position` is still to come */
    bool found;
    weir_record row; /* if found; lent until the store is written or the scan moves */
    weir_buf scratch[3];
} weir_query;

void weir_query_init(weir_query *query, weir_heap *heap);
void weir_query_release(weir_query *query);

/* Why the options do not suit that node's store, or NULL. */
const char *weir_query_mistake(const weir_node *node, const weir_query_options *options);
/* Copies the conditions and goes to the start. */
weir_status weir_query_set(weir_query *query, const weir_query_options *options);

/* Finds the next row, or clears `found`. */
static inline weir_status weir_query_next(weir_query *query, weir_step *step) {
    query->found = false;
    return step->node->op->query(step, query);
}

/* The `query` of a table in part 0 whose keys are those of weir_step_key, and whose values are an
 * 8-byte timestamp and then the row. */
weir_status weir_query_rows(weir_step *step, weir_query *query);

/* ---- For each layout's `query` ---- */

/* Where a key lies in the scan's direction: negative before its bounds, positive past them. */
int weir_query_place(const weir_query *query, weir_bytes key);
/* The bound on keys at which the scan starts; null if there is none. */
weir_bytes weir_query_first_key(const weir_query *query);
/* Seeks in the scan's direction. */
weir_status weir_query_seek(const weir_query *query, weir_kv *kv, weir_bytes key, bool inclusive,
                            weir_entry *entry);
/* Says that `row` is found, at that key of the store. */
weir_status weir_query_found(weir_query *query, weir_bytes position);
#endif
