#include "plan.h"

#include "functions.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The step that is being added, and its inputs. */
typedef struct site {
    weir_builder *builder;
    step *step;
    const char *name;
    node in;
    node other;
} site;

static bool is(const site *at, const char *operation) {
    return strcmp(at->step->line.words[2], operation) == 0;
}

static int32_t flag(const site *at, const char *option) {
    return step_get(at->step, option) != 0;
}

static node of_stream(weir_stream *stream) {
    return (node){.stream = stream};
}

static node of_table(weir_table *table) {
    return (node){.table = table};
}

static node add_source(const site *at) {
    char second[64];
    (void)snprintf(second, sizeof second, "%s-2", at->name);
    const char *const more_topics[] = {second, NULL};
    const weir_source_options *options = WEIR_OPTIONS(
        source, .user = at->step, .more_topics = flag(at, "two_topics") ? more_topics : NULL,
        .timestamp = at->step->salt ? make_time : NULL,
        .time = flag(at, "processing_time") ? WEIR_TIME_PROCESSING : WEIR_TIME_RECORD,
        .global = is(at, "global"), .stored = flag(at, "stored"),
        .history_ms = step_duration(at->step, "history"));
    if (is(at, "stream")) return of_stream(weir_stream_from(at->builder, at->name, options));
    return (node){.table = weir_table_from(at->builder, at->name, options),
                  .global = options->global};
}

static node add_filter(const site *at) {
    const weir_filter_options *options =
        WEIR_OPTIONS(filter, .user = at->step, .keep = keep, .negate = flag(at, "negate"),
                     .stored = flag(at, "stored"));
    if (at->in.table)
        return of_table(weir_table_filter(at->builder, at->in.table, at->name, options));
    return of_stream(weir_stream_filter(at->builder, at->in.stream, at->name, options));
}

static node add_map_values(const site *at) {
    const weir_map_values_options *options =
        WEIR_OPTIONS(map_values, .user = at->step, .value = make_value,
                     .stored = flag(at, "stored"), .tombstones = flag(at, "tombstones"));
    if (at->in.table)
        return of_table(weir_table_map_values(at->builder, at->in.table, at->name, options));
    return of_stream(weir_stream_map_values(at->builder, at->in.stream, at->name, options));
}

static node add_map(const site *at) {
    return of_stream(weir_stream_map(
        at->builder, at->in.stream, at->name,
        WEIR_OPTIONS(map, .user = at->step, .map = is(at, "stamp") ? stamp : make_pair)));
}

static node add_select_key(const site *at) {
    return of_stream(
        weir_stream_select_key(at->builder, at->in.stream, at->name,
                               WEIR_OPTIONS(select_key, .user = at->step, .key = make_key)));
}

static node add_flat_map(const site *at) {
    return of_stream((is(at, "flat_map") ? weir_stream_flat_map : weir_stream_flat_map_values)(
        at->builder, at->in.stream, at->name,
        WEIR_OPTIONS(flat_map, .user = at->step, .map = make_pairs)));
}

static node add_peek(const site *at) {
    const weir_peek_options *options = WEIR_OPTIONS(peek, .user = at->step, .visit = visit);
    if (is(at, "peek"))
        return of_stream(weir_stream_peek(at->builder, at->in.stream, at->name, options));
    weir_stream_foreach(at->builder, at->in.stream, at->name, options);
    return (node){0};
}

static node add_merge(const site *at) {
    return of_stream(
        weir_stream_merge(at->builder, at->in.stream, at->other.stream, at->name, NULL));
}

static node add_repartition(const site *at) {
    return of_stream(weir_stream_repartition(at->builder, at->in.stream, at->name, NULL));
}

static node add_to_stream(const site *at) {
    return of_stream(weir_table_to_stream(at->builder, at->in.table));
}

static node add_to_table(const site *at) {
    return of_table(
        weir_stream_to_table(at->builder, at->in.stream, at->name,
                             WEIR_OPTIONS(to_table, .stored = flag(at, "stored"),
                                          .history_ms = step_duration(at->step, "history"))));
}

static node add_coalesce(const site *at) {
    return of_table(weir_table_coalesce(at->builder, at->in.table, at->name, NULL));
}

static node add_suppress(const site *at) {
    int64_t max_records = step_get(at->step, "max_records");
    return of_table(weir_table_suppress(
        at->builder, at->in.table, at->name,
        WEIR_OPTIONS(suppress, .time_limit_ms = step_duration(at->step, "limit"),
                     .max_records = max_records,
                     .when_full = max_records ? WEIR_WHEN_FULL_EMIT_EARLY : WEIR_WHEN_FULL_STOP)));
}

static weir_aggregate_options aggregation(const site *at) {
    static const char *const windows[] = {[WEIR_WINDOW_TIME] = "size",
                                          [WEIR_WINDOW_SLIDING] = "sliding",
                                          [WEIR_WINDOW_SESSION] = "gap",
                                          [WEIR_WINDOW_UNLIMITED] = "start"};
    weir_aggregate_options options = *WEIR_OPTIONS(
        aggregate, .user = at->step,
        .group_by = at->in.table || flag(at, "regroup") ? make_key : NULL,
        .group_value = flag(at, "revalue") ? make_value : NULL,
        .emit = flag(at, "final") ? WEIR_EMIT_FINAL : WEIR_EMIT_UPDATES,
        .advance_ms = step_get(at->step, "advance"), .grace_ms = step_get(at->step, "grace"),
        .retention_ms = step_get(at->step, "retention"));
    for (int32_t kind = WEIR_WINDOW_TIME; kind <= WEIR_WINDOW_UNLIMITED; kind++) {
        if (!step_has(at->step, windows[kind])) continue;
        options.window = kind;
        options.window_ms = step_get(at->step, windows[kind]);
    }
    if (is(at, "count")) return options;
    options.add = fold_add;
    options.subtract = at->in.table ? fold_subtract : NULL;
    if (is(at, "reduce")) return options;
    options.initial = fold_initial;
    options.merge = options.window == WEIR_WINDOW_SESSION ? fold_merge : NULL;
    return options;
}

static node add_aggregate(const site *at) {
    weir_aggregate_options options = aggregation(at);
    if (is(at, "cogroup")) {
        weir_stream *streams[] = {at->in.stream, at->other.stream};
        return of_table(weir_stream_cogroup(at->builder, streams, 2, at->name, &options));
    }
    if (at->in.table)
        return of_table((is(at, "count")    ? weir_table_count
                         : is(at, "reduce") ? weir_table_reduce
                                            : weir_table_aggregate)(at->builder, at->in.table,
                                                                    at->name, &options));
    return of_table((is(at, "count") ? weir_stream_count
                     : is(at, "reduce")
                         ? weir_stream_reduce
                         : weir_stream_aggregate)(at->builder, at->in.stream, at->name, &options));
}

static node add_join(const site *at) {
    weir_join_options options = *WEIR_OPTIONS(
        join, .user = at->step, .joiner = join_values, .stored = flag(at, "stored"),
        .foreign_key =
            flag(at, "regroup") || is(at, "join_foreign") || at->other.global ? make_key : NULL,
        .before_ms = step_get(at->step, "before"), .after_ms = step_get(at->step, "after"),
        .grace_ms = step_get(at->step, "grace"), .eager = flag(at, "eager"));
    if (flag(at, "left")) options.type = WEIR_JOIN_LEFT;
    if (flag(at, "outer")) options.type = WEIR_JOIN_OUTER;
    /* Java's eager windows come with a day of grace. */
    if (options.eager) options.grace_ms = 86400000 - options.before_ms - options.after_ms;
    weir_builder *builder = at->builder;
    if (is(at, "join_streams"))
        return of_stream(
            weir_stream_join(builder, at->in.stream, at->other.stream, at->name, &options));
    if (is(at, "join_table"))
        return of_stream(
            weir_stream_join_table(builder, at->in.stream, at->other.table, at->name, &options));
    return of_table((is(at, "join_tables") ? weir_table_join : weir_table_join_foreign)(
        builder, at->in.table, at->other.table, at->name, &options));
}

static node add_process(const site *at) {
    return of_stream(add_processor(at->builder, at->step, at->in.stream));
}

static node add_sink(const site *at) {
    bool routed = at->step->salt != 0;
    const weir_sink_options *options =
        WEIR_OPTIONS(sink, .user = at->step, .name = at->name, .topic = routed ? make_topic : NULL);
    const char *topic = routed ? NULL : at->name;
    if (at->in.table)
        weir_table_to(at->builder, at->in.table, topic, options);
    else
        weir_stream_to(at->builder, at->in.stream, topic, options);
    return (node){0};
}

static const struct {
    const char *name;
    node (*add)(const site *at);
} operations[] = {
    {"stream", add_source},
    {"table", add_source},
    {"global", add_source},
    {"filter", add_filter},
    {"map_values", add_map_values},
    {"map", add_map},
    {"stamp", add_map},
    {"select_key", add_select_key},
    {"flat_map", add_flat_map},
    {"flat_map_values", add_flat_map},
    {"peek", add_peek},
    {"foreach", add_peek},
    {"merge", add_merge},
    {"repartition", add_repartition},
    {"to_stream", add_to_stream},
    {"to_table", add_to_table},
    {"coalesce", add_coalesce},
    {"suppress", add_suppress},
    {"aggregate", add_aggregate},
    {"count", add_aggregate},
    {"reduce", add_aggregate},
    {"cogroup", add_aggregate},
    {"join_streams", add_join},
    {"join_table", add_join},
    {"join_tables", add_join},
    {"join_foreign", add_join},
    {"process", add_process},
    {"sink", add_sink},
};

/* The output called `name`: a step's, or NAME.0 or NAME.1 of a branch. */
static node find(const plan *plan, const char *name) {
    for (size_t i = 0; name && i < plan->count; i++) {
        size_t length = strlen(plan->steps[i].name);
        if (strncmp(name, plan->steps[i].name, length) != 0) continue;
        if (name[length] == '\0') return plan->nodes[i];
        if (name[length] == '.') return of_stream(plan->branches[i][name[length + 1] == '1']);
    }
    return (node){0};
}

void plan_add(plan *plan, const char *text) {
    if (plan->count == MAX_STEPS) abort();
    if (!plan->builder) plan->builder = weir_builder_new();
    size_t index = plan->count;
    step *step = &plan->steps[index];
    step->text = strdup(text);
    step->line = line_split(step->text);
    step->name = step->line.words[1];
    step->salt = step_get(step, "salt");
    site at = {plan->builder, step, step->name, find(plan, step->line.words[3]),
               find(plan, step->line.words[4])};
    plan->count++;
    if (is(&at, "branch"))
        weir_stream_branch(at.builder, at.in.stream, at.name,
                           WEIR_OPTIONS(branch, .user = step, .choose = choose_branch),
                           plan->branches[index], 2);
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (is(&at, operations[i].name)) plan->nodes[index] = operations[i].add(&at);
}

void plan_clear(plan *plan) {
    weir_builder_free(plan->builder);
    for (size_t i = 0; i < plan->count; i++) free(plan->steps[i].text);
    memset(plan, 0, sizeof *plan);
}
