/* Plans how each step comes to get its records in order of position. docs/time.md explains that
 * order, and order.c says which steps need more than their task's merge for it. */
#ifndef WEIR_TOPOLOGY_ORDER_H
#define WEIR_TOPOLOGY_ORDER_H
#include "topology/graph.h"

/* Fills in the `order` of each node. The stages must be known. */
void weir_graph_plan_order(weir_graph *graph);
#endif
