/* Makes the weir_ledger that users read: a snapshot of each step's counters, summed over tasks,
 * with the advice that follows from them. ledger.c also has the public functions that read it. */
#ifndef WEIR_TOPOLOGY_LEDGER_H
#define WEIR_TOPOLOGY_LEDGER_H
#include "topology/graph.h"

/* Copies `counts`, which is indexed by node, and retains the graph. */
weir_status weir_ledger_new(weir_graph *graph, const weir_counts *counts, weir_ledger **ledger,
                            weir_error **error);
#endif
