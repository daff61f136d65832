/* Reading advice off the counters. */
#ifndef WEIR_TOPOLOGY_ADVICE_H
#define WEIR_TOPOLOGY_ADVICE_H
#include "topology/graph.h"

/* Zeroed, it is empty. Its owner releases the arena. */
typedef struct weir_advice_list {
    weir_arena arena;
    weir_advice *items;
    size_t count;
} weir_advice_list;

/* `counts` is indexed by node. */
weir_status weir_advise(const weir_graph *graph, const weir_counts *counts, weir_advice_list *list);
#endif
