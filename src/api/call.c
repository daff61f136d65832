#include "api/call.h"

#include "base/error.h"

/* How the options of every call that adds steps begin. */
typedef struct options_head {
    size_t struct_size;
    void *user;
    const weir_step_options *step;
} options_head;

/* Reads as little as it can, since `release` is owed even when the options are wrong. */
static void keep_user_data(weir_builder *builder, const options_head *head) {
    if (!head->step || head->step->struct_size < offsetof(weir_step_options, open)) return;
    weir_user_data data = {head->step->release, head->user};
    if (!data.release) return;
    weir_user_data *user_data = NULL;
    if (builder)
        user_data =
            weir_graph_need(builder, weir_arena_grow(&builder->arena, builder->user_data,
                                                     builder->user_data_count, sizeof data));
    if (!user_data) {
        data.release(data.user);
        return;
    }
    user_data[builder->user_data_count++] = data;
    builder->user_data = user_data;
}

const char *weir_call_keep(weir_builder *builder, const char *text) {
    return text ? weir_graph_need(builder, weir_arena_format(&builder->arena, "%s", text)) : NULL;
}

bool weir_call_begin_plain(weir_builder *builder, const char *name, weir_builder_call *call) {
    *call = (weir_builder_call){.name = name};
    if (builder && builder->frozen)
        weir_graph_fail(builder, name, "the builder is frozen; add every step before using it");
    return builder && !builder->error;
}

bool weir_call_read(weir_builder *builder, const char *name, const void *given, void *options,
                    size_t size, const char *kind) {
    weir_error *error = NULL;
    if (weir_options_read(given, options, size, kind, &error) != WEIR_OK)
        weir_graph_fail(builder, name, "%s", weir_error_message(error));
    weir_error_free(error);
    return !builder->error;
}

bool weir_call_begin(weir_builder *builder, const char *name, const void *given, void *options,
                     size_t size, const char *kind, weir_builder_call *call) {
    options_head head = {0};
    if (given) memcpy(&head.struct_size, given, sizeof head.struct_size);
    if (head.struct_size >= sizeof head) memcpy(&head, given, sizeof head);
    keep_user_data(builder, &head);
    if (!weir_call_begin_plain(builder, name, call) ||
        !weir_call_read(builder, name, given, options, size, kind) ||
        !weir_call_read(builder, name, head.step, &call->options, sizeof call->options, "step"))
        return false;
    call->user = head.user;
    weir_step_options *step = &call->options;
    step->detail = weir_call_keep(builder, step->detail);
    step->layout = weir_call_keep(builder, step->layout);
    weir_call_require(builder, call,
                      step->on_failure >= 0 && step->on_failure <= WEIR_ON_FAILURE_STOP,
                      "on_failure is not a WEIR_ON_FAILURE_ value");
    return weir_call_require(builder, call,
                             step->rejects >= 0 && step->rejects <= WEIR_REJECTS_COUNTED,
                             "rejects is not a WEIR_REJECTS_ value");
}

bool weir_call_require(weir_builder *builder, const weir_builder_call *call, bool holds,
                       const char *mistake) {
    if (!holds && call->name)
        weir_graph_fail(builder, call->name, "%s", mistake);
    else if (!holds && builder->node_count)
        weir_graph_fail(builder, NULL, "the unnamed step added after '%s': %s",
                        builder->nodes[builder->node_count - 1]->name, mistake);
    else if (!holds)
        weir_graph_fail(builder, NULL, "the first step: %s", mistake);
    return !builder->error;
}

/* Compares pointers only, so a stray handle is never read. */
static weir_node *node_of(weir_builder *builder, const weir_builder_call *call,
                          const void *handle) {
    for (size_t i = builder->node_count; !builder->error && i-- > 0;)
        if (builder->nodes[i] == handle) return builder->nodes[i];
    weir_call_require(builder, call, false,
                      handle ? "its input is not a handle of this builder" : "its input is NULL");
    return NULL;
}

static weir_node *unless_global(weir_builder *builder, const weir_builder_call *call,
                                weir_node *node) {
    bool fits =
        node && weir_call_require(builder, call, !node->is_global,
                                  "a global table can only be joined with a stream, or queried");
    return fits ? node : NULL;
}

weir_node *weir_call_stream(weir_builder *builder, const weir_builder_call *call,
                            weir_stream *stream) {
    return unless_global(builder, call, node_of(builder, call, stream));
}

weir_node *weir_call_any_table(weir_builder *builder, const weir_builder_call *call,
                               weir_table *table) {
    weir_node *node = node_of(builder, call, table);
    bool fits = node && weir_call_require(builder, call, node->output.is_table,
                                          "its input is a stream; use weir_stream_to_table first");
    return fits ? node : NULL;
}

weir_node *weir_call_table(weir_builder *builder, const weir_builder_call *call,
                           weir_table *table) {
    return unless_global(builder, call, weir_call_any_table(builder, call, table));
}

bool weir_call_partition_count(weir_builder *builder, const weir_builder_call *call,
                               int32_t count) {
    enum { MAX_PARTITIONS = 100000 };
    return weir_call_require(builder, call, count >= 0 && count <= MAX_PARTITIONS,
                             "partition_count is out of range");
}

bool weir_call_topic_settings(weir_builder *builder, const weir_builder_call *call,
                              int64_t replication_factor, const char *const **settings) {
    const char *const *given = *settings;
    size_t count = 0;
    while (given && given[count]) count++;
    const char **copy =
        weir_graph_need(builder, weir_arena_alloc(&builder->arena, count + 1, sizeof(char *)));
    for (size_t i = 0; copy && i < count; i++) {
        weir_call_require(builder, call, given[i][0] != '=' && strchr(given[i], '='),
                          "write each of its topic_settings as key=value");
        copy[i] = weir_call_keep(builder, given[i]);
    }
    *settings = copy;
    return weir_call_require(builder, call,
                             replication_factor >= 0 && replication_factor <= INT16_MAX,
                             "replication_factor is out of range");
}

bool weir_call_placement(weir_builder *builder, const weir_builder_call *call, int32_t partitioner,
                         weir_partition_fn partition, bool may_be_any, weir_placement *placement) {
    *placement = (weir_placement){partitioner, partition, call->user};
    int32_t last = may_be_any ? WEIR_PARTITIONER_ANY : WEIR_PARTITIONER_FNV1A;
    return weir_call_require(builder, call, partitioner >= 0 && partitioner <= last,
                             "this partitioner cannot be used here");
}

bool weir_call_same_windows(weir_builder *builder, const weir_builder_call *call,
                            const weir_node *a, const weir_node *b) {
    int32_t first = a->output.windowing.kind;
    int32_t second = b->output.windowing.kind;
    weir_call_require(builder, call, (first == WEIR_WINDOW_NONE) == (second == WEIR_WINDOW_NONE),
                      "one input has windowed keys and the other has not; select a key first");
    return weir_call_require(builder, call,
                             (first == WEIR_WINDOW_SESSION) == (second == WEIR_WINDOW_SESSION),
                             "one input has session windows and the other time windows");
}
