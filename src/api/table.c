/* The builder's calls that turn a stream into a table and back, and that filter, map or coalesce
 * one table. */
#include "api/call.h"

#include "operators/stateless.h"
#include "operators/table.h"
#include "topology/tables.h"
#include <weir/table.h>

weir_table *weir_stream_to_table(weir_builder *builder, weir_stream *stream, const char *name,
                                 const weir_to_table_options *given) {
    weir_to_table_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, to_table, given, &options, &call)) return NULL;
    weir_node *from = weir_call_stream(builder, &call, stream);
    weir_call_require(builder, &call,
                      (options.history_ms >= 0 || options.history_ms == WEIR_ZERO_MS) &&
                          options.ttl_ms >= 0,
                      "a duration is negative");
    weir_table_plan plan = {.history_ms = weir_call_duration(options.history_ms),
                            .ttl_ms = options.ttl_ms,
                            .stored = options.stored != 0};
    from = weir_graph_placed(builder, from, &call, "hop");
    return weir_as_table(builder, weir_graph_table(builder, from, &call, NULL, &plan));
}

weir_stream *weir_table_to_stream(weir_builder *builder, weir_table *table) {
    weir_builder_call call;
    if (!weir_call_begin_plain(builder, NULL, &call)) return NULL;
    weir_node *from = weir_call_table(builder, &call, table);
    /* A node of its own, so that its readers run in the place where it was asked for. */
    weir_node *node = weir_graph_add(
        builder, &(weir_node_spec){&weir_updates_operator, &call, NULL, &from, 1, NULL, 0, true});
    if (node) node->traits.is_hidden = true;
    return weir_as_stream(builder, node);
}

static weir_node *derive(weir_builder *builder, weir_table *table, weir_node_spec spec,
                         bool stored) {
    weir_node *from = weir_call_table(builder, spec.call, table);
    spec.parents = &from;
    spec.parent_count = 1;
    weir_node *node = weir_graph_add(builder, &spec);
    if (!node) return NULL;
    node->output.is_table = true;
    node->output.old_source = WEIR_OLD_FROM_PARENT;
    node->output.is_versioned = from->output.is_versioned && !stored;
    node->output.history_ms = from->output.history_ms;
    if (stored) weir_graph_store(builder, node);
    return node;
}

weir_table *weir_table_filter(weir_builder *builder, weir_table *table, const char *name,
                              const weir_filter_options *given) {
    weir_filter_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, filter, given, &options, &call)) return NULL;
    weir_call_require(builder, &call, options.keep != NULL, "it needs a `keep` callback");
    weir_node_spec spec = {&weir_table_filter_operator, &call, .config = &options,
                           .config_size = sizeof options, .keeps_format = true};
    weir_node *node = derive(builder, table, spec, options.stored != 0);
    /* Old values that cost no new store spare needless deletes. */
    weir_graph_inherit_old(builder, node);
    return weir_as_table(builder, node);
}

weir_table *weir_table_map_values(weir_builder *builder, weir_table *table, const char *name,
                                  const weir_map_values_options *given) {
    weir_map_values_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, map_values, given, &options, &call)) return NULL;
    weir_call_require(builder, &call, options.value != NULL, "it needs a `value` callback");
    weir_node_spec spec = {&weir_table_map_operator, &call, .config = &options,
                           .config_size = sizeof options};
    weir_node *node = derive(builder, table, spec, options.stored != 0);
    /* The parent cannot tell a deleted row, which has a result here, from one that never was. */
    if (node && options.tombstones) {
        node->output.old_source = WEIR_OLD_FROM_STORE;
        node->output.is_versioned = false;
    }
    return weir_as_table(builder, node);
}

weir_table *weir_table_coalesce(weir_builder *builder, weir_table *table, const char *name,
                                const weir_coalesce_options *given) {
    weir_coalesce_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, coalesce, given, &options, &call)) return NULL;
    weir_node_spec spec = {&weir_coalesce_operator, &call, .keeps_format = true};
    weir_node *node = derive(builder, table, spec, false);
    weir_graph_add_part(builder, node, (weir_kv_spec){.scratch = true});
    if (node) node->traits.holds_clocks = true;
    return weir_as_table(builder, node);
}
