/* Answers questions about which nodes lead to which. The builder's calls ask them to decide where a
 * hop or a store is needed, and freezing and tasks ask them to find the steps upstream of
 * another. */
#include "topology/graph.h"

void weir_graph_mark_upstream(const weir_graph *graph, const weir_node *node, bool causes_only,
                              bool *marks) {
    memset(marks, 0, graph->node_count * sizeof *marks);
    marks[node->index] = true;
    for (size_t index = node->index + 1; index-- > 0;) {
        const weir_node *marked = graph->nodes[index];
        for (size_t i = 0; marks[index] && i < marked->parent_count; i++)
            if (weir_is_local_input(marked, i) &&
                !(causes_only && i && marked->traits.right_is_passive))
                marks[marked->parents[i]->index] = true;
    }
}

static bool spread(bool *marks, const weir_node *a, const weir_node *b) {
    if (marks[a->index] == marks[b->index]) return false;
    return marks[a->index] = marks[b->index] = true;
}

/* Extends `marks` to whole tasks; with `through_hops`, also to those that they send to. */
static void flood(const weir_graph *graph, bool through_hops, bool *marks) {
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t index = 0; index < graph->node_count; index++) {
            const weir_node *node = graph->nodes[index];
            for (size_t i = 0; i < node->parent_count; i++) {
                bool sent = through_hops && weir_is_hop_exit(node) &&
                            !((const weir_hop_config *)node->config)->of_foreign_join &&
                            marks[node->parents[i]->index];
                if (sent || weir_is_local_input(node, i))
                    grew |= spread(marks, node, node->parents[i]);
            }
        }
        for (size_t i = 0; i < graph->colocation_count; i++)
            if (graph->colocations[i].a->is_global == graph->colocations[i].b->is_global)
                grew |= spread(marks, graph->colocations[i].a, graph->colocations[i].b);
    }
}

bool weir_graph_sends_to(const weir_graph *graph, const weir_node *from, const weir_node *to) {
    bool marks[WEIR_MAX_NODES] = {false};
    marks[from->index] = true;
    flood(graph, false, marks);
    if (marks[to->index]) return false;
    flood(graph, true, marks);
    return marks[to->index];
}

bool weir_graph_share_a_source(const weir_graph *graph, const weir_node *a, const weir_node *b) {
    uint8_t reached[WEIR_MAX_NODES] = {0};
    reached[a->index] |= 1;
    reached[b->index] |= 2;
    for (size_t index = graph->node_count; index-- > 0;) {
        const weir_node *node = graph->nodes[index];
        if (reached[index] == 3) return true;
        for (size_t i = 0; i < node->parent_count; i++)
            reached[node->parents[i]->index] |= reached[index];
    }
    return false;
}
