/* A ledger snapshot: counters summed over tasks, with the graph that names them. */
#ifndef WEIR_TOPOLOGY_LEDGER_H
#define WEIR_TOPOLOGY_LEDGER_H
#include "topology/graph.h"

/* Copies `counts`, which is indexed by node, and retains the graph. */
weir_status weir_ledger_new(weir_graph *graph, const weir_counts *counts, weir_ledger **ledger,
                            weir_error **error);
#endif
