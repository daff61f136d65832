/* The builder's calls that add processors, their stores and their named outputs. processor.c and
 * processor_store.c have the calls that a processor makes while it runs. */
#include "api/inputs.h"

#include "operators/processor.h"
#include "topology/tables.h"

#include <inttypes.h>

/* ---- Stores ---- */

static const char *store_mistake(const weir_store_options *o) {
    if (o->kind < 0 || o->kind > WEIR_STORE_VERSIONED) return "`kind` is not a WEIR_STORE_ value";
    if (o->window_ms < 0 || o->retention_ms < 0) return "a duration is negative";
    if (o->kind != WEIR_STORE_WINDOW && (o->window_ms || o->duplicates))
        return "only a window store takes `window_ms` and `duplicates`";
    if (o->kind == WEIR_STORE_KEY_VALUE)
        return o->retention_ms ? "a key-value store takes no `retention_ms`" : NULL;
    if (o->ordered) return "only a key-value store takes `ordered`";
    if (o->kind == WEIR_STORE_VERSIONED) return NULL;
    if (o->kind == WEIR_STORE_WINDOW && !o->window_ms) return "a window store needs `window_ms`";
    return o->retention_ms < weir_max(o->window_ms, 1)
               ? "it needs a `retention_ms` of at least one window"
               : NULL;
}

static void add_parts(weir_builder *builder, weir_node *node, const weir_store_options *options) {
    const weir_window_shape *shape = &((const weir_store_config *)node->config)->shape;
    weir_kv_spec part = {.ordered = options->ordered != 0};
    if (shape->kind != WEIR_WINDOW_NONE) part = weir_windows_part(shape);
    part.scratch = options->unlogged != 0;
    weir_graph_add_part(builder, node, part);
    part.ordered = true;
    if (node->output.is_versioned) weir_graph_add_part(builder, node, part);
}

void weir_builder_add_store(weir_builder *builder, const char *name,
                            const weir_store_options *given) {
    static const char *const kinds[] = {"key-value", "window", "session", "versioned"};
    static const int32_t windows[] = {WEIR_WINDOW_NONE, WEIR_WINDOW_TIME, WEIR_WINDOW_SESSION,
                                      WEIR_WINDOW_NONE};
    weir_builder_call call;
    if (!weir_call_begin_plain(builder, name, &call)) return;
    weir_store_options options;
    if (!weir_call_read(builder, name, given, &options, sizeof options, "store")) return;
    if (options.retention_ms == WEIR_ZERO_MS) options.retention_ms = 0;
    const char *mistake = store_mistake(&options);
    weir_call_require(builder, &call, name, "a store needs a name");
    if (!weir_call_require(builder, &call, !mistake, mistake)) return;

    call.options.layout = weir_call_keep(builder, options.layout);
    weir_store_config config = {options.kind,
                                {.kind = windows[options.kind],
                                 .duplicates = options.duplicates != 0,
                                 .size_ms = options.window_ms,
                                 .retention_ms = options.retention_ms}};
    weir_node *node =
        weir_graph_add(builder, &(weir_node_spec){&weir_store_operator, &call, .config = &config,
                                                  .config_size = sizeof config});
    if (!node) return;
    node->traits.is_hidden = true;
    node->output.windowing =
        (weir_windowing){.kind = config.shape.kind, .size_ms = options.window_ms};
    node->output.is_versioned = options.kind == WEIR_STORE_VERSIONED;
    node->output.history_ms = node->output.is_versioned ? options.retention_ms : 0;
    add_parts(builder, node, &options);
    weir_graph_store(builder, node);
    weir_graph_settings(builder, node, "%s store, windows of %" PRId64 " ms%s", kinds[options.kind],
                        options.window_ms, options.duplicates ? ", duplicates" : "");
}

/* ---- Processors ---- */

static void find_stores(weir_builder *builder, const weir_builder_call *call,
                        weir_process_config *config) {
    const char *const *names = config->options.stores;
    config->options.stores = NULL;
    while (names && names[config->store_count]) config->store_count++;
    if (!config->store_count) return;
    config->stores = weir_graph_need(
        builder, weir_arena_alloc(&builder->arena, config->store_count, sizeof(weir_node *)));
    for (size_t i = 0; !builder->error && i < config->store_count; i++) {
        weir_node *store = weir_graph_find_store(builder, names[i]);
        if (store && store->op == &weir_store_operator)
            store->traits.is_keyed |= config->options.by_key != 0;
        else if (!store || !store->is_global)
            weir_graph_fail(builder, call->name,
                            "no store or global table is called '%.200s'; call "
                            "weir_builder_add_store before adding the processor",
                            names[i]);
        config->stores[i] = store;
    }
}

static void keep_keys(weir_builder *builder, const weir_builder_call *call, weir_node *node) {
    for (size_t i = 1; i < node->parent_count; i++) {
        weir_call_same_windows(builder, call, node, node->parents[i]);
        if (!weir_same_placement(&node->output.placement, &node->parents[i]->output.placement))
            node->output.placement = (weir_placement){.partitioner = WEIR_PARTITIONER_ANY};
    }
}

static weir_stream *add_processor(weir_builder *builder, weir_stream *const *streams, size_t count,
                                  const char *name, const weir_process_options *given,
                                  bool keeps_keys) {
    weir_process_config config = {.keeps_keys = keeps_keys};
    weir_process_options *options = &config.options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, process, given, options, &call)) return NULL;
    weir_call_require(builder, &call, options->process, "it needs a `process` callback");
    weir_node **inputs = weir_call_streams(builder, &call, streams, count);
    find_stores(builder, &call, &config);
    if (options->by_key) weir_call_gather(builder, &call, inputs, count);
    weir_node *node =
        weir_graph_add(builder, &(weir_node_spec){&weir_processor_operator, &call, NULL, inputs,
                                                  count, &config, sizeof config, false});
    if (!node) return NULL;
    node->traits.is_keyed = options->by_key != 0;
    node->traits.depends_on_order = true;
    if (keeps_keys)
        keep_keys(builder, &call, node);
    else
        weir_node_forget_keys(node);
    for (size_t i = 0; i < config.store_count; i++)
        if (!config.stores[i]->is_global) weir_graph_colocate(builder, node, config.stores[i]);
    if (options->punctuate) {
        weir_graph_add_part(builder, node, (weir_kv_spec){0});
        weir_graph_add_part(builder, node, (weir_kv_spec){.ordered = true});
    }
    return weir_as_stream(builder, node);
}

weir_stream *weir_stream_process(weir_builder *builder, weir_stream *const *streams, size_t count,
                                 const char *name, const weir_process_options *options) {
    return add_processor(builder, streams, count, name, options, false);
}

weir_stream *weir_stream_process_values(weir_builder *builder, weir_stream *const *streams,
                                        size_t count, const char *name,
                                        const weir_process_options *options) {
    return add_processor(builder, streams, count, name, options, true);
}

weir_stream *weir_stream_output(weir_builder *builder, weir_stream *processed, const char *output) {
    weir_builder_call call;
    if (!weir_call_begin_plain(builder, output, &call)) return NULL;
    weir_node *from = weir_call_stream(builder, &call, processed);
    weir_call_require(builder, &call, output && *output, "an output needs a name");
    if (!weir_call_require(builder, &call, from && from->op == &weir_processor_operator,
                           "only a processor has named outputs"))
        return NULL;
    call.name = from->name;
    return weir_as_stream(
        builder, weir_graph_add(builder, &(weir_node_spec){&weir_output_operator, &call, output,
                                                           &from, 1, output, strlen(output) + 1,
                                                           .keeps_format = true}));
}
