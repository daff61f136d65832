/* The rule is that a step takes a record only when none of its inputs can still bring an earlier
 * one. For most steps the task's merge sees to that, at no cost: it takes the earliest record of
 * all the task's inputs, and runs it through every step. This file finds the steps for which that
 * is not enough, and gives them a reorder buffer. They are those that
 *   - meet records from a hop that leads back to its own stage. The graph has no cycle, but its
 *     stages can have one, and a merge that waited for such a hop would wait for itself;
 *   - follow a step that holds results, since those leave later than the merge passed their cause;
 *   - look up a table that the same record updates.
 * A step whose order nobody can observe needs none: two tables join to the same rows in any order.
 */
#include "topology/order.h"

#include "operators/processor.h"
#include "topology/tables.h"

/* How the records that a node sends relate to the order of its task's merge. */
typedef struct timing {
    bool lags;    /* they may come after the merge has passed their position */
    bool is_held; /* some were held, and no reorder buffer has put them in their place since */
} timing;

/* ---- Cycles of stages ---- */

/* Whether records can get from one stage to another through hops. */
static bool leads_to(const weir_graph *graph, int32_t from, int32_t to) {
    bool reached[WEIR_MAX_NODES] = {false};
    reached[from] = true;
    for (bool grew = true; grew && !reached[to];) {
        grew = false;
        for (size_t index = 0; index < graph->node_count; index++) {
            const weir_node *exit = graph->nodes[index];
            if (!weir_is_hop_exit(exit) || reached[exit->info.stage]) continue;
            reached[exit->info.stage] = reached[exit->parents[0]->info.stage];
            grew |= reached[exit->info.stage];
        }
    }
    return reached[to];
}

/* ---- Whose order matters ---- */

/* Whether the node's own results depend on the order of its records. */
static bool is_sensitive(const weir_node *node) {
    if (node->traits.ignores_order || !node->parent_count || node->parents[0]->output.is_table)
        return false;
    bool looks_up = node->traits.right_is_passive && weir_is_local_input(node, 1);
    return looks_up || node->state.part_count || node->output.is_table ||
           node->traits.depends_on_order;
}

static void find_where_order_matters(weir_graph *graph) {
    for (size_t index = graph->node_count; index-- > 0;) {
        weir_node *node = graph->nodes[index];
        node->order.matters |= is_sensitive(node);
        for (size_t i = 0; i < node->parent_count; i++)
            node->parents[i]->order.matters |= node->order.matters;
    }
}

/* ---- A record that updates the table that it looks up ---- */

/* Marks the nodes whose records can make `node` send one. */
static void mark_triggers(const weir_node *node, bool across_hops, bool *marks) {
    marks[node->index] = true;
    for (size_t i = 0; i < weir_trigger_count(node); i++)
        if (!marks[node->parents[i]->index] && (across_hops || weir_is_local_input(node, i)))
            mark_triggers(node->parents[i], across_hops, marks);
}

/* Whether one record can reach both inputs, and cross a hop on the way to either. */
static bool races_through_hop(const weir_graph *graph, const weir_node *join) {
    bool causes[2][WEIR_MAX_NODES] = {{false}};
    for (size_t i = 0; i < 2; i++) mark_triggers(join->parents[i], true, causes[i]);
    bool is_shared[WEIR_MAX_NODES] = {false}; /* it has a cause that leads to both */
    for (size_t index = 0; index < join->index; index++) {
        const weir_node *node = graph->nodes[index];
        is_shared[index] = causes[0][index] && causes[1][index];
        for (size_t i = 0; i < weir_trigger_count(node); i++)
            is_shared[index] |= is_shared[node->parents[i]->index];
        if (is_shared[index] && weir_is_hop_exit(node) && causes[0][index] != causes[1][index])
            return true;
    }
    return false;
}

/* Whether the node may send several records with one position. */
static bool repeats_positions(const weir_node *node) {
    return node->op->fan_out || node->order.hold_ms || node->op == &weir_processor_operator ||
           weir_trigger_count(node) > 1;
}

/* Whether several records with one position can reach the join's table. With `and_stream`, they
 * must reach its stream too. */
static bool gets_repeated_positions(const weir_graph *graph, const weir_node *join,
                                    bool and_stream) {
    bool causes[2][WEIR_MAX_NODES] = {{false}};
    for (size_t i = 0; i < 2; i++) mark_triggers(join->parents[i], true, causes[i]);
    for (size_t index = 0; index < join->index; index++)
        if ((causes[0][index] || !and_stream) && causes[1][index] &&
            repeats_positions(graph->nodes[index]))
            return true;
    return false;
}

/* A task hands a record to a step's children in the order in which they were attached. This says
 * whether that can bring it to the stream's side of the join before the table's. */
static bool precedes_table(const weir_graph *graph, const weir_node *join) {
    bool leads[2][WEIR_MAX_NODES] = {{false}};
    for (size_t i = 0; i < 2; i++) mark_triggers(join->parents[i], false, leads[i]);
    for (size_t index = 0; index < join->index; index++) {
        const weir_node *node = graph->nodes[index];
        bool has_met_stream = false;
        for (size_t child = 0; child < node->child_count; child++) {
            const weir_edge *edge = &node->children[child];
            bool reaches[2];
            for (size_t i = 0; i < 2; i++)
                reaches[i] = edge->child == join
                                 ? edge->input == i
                                 : leads[i][edge->child->index] &&
                                       edge->input < weir_trigger_count(edge->child);
            if (reaches[1] && has_met_stream) return true;
            has_met_stream |= reaches[0];
        }
    }
    return false;
}

/* ---- The plan ---- */

static timing plan_exit(const weir_graph *graph, weir_node *exit) {
    const weir_node *hop = exit->parents[0];
    exit->order.closes_cycle = leads_to(graph, exit->info.stage, hop->info.stage);
    exit->order.is_unsorted =
        exit->order.follows_held_results; /* each sender's records are sorted, but not all */
    return (timing){exit->order.closes_cycle || exit->order.follows_held_results,
                    exit->order.follows_held_results};
}

static timing plan_step(weir_graph *graph, weir_node *node, const timing *timings) {
    timing input = {0};
    size_t input_count = 0;
    bool is_unsorted = false;
    for (size_t i = 0; i < node->parent_count; i++) {
        if (!weir_is_local_input(node, i)) continue;
        input_count++;
        input.lags |= timings[node->parents[i]->index].lags;
        input.is_held |= timings[node->parents[i]->index].is_held;
        is_unsorted |= node->parents[i]->order.is_unsorted;
    }
    bool looks_up =
        input_count == 2 && !node->parents[0]->output.is_table && node->parents[1]->output.is_table;
    bool keeps_order =
        is_sensitive(node) || node->state.part_count || node->op == &weir_hop_operator;
    if (node->order.matters) {
        /* All updates of one position go before its first lookup, so it must see them end. */
        bool shares_positions = looks_up && gets_repeated_positions(graph, node, true);
        node->order.awaits_last_update =
            node->traits.right_releases && looks_up && gets_repeated_positions(graph, node, false);
        node->order.waits_for_inputs = (input_count > 1 && input.lags) ||
                                       (keeps_order && input.is_held) ||
                                       (looks_up && races_through_hop(graph, node)) ||
                                       shares_positions || node->order.awaits_last_update;
        node->order.precedes_table = shares_positions || (looks_up && precedes_table(graph, node));
    }
    if (!node->order.waits_for_inputs) node->order.is_unsorted |= is_unsorted;
    if (!weir_has_reorder_buffer(node)) return input;
    /* The old value of a waiting update is the row that the step must still see. */
    for (size_t i = 0; node->order.waits_for_inputs && i < node->parent_count; i++)
        if (node->parents[i]->table.is_looked_up && weir_is_local_input(node, i))
            weir_graph_need_old(graph, node->parents[i]);
    return (timing){.lags = true, .is_held = input.is_held && !node->order.waits_for_inputs};
}

/* How far the position of a node's result can lie after its timestamp. In a join with a WAIT, a
 * record may queue behind one that is as much later as its own input was delayed, and leave with
 * that. */
static int64_t delay_after(const weir_node *node) {
    int64_t delay_ms = weir_time_add(node->order.delay_ms, node->order.hold_ms);
    return node->traits.right_releases ? weir_time_add(delay_ms, node->order.delay_ms) : delay_ms;
}

static void plan_nodes(weir_graph *graph) {
    timing timings[WEIR_MAX_NODES];
    for (size_t index = 0; index < graph->node_count; index++) {
        weir_node *node = graph->nodes[index];
        for (size_t i = 0; i < node->parent_count; i++) {
            const weir_node *parent = node->parents[i];
            node->order.follows_held_results |=
                parent->order.follows_held_results || parent->order.hold_ms;
            if (i < weir_trigger_count(node))
                node->order.delay_ms = weir_max(node->order.delay_ms, delay_after(parent));
        }
        timings[index] =
            weir_is_hop_exit(node) ? plan_exit(graph, node) : plan_step(graph, node, timings);
        if (node->order.hold_ms) timings[index] = (timing){true, true};
        graph->has_reorder_buffers |= weir_has_reorder_buffer(node);
    }
}

/* A table with a TTL deletes its expired rows before each record of its task. That is enough for
 * steps that get their records in the order of that task's merge. A step behind a hop or a reorder
 * buffer must know when the next delete is due, so for its sake the table treats deletes as held
 * results. Returns whether that is new for some table, which means that the plan must be made
 * again. */
static bool hold_expiries(weir_graph *graph) {
    bool is_awaited[WEIR_MAX_NODES] = {false};
    bool has_changed = false;
    for (size_t index = graph->node_count; index-- > 0;) {
        weir_node *node = graph->nodes[index];
        if (node->traits.expires_rows && is_awaited[index] && !node->order.hold_ms &&
            !node->is_global) {
            node->order.hold_ms = 1;
            node->order.holds_clocks = true;
            has_changed = true;
        }
        bool waits =
            node->order.waits_for_inputs || (weir_is_hop_exit(node) && node->order.matters);
        for (size_t i = 0; i < node->parent_count; i++)
            is_awaited[node->parents[i]->index] |=
                waits || (is_awaited[index] && i < weir_trigger_count(node));
    }
    return has_changed;
}

void weir_graph_plan_order(weir_graph *graph) {
    assert(graph->stage_count > 0);
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node_traits *traits = &graph->nodes[index]->traits;
        graph->nodes[index]->order =
            (weir_node_order){.is_unsorted = traits->mixes_held_results,
                              .holds_clocks = traits->holds_clocks || traits->hold_ms,
                              .hold_ms = traits->hold_ms};
    }
    find_where_order_matters(graph);
    do plan_nodes(graph);
    while (hold_expiries(graph));
}
