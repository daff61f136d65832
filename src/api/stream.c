/* Stateless steps on streams. */
#include "api/call.h"

#include "operators/stateless.h"

#include <stdio.h>

enum { MAX_BRANCHES = 256 };

/* Adds a step with one input and one callback, whose options are its config. */
static weir_node *add(weir_builder *builder, weir_stream *stream, const weir_owner *owner,
                      const weir_operator *op, const void *config, size_t size, bool has_callback) {
    weir_node *from = weir_call_stream(builder, owner, stream);
    weir_call_require(builder, owner, has_callback, "its callback is missing from the options");
    bool keeps_shape = op == &weir_filter_operator || op == &weir_peek_operator ||
                       op == &weir_split_operator || op == &weir_rekey_operator;
    return weir_graph_add(builder,
                          &(weir_node_spec){op, owner, NULL, &from, 1, config, size, keeps_shape});
}

#define ADD(op, callback)                                                                          \
    add(builder, stream, &owner, op, &options, sizeof options, options.callback != NULL)

static weir_stream *with_new_keys(weir_builder *builder, weir_node *node) {
    if (node) weir_node_forget_keys(node);
    return weir_as_stream(builder, node);
}

weir_stream *weir_stream_filter(weir_builder *builder, weir_stream *stream, const char *name,
                                const weir_filter_options *given) {
    weir_filter_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, filter, given, &options, &owner)) return NULL;
    weir_call_require(builder, &owner, !options.stored, "only a table can be stored");
    return weir_as_stream(builder, ADD(&weir_filter_operator, keep));
}

weir_stream *weir_stream_map(weir_builder *builder, weir_stream *stream, const char *name,
                             const weir_map_options *given) {
    weir_map_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, map, given, &options, &owner)) return NULL;
    return with_new_keys(builder, ADD(&weir_map_operator, map));
}

weir_stream *weir_stream_map_values(weir_builder *builder, weir_stream *stream, const char *name,
                                    const weir_map_values_options *given) {
    weir_map_values_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, map_values, given, &options, &owner)) return NULL;
    weir_call_require(builder, &owner, !options.stored && !options.tombstones,
                      "stored and tombstones are for tables");
    return weir_as_stream(builder, ADD(&weir_map_values_operator, value));
}

weir_stream *weir_stream_select_key(weir_builder *builder, weir_stream *stream, const char *name,
                                    const weir_select_key_options *given) {
    weir_select_key_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, select_key, given, &options, &owner)) return NULL;
    weir_rekey_config config = {.key = options.key, .keep_window = options.keep_window != 0};
    weir_node *node = add(builder, stream, &owner, &weir_rekey_operator, &config, sizeof config,
                          options.key != NULL);
    if (!node) return NULL;
    weir_node_forget_keys(node);
    if (options.keep_window) node->output.windowing = node->parents[0]->output.windowing;
    if (options.keep_placement) node->output.placement = node->parents[0]->output.placement;
    return weir_as_stream(builder, node);
}

weir_stream *weir_stream_flat_map(weir_builder *builder, weir_stream *stream, const char *name,
                                  const weir_flat_map_options *given) {
    weir_flat_map_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, flat_map, given, &options, &owner)) return NULL;
    return with_new_keys(builder, ADD(&weir_flat_map_operator, map));
}

weir_stream *weir_stream_flat_map_values(weir_builder *builder, weir_stream *stream,
                                         const char *name, const weir_flat_map_options *given) {
    weir_flat_map_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, flat_map, given, &options, &owner)) return NULL;
    return weir_as_stream(builder, ADD(&weir_flat_map_values_operator, map));
}

weir_stream *weir_stream_peek(weir_builder *builder, weir_stream *stream, const char *name,
                              const weir_peek_options *given) {
    weir_peek_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, peek, given, &options, &owner)) return NULL;
    return weir_as_stream(builder, ADD(&weir_peek_operator, visit));
}

void weir_stream_foreach(weir_builder *builder, weir_stream *stream, const char *name,
                         const weir_peek_options *given) {
    weir_peek_options options;
    weir_owner owner;
    if (WEIR_CALL_BEGIN(builder, name, peek, given, &options, &owner))
        ADD(&weir_foreach_operator, visit);
}

void weir_stream_branch(weir_builder *builder, weir_stream *stream, const char *name,
                        const weir_branch_options *given, weir_stream **branches, size_t count) {
    for (size_t i = 0; branches && i < count; i++) branches[i] = NULL;
    weir_branch_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, branch, given, &options, &owner)) return;
    weir_call_require(builder, &owner, branches && count >= 1 && count <= MAX_BRANCHES,
                      "it needs room for 1 to 256 branches");
    weir_node *split = ADD(&weir_split_operator, choose);
    if (!split || !branches) return;
    owner = weir_owner_without_callbacks(&owner);
    owner.name = split->name;
    for (int64_t i = 0; i < (int64_t)count; i++) {
        char suffix[24];
        (void)snprintf(suffix, sizeof suffix, "%d", (int)i);
        weir_node_spec spec = {
            &weir_branch_operator, &owner, suffix, &split, 1, &i, sizeof i, true};
        branches[i] = weir_as_stream(builder, weir_graph_add(builder, &spec));
    }
}

weir_stream *weir_stream_merge(weir_builder *builder, weir_stream *first, weir_stream *second,
                               const char *name, const weir_merge_options *given) {
    weir_merge_options options;
    weir_owner owner;
    if (!WEIR_CALL_BEGIN(builder, name, merge, given, &options, &owner)) return NULL;
    weir_node *inputs[] = {weir_call_stream(builder, &owner, first),
                           weir_call_stream(builder, &owner, second)};
    if (!inputs[0] || !inputs[1] || !weir_call_same_windows(builder, &owner, inputs[0], inputs[1]))
        return NULL;
    weir_node *node =
        weir_graph_add(builder, &(weir_node_spec){&weir_merge_operator, &owner, NULL, inputs,
                                                  first == second ? 1 : 2, NULL, 0, true});
    if (node && !weir_same_placement(&inputs[0]->output.placement, &inputs[1]->output.placement))
        node->output.placement = (weir_placement){.partitioner = WEIR_PARTITIONER_ANY};
    return weir_as_stream(builder, node);
}
