/* Freezes a graph, once the user has added every step. It cuts the graph into stages at its hops,
 * finds the co-partition groups, and fills in what each node needs to know of the others: its
 * `derived` and `info`. order.c then plans its `order`. */
#include "topology/graph.h"

#include "base/error.h"
#include "operators/sink.h"
#include "operators/source.h"
#include "operators/table.h"
#include "topology/order.h"

/* Union-find over node indexes. The root of a set is its smallest index. */
static size_t root_of(size_t *sets, size_t index) {
    while (sets[index] != index) index = sets[index] = sets[sets[index]];
    return index;
}

static void unite(size_t *sets, size_t a, size_t b) {
    a = root_of(sets, a);
    b = root_of(sets, b);
    sets[a > b ? a : b] = a > b ? b : a;
}

static void separate(size_t *sets, size_t count) {
    for (size_t i = 0; i < count; i++) sets[i] = i;
}

static void find_stages(weir_graph *graph, size_t *sets) {
    separate(sets, graph->node_count);
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        for (size_t i = 0; i < node->child_count; i++)
            unite(sets, index, node->children[i].child->index);
    }
    for (size_t i = 0; i < graph->colocation_count; i++)
        if (graph->colocations[i].a->is_global == graph->colocations[i].b->is_global)
            unite(sets, graph->colocations[i].a->index, graph->colocations[i].b->index);
    for (size_t index = 0; index < graph->node_count; index++) {
        size_t root = root_of(sets, index);
        graph->nodes[index]->info.stage =
            root == index ? graph->stage_count++ : graph->nodes[root]->info.stage;
    }
}

/* A component is a set of stages that hops connect. `sets` starts out with the stages. */
static void find_components(weir_graph *graph, size_t *sets) {
    for (size_t index = 0; index < graph->node_count; index++)
        if (weir_is_hop_exit(graph->nodes[index]))
            unite(sets, index, graph->nodes[index]->parents[0]->index);
    for (size_t index = 0; index < graph->node_count; index++)
        graph->nodes[index]->derived.component = root_of(sets, index);
}

/* Inputs that reach one keyed step must be equally wide. */
static void find_groups(weir_graph *graph, size_t *sets, bool *marks) {
    separate(sets, graph->node_count);
    for (size_t index = 0; index < graph->node_count; index++) {
        if (!graph->nodes[index]->traits.is_keyed || graph->nodes[index]->is_global) continue;
        weir_graph_mark_upstream(graph, graph->nodes[index], false, marks);
        for (size_t other = 0; other <= index; other++) {
            if (!marks[other]) continue;
            unite(sets, index, other);
            graph->nodes[other]->derived.placement_matters = true;
        }
    }
    for (size_t i = 0; i < graph->colocation_count; i++)
        if (graph->colocations[i].a->traits.is_keyed && graph->colocations[i].b->traits.is_keyed)
            unite(sets, graph->colocations[i].a->index, graph->colocations[i].b->index);
    for (size_t index = 0; index < graph->node_count; index++) {
        weir_node *node = graph->nodes[index];
        size_t root = root_of(sets, index);
        node->derived.group = !node->derived.placement_matters ? -1
                              : root == index                  ? graph->group_count++
                                                               : graph->nodes[root]->derived.group;
    }
}

static void learn_from_children(weir_graph *graph) {
    for (size_t index = graph->node_count; index-- > 0;) {
        weir_node *node = graph->nodes[index];
        node->derived.null_keys_matter |= node->traits.accepts_null_keys;
        node->derived.feeds_table |= node->table.is_looked_up;
        for (size_t i = 0; i < node->parent_count; i++) {
            weir_node *parent = node->parents[i];
            bool passive = i && node->traits.right_is_passive;
            parent->derived.null_keys_matter |= node->derived.null_keys_matter && !passive;
            parent->derived.feeds_table |= passive || node->derived.feeds_table;
        }
        if (node->op == &weir_source_operator)
            node->derived.feeds_table |= ((const weir_source_config *)node->config)->is_table;
    }
}

static void learn_from_parents(weir_graph *graph) {
    for (size_t index = 0; index < graph->node_count; index++) {
        weir_node *node = graph->nodes[index];
        node->derived.is_entrance = node->op == &weir_source_operator || weir_is_hop_exit(node);
        if (node->op == &weir_source_operator) {
            const weir_source_config *config = node->config;
            node->derived.idle_ms = config->idle_ms;
            graph->max_future_ms = weir_max(graph->max_future_ms, weir_source_max_future(config));
        }
        for (size_t i = 0; i < node->parent_count; i++) {
            int64_t idle_ms = node->parents[i]->derived.idle_ms;
            if (idle_ms && (!node->derived.idle_ms || idle_ms < node->derived.idle_ms))
                node->derived.idle_ms = idle_ms;
        }
    }
}

static bool has_logged_state(const weir_node *node) {
    for (size_t i = 0; i < node->state.part_count; i++)
        if (!node->state.parts[i].scratch) return true;
    return false;
}

static void describe(weir_graph *graph, weir_node *node, const size_t *lines) {
    size_t *parents = weir_arena_alloc(&graph->arena, node->parent_count, sizeof *parents);
    if (!weir_graph_need(graph, parents)) return;
    size_t parent_count = 0;
    for (size_t i = 0; i < node->parent_count - node->traits.hides_right; i++) {
        const weir_node *parent = node->parents[i];
        while (parent->traits.is_hidden && parent->parent_count) parent = parent->parents[0];
        if (!parent->traits.is_hidden) parents[parent_count++] = lines[parent->index];
    }
    bool is_source = node->op == &weir_source_operator;
    bool is_hop = node->op == &weir_hop_operator;
    node->info = (weir_step_info){
        .struct_size = sizeof(weir_step_info),
        .name = node->name,
        .operation = node->op->name,
        .detail = node->options.detail ? node->options.detail : "",
        .state = node->derived.is_logged || node->table.is_stored ? node->state.name : NULL,
        .parents = parents,
        .parent_count = parent_count,
        .topics = node->endpoint.topics,
        .topic_count = node->endpoint.topic_count,
        .kind = is_source                         ? WEIR_STEP_SOURCE
                : node->op == &weir_sink_operator ? WEIR_STEP_SINK
                                                  : WEIR_STEP_OPERATOR,
        .stage = node->info.stage,
        .wait_ms = node->traits.join.wait_ms,
        .join_sides = node->traits.join.sides,
        .join_type = node->traits.join.sides ? node->traits.join.type : -1,
        .is_table = is_source ? ((const weir_source_config *)node->config)->is_table
                              : node->output.is_table,
        .is_hop = is_hop,
        .max_future_ms = is_source ? weir_source_max_future(node->config) : 0,
        .history_ms = node->output.is_versioned ? node->output.history_ms : -1,
        .is_global = node->is_global,
        .partitioner = node->output.placement.partition ? -1 : node->output.placement.partitioner,
        .is_keyed = node->derived.placement_matters,
        /* A hop's exit is the next node. */
        .group = is_hop      ? graph->nodes[node->index + 1]->derived.group
                 : is_source ? node->derived.group
                             : -1};
}

/* A hidden node without parents is a store, which is of use only with a processor. */
static void refuse_unused_stores(weir_graph *graph) {
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        bool used = !node->traits.is_hidden || node->parent_count;
        for (size_t i = 0; i < graph->colocation_count; i++)
            used |= graph->colocations[i].a == node || graph->colocations[i].b == node;
        if (!used) weir_graph_fail(graph, node->name, "no processor uses this store");
    }
}

static void analyse(weir_graph *graph) {
    size_t count = graph->node_count;
    size_t *numbers =
        weir_graph_need(graph, weir_arena_alloc(&graph->arena, count, sizeof(size_t)));
    bool *marks = weir_graph_need(graph, weir_arena_alloc(&graph->arena, count, sizeof(bool)));
    graph->listed =
        weir_graph_need(graph, weir_arena_alloc(&graph->arena, count, sizeof(weir_node *)));
    if (graph->error) return;
    find_stages(graph, numbers);
    find_components(graph, numbers);
    find_groups(graph, numbers, marks);
    learn_from_children(graph);
    learn_from_parents(graph);
    weir_graph_plan_order(graph);
    for (size_t index = 0; index < count; index++) {
        weir_node *node = graph->nodes[index];
        numbers[index] = graph->listed_count;
        if (!node->traits.is_hidden) graph->listed[graph->listed_count++] = node;
        /* This part notes which partition each row came from; see operators/table.c. */
        if (node->op == &weir_table_operator && node->table.is_stored &&
            (weir_is_keyed_source(node->parents[0]) || node->is_global))
            weir_graph_add_part(graph, node, (weir_kv_spec){.optional = true});
        node->derived.is_logged = has_logged_state(node);
        describe(graph, node, numbers);
    }
}

weir_status weir_graph_freeze(weir_graph *graph, weir_error **error) {
    if (!graph) return weir_fail_memory(error);
    if (!graph->frozen) {
        if (graph->origins.count == 0)
            weir_graph_fail(graph, NULL, "the topology has no source; add a stream or a table");
        refuse_unused_stores(graph);
        if (!graph->error) analyse(graph);
        graph->frozen = true;
    }
    return weir_error_copy(error, graph->error);
}
