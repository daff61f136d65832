/* Scans the store of one step in one partition, a row at a time. Interactive queries and a
 * processor's cursors are both built on it. row_query.c scans tables, and window_query.c windows.
 *   Q1. A scan remembers its place as `last_key`, the store's own key of the last row, and only
 *       ever moves on from there. Those keys order the rows of all partitions alike.
 *   Q2. A scan keeps no pointer into the store, so the store may be written between two rows. */
#ifndef WEIR_OPERATORS_QUERY_H
#define WEIR_OPERATORS_QUERY_H
#include "operators/versions.h"
#include <weir/query.h>

typedef struct weir_store_query {
    weir_buf low, high; /* low <= key < high; null sets no bound */
    bool one_key;       /* `low` is the only key that can match */
    bool reverse;
    int64_t from_ms, to_ms;
    int64_t as_of_ms; /* WEIR_END_OF_TIME for the newest */

    weir_buf last_key; /* null before the first row */
    bool inclusive;    /* the row at `last_key` is still to come */
    bool found;
    weir_record row; /* if found; lent until the store is written or the scan moves */
    weir_buf scratch[4];
    const weir_step *evicting_step; /* during a weir_query_next that may evict; else NULL */
} weir_store_query;

void weir_query_init(weir_store_query *query, weir_heap *heap);
void weir_query_release(weir_store_query *query);

/* Why the options do not suit that node's store, or NULL. */
const char *weir_query_mistake(const weir_node *node, const weir_query_options *options);
/* Copies the conditions and goes to the start. */
weir_status weir_query_set(weir_store_query *query, const weir_query_options *options);

/* Finds the next row of a stored table or store, or clears `found`. If the step's operator has no
 * `query`, its rows are read as in rows.h. Pass `may_evict` only if no bytes are on loan from any
 * store. Without it, all that the scan reads stays in memory. */
weir_status weir_query_next(weir_store_query *query, weir_step *step, bool may_evict);

/* The `query` of a versioned store. */
weir_status weir_query_versions(weir_step *step, weir_store_query *query, weir_versions *versions,
                                int64_t horizon_ms);

/* ---- For each layout's `query` ---- */

/* Call this after each entry that the scan passes over, once it has let go of its bytes. */
static inline weir_status weir_query_make_room(const weir_store_query *query) {
    return query->evicting_step ? weir_step_make_room(query->evicting_step) : WEIR_OK;
}

/* Where a key lies in the scan's direction: negative before its bounds, positive past them. */
int weir_query_compare_key(const weir_store_query *query, weir_bytes key);
/* The bound at which the scan starts, or null. Seek it with weir_query_way(query, !reverse). */
static inline weir_bytes weir_query_first_key(const weir_store_query *query) {
    return weir_buf_bytes(query->reverse ? &query->high : &query->low);
}

static inline weir_seek weir_query_way(const weir_store_query *query, bool inclusive) {
    if (query->reverse) return inclusive ? WEIR_AT_OR_BEFORE : WEIR_BEFORE;
    return inclusive ? WEIR_AT_OR_AFTER : WEIR_AFTER;
}

/* Whether that key of the store comes after `last_key`, in the scan's direction. */
bool weir_query_is_ahead(const weir_store_query *query, weir_bytes store_key);
/* Says that `row` is found, at that key of the store. */
weir_status weir_query_found(weir_store_query *query, weir_bytes store_key);
#endif
