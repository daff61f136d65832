#include "task/requests.h"

/* The two arrays are the halves of one. */
bool weir_requests_new(weir_requests *requests, const weir_graph *graph, weir_arena *arena) {
    int64_t *entries = weir_arena_alloc(arena, 2 * graph->node_count, sizeof *entries);
    if (!entries) return false;
    *requests = (weir_requests){entries, entries + graph->node_count};
    weir_requests_clear(requests, graph);
    return true;
}

void weir_requests_clear(weir_requests *requests, const weir_graph *graph) {
    for (size_t i = 0; i < 2 * graph->node_count; i++) requests->awaited[i] = INT64_MIN;
}

bool weir_requests_raise(weir_requests *into, const weir_requests *other, const weir_graph *graph) {
    bool has_risen = false;
    for (size_t i = 0; i < 2 * graph->node_count; i++) {
        has_risen |= other->awaited[i] > into->awaited[i];
        into->awaited[i] = weir_max(into->awaited[i], other->awaited[i]);
    }
    return has_risen;
}

void weir_requests_spread(weir_requests *requests, const weir_graph *graph) {
    int64_t *demanded = requests->demanded;
    for (size_t index = graph->node_count; index-- > 0;) {
        const weir_node *node = graph->nodes[index];
        for (size_t i = 0; i < node->parent_count; i++) {
            size_t parent = node->parents[i]->index;
            demanded[parent] = weir_max(demanded[parent], demanded[index]);
        }
    }
}
