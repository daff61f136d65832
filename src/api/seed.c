/* The builder's call that adds a seed: a record that the application writes to a topic once,
 * however often it starts, as for SQL's INSERT INTO ... VALUES. This file only copies it into the
 * graph. */
#include "api/call.h"

static weir_bytes keep(weir_builder *builder, weir_bytes bytes) {
    if (bytes.size == 0) return bytes.data ? WEIR_EMPTY : WEIR_NULL;
    bytes.data = weir_graph_need(builder, weir_arena_copy(&builder->arena, bytes.data, bytes.size));
    return bytes;
}

void weir_builder_add_seed(weir_builder *builder, const char *topic,
                           const weir_seed_options *given) {
    weir_builder_call call;
    if (!weir_call_begin_plain(builder, topic, &call)) return;
    weir_seed_options options;
    if (!weir_call_read(builder, topic, given, &options, sizeof options, "seed")) return;
    weir_placement placement;
    weir_call_placement(builder, &call, options.partitioner, NULL, false, &placement);
    weir_call_require(builder, &call, topic && *topic, "a seed needs a topic");
    weir_call_partition_count(builder, &call, options.partition_count);
    weir_call_topic_settings(builder, &call, options.replication_factor, &options.topic_settings);
    weir_call_require(builder, &call,
                      (options.key.data || !options.key.size) &&
                          (options.value.data || !options.value.size) &&
                          (options.headers.data || !options.headers.size),
                      "a seed has null bytes with a size");
    if (!weir_call_require(builder, &call, options.name, "a seed needs a name")) return;

    weir_seed seed = {.topic = weir_call_keep(builder, topic),
                      .name = keep(builder, weir_bytes_text(options.name)),
                      .key = keep(builder, options.key),
                      .value = keep(builder, options.value),
                      .headers = keep(builder, options.headers),
                      .timestamp_ms = weir_call_duration(options.timestamp_ms),
                      .partitioner = options.partitioner,
                      .partition_count = options.partition_count,
                      .replica_count = (int32_t)options.replication_factor,
                      .topic_settings = options.topic_settings,
                      .is_compacted = options.compacted != 0};
    weir_seed *seeds = weir_graph_need(builder, weir_arena_grow(&builder->arena, builder->seeds,
                                                                builder->seed_count, sizeof seed));
    if (builder->error) return;
    seeds[builder->seed_count++] = seed;
    builder->seeds = seeds;
}
