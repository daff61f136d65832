#include "topology/layout.h"

#include "base/error.h"
#include "base/hash.h"
#include "operators/sink.h"
#include "operators/source.h"

#include <stdlib.h>

enum { DEFAULT_MAX_MESSAGE_BYTES = 1000000 };

const weir_topic *weir_layout_find(const weir_layout *layout, const char *name) {
    for (size_t i = 0; i < layout->topic_count; i++)
        if (strcmp(layout->topics[i].name, name) == 0) return &layout->topics[i];
    return NULL;
}

static weir_topic *add_topic(weir_layout *layout, const char *name, weir_topic_role role,
                             const weir_node *node) {
    size_t index = layout->topic_count++;
    layout->topics[index] =
        (weir_topic){.name = name,
                     .index = index,
                     .role = role,
                     .max_message_bytes = DEFAULT_MAX_MESSAGE_BYTES,
                     .trimmed = role == WEIR_ROLE_HOP || role == WEIR_ROLE_CHANGELOG};
    layout->topic_nodes[index] = node;
    return &layout->topics[index];
}

static void add_user_topics(weir_layout *layout, const weir_operator *op, weir_topic_role role) {
    for (size_t index = 0; index < layout->graph->node_count; index++) {
        const weir_node *node = layout->graph->nodes[index];
        for (size_t i = 0; node->op == op && i < node->endpoint.topic_count; i++) {
            const weir_topic *topic = weir_layout_find(layout, node->endpoint.topics[i]);
            if (!topic) topic = add_topic(layout, node->endpoint.topics[i], role, node);
            if (role == WEIR_ROLE_SINK) layout->node_topics[index] = topic;
        }
    }
}

/* Bytes that a topic's name cannot hold become _ and two hex digits. */
static char *internal_name(weir_arena *arena, const char *application, const char *step,
                           const char *ending) {
    static const char hex[] = "0123456789abcdef";
    char *escaped = weir_arena_alloc(arena, strlen(step) + 1, 3);
    if (!escaped) return NULL;
    char *at = escaped;
    for (const uint8_t *byte = (const uint8_t *)step; *byte; byte++) {
        if (*byte == '.' || weir_is_topic_name(weir_bytes_of(byte, 1))) {
            *at++ = (char)*byte;
            continue;
        }
        *at++ = '_';
        *at++ = hex[*byte >> 4];
        *at++ = hex[*byte & 15];
    }
    return weir_arena_format(arena, "%s-%s%s", application, escaped, ending);
}

static weir_status add_internal(weir_layout *layout, const char *application, const char *step,
                                weir_topic_role role, const weir_node *node,
                                const weir_topic **topic, weir_error **error) {
    const char *ending = role == WEIR_ROLE_REJECTS     ? ""
                         : role == WEIR_ROLE_CHANGELOG ? "-changelog"
                                                       : "-repartition";
    const char *name = internal_name(&layout->arena, application, step, ending);
    if (!name) return weir_fail_memory(error);
    const weir_topic *other = weir_layout_find(layout, name);
    /* A pipeline may read its own rejects. */
    if (other && role == WEIR_ROLE_REJECTS)
        *topic = other;
    else if (other)
        return weir_fail_at(error, WEIR_INVALID, step,
                            "its internal topic '%s' is already in use; rename the step", name);
    else
        *topic = add_topic(layout, name, role, node);
    return WEIR_OK;
}

static uint64_t mix_text(uint64_t hash, const char *text) {
    return weir_hash(text ? weir_bytes_text(text) : WEIR_EMPTY, hash + 1);
}

static uint64_t mix_number(uint64_t hash, int64_t number) {
    uint8_t bytes[8];
    weir_put_i64(bytes, number);
    return weir_hash(weir_bytes_of(bytes, sizeof bytes), hash);
}

static uint64_t mix_format(uint64_t hash, const weir_node *node) {
    hash = mix_text(hash,
                    node->output.described_by ? node->output.described_by->options.layout : NULL);
    return mix_number(hash, node->output.windowing.kind);
}

/* A hash of all that the content of the node's changelog or hop depends on. A start compares it
 * with the manifest, to refuse an edit that old data would not fit. A stored table holds the
 * records that it sends. Every other state, and a hop, holds those that it receives. */
static uint64_t fingerprint(const weir_node *node) {
    uint64_t hash = mix_text(mix_text(0, node->op->name), node->settings);
    hash = mix_number(hash,
                      node->output.placement.partition ? -1 : node->output.placement.partitioner);
    for (size_t i = 0; i < node->state.part_count; i++) {
        const weir_kv_spec *part = &node->state.parts[i];
        if (!part->optional) hash = mix_number(hash, part->timed + 2 * part->scratch);
    }
    if (node->table.is_stored || node->traits.keeps_results)
        return mix_format(mix_text(hash, "sent"), node);
    for (size_t i = 0; i < weir_cause_count(node); i++) hash = mix_format(hash, node->parents[i]);
    return hash;
}

static weir_status add_internals(weir_layout *layout, const char *application, weir_error **error) {
    for (size_t index = 0; index < layout->graph->node_count; index++) {
        const weir_node *node = layout->graph->nodes[index];
        bool is_hop = node->op == &weir_hop_operator;
        if (!is_hop && !node->derived.is_logged) continue;
        const weir_topic **topic = &(is_hop ? layout->node_topics : layout->node_changelogs)[index];
        WEIR_TRY(add_internal(layout, application, is_hop ? node->name : node->state.name,
                              is_hop ? WEIR_ROLE_HOP : WEIR_ROLE_CHANGELOG, node, topic, error));
        layout->fingerprints[layout->topic_count - 1] = fingerprint(node);
    }
    bool has_homes = false;
    bool has_hops = false;
    for (size_t index = 0; index < layout->graph->node_count; index++) {
        has_homes |= weir_is_keyed_source(layout->graph->nodes[index]);
        has_hops |= weir_is_hop_exit(layout->graph->nodes[index]);
    }
    if (has_homes)
        WEIR_TRY(add_internal(layout, application, "weir.strays", WEIR_ROLE_HOP, NULL,
                              &layout->strays, error));
    if (has_homes || has_hops)
        WEIR_TRY(add_internal(layout, application, "weir.frontiers", WEIR_ROLE_FRONTIERS, NULL,
                              &layout->frontiers, error));
    WEIR_TRY(add_internal(layout, application, "weir.progress", WEIR_ROLE_CHANGELOG, NULL,
                          &layout->progress, error));
    return add_internal(layout, application, "rejects", WEIR_ROLE_REJECTS, NULL, &layout->rejects,
                        error);
}

static weir_status list_topics(weir_layout *layout, const char *application, weir_error **error) {
    const weir_graph *graph = layout->graph;
    weir_arena *arena = &layout->arena;
    size_t most = graph->origins.count + graph->node_count + 4;
    layout->topics = weir_arena_alloc(arena, most, sizeof(weir_topic));
    layout->fingerprints = weir_arena_alloc(arena, most, sizeof(uint64_t));
    layout->topic_nodes = weir_arena_alloc(arena, most, sizeof(weir_node *));
    layout->node_topics = weir_arena_alloc(arena, graph->node_count, sizeof(weir_topic *));
    layout->node_changelogs = weir_arena_alloc(arena, graph->node_count, sizeof(weir_topic *));
    layout->stage_widths = weir_arena_alloc(arena, (size_t)graph->stage_count, sizeof(int32_t));
    layout->groups = weir_arena_alloc(arena, (size_t)graph->group_count, sizeof *layout->groups);
    if (!layout->groups || !layout->topics || !layout->fingerprints || !layout->topic_nodes ||
        !layout->node_topics || !layout->node_changelogs || !layout->stage_widths)
        return weir_fail_memory(error);
    add_user_topics(layout, &weir_source_operator, WEIR_ROLE_SOURCE);
    add_user_topics(layout, &weir_sink_operator, WEIR_ROLE_SINK);
    return add_internals(layout, application, error);
}

weir_status weir_layout_new(weir_graph *graph, const char *application, weir_layout **layout,
                            weir_error **error) {
    *layout = NULL;
    WEIR_TRY(weir_graph_freeze(graph, error));
    weir_layout *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->graph = weir_graph_retain(graph);
    weir_status status = list_topics(made, application, error);
    if (status == WEIR_OK)
        *layout = made;
    else
        weir_layout_free(made);
    return status;
}

void weir_layout_free(weir_layout *layout) {
    if (!layout) return;
    weir_graph_release(layout->graph);
    weir_arena_release(&layout->arena);
    free(layout);
}

weir_group_layout *weir_layout_group(const weir_layout *layout, const weir_node *node) {
    while (node->derived.group < 0 && node->parent_count && !weir_is_hop_exit(node))
        node = node->parents[0];
    return node->derived.group < 0 ? NULL : &layout->groups[node->derived.group];
}

weir_placement weir_layout_placement(const weir_layout *layout, const weir_node *node) {
    /* A hop is in the group of its exit, which is the next node. */
    int32_t group =
        layout->graph->nodes[node->index + (node->op == &weir_hop_operator)]->derived.group;
    return group >= 0 && weir_is_placed(&node->output.placement) ? layout->groups[group].placement
                                                                 : node->output.placement;
}

static bool reads(const weir_layout *layout, const weir_node *node, const weir_topic *topic) {
    if (weir_is_hop_exit(node)) return layout->node_topics[node->parents[0]->index] == topic;
    for (size_t i = 0; node->op == &weir_source_operator && i < node->endpoint.topic_count; i++)
        if (strcmp(node->endpoint.topics[i], topic->name) == 0) return true;
    return false;
}

bool weir_layout_feeds(const weir_layout *layout, const weir_topic *from, const weir_topic *to) {
    const weir_graph *graph = layout->graph;
    bool reached[WEIR_MAX_NODES] = {false};
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        reached[index] = reads(layout, node, from);
        for (size_t i = 0; i < node->parent_count; i++)
            reached[index] |= reached[node->parents[i]->index];
        if (reached[index] &&
            (layout->node_topics[index] == to || layout->node_changelogs[index] == to))
            return true;
    }
    return false;
}
