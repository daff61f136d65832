/* The builder's calls that connect a topology to topics: sources, sinks, and the repartition that a
 * user asks for. */
#include "api/call.h"

#include "operators/sink.h"
#include "operators/source.h"
#include "topology/tables.h"
#include <weir/table.h>

/* The topic's name inside its weir_origin, which is made on first use. */
static const char *intern_topic(weir_builder *builder, const char *step, const char *name) {
    weir_origins *origins = &builder->origins;
    uint32_t id = weir_origin_id(name);
    for (size_t i = 0; i < origins->count; i++) {
        const weir_origin *known = origins->items[i];
        if (strcmp(known->name, name) == 0) return known->name;
        if (known->id == id)
            return weir_graph_fail(builder, step, "topics '%s' and '%s' hash alike; rename one",
                                   known->name, name);
    }
    size_t size = strlen(name) + 1;
    weir_origin *origin = weir_arena_alloc(&builder->arena, 1, sizeof *origin + size);
    weir_origin **items =
        weir_arena_grow(&builder->arena, origins->items, origins->count, sizeof(weir_origin *));
    if (!weir_graph_need(builder, origin) || !weir_graph_need(builder, items)) return NULL;
    origin->id = id;
    origins->items = items;
    items[origins->count++] = origin;
    return memcpy(origin->name, name, size);
}

static void set_topics(weir_builder *builder, weir_node *node, const char *first,
                       const char *const *more) {
    size_t count = 1;
    while (more && more[count - 1]) count++;
    const char **topics = weir_arena_alloc(&builder->arena, count, sizeof(char *));
    if (!weir_graph_need(builder, topics)) return;
    for (size_t i = 0; i < count; i++) {
        topics[i] = intern_topic(builder, node->name, i ? more[i - 1] : first);
        for (size_t earlier = 0; topics[i] && earlier < i; earlier++)
            if (topics[earlier] == topics[i])
                weir_graph_fail(builder, node->name, "it lists topic '%s' twice", topics[i]);
    }
    node->endpoint.topics = topics;
    node->endpoint.topic_count = count;
}

static bool is_duration(int64_t option_ms) {
    return option_ms >= 0 || option_ms == WEIR_ZERO_MS;
}

static bool check_source(weir_builder *builder, const weir_builder_call *call, const char *topic,
                         const weir_source_options *options, bool is_table) {
    weir_call_require(builder, call, topic && *topic, "a source needs a topic");
    weir_call_require(builder, call, options->time >= 0 && options->time <= WEIR_TIME_PROCESSING,
                      "time is not a WEIR_TIME_ value");
    weir_call_require(builder, call, options->time == WEIR_TIME_RECORD || !options->timestamp,
                      "processing time leaves no use for a timestamp callback");
    weir_call_require(builder, call,
                      options->window >= 0 && options->window <= WEIR_WINDOW_UNLIMITED,
                      "window is not a WEIR_WINDOW_ value");
    weir_call_require(builder, call,
                      is_duration(options->max_future_ms) && is_duration(options->history_ms) &&
                          options->idle_ms >= 0 && options->ttl_ms >= 0 && options->window_ms >= 0,
                      "a duration is negative");
    return weir_call_require(builder, call,
                             is_table ||
                                 !(options->load_first || options->global || options->stored ||
                                   options->history_ms || options->ttl_ms),
                             "load_first, global, stored, history_ms and ttl_ms are for tables");
}

static weir_node *add_source(weir_builder *builder, const char *topic,
                             const weir_source_options *given, bool is_table,
                             weir_source_options *options, weir_builder_call *call) {
    if (!WEIR_CALL_BEGIN(builder, topic, source, given, options, call)) return NULL;
    if (options->name) call->name = options->name;
    weir_placement placement;
    if (!check_source(builder, call, topic, options, is_table) ||
        !weir_call_placement(builder, call, options->partitioner, options->partition, true,
                             &placement))
        return NULL;
    weir_source_config config = {.decode = options->decode,
                                 .timestamp = options->timestamp,
                                 .time = options->time,
                                 .max_future_ms = weir_call_duration(options->max_future_ms),
                                 .idle_ms = options->idle_ms,
                                 .load_first = options->load_first != 0,
                                 .is_table = is_table};
    weir_node *node = weir_graph_add(builder, &(weir_node_spec){.op = &weir_source_operator,
                                                                .call = call,
                                                                .config = &config,
                                                                .config_size = sizeof config});
    if (!node) return NULL;
    node->output.placement = placement;
    node->output.windowing =
        (weir_windowing){.kind = options->window, .size_ms = options->window_ms};
    node->is_global = options->global != 0;
    set_topics(builder, node, topic, options->more_topics);
    return node;
}

weir_stream *weir_stream_from(weir_builder *builder, const char *topic,
                              const weir_source_options *given) {
    weir_source_options options;
    weir_builder_call call;
    weir_node *node = add_source(builder, topic, given, false, &options, &call);
    return node ? weir_as_stream(builder, node) : NULL;
}

weir_table *weir_table_from(weir_builder *builder, const char *topic,
                            const weir_source_options *given) {
    weir_source_options options;
    weir_builder_call call;
    weir_node *source = add_source(builder, topic, given, true, &options, &call);
    if (!source) return NULL;
    weir_node *placed =
        source->is_global ? source : weir_graph_placed(builder, source, &call, "hop");
    weir_table_plan plan = {.history_ms = weir_call_duration(options.history_ms),
                            .ttl_ms = options.ttl_ms,
                            .stored = options.stored != 0,
                            .newest_wins = placed != source,
                            .state_name = source->name};
    return weir_as_table(builder, weir_graph_table(builder, placed, &call, "table", &plan));
}

void weir_stream_to(weir_builder *builder, weir_stream *stream, const char *topic,
                    const weir_sink_options *given) {
    weir_sink_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, topic, sink, given, &options, &call)) return;
    call.name = options.name ? options.name : weir_graph_name(builder, topic, "sink");
    /* Several steps may write to one topic. */
    if (!options.name && call.name && weir_graph_find(builder, call.name)) call.name = NULL;
    weir_node *from = weir_call_stream(builder, &call, stream);
    weir_placement placement;
    weir_call_placement(builder, &call, options.partitioner, options.partition, false, &placement);
    weir_call_require(builder, &call, topic ? *topic && !options.topic : options.topic != NULL,
                      "a sink needs either a topic or a callback that computes one");
    weir_call_partition_count(builder, &call, options.partition_count);
    weir_call_topic_settings(builder, &call, options.replication_factor, &options.topic_settings);
    weir_call_require(builder, &call,
                      options.retention >= 0 && options.retention <= WEIR_RETAIN_FOR_EVER,
                      "retention is not a WEIR_RETAIN_ value");
    weir_node *node =
        weir_graph_add(builder, &(weir_node_spec){&weir_sink_operator, &call, NULL, &from, 1,
                                                  &options, sizeof options, true});
    if (!node || !topic) return;
    node->endpoint.partition_count = options.partition_count;
    const char *kept = weir_call_keep(builder, topic);
    node->endpoint.topics =
        weir_graph_need(builder, weir_arena_copy(&builder->arena, &kept, sizeof kept));
    node->endpoint.topic_count = node->endpoint.topics ? 1 : 0;
}

void weir_table_to(weir_builder *builder, weir_table *table, const char *topic,
                   const weir_sink_options *options) {
    weir_stream_to(builder, (weir_stream *)table, topic, options);
}

weir_stream *weir_stream_repartition(weir_builder *builder, weir_stream *stream, const char *name,
                                     const weir_repartition_options *given) {
    weir_repartition_options options;
    weir_builder_call call;
    if (!WEIR_CALL_BEGIN(builder, name, repartition, given, &options, &call)) return NULL;
    weir_node *from = weir_call_stream(builder, &call, stream);
    weir_placement placement;
    weir_call_placement(builder, &call, options.partitioner, options.partition, false, &placement);
    weir_call_partition_count(builder, &call, options.partition_count);
    weir_node *exit = weir_graph_hop(builder, from, &call, NULL, placement);
    if (exit) exit->parents[0]->endpoint.partition_count = options.partition_count;
    return weir_as_stream(builder, exit);
}
