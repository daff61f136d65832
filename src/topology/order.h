/* Decides how each step comes to get its records in order of position. */
#ifndef WEIR_TOPOLOGY_ORDER_H
#define WEIR_TOPOLOGY_ORDER_H
#include "topology/graph.h"

/* Sets the fields of each node that node.h lists under "Order". The stages must be known. */
void weir_graph_plan_order(weir_graph *graph);
#endif
