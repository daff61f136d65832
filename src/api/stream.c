/* The builder's calls that add stateless steps to a stream. weir_stream_filter comes first, and is
 * written out in full as the example for a new call; operators/operator.h lists the other steps. */
#include "api/call.h"

#include "operators/stateless.h"

#include <stdio.h>

enum { MAX_BRANCHES = 256 };

weir_stream *weir_stream_filter(weir_builder *builder, weir_stream *stream, const char *name,
                                const weir_filter_options *given) {
    weir_filter_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, filter, given, &options, &call)) return NULL;
    weir_call_require(builder, &call, !options.stored, "only a table can be stored");
    weir_node *from = weir_call_stream(builder, &call, stream);
    weir_call_require(builder, &call, options.keep != NULL,
                      "its callback is missing from the options");
    /* After a mistake, the builder has an error, and this adds nothing. */
    weir_node *node = weir_graph_add(builder, &(weir_node_spec){.op = &weir_filter_operator,
                                                                .call = &call,
                                                                .parents = &from,
                                                                .parent_count = 1,
                                                                .config = &options,
                                                                .config_size = sizeof options,
                                                                .keeps_format = true});
    return weir_as_stream(builder, node);
}

/* The same in short, for the other steps that have one input and one callback. */
static weir_node *add(weir_builder *builder, weir_stream *stream, const weir_builder_call *call,
                      const weir_operator *op, const void *config, size_t size, bool has_callback,
                      bool keeps_format) {
    weir_node *from = weir_call_stream(builder, call, stream);
    weir_call_require(builder, call, has_callback, "its callback is missing from the options");
    return weir_graph_add(builder,
                          &(weir_node_spec){op, call, NULL, &from, 1, config, size, keeps_format});
}

#define ADD(op, callback, keeps_format)                                                            \
    add(builder, stream, &call, op, &options, sizeof options, options.callback != NULL,            \
        keeps_format)

static weir_stream *with_new_keys(weir_builder *builder, weir_node *node) {
    if (node) weir_node_forget_keys(node);
    return weir_as_stream(builder, node);
}

weir_stream *weir_stream_map(weir_builder *builder, weir_stream *stream, const char *name,
                             const weir_map_options *given) {
    weir_map_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, map, given, &options, &call)) return NULL;
    return with_new_keys(builder, ADD(&weir_map_operator, map, false));
}

weir_stream *weir_stream_map_values(weir_builder *builder, weir_stream *stream, const char *name,
                                    const weir_map_values_options *given) {
    weir_map_values_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, map_values, given, &options, &call)) return NULL;
    weir_call_require(builder, &call, !options.stored && !options.tombstones,
                      "stored and tombstones are for tables");
    return weir_as_stream(builder, ADD(&weir_map_values_operator, value, false));
}

weir_stream *weir_stream_select_key(weir_builder *builder, weir_stream *stream, const char *name,
                                    const weir_select_key_options *given) {
    weir_select_key_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, select_key, given, &options, &call)) return NULL;
    weir_rekey_config config = {.key = options.key, .keep_window = options.keep_window != 0};
    weir_node *node = add(builder, stream, &call, &weir_rekey_operator, &config, sizeof config,
                          options.key != NULL, true);
    if (!node) return NULL;
    weir_node_forget_keys(node);
    if (options.keep_window) node->output.windowing = node->parents[0]->output.windowing;
    if (options.keep_placement) node->output.placement = node->parents[0]->output.placement;
    return weir_as_stream(builder, node);
}

weir_stream *weir_stream_flat_map(weir_builder *builder, weir_stream *stream, const char *name,
                                  const weir_flat_map_options *given) {
    weir_flat_map_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, flat_map, given, &options, &call)) return NULL;
    return with_new_keys(builder, ADD(&weir_flat_map_operator, map, false));
}

weir_stream *weir_stream_flat_map_values(weir_builder *builder, weir_stream *stream,
                                         const char *name, const weir_flat_map_options *given) {
    weir_flat_map_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, flat_map, given, &options, &call)) return NULL;
    return weir_as_stream(builder, ADD(&weir_flat_map_values_operator, map, false));
}

weir_stream *weir_stream_peek(weir_builder *builder, weir_stream *stream, const char *name,
                              const weir_peek_options *given) {
    weir_peek_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, peek, given, &options, &call)) return NULL;
    return weir_as_stream(builder, ADD(&weir_peek_operator, visit, true));
}

void weir_stream_foreach(weir_builder *builder, weir_stream *stream, const char *name,
                         const weir_peek_options *given) {
    weir_peek_options options;
    weir_builder_call call;
    if (WEIR_CALL_BEGIN(builder, name, peek, given, &options, &call))
        ADD(&weir_foreach_operator, visit, false);
}

void weir_stream_branch(weir_builder *builder, weir_stream *stream, const char *name,
                        const weir_branch_options *given, weir_stream **branches, size_t count) {
    for (size_t i = 0; branches && i < count; i++) branches[i] = NULL;
    weir_branch_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, branch, given, &options, &call)) return;
    weir_call_require(builder, &call, branches && count >= 1 && count <= MAX_BRANCHES,
                      "it needs room for 1 to 256 branches");
    weir_node *split = ADD(&weir_split_operator, choose, true);
    if (!split || !branches) return;
    call = weir_call_without_callbacks(&call);
    call.name = split->name;
    for (int64_t i = 0; i < (int64_t)count; i++) {
        char suffix[24];
        (void)snprintf(suffix, sizeof suffix, "%d", (int)i);
        weir_node_spec spec = {&weir_branch_operator, &call, suffix, &split, 1, &i, sizeof i, true};
        branches[i] = weir_as_stream(builder, weir_graph_add(builder, &spec));
    }
}

weir_stream *weir_stream_merge(weir_builder *builder, weir_stream *first, weir_stream *second,
                               const char *name, const weir_merge_options *given) {
    weir_merge_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, merge, given, &options, &call)) return NULL;
    weir_node *inputs[] = {weir_call_stream(builder, &call, first),
                           weir_call_stream(builder, &call, second)};
    if (!inputs[0] || !inputs[1] || !weir_call_same_windows(builder, &call, inputs[0], inputs[1]))
        return NULL;
    weir_node *node =
        weir_graph_add(builder, &(weir_node_spec){&weir_merge_operator, &call, NULL, inputs,
                                                  first == second ? 1 : 2, NULL, 0, true});
    if (node && !weir_same_placement(&inputs[0]->output.placement, &inputs[1]->output.placement))
        node->output.placement = (weir_placement){.partitioner = WEIR_PARTITIONER_ANY};
    return weir_as_stream(builder, node);
}
