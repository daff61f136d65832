#include "api/inputs.h"

#include <stdio.h>

weir_node **weir_call_streams(weir_builder *builder, const weir_builder_call *call,
                              weir_stream *const *streams, size_t count) {
    weir_call_require(builder, call, streams && count, "it needs at least one stream");
    if (!weir_call_require(builder, call, count <= WEIR_MAX_NODES, "it has too many streams"))
        return NULL;
    weir_node **nodes =
        weir_graph_need(builder, weir_arena_alloc(&builder->arena, count, sizeof(weir_node *)));
    for (size_t i = 0; !builder->error && i < count; i++)
        nodes[i] = weir_call_stream(builder, call, streams[i]);
    return builder->error ? NULL : nodes;
}

const char *weir_call_suffix(char *suffix, const char *word, size_t input, size_t count) {
    if (count == 1) return word;
    (void)snprintf(suffix, WEIR_SUFFIX_SIZE, "%s.%zu", word, input);
    return suffix;
}

bool weir_call_gather(weir_builder *builder, const weir_builder_call *call, weir_node **inputs,
                      size_t count) {
    if (builder->error) return false;
    const weir_node *model = inputs[0];
    for (size_t i = 0; i < count; i++) {
        weir_call_same_windows(builder, call, inputs[0], inputs[i]);
        if (!weir_is_placed(&model->output.placement)) model = inputs[i];
    }
    for (size_t i = 0; i < count; i++) {
        char suffix[WEIR_SUFFIX_SIZE];
        inputs[i] = weir_graph_placed_like(builder, inputs[i], model, call,
                                           weir_call_suffix(suffix, "hop", i, count));
    }
    return !builder->error;
}
