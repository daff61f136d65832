/* A record that is waiting for its turn may need something from steps in other slots, or on other
 * workers. Such needs are gathered here, and worker/exchange.h carries them to everyone. Each entry
 * is a position, or INT64_MIN if nothing is needed. */
#ifndef WEIR_TASK_REQUESTS_H
#define WEIR_TASK_REQUESTS_H
#include "topology/graph.h"

typedef struct weir_requests {
    /* By component: sources that have nothing to read should confirm that they are past this. */
    int64_t *awaited;
    /* By node: steps that hold results should send those that are due by this. */
    int64_t *demanded;
} weir_requests;

/* False if out of memory. */
bool weir_requests_new(weir_requests *requests, const weir_graph *graph, weir_arena *arena);
void weir_requests_clear(weir_requests *requests, const weir_graph *graph);
/* Raises each entry of `into` to that of `other`, and returns whether any rose. */
bool weir_requests_raise(weir_requests *into, const weir_requests *other, const weir_graph *graph);
/* Passes each demand on to every step upstream. */
void weir_requests_spread(weir_requests *requests, const weir_graph *graph);
#endif
