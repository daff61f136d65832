/* Making a table of a stream, as sources, weir_stream_to_table and joins all need to. */
#ifndef WEIR_TOPOLOGY_TABLES_H
#define WEIR_TOPOLOGY_TABLES_H
#include "topology/graph.h"

typedef struct weir_table_plan {
    int64_t history_ms; /* negative: not versioned */
    int64_t ttl_ms;
    bool stored;
    bool newest_wins;
    const char *state_name; /* NULL: the step's own */
} weir_table_plan;

/* `from` must be placed in a known way, unless it is global. */
weir_node *weir_graph_table(weir_graph *graph, weir_node *from, const weir_owner *owner,
                            const char *suffix, const weir_table_plan *plan);
#endif
