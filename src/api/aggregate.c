/* The builder's calls that count, reduce and aggregate. Each checks its options, adds a step for
 * the new key and a hop if it groups by one, and then adds the operator for its kind of window. */
#include "api/inputs.h"

#include "operators/aggregate.h"
#include "topology/tables.h"

#include <inttypes.h>

enum { MAX_WINDOWS_PER_RECORD = 1000000, MAX_SETS = 65536 };

typedef struct aggregate_call {
    weir_builder *builder;
    weir_builder_call call;
    weir_aggregate_options options;
    weir_aggregation config;
} aggregate_call;

static bool require(aggregate_call *c, bool holds, const char *mistake) {
    return weir_call_require(c->builder, &c->call, holds, mistake);
}

static bool read_folds(aggregate_call *c, weir_method method) {
    const weir_aggregate_options *o = &c->options;
    bool merges = o->window == WEIR_WINDOW_SESSION && method == WEIR_AGGREGATE;
    c->config.folds =
        (weir_folds){method, o->initial, o->add, o->subtract, o->merge, o->set_aside, o->gather};
    c->config.set_count = o->set_count;
    require(c, !o->set_count || (method == WEIR_AGGREGATE && !c->config.of_table),
            "only an aggregate of streams takes `set_count`");
    require(c, o->set_count <= MAX_SETS, "`set_count` is above 65536");
    require(c, !o->set_aside == !o->gather, "`set_aside` and `gather` go together");
    require(c, !o->set_aside || method == WEIR_AGGREGATE, "only an aggregate takes `set_aside`");
    /* Each record starts sliding windows from the values of others, which must be whole. */
    if (o->window == WEIR_WINDOW_SLIDING) c->config.folds.set_aside = NULL;
    if (method == WEIR_COUNT_RECORDS)
        return require(c, !o->initial && !o->add && !o->subtract && !o->merge,
                       "a count takes no `initial`, `add`, `subtract` or `merge`");
    require(c, o->add, "it needs an `add` callback");
    require(c, !o->initial || method == WEIR_AGGREGATE,
            "a reduce starts from its first value, so it takes no `initial`");
    require(c, o->subtract || !c->config.of_table, "a table's aggregate needs `subtract`");
    require(c, !o->subtract || c->config.of_table, "only a table's aggregate takes `subtract`");
    require(c, o->merge || !merges, "an aggregate in sessions needs `merge`");
    return require(c, !o->merge || merges, "only an aggregate in sessions takes `merge`");
}

static bool check_windows(aggregate_call *c) {
    const weir_aggregate_options *o = &c->options;
    bool closes = o->window != WEIR_WINDOW_NONE && o->window != WEIR_WINDOW_UNLIMITED;
    require(c, o->window >= 0 && o->window <= WEIR_WINDOW_UNLIMITED,
            "`window` is not a WEIR_WINDOW_ value");
    require(c, o->emit >= 0 && o->emit <= WEIR_EMIT_FINAL, "`emit` is not a WEIR_EMIT_ value");
    require(c, o->window_ms >= 0 && o->advance_ms >= 0 && o->grace_ms >= 0 && o->retention_ms >= 0,
            "a duration is negative");
    require(c, o->window == WEIR_WINDOW_NONE || !c->config.of_table,
            "a table's aggregate has no windows; use weir_table_to_stream first");
    require(c, o->window_ms || (o->window != WEIR_WINDOW_TIME && o->window != WEIR_WINDOW_SLIDING),
            "its windows need a `window_ms` of at least 1");
    require(c, !o->advance_ms || o->window == WEIR_WINDOW_TIME,
            "only time windows take `advance_ms`");
    require(c, closes || (!o->grace_ms && !o->retention_ms),
            "`grace_ms` and `retention_ms` need windows that close");
    return require(c, closes || o->emit == WEIR_EMIT_UPDATES,
                   "final results need windows that close");
}

static bool read_windows(aggregate_call *c) {
    const weir_aggregate_options *o = &c->options;
    weir_aggregation *config = &c->config;
    weir_window_shape *shape = &config->shape;
    config->is_final = o->emit == WEIR_EMIT_FINAL;
    config->grace_ms = o->grace_ms;
    config->life_ms = weir_time_add(o->window_ms, o->grace_ms);
    *shape = (weir_window_shape){.kind = o->window, .size_ms = o->window_ms};
    if (o->window == WEIR_WINDOW_UNLIMITED) {
        config->unlimited_start_ms = o->window_ms;
        shape->advance_ms = weir_max(o->window_ms, 1);
        shape->size_ms = shape->retention_ms = WEIR_END_OF_TIME;
        return true;
    }

    /* A sliding window is also needed by the records of the next `window_ms`. */
    bool slides = o->window == WEIR_WINDOW_SLIDING;
    int64_t least_ms = weir_time_add(config->life_ms, slides ? o->window_ms : 0);
    if (o->retention_ms && o->retention_ms < least_ms)
        return weir_graph_fail(c->builder, c->call.name,
                               "`retention_ms` is shorter than its windows are in use; make it at "
                               "least %" PRId64,
                               least_ms);
    shape->retention_ms = weir_max(o->retention_ms, least_ms);
    if (o->window == WEIR_WINDOW_TIME) {
        shape->advance_ms = o->advance_ms ? o->advance_ms : o->window_ms;
        if (o->window_ms / shape->advance_ms <= MAX_WINDOWS_PER_RECORD) return true;
        return weir_graph_fail(c->builder, c->call.name,
                               "a record would lie in more than %d windows; raise `advance_ms`",
                               MAX_WINDOWS_PER_RECORD);
    }
    /* These windows include their end, so they last 1 ms longer. Final sliding results are those
     * of a store that never expires, for which the record before the oldest must be known too. */
    config->life_ms = weir_time_add(config->life_ms, 1);
    shape->retention_ms = weir_time_add(shape->retention_ms, slides && config->is_final ? 2 : 1);
    shape->indexed = config->is_final;
    return true;
}

static bool begin(aggregate_call *c, const char *name, const weir_aggregate_options *given,
                  weir_method method) {
    weir_aggregate_options *o = &c->options;
    if (!WEIR_CALL_BEGIN(c->builder, name, aggregate, given, o, &c->call)) return false;
    int64_t *durations[] = {&o->window_ms, &o->grace_ms};
    for (size_t i = 0; i < WEIR_COUNT(durations); i++)
        if (*durations[i] == WEIR_ZERO_MS) *durations[i] = 0;
    if (o->window == WEIR_WINDOW_NONE && o->window_ms) o->window = WEIR_WINDOW_TIME;
    require(c, name, "an aggregate keeps state, so it needs a name to find that by; give it one");
    require(c, o->group_by || !c->config.of_table, "a table's aggregate needs `group_by`");
    require(c, !o->group_value || c->config.of_table,
            "only a table's aggregate takes `group_value`");
    return check_windows(c) && read_folds(c, method) &&
           (o->window == WEIR_WINDOW_NONE || read_windows(c));
}

static void add_state(aggregate_call *c, weir_node *node) {
    static const char *const methods[] = {"aggregate", "count", "reduce"};
    static const char *const kinds[] = {"no", "time", "sliding", "session", "unlimited"};
    const weir_aggregation *config = &c->config;
    const weir_window_shape *shape = &config->shape;
    weir_graph_settings(
        c->builder, node, "%s of a %s, %s windows of %" PRId64 " ms by %" PRId64 " ms, %s",
        methods[config->folds.method], config->of_table ? "table" : "stream", kinds[shape->kind],
        c->options.window_ms, shape->advance_ms, config->is_final ? "final" : "updates");
    if (shape->kind != WEIR_WINDOW_NONE) {
        weir_kv_spec part = weir_windows_part(shape);
        weir_graph_add_part(c->builder, node, part);
        part.suffix_bytes = 0;
        if (shape->indexed) weir_graph_add_part(c->builder, node, part);
    }
    weir_graph_store(c->builder, node);
    if (config->of_table || config->set_count)
        weir_graph_add_part(c->builder, node,
                            (weir_kv_spec){.ordered = !config->of_table, .optional = true});
    if (config->folds.set_aside)
        weir_graph_add_part(c->builder, node,
                            (weir_kv_spec){.ordered = true, .scratch = true, .optional = true});
}

static weir_table *add_aggregate(aggregate_call *c, weir_node *const *inputs, size_t count) {
    static const weir_operator *const operators[] = {
        [WEIR_WINDOW_NONE] = &weir_aggregate_operator,
        [WEIR_WINDOW_TIME] = &weir_time_windows_operator,
        [WEIR_WINDOW_SLIDING] = &weir_sliding_windows_operator,
        [WEIR_WINDOW_SESSION] = &weir_session_windows_operator,
        [WEIR_WINDOW_UNLIMITED] = &weir_unlimited_window_operator};
    weir_aggregation *config = &c->config;
    config->extra_part = config->shape.indexed ? 2 : 1;
    config->pieces_part = config->extra_part + (config->of_table || config->set_count);
    bool keeps_format = config->folds.method == WEIR_REDUCE;
    weir_node *node = weir_graph_add(
        c->builder, &(weir_node_spec){operators[config->shape.kind], &c->call, NULL, inputs, count,
                                      config, sizeof *config, keeps_format});
    if (!node) return NULL;
    node->output.is_table = node->traits.is_keyed = true;
    node->traits.ignores_order = config->of_table;
    if (config->is_final) weir_node_hold_results(node, config->life_ms);
    if (config->shape.kind != WEIR_WINDOW_NONE) {
        /* A record has one window, so its input's becomes a part of its key. */
        if (node->output.windowing.kind != WEIR_WINDOW_NONE) weir_node_forget_keys(node);
        node->output.windowing =
            (weir_windowing){config->shape.kind, config->shape.size_ms, config->grace_ms, true};
    }
    add_state(c, node);
    return weir_as_table(c->builder, node);
}

static weir_table *of_streams(weir_builder *builder, weir_stream *const *streams, size_t count,
                              const char *name, const weir_aggregate_options *given,
                              weir_method method) {
    aggregate_call c = {.builder = builder};
    if (!begin(&c, name, given, method)) return NULL;
    weir_node **inputs = weir_call_streams(builder, &c.call, streams, count);
    for (size_t i = 0; inputs && c.options.group_by && i < count; i++) {
        char suffix[WEIR_SUFFIX_SIZE];
        inputs[i] =
            weir_graph_rekey(builder, inputs[i], &c.call, weir_call_suffix(suffix, "key", i, count),
                             c.options.group_by, i);
    }
    if (!weir_call_gather(builder, &c.call, inputs, count)) return NULL;
    return add_aggregate(&c, inputs, count);
}

static weir_table *of_table(weir_builder *builder, weir_table *table, const char *name,
                            const weir_aggregate_options *given, weir_method method) {
    aggregate_call c = {.builder = builder, .config.of_table = true};
    if (!begin(&c, name, given, method)) return NULL;
    weir_node *from = weir_call_table(builder, &c.call, table);
    weir_graph_need_old(builder, from);
    weir_grouping grouping = {c.options.group_by, c.options.group_value};
    weir_node *grouped =
        weir_graph_add(builder, &(weir_node_spec){&weir_group_table_operator, &c.call, "key", &from,
                                                  1, &grouping, sizeof grouping, !grouping.value});
    if (!grouped) return NULL;
    weir_node_forget_keys(grouped);
    weir_node *placed = weir_graph_placed(builder, grouped, &c.call, "hop");
    return add_aggregate(&c, &placed, 1);
}

weir_table *weir_stream_aggregate(weir_builder *builder, weir_stream *stream, const char *name,
                                  const weir_aggregate_options *options) {
    return of_streams(builder, &stream, 1, name, options, WEIR_AGGREGATE);
}

weir_table *weir_stream_count(weir_builder *builder, weir_stream *stream, const char *name,
                              const weir_aggregate_options *options) {
    return of_streams(builder, &stream, 1, name, options, WEIR_COUNT_RECORDS);
}

weir_table *weir_stream_reduce(weir_builder *builder, weir_stream *stream, const char *name,
                               const weir_aggregate_options *options) {
    return of_streams(builder, &stream, 1, name, options, WEIR_REDUCE);
}

weir_table *weir_stream_cogroup(weir_builder *builder, weir_stream *const *streams, size_t count,
                                const char *name, const weir_aggregate_options *options) {
    return of_streams(builder, streams, count, name, options, WEIR_AGGREGATE);
}

weir_table *weir_table_aggregate(weir_builder *builder, weir_table *table, const char *name,
                                 const weir_aggregate_options *options) {
    return of_table(builder, table, name, options, WEIR_AGGREGATE);
}

weir_table *weir_table_count(weir_builder *builder, weir_table *table, const char *name,
                             const weir_aggregate_options *options) {
    return of_table(builder, table, name, options, WEIR_COUNT_RECORDS);
}

weir_table *weir_table_reduce(weir_builder *builder, weir_table *table, const char *name,
                              const weir_aggregate_options *options) {
    return of_table(builder, table, name, options, WEIR_REDUCE);
}
