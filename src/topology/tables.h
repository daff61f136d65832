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
weir_node *weir_graph_table(weir_graph *graph, weir_node *from, const weir_call *call,
                            const char *suffix, const weir_table_plan *plan);

/* Makes a table keep its rows, in the first part of its state. */
void weir_graph_store(weir_graph *graph, weir_node *table);
/* Makes a table send old values. That may mean storing it, or the tables that it is made from. */
void weir_graph_need_old(weir_graph *graph, weir_node *table);
/* Makes a table and its parent send old values, but only if that takes no new store. */
void weir_graph_inherit_old(weir_graph *graph, weir_node *table);
/* Makes a table answer lookups. That too may mean storing it, or the tables it is made from. */
void weir_graph_need_lookup(weir_graph *graph, weir_node *table);
#endif
