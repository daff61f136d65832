#include "topology/graph.h"

#include "base/error.h"
#include "operators/stateless.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_NAME = 200 };

weir_graph *weir_graph_new(void) {
    weir_graph *graph = calloc(1, sizeof *graph);
    if (graph) atomic_init(&graph->references, 1);
    return graph;
}

weir_graph *weir_graph_retain(weir_graph *graph) {
    atomic_fetch_add(&graph->references, 1);
    return graph;
}

void weir_graph_release(weir_graph *graph) {
    if (!graph || atomic_fetch_sub(&graph->references, 1) > 1) return;
    while (graph->user_data_count) {
        const weir_user_data *data = &graph->user_data[--graph->user_data_count];
        data->release(data->user);
    }
    weir_error_free(graph->error);
    weir_arena_release(&graph->arena);
    free(graph);
}

void *weir_graph_fail(weir_graph *graph, const char *step, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_fail_with(&graph->error, WEIR_INVALID, step, format, arguments);
    va_end(arguments);
    return NULL;
}

void *weir_graph_need(weir_graph *graph, void *pointer) {
    if (!pointer) weir_fail_memory(&graph->error);
    return pointer;
}

const char *weir_graph_name(weir_graph *graph, const char *name, const char *suffix) {
    if (!name) return NULL;
    return weir_graph_need(graph, weir_arena_format(&graph->arena, "%s.%s", name, suffix));
}

weir_node *weir_graph_find(const weir_graph *graph, const char *name) {
    for (size_t i = 0; i < graph->node_count; i++)
        if (strcmp(graph->nodes[i]->name, name) == 0) return graph->nodes[i];
    return NULL;
}

weir_node *weir_graph_find_store(const weir_graph *graph, const char *name) {
    for (size_t i = 0; i < graph->node_count; i++) {
        weir_node *node = graph->nodes[i];
        if (node->table.is_stored && node->state.name && strcmp(node->state.name, name) == 0)
            return node;
    }
    return NULL;
}

static const char *generate_name(weir_graph *graph, const char *operation) {
    for (size_t number = graph->node_count;; number++) {
        char *name = weir_arena_format(&graph->arena, "%s-%zu", operation, number);
        if (!weir_graph_need(graph, name)) return NULL;
        for (char *space = strchr(name, ' '); space; space = strchr(space, ' ')) *space = '-';
        if (!weir_graph_find(graph, name)) return name;
    }
}

static const char *choose_name(weir_graph *graph, const weir_node_spec *spec) {
    const char *given = spec->call->name;
    if (!given) return generate_name(graph, spec->op->name);
    if (!*given || strlen(given) > MAX_NAME)
        return weir_graph_fail(graph, given, "a name has 1 to %d bytes", MAX_NAME);
    const char *name = spec->suffix
                           ? weir_graph_name(graph, given, spec->suffix)
                           : weir_graph_need(graph, weir_arena_format(&graph->arena, "%s", given));
    if (name && weir_graph_find(graph, name))
        return weir_graph_fail(graph, name, "another step has this name; rename one of them");
    return name;
}

static bool attach(weir_graph *graph, weir_node *parent, weir_node *child, size_t input) {
    weir_edge *children =
        weir_arena_grow(&graph->arena, parent->children, parent->child_count, sizeof *children);
    if (!weir_graph_need(graph, children)) return false;
    children[parent->child_count++] = (weir_edge){child, input};
    parent->children = children;
    return true;
}

static void inherit(weir_node *node, const weir_node_spec *spec) {
    const weir_node *first = node->parent_count ? node->parents[0] : NULL;
    if (first) {
        node->output.placement = first->output.placement;
        node->output.windowing = first->output.windowing;
        node->is_global = first->is_global;
    }
    /* A step that Weir inserts does not send the records that the call's `render` expects. */
    bool has_own = !spec->suffix && (node->options.render || node->options.layout);
    node->output.described_by = has_own                       ? node
                                : first && spec->keeps_format ? first->output.described_by
                                                              : NULL;
    if (spec->suffix) node->options.detail = NULL;
}

weir_node *weir_graph_add(weir_graph *graph, const weir_node_spec *spec) {
    if (graph->error) return NULL;
    assert(!graph->frozen);
    if (graph->node_count == WEIR_MAX_NODES)
        return weir_graph_fail(graph, spec->call->name, "a topology has at most %d steps",
                               WEIR_MAX_NODES);
    weir_arena *arena = &graph->arena;
    weir_node **nodes =
        weir_arena_grow(arena, graph->nodes, graph->node_count, sizeof(weir_node *));
    weir_node *node = weir_arena_alloc(arena, 1, sizeof *node);
    if (!weir_graph_need(graph, nodes) || !weir_graph_need(graph, node)) return NULL;
    graph->nodes = nodes;
    *node = (weir_node){
        .op = spec->op,
        .name = choose_name(graph, spec),
        .is_named = spec->call->name != NULL,
        .index = graph->node_count,
        .config = weir_graph_need(graph, weir_arena_copy(arena, spec->config, spec->config_size)),
        .user = spec->call->user,
        .options = spec->call->options,
        .parents = weir_graph_need(
            graph, weir_arena_copy(arena, spec->parents, spec->parent_count * sizeof(weir_node *))),
        .parent_count = spec->parent_count};
    if (graph->error) return NULL;
    inherit(node, spec);
    for (size_t i = 0; i < node->parent_count; i++)
        if (weir_is_local_input(node, i) && !attach(graph, node->parents[i], node, i)) return NULL;
    return graph->nodes[graph->node_count++] = node;
}

bool weir_graph_require_name(weir_graph *graph, const weir_node *node, const char *because) {
    if (!node->is_named)
        weir_graph_fail(graph, node->name, "it %s, so it needs a name to find that by; give it one",
                        because);
    return node->is_named;
}

size_t weir_graph_add_part(weir_graph *graph, weir_node *node, weir_kv_spec part) {
    if (!node) return 0;
    part.scratch |= node->is_global;
    if (!part.scratch && !weir_graph_require_name(graph, node, "keeps state")) return 0;
    assert(node->state.part_count < WEIR_MAX_PARTS);
    if (!node->state.name) node->state.name = node->name;
    node->state.parts[node->state.part_count] = part;
    return node->state.part_count++;
}

void weir_graph_settings(weir_graph *graph, weir_node *node, const char *format, ...) {
    if (!node) return;
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    node->settings = weir_graph_need(graph, weir_arena_format(&graph->arena, "%s", text));
}

void weir_graph_colocate(weir_graph *graph, const weir_node *a, const weir_node *b) {
    if (graph->error || !a || !b) return;
    weir_colocation *colocations = weir_arena_grow(&graph->arena, graph->colocations,
                                                   graph->colocation_count, sizeof *colocations);
    if (!weir_graph_need(graph, colocations)) return;
    colocations[graph->colocation_count++] = (weir_colocation){a, b};
    graph->colocations = colocations;
}

weir_builder_call weir_call_without_callbacks(const weir_builder_call *call) {
    weir_builder_call plain = *call;
    plain.options.open = NULL;
    plain.options.close = NULL;
    return plain;
}

weir_node *weir_graph_hop_with(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                               const char *suffix, weir_placement placement,
                               const weir_hop_config *config) {
    if (!from) return NULL;
    weir_builder_call plain = weir_call_without_callbacks(call);
    weir_node_spec spec = {&weir_hop_operator,  &plain, suffix, &from, 1, config, sizeof *config,
                           .keeps_format = true};
    weir_node *hop = weir_graph_add(graph, &spec);
    if (!hop || !weir_graph_require_name(graph, hop, "sends records through a topic")) return NULL;
    hop->output.placement = placement;
    plain.name = hop->name;
    spec.op = &weir_hop_exit_operator;
    spec.suffix = "exit";
    spec.parents = &hop;
    weir_node *exit = weir_graph_add(graph, &spec);
    if (exit) exit->traits.is_hidden = exit->traits.holds_clocks = true;
    assert(!exit || exit->index == hop->index + 1); /* that is how a hop finds its exit */
    return exit;
}

weir_node *weir_graph_hop(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                          const char *suffix, weir_placement placement) {
    return weir_graph_hop_with(graph, from, call, suffix, placement, &(weir_hop_config){0});
}

weir_node *weir_graph_placed(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                             const char *suffix) {
    if (!from || weir_is_placed(&from->output.placement)) return from;
    return weir_graph_hop(graph, from, call, suffix,
                          (weir_placement){.partitioner = WEIR_PARTITIONER_MURMUR2});
}

weir_node *weir_graph_placed_like(weir_graph *graph, weir_node *from, const weir_node *model,
                                  const weir_builder_call *call, const char *suffix) {
    if (!from || !model) return NULL;
    if (!weir_is_placed(&model->output.placement))
        return weir_graph_placed(graph, from, call, suffix);
    if (weir_same_placement(&from->output.placement, &model->output.placement)) return from;
    return weir_graph_hop(graph, from, call, suffix, model->output.placement);
}

weir_node *weir_graph_rekey(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                            const char *suffix, weir_bytes_fn key, size_t input) {
    if (!from) return NULL;
    weir_rekey_config config = {.key = key, .input = input};
    weir_node *node =
        weir_graph_add(graph, &(weir_node_spec){&weir_rekey_operator, call, suffix, &from, 1,
                                                &config, sizeof config, .keeps_format = true});
    if (node) weir_node_forget_keys(node);
    return node;
}
