/* The public functions that make, check and describe a builder. A weir_builder is the graph of
 * topology/graph.h under its public name. */
#include "api/call.h"

#include "base/error.h"

weir_builder *weir_builder_new(void) {
    return weir_graph_new();
}

void weir_builder_free(weir_builder *builder) {
    weir_graph_release(builder);
}

weir_status weir_builder_check(weir_builder *builder, weir_error **error) {
    return weir_graph_freeze(builder, error);
}

weir_status weir_builder_status(const weir_builder *builder, weir_error **error) {
    return builder ? weir_error_copy(error, builder->error) : weir_fail_memory(error);
}

size_t weir_builder_step_count(const weir_builder *builder) {
    return builder && !builder->error ? builder->listed_count : 0;
}

const weir_step_info *weir_builder_step(const weir_builder *builder, size_t index) {
    return index < weir_builder_step_count(builder) ? &builder->listed[index]->info : NULL;
}
