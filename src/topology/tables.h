/* Adds tables to a graph, and decides which of them are stored. A table costs nothing but its
 * updates until someone asks for more. When a later step needs old values or lookups, the request
 * travels up the graph until it reaches a table that can answer it, or that must be stored to do
 * so. Only these functions write a node's `table`. */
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

/* Adds a node that makes a table of `from`, whose placement must be known unless it is global. */
weir_node *weir_graph_table(weir_graph *graph, weir_node *from, const weir_builder_call *call,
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
