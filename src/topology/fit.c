/* Gives every stage and internal topic its partition count, once those of the input topics are
 * known. Sources and hops of one co-partition group must have the same count, or equal keys would
 * not meet. weir_layout_fit reports it if they cannot. */
#include "topology/layout.h"

#include "base/error.h"
#include "operators/sink.h"
#include "operators/source.h"

/* What fixed a group's width. */
typedef struct demand {
    int32_t width;
    const char *name;
    bool is_topic;
} demand;

static weir_status require_width(demand *group, demand next, const weir_node *node,
                                 weir_error **error) {
    if (group->width == 0) *group = next;
    if (group->width == next.width) return WEIR_OK;
    if (group->is_topic && next.is_topic)
        return weir_fail_at(error, WEIR_INVALID, node->name,
                            "topic '%s' has %d partitions and topic '%s' has %d, so equal keys "
                            "would not meet. Declare PARTITIONER='any' (in C, "
                            "WEIR_PARTITIONER_ANY) on one of them to reshuffle it, or give both "
                            "the same count",
                            group->name, group->width, next.name, next.width);
    return weir_fail_at(error, WEIR_INVALID, node->name,
                        "'%s' has %d partitions and '%s' has %d, so equal keys would not meet. "
                        "Leave out the repartition's partition count, or make it the same",
                        group->name, group->width, next.name, next.width);
}

static weir_status collect_demands(weir_layout *layout, demand *groups, weir_error **error) {
    for (size_t index = 0; index < layout->graph->node_count; index++) {
        const weir_node *node = layout->graph->nodes[index];
        int32_t *stage_width = &layout->stage_widths[node->info.stage];
        for (size_t i = 0; node->op == &weir_source_operator && i < node->endpoint.topic_count;
             i++) {
            const weir_topic *topic = weir_layout_find(layout, node->endpoint.topics[i]);
            if (topic->partition_count < 1)
                return weir_fail_at(error, WEIR_NOT_FOUND, node->name,
                                    "topic '%s' has no partitions", topic->name);
            if (node->is_global) continue;
            *stage_width = (int32_t)weir_max(*stage_width, topic->partition_count);
            demand wanted = {topic->partition_count, topic->name, true};
            if (node->derived.group >= 0)
                WEIR_TRY(require_width(&groups[node->derived.group], wanted, node, error));
        }
        if (!weir_is_hop_exit(node) || node->derived.group < 0) continue;
        const weir_node *hop = node->parents[0];
        demand wanted = {hop->endpoint.partition_count, hop->name, false};
        if (wanted.width) WEIR_TRY(require_width(&groups[node->derived.group], wanted, hop, error));
    }
    return WEIR_OK;
}

static bool raise_to(int32_t *width, int32_t at_least) {
    if (*width >= at_least) return false;
    *width = at_least;
    return true;
}

/* A hop that nothing fixes is as wide as the widest sender in its group. Widths only grow, so
 * repeating this ends. */
static bool widen_hops(weir_layout *layout, demand *groups) {
    bool grew = false;
    for (size_t index = 0; index < layout->graph->node_count; index++) {
        const weir_node *exit = layout->graph->nodes[index];
        if (!weir_is_hop_exit(exit)) continue;
        const weir_node *hop = exit->parents[0];
        int32_t width = hop->endpoint.partition_count;
        if (!width) width = layout->stage_widths[hop->info.stage];
        if (exit->derived.group >= 0) {
            demand *group = &groups[exit->derived.group];
            if (!group->name) grew |= raise_to(&group->width, width);
            width = group->width;
        }
        weir_topic *topic = &layout->topics[layout->node_topics[hop->index]->index];
        topic->partition_count = width;
        grew |= raise_to(&layout->stage_widths[exit->info.stage], width);
    }
    return grew;
}

int32_t weir_layout_sink_width(const weir_layout *layout, const weir_node *node) {
    if (node->endpoint.partition_count) return node->endpoint.partition_count;
    while (node->parent_count) node = node->parents[0];
    return node->endpoint.topic_count
               ? weir_layout_find(layout, node->endpoint.topics[0])->partition_count
               : 1;
}

/* A group takes the placement that its first source or hop declares. */
static void place_groups(weir_layout *layout, const demand *groups) {
    const weir_graph *graph = layout->graph;
    for (int32_t group = 0; group < graph->group_count; group++)
        layout->groups[group] = (weir_group_layout){.placement.partitioner = WEIR_PARTITIONER_ANY,
                                                    .partition_count = groups[group].width};
    for (size_t index = graph->node_count; index-- > 0;) {
        const weir_node *node = graph->nodes[index];
        if (node->derived.is_entrance && node->derived.group >= 0 &&
            weir_is_placed(&node->output.placement))
            layout->groups[node->derived.group].placement = node->output.placement;
    }
}

weir_status weir_layout_fit(weir_layout *layout, weir_error **error) {
    const weir_graph *graph = layout->graph;
    demand *groups = weir_arena_alloc(&layout->arena, (size_t)graph->group_count, sizeof *groups);
    if (!groups) return weir_fail_memory(error);
    memset(layout->stage_widths, 0, (size_t)graph->stage_count * sizeof(int32_t));
    WEIR_TRY(collect_demands(layout, groups, error));
    while (widen_hops(layout, groups)) continue;
    place_groups(layout, groups);
    layout->slot_count = 1;
    for (int32_t stage = 0; stage < graph->stage_count; stage++)
        raise_to(&layout->slot_count, layout->stage_widths[stage]);
    for (size_t i = 0; i < layout->topic_count; i++) {
        weir_topic *topic = &layout->topics[i];
        const weir_node *node = layout->topic_nodes[i];
        if (topic->role == WEIR_ROLE_CHANGELOG || topic == layout->strays)
            topic->partition_count =
                node ? (int32_t)weir_max(layout->stage_widths[node->info.stage], 1)
                     : layout->slot_count;
        else if (topic->partition_count == 0)
            topic->partition_count = node ? weir_layout_sink_width(layout, node) : 1;
    }
    return WEIR_OK;
}
