/* Turns a plan into a topology: it adds each planned step to a weir_builder through the public API,
 * with the callbacks of run/executor.h. The builder keeps its first error, so no call here is
 * checked. */
#include "sql/options.h"
#include "sql/run/executor.h"

#include <stdio.h>
#include <stdlib.h>

/* What the builder returned for a step: either a stream or a table. */
typedef struct handle {
    weir_stream *stream;
    weir_table *table;
    bool is_built;
    bool has_column_time; /* some of its records are timed by a TIMESTAMP column */
} handle;

typedef struct assembly {
    weir_builder *builder;
    handle *handles; /* by step */
    bool last_rows;
    weir_step_options step;
    char name[512];
} assembly;

static void release(void *user) {
    weir_sql_free(((weir_plan_step *)user)->sql);
}

/* The options that every step has. Each use of them holds a reference to the plan. */
static const weir_step_options *common(assembly *a, weir_plan_step *step) {
    atomic_fetch_add(&step->sql->references, 1);
    a->step = (weir_step_options){.struct_size = sizeof a->step,
                                  .release = release,
                                  .open = weir_executor_open,
                                  .close = weir_executor_close,
                                  .render = weir_executor_render,
                                  .detail = step->detail,
                                  .layout = step->layout};
    return &a->step;
}

#define OPTIONS(kind, ...) WEIR_OPTIONS(kind, .user = step, .step = common(a, step), __VA_ARGS__)

static const char *suffixed(assembly *a, const char *name, const char *suffix) {
    (void)snprintf(a->name, sizeof a->name, "%s.%s", name, suffix);
    return a->name;
}

static handle of_stream(weir_stream *stream) {
    return (handle){.stream = stream};
}

static handle of_table(weir_table *table) {
    return (handle){.table = table};
}

static handle add_source(assembly *a, weir_plan_step *step) {
    const weir_relation *r = step->relation;
    weir_source_options options = r->source;
    options.struct_size = sizeof options;
    options.user = step;
    options.step = common(a, step);
    options.name = step->name;
    options.decode = weir_executor_decode;
    if (!weir_keys_alike(&r->key, &r->shape.key)) options.partitioner = WEIR_PARTITIONER_ANY;
    if (step->shape.is_table) {
        options.stored =
            true; /* a filter that knows the old rows deletes only those that it let through */
        return of_table(weir_table_from(a->builder, r->info.driver_topic, &options));
    }
    options.load_first = options.global = 0;
    options.history_ms = options.ttl_ms = 0;
    return of_stream(weir_stream_from(a->builder, r->info.driver_topic, &options));
}

static handle add_stream_map(assembly *a, weir_plan_step *step, weir_stream *in) {
    weir_builder *b = a->builder;
    if (step->array_count)
        return of_stream((step->key ? weir_stream_flat_map : weir_stream_flat_map_values)(
            b, in, step->name, OPTIONS(flat_map, .map = weir_executor_explode)));
    if (!step->key)
        return of_stream(weir_stream_map_values(b, in, step->name,
                                                OPTIONS(map_values, .value = weir_executor_value)));
    if (step->values)
        return of_stream(
            weir_stream_map(b, in, step->name, OPTIONS(map, .map = weir_executor_map)));
    return of_stream(weir_stream_select_key(
        b, in, step->name,
        OPTIONS(select_key, .key = weir_executor_key, .keep_window = step->shape.is_windowed)));
}

static handle add_join(assembly *a, weir_plan_step *step, handle left, handle right) {
    weir_builder *b = a->builder;
    weir_join_options options = step->join;
    options.struct_size = sizeof options;
    options.user = step;
    options.step = common(a, step);
    options.joiner = weir_executor_join;
    options.stored = step->stored;
    options.foreign_key = step->key ? weir_executor_key : NULL;
    if (step->shape.is_table)
        return of_table((step->key ? weir_table_join_foreign : weir_table_join)(
            b, left.table, right.table, step->name, &options));
    if (step->parents[1]->shape.is_table)
        return of_stream(weir_stream_join_table(b, left.stream, right.table, step->name, &options));
    return of_stream(weir_stream_join(b, left.stream, right.stream, step->name, &options));
}

static handle add_aggregate(assembly *a, weir_plan_step *step, handle in) {
    weir_aggregate_options options = step->aggregate;
    options.struct_size = sizeof options;
    options.user = step;
    options.step = common(a, step);
    options.initial = weir_executor_initial;
    options.add = weir_executor_add;
    if (options.window == WEIR_WINDOW_SESSION) options.merge = weir_executor_merge;
    if (a->last_rows && weir_aggregates_grow(step->shape.aggregates)) {
        options.set_aside = weir_executor_set_aside;
        options.gather = weir_executor_gather;
    }
    if (!step->key)
        return of_table(weir_stream_aggregate(a->builder, in.stream, step->name, &options));
    options.group_by = weir_executor_key;
    options.group_value = weir_executor_value;
    options.subtract = weir_executor_subtract;
    return of_table(weir_table_aggregate(a->builder, in.table, step->name, &options));
}

static weir_stream *add_recode(assembly *a, weir_plan_step *step, weir_stream *in) {
    weir_builder *b = a->builder;
    if (!step->shape.is_windowed)
        return weir_stream_map(b, in, step->name, OPTIONS(map, .map = weir_executor_recode));
    in = weir_stream_flat_map_values(b, in, step->name,
                                     OPTIONS(flat_map, .map = weir_executor_recode_value));
    return weir_stream_select_key(
        b, in, suffixed(a, step->name, "rekey"),
        OPTIONS(select_key, .key = weir_executor_recode_key, .keep_window = 1));
}

static weir_table *add_table(assembly *a, weir_plan_step *step, weir_stream *in) {
    weir_source_options source = step->relation ? step->relation->source : (weir_source_options){0};
    return weir_stream_to_table(a->builder, in, step->name,
                                OPTIONS(to_table, .history_ms = source.history_ms,
                                        .ttl_ms = source.ttl_ms, .stored = step->stored));
}

static handle add_step(assembly *a, weir_plan_step *step, handle in, handle other) {
    weir_builder *b = a->builder;
    switch (step->action) {
    case WEIR_DO_SOURCE: return add_source(a, step);
    case WEIR_DO_FILTER:
        return of_table(
            weir_table_filter(b, in.table, step->name,
                              OPTIONS(filter, .keep = weir_executor_keep, .stored = step->stored)));
    case WEIR_DO_MAP:
        if (!step->shape.is_table) return add_stream_map(a, step, in.stream);
        return of_table(weir_table_map_values(
            b, in.table, step->name,
            OPTIONS(map_values, .value = weir_executor_value, .stored = step->stored)));
    case WEIR_DO_JOIN: return add_join(a, step, in, other);
    case WEIR_DO_AGGREGATE: return add_aggregate(a, step, in);
    case WEIR_DO_RETIME:
        return of_stream(weir_stream_flat_map_values(
            b, in.stream, step->name, OPTIONS(flat_map, .map = weir_executor_retime)));
    case WEIR_DO_RECODE: return of_stream(add_recode(a, step, in.stream));
    case WEIR_DO_MERGE:
        return of_stream(weir_stream_merge(b, in.stream, other.stream, step->name, NULL));
    case WEIR_DO_TO_STREAM: return of_stream(weir_table_to_stream(b, in.table));
    case WEIR_DO_TO_TABLE: return of_table(add_table(a, step, in.stream));
    case WEIR_DO_READ:
    case WEIR_DO_SINK: break;
    }
    return in;
}

static bool has_column_time(const weir_plan_step *step, handle in, handle other) {
    if (step->action == WEIR_DO_SOURCE) return step->relation->info.timestamp_column >= 0;
    /* A stream that looks up a table keeps its own time. */
    bool looks_up = step->action == WEIR_DO_JOIN && in.stream && other.table;
    return step->action == WEIR_DO_RETIME || in.has_column_time ||
           (other.has_column_time && !looks_up);
}

/* The planner has bounded the length of every path, and so this recursion. */
static handle build(assembly *a, weir_plan_step *step) {
    if (!step) return (handle){0};
    handle *made = &a->handles[step->index];
    if (made->is_built) return *made;
    handle in = build(a, step->action == WEIR_DO_READ ? step->relation->flow : step->parents[0]);
    handle other = build(a, step->parents[1]);
    *made = add_step(a, step, in, other);
    made->is_built = true;
    made->has_column_time = has_column_time(step, in, other);
    return *made;
}

static int32_t partitioner_of(const weir_relation *r) {
    return r->source.partitioner == WEIR_PARTITIONER_ANY ? 0 : r->source.partitioner;
}

static void add_seed(weir_builder *builder, const weir_insert *row) {
    const weir_sql_insert *insert = &row->info;
    const weir_relation *r = (const weir_relation *)insert->into;
    int64_t time_ms = insert->timestamp_ms;
    weir_builder_add_seed(
        builder, r->info.topic,
        WEIR_OPTIONS(seed, .name = row->name, .key = insert->key, .value = insert->value,
                     .timestamp_ms = time_ms < 0    ? 0
                                     : time_ms == 0 ? WEIR_ZERO_MS
                                                    : time_ms,
                     .partitioner = partitioner_of(r), .partition_count = r->partition_count,
                     .compacted = r->info.is_table, .topic_settings = r->topic_settings,
                     .replication_factor = r->replica_count));
}

static void add_sink(assembly *a, weir_plan_step *step, handle in, bool coalesce) {
    const weir_relation *r = step->relation;
    if (in.table && coalesce)
        in.table =
            weir_table_coalesce(a->builder, in.table, suffixed(a, r->info.name, "coalesce"), NULL);
    const weir_sink_options *options =
        OPTIONS(sink, .name = step->name, .encode = step->sql->rows ? NULL : weir_executor_encode,
                .partitioner = partitioner_of(r),
                .partition_count = step->sql->rows ? 0 : r->partition_count,
                .topic_settings = r->topic_settings, .replication_factor = r->replica_count,
                .retention = in.has_column_time ? WEIR_RETAIN_FOR_EVER : WEIR_RETAIN_AS_SOURCES);
    if (in.table)
        weir_table_to(a->builder, in.table, r->info.driver_topic, options);
    else
        weir_stream_to(a->builder, in.stream, r->info.driver_topic, options);
}

weir_status weir_sql_build(weir_sql *sql, weir_builder *builder,
                           const weir_sql_build_options *options, weir_error **error) {
    weir_sql_build_options wanted;
    weir_status status = weir_sql_read_options(options, &wanted, sizeof wanted,
                                               WEIR_FIRST_SQL_BUILD_OPTIONS_SIZE, error);
    if (status != WEIR_OK) return status;
    if (!sql) return weir_error_set(error, WEIR_INVALID, NULL, "weir_sql_build needs a plan");
    assembly a = {.builder = builder, .handles = calloc(sql->step_count + 1, sizeof(handle))};
    if (!a.handles) return weir_error_set(error, WEIR_NO_MEMORY, NULL, "out of memory");
    a.last_rows = wanted.last_rows;
    for (size_t i = 0; i < sql->result_count; i++) {
        const weir_relation *result = sql->results[i];
        handle written = build(&a, result->sink);
        if (!wanted.wants_sink || wanted.wants_sink(wanted.user, &result->info))
            add_sink(&a, result->sink, written, wanted.coalesce);
    }
    for (size_t i = 0; i < sql->insert_count && !sql->rows; i++)
        add_seed(builder, &sql->inserts[i]);
    free(a.handles);
    return weir_builder_status(builder, error);
}
