/* What every call of the builder does before it adds nodes: it reads its options, and checks them
 * and its handles. These functions record a mistake in the builder instead of returning it, and the
 * user learns of the first one from weir_builder_check. A weir_stream or weir_table handle is a
 * pointer to a node. */
#ifndef WEIR_API_CALL_H
#define WEIR_API_CALL_H
#include "api/options.h"
#include "topology/graph.h"

/* Starts a call that adds steps. It copies the `given` options, which begin with `struct_size`,
 * `user` and `step`, into `options`, and fills in `call`. Whatever happens, the user's `release`
 * callback will run once. Returns false if the call should do nothing. */
bool weir_call_begin(weir_builder *builder, const char *name, const void *given, void *options,
                     size_t size, const char *kind, weir_builder_call *call);

#define WEIR_CALL_BEGIN(builder, name, kind, given, options, call)                                 \
    weir_call_begin(builder, name, given, options, sizeof(weir_##kind##_options), #kind, call)

/* The same for a call that takes no callbacks, and so no `user` or `step`. */
bool weir_call_begin_plain(weir_builder *builder, const char *name, weir_builder_call *call);
/* Reads the options of such a call, and records a mistake in them. */
bool weir_call_read(weir_builder *builder, const char *name, const void *given, void *options,
                    size_t size, const char *kind);

/* The node behind a handle. NULL, with an error, if the handle is NULL, of another builder, or of
 * the wrong kind. Only a join accepts a global table. */
weir_node *weir_call_stream(weir_builder *builder, const weir_builder_call *call,
                            weir_stream *stream);
weir_node *weir_call_table(weir_builder *builder, const weir_builder_call *call, weir_table *table);
weir_node *weir_call_any_table(weir_builder *builder, const weir_builder_call *call,
                               weir_table *table);

/* Records the mistake unless `holds`. Returns whether the builder is still free of errors. */
bool weir_call_require(weir_builder *builder, const weir_builder_call *call, bool holds,
                       const char *mistake);

/* A copy of `text`, which may be NULL, that lives as long as the topology. */
const char *weir_call_keep(weir_builder *builder, const char *text);

/* Checks the width asked of a topic, in which 0 is the default. */
bool weir_call_partition_count(weir_builder *builder, const weir_builder_call *call, int32_t count);

/* Checks the replication factor and the settings asked of a topic, and replaces `*settings` by a
 * copy that lives as long as the topology. */
bool weir_call_topic_settings(weir_builder *builder, const weir_builder_call *call,
                              int64_t replication_factor, const char *const **settings);

/* Checks a pair of partitioner options. */
bool weir_call_placement(weir_builder *builder, const weir_builder_call *call, int32_t partitioner,
                         weir_partition_fn partition, bool may_be_any, weir_placement *placement);

/* Requires that the keys of two inputs have windows that can be compared, or none. */
bool weir_call_same_windows(weir_builder *builder, const weir_builder_call *call,
                            const weir_node *a, const weir_node *b);

/* A duration option in which 0 means "off". Negative for off, or if it is not valid. */
static inline int64_t weir_call_duration(int64_t option_ms) {
    return option_ms == WEIR_ZERO_MS ? 0 : option_ms == 0 ? -1 : option_ms;
}

/* The handle for a node; NULL if the builder has an error. */
static inline weir_stream *weir_as_stream(const weir_builder *builder, weir_node *node) {
    return builder->error ? NULL : (weir_stream *)node;
}

static inline weir_table *weir_as_table(const weir_builder *builder, weir_node *node) {
    return builder->error ? NULL : (weir_table *)node;
}
#endif
