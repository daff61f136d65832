/* The builder's calls that join. Each checks its options, adds the hops that bring equal keys of
 * its two sides together, and asks its tables for the lookups and old values that it needs. Then it
 * adds the node for one of the operators of operators/join.h. */
#include "api/call.h"

#include "operators/join.h"
#include "operators/table.h"
#include "topology/tables.h"

enum {
    USES_WINDOW = 1,
    USES_GRACE = 2,
    USES_WAIT = 4,
    USES_FOREIGN_KEY = 8,
    USES_STORE = 16,
    USES_OUTER = 32
};

static bool check_options(weir_builder *builder, const weir_builder_call *call,
                          const weir_join_options *options, unsigned uses) {
    int32_t last_type = uses & USES_OUTER ? WEIR_JOIN_OUTER : WEIR_JOIN_LEFT;
    weir_call_require(builder, call, options->joiner != NULL, "a join needs a `joiner` callback");
    weir_call_require(builder, call, options->type >= 0 && options->type <= last_type,
                      uses & USES_OUTER ? "type is not a WEIR_JOIN_ value"
                                        : "this join is either inner or left");
    weir_call_require(builder, call,
                      (uses & USES_WINDOW) ||
                          !(options->before_ms || options->after_ms || options->eager),
                      "before_ms, after_ms and eager are for joins of two streams");
    weir_call_require(builder, call, (uses & USES_GRACE) || !options->grace_ms,
                      "grace_ms is for two streams, or a stream and a versioned table");
    weir_call_require(builder, call, (uses & USES_WAIT) || !options->wait_ms,
                      "wait_ms is for a stream and a table that is not global");
    weir_call_require(builder, call, (uses & USES_FOREIGN_KEY) || !options->foreign_key,
                      "this join is on the key, and takes no foreign_key");
    weir_call_require(builder, call, (uses & USES_STORE) || !options->stored,
                      "only a table can be stored");
    return weir_call_require(builder, call, options->grace_ms >= 0 && options->wait_ms >= 0,
                             "a duration is negative");
}

static void describe_join(weir_node *node, int32_t sides, const weir_join_options *options) {
    node->traits.join.sides = sides;
    node->traits.join.type = options->type;
    node->traits.join.wait_ms = options->wait_ms;
}

static weir_node *add_join(weir_builder *builder, const weir_builder_call *call,
                           const weir_operator *op, weir_node *left, weir_node *right,
                           const weir_join_options *options) {
    weir_node *inputs[] = {left, right};
    weir_node *node = weir_graph_add(
        builder, &(weir_node_spec){op, call, NULL, inputs, 2, options, sizeof *options, false});
    if (node) node->traits.is_keyed = op != &weir_global_join_operator;
    return node;
}

weir_stream *weir_stream_join(weir_builder *builder, weir_stream *left_stream,
                              weir_stream *right_stream, const char *name,
                              const weir_join_options *given) {
    weir_join_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, join, given, &options, &call)) return NULL;
    weir_node *left = weir_call_stream(builder, &call, left_stream);
    weir_node *right = weir_call_stream(builder, &call, right_stream);
    check_options(builder, &call, &options, USES_WINDOW | USES_GRACE | USES_OUTER);
    if (!weir_call_require(builder, &call, weir_time_add(options.before_ms, options.after_ms) >= 0,
                           "its window is empty: before_ms + after_ms is negative") ||
        !weir_call_same_windows(builder, &call, left, right))
        return NULL;
    if (left == right) {
        left = right = weir_graph_placed(builder, left, &call, "hop");
    } else {
        if (!weir_is_placed(&left->output.placement))
            left = weir_graph_placed_like(builder, left, right, &call, "left-hop");
        right = weir_graph_placed_like(builder, right, left, &call, "right-hop");
    }
    weir_node *node = add_join(builder, &call, &weir_stream_join_operator, left, right, &options);
    if (!node) return NULL;
    weir_kv_spec parts[WEIR_STREAM_JOIN_PARTS];
    weir_stream_join_parts(parts);
    for (size_t i = 0; i < WEIR_COUNT(parts); i++) weir_graph_add_part(builder, node, parts[i]);
    node->traits.accepts_null_keys = options.type != WEIR_JOIN_INNER;
    if (options.type != WEIR_JOIN_INNER && !options.eager) {
        int64_t reach_ms = weir_max(weir_max(options.before_ms, options.after_ms), 0);
        weir_node_hold_results(node, weir_time_add(weir_time_add(reach_ms, options.grace_ms), 1));
        node->traits.mixes_held_results = true;
    }
    describe_join(node, WEIR_SIDES_STREAMS, &options);
    node->traits.misses_are_routine = true;
    node->output.windowing.aggregated = false;
    return weir_as_stream(builder, node);
}

static weir_node *join_global(weir_builder *builder, const weir_builder_call *call,
                              weir_node *stream, weir_node *table,
                              const weir_join_options *options) {
    check_options(builder, call, options, USES_FOREIGN_KEY);
    if (!options->foreign_key) weir_call_same_windows(builder, call, stream, table);
    weir_call_require(builder, call,
                      !options->foreign_key || table->output.windowing.kind == WEIR_WINDOW_NONE,
                      "a foreign key cannot refer to a table with windowed keys");
    return add_join(builder, call, &weir_global_join_operator, stream, table, options);
}

/* Adds a hop and a second table behind it, so that the rows are available with another placement.
 * Each key comes from one partition, so its updates keep their order. */
static weir_node *mirror(weir_builder *builder, const weir_builder_call *call, weir_node *table,
                         weir_placement placement, bool is_left) {
    weir_node *moved = weir_graph_hop_with(builder, table, call, is_left ? "left-hop" : "right-hop",
                                           placement, &(weir_hop_config){.mirrors = true});
    weir_table_plan plan = {.history_ms =
                                table->output.is_versioned ? table->output.history_ms : -1};
    weir_node *copy = weir_graph_table(builder, moved, call, is_left ? "left" : "right", &plan);
    if (copy) copy->traits.ignores_order = true;
    return copy;
}

/* Windows over windows make new keys, which lie where no partitioner would put them. */
static weir_node *placed_table(weir_builder *builder, const weir_builder_call *call,
                               weir_node *table, bool is_left) {
    if (weir_is_placed(&table->output.placement)) return table;
    return mirror(builder, call, table, (weir_placement){.partitioner = WEIR_PARTITIONER_MURMUR2},
                  is_left);
}

/* A join behind a hop that leads back to its own stage has to keep its table's updates in a reorder
 * buffer. Where the join itself would close that cycle, as when one table is joined twice, one more
 * hop moves it into a stage of its own instead. The answer is the same either way. */
static void avoid_cycle(weir_builder *builder, const weir_builder_call *call, weir_node **stream,
                        weir_node **table) {
    if (builder->error || !call->name) return;
    if (weir_graph_sends_to(builder, *table, *stream))
        *table = mirror(builder, call, *table, (*table)->output.placement, false);
    else if (weir_graph_sends_to(builder, *stream, *table) &&
             !weir_graph_share_a_source(builder, *stream, *table))
        *stream = weir_graph_hop(builder, *stream, call, "left-hop", (*table)->output.placement);
}

static weir_node *join_partitioned(weir_builder *builder, const weir_builder_call *call,
                                   weir_node *stream, weir_node *table,
                                   const weir_join_options *options) {
    check_options(builder, call, options, USES_GRACE | USES_WAIT | USES_FOREIGN_KEY);
    weir_call_require(builder, call, !options->grace_ms || !options->wait_ms,
                      "a join has a grace period or a wait, not both");
    weir_call_require(builder, call,
                      !options->grace_ms || (table->output.is_versioned &&
                                             table->output.history_ms >= options->grace_ms),
                      "a grace period needs a versioned table whose history is at least as long");
    if (options->foreign_key)
        stream = weir_graph_rekey(builder, stream, call, "key", options->foreign_key, 0);
    if (builder->error || !weir_call_same_windows(builder, call, stream, table)) return NULL;
    table = placed_table(builder, call, table, false);
    stream = weir_graph_placed_like(builder, stream, table, call, "hop");
    avoid_cycle(builder, call, &stream, &table);
    weir_graph_need_lookup(builder, table);
    const weir_operator *op = options->grace_ms  ? &weir_grace_join_operator
                              : options->wait_ms ? &weir_waiting_join_operator
                                                 : &weir_lookup_join_operator;
    weir_node *node = add_join(builder, call, op, stream, table, options);
    if (!node) return NULL;
    if (options->grace_ms)
        weir_graph_add_part(builder, node, (weir_kv_spec){.ordered = true, .timed = true});
    for (int i = 0; options->wait_ms && i < 3; i++)
        weir_graph_add_part(builder, node, (weir_kv_spec){.ordered = true, .escaped_stem = i == 0});
    if (options->grace_ms) weir_node_hold_results(node, options->grace_ms);
    if (options->wait_ms) weir_node_hold_results(node, weir_time_add(options->wait_ms, 1));
    node->traits.mixes_held_results = node->traits.hold_ms > 0;
    node->traits.right_releases = options->wait_ms > 0;
    return node;
}

weir_stream *weir_stream_join_table(weir_builder *builder, weir_stream *left, weir_table *right,
                                    const char *name, const weir_join_options *given) {
    weir_join_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, join, given, &options, &call)) return NULL;
    weir_node *stream = weir_call_stream(builder, &call, left);
    weir_node *table = weir_call_any_table(builder, &call, right);
    if (!stream || !table) return NULL;
    weir_graph_need_lookup(builder, table);
    weir_node *node = table->is_global ? join_global(builder, &call, stream, table, &options)
                                       : join_partitioned(builder, &call, stream, table, &options);
    if (!node) return NULL;
    describe_join(node, table->is_global ? WEIR_SIDES_STREAM_GLOBAL : WEIR_SIDES_STREAM_TABLE,
                  &options);
    node->traits.right_is_passive = true;
    node->traits.accepts_null_keys = options.type == WEIR_JOIN_LEFT;
    return weir_as_stream(builder, node);
}

static bool share_an_ancestor(const weir_graph *graph, const weir_node *a, const weir_node *b) {
    bool first[WEIR_MAX_NODES];
    bool second[WEIR_MAX_NODES];
    weir_graph_mark_upstream(graph, a, true, first);
    weir_graph_mark_upstream(graph, b, true, second);
    for (size_t i = 0; i < graph->node_count; i++)
        if (first[i] && second[i] && graph->nodes[i]->output.is_table) return true;
    return false;
}

/* A coalescing step holds updates back, so a lookup must give the row that it last sent. Otherwise
 * the join could see a delete early, and then miss that its result has gone. The step can give that
 * row only if it knows old values. */
static void look_up_rows_as_sent(weir_graph *graph, const weir_node *join) {
    bool is_upstream[WEIR_MAX_NODES];
    weir_graph_mark_upstream(graph, join, true, is_upstream);
    for (size_t i = 0; i < graph->node_count; i++) {
        weir_node *node = graph->nodes[i];
        if (is_upstream[i] && node->table.is_looked_up && node->op == &weir_coalesce_operator)
            weir_graph_need_old(graph, node);
    }
}

weir_table *weir_table_join(weir_builder *builder, weir_table *left_table, weir_table *right_table,
                            const char *name, const weir_join_options *given) {
    weir_join_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, join, given, &options, &call)) return NULL;
    weir_node *left = weir_call_table(builder, &call, left_table);
    weir_node *right = weir_call_table(builder, &call, right_table);
    if (!check_options(builder, &call, &options, USES_STORE | USES_OUTER) ||
        !weir_call_same_windows(builder, &call, left, right))
        return NULL;
    left = placed_table(builder, &call, left, true);
    if (left && !weir_same_placement(&left->output.placement, &right->output.placement))
        right = mirror(builder, &call, right, left->output.placement, false);
    weir_node *node = add_join(builder, &call, &weir_table_join_operator, left, right, &options);
    if (!node) return NULL;
    describe_join(node, WEIR_SIDES_TABLES, &options);
    node->output.is_table = true;
    node->output.old_source = WEIR_OLD_FROM_SIDES;
    /* Ask no more than Kafka Streams does: a filter that knows old values sends fewer deletes. */
    if (options.type != WEIR_JOIN_INNER) weir_graph_need_old(builder, left);
    if (options.type == WEIR_JOIN_OUTER) weir_graph_need_old(builder, right);
    for (size_t i = 0; i < 2; i++) weir_graph_need_lookup(builder, node->parents[i]);
    look_up_rows_as_sent(builder, node);
    /* One update then changes both sides, and the result it replaces cannot be worked out. */
    if (share_an_ancestor(builder, left, right)) {
        weir_graph_add_part(builder, node, (weir_kv_spec){0});
        node->traits.keeps_results = true;
    }
    if (options.stored) weir_graph_store(builder, node);
    return weir_as_table(builder, node);
}

static weir_node *add_replies(weir_builder *builder, const weir_builder_call *call, weir_node *left,
                              weir_node *right, const weir_foreign_config *config,
                              const weir_join_options *options) {
    weir_node *asks =
        weir_graph_add(builder, &(weir_node_spec){&weir_foreign_request_operator, call, "requests",
                                                  &left, 1, config, sizeof *config, false});
    weir_node *inputs[] = {weir_graph_hop_with(builder, asks, call, "request-hop",
                                               right->output.placement,
                                               &(weir_hop_config){.of_foreign_join = true}),
                           right};
    if (!inputs[0]) return NULL;
    /* Requests without a foreign key are answered too, but that is no concern of hops upstream. */
    inputs[0]->parents[0]->traits.keeps_null_keys = true;
    weir_builder_call plain = weir_call_without_callbacks(call);
    weir_node *replies =
        weir_graph_add(builder, &(weir_node_spec){&weir_foreign_reply_operator, &plain,
                                                  "subscriptions", inputs, 2, NULL, 0, false});
    if (!replies) return NULL;
    describe_join(replies, WEIR_SIDES_FOREIGN_KEY, options);
    replies->traits.is_keyed = replies->traits.ignores_order = true;
    weir_graph_add_part(builder, replies, (weir_kv_spec){.ordered = true, .escaped_stem = true});
    weir_graph_add_part(builder, replies, (weir_kv_spec){.ordered = true});
    return weir_graph_hop_with(builder, replies, call, "reply-hop", left->output.placement,
                               &(weir_hop_config){.of_foreign_join = true, .addressed = true});
}

weir_table *weir_table_join_foreign(weir_builder *builder, weir_table *left_table,
                                    weir_table *right_table, const char *name,
                                    const weir_join_options *given) {
    weir_join_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, join, given, &options, &call)) return NULL;
    weir_node *left = weir_call_table(builder, &call, left_table);
    weir_node *right = weir_call_table(builder, &call, right_table);
    weir_call_require(builder, &call, options.foreign_key != NULL,
                      "it needs a `foreign_key` callback");
    if (!check_options(builder, &call, &options, USES_FOREIGN_KEY | USES_STORE) ||
        !weir_call_require(builder, &call,
                           left->output.windowing.kind == WEIR_WINDOW_NONE &&
                               right->output.windowing.kind == WEIR_WINDOW_NONE,
                           "tables with windowed keys cannot be joined on a foreign key"))
        return NULL;
    weir_graph_need_old(builder, left);
    weir_graph_need_old(builder, right);
    weir_graph_need_lookup(builder, left);
    weir_graph_need_lookup(builder, right);
    weir_foreign_config config = {options.joiner, options.foreign_key,
                                  options.type == WEIR_JOIN_INNER};
    weir_node *inputs[] = {add_replies(builder, &call, left, right, &config, &options), left};
    weir_node *node =
        weir_graph_add(builder, &(weir_node_spec){&weir_foreign_result_operator, &call, NULL,
                                                  inputs, 2, &config, sizeof config, false});
    if (!node) return NULL;
    describe_join(node, WEIR_SIDES_FOREIGN_KEY, &options);
    node->output.is_table = node->traits.is_keyed = left->traits.is_keyed = true;
    node->traits.right_is_passive = node->traits.hides_right = node->traits.ignores_order = true;
    node->output.old_source = WEIR_OLD_FROM_STORE;
    node->traits.shown_as = left;
    if (config.is_inner) weir_graph_add_part(builder, node, (weir_kv_spec){0});
    if (options.stored) weir_graph_store(builder, node);
    return weir_as_table(builder, node);
}
