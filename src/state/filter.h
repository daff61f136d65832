/* Remembers which keys have left memory, so that the disk is seldom asked for one that it lacks.
 * It is a chain of Bloom filters, each for a span of times, so it grows with a part and shrinks as
 * that expires. It may say yes wrongly, more often once memory is short, but never no. */
#ifndef WEIR_STATE_FILTER_H
#define WEIR_STATE_FILTER_H
#include "state/stock.h"

/* What the filters of one pool share. Together they take a third of the stock's limit at most. */
typedef struct weir_filter_room {
    weir_stock *stock;
    size_t used_bytes;
} weir_filter_room;

/* A zeroed filter is empty. */
typedef struct weir_filter {
    struct weir_filter_layer *newest;
    int64_t floor_ms;
    bool is_blind; /* from `blind_first_ms` to `blind_last_ms`, where it takes any key as added */
    int64_t blind_first_ms;
    int64_t blind_last_ms;
} weir_filter;

void weir_filter_add(weir_filter *filter, weir_filter_room *room, int64_t time_ms, weir_bytes key);
/* Adds every possible key of those times. */
void weir_filter_add_all(weir_filter *filter, int64_t first_ms, int64_t last_ms);
bool weir_filter_may_hold(const weir_filter *filter, int64_t time_ms, weir_bytes key);

/* Frees what holds only earlier times. */
void weir_filter_expire(weir_filter *filter, weir_filter_room *room, int64_t time_ms);
void weir_filter_clear(weir_filter *filter, weir_filter_room *room);
#endif
