/* The graph is the topology as it is being built: the struct behind a weir_builder. The builder's
 * calls in api/ add nodes to it with these functions, and weir_graph_freeze then works out what the
 * engine needs to run it.
 *
 * The graph keeps its first error, so callers need not check each call. After an error, functions
 * that return a node return NULL, and those that add to the graph accept NULL for a node. */
#ifndef WEIR_TOPOLOGY_GRAPH_H
#define WEIR_TOPOLOGY_GRAPH_H
#include "base/arena.h"
#include "operators/hop.h"
#include "operators/source.h"

enum { WEIR_MAX_NODES = 2000 };

/* Two nodes that must run in one task although no edge joins them, such as a processor and its
 * store. */
typedef struct weir_colocation {
    const weir_node *a, *b;
} weir_colocation;

/* A `user` pointer that the graph must release when it is freed. */
typedef struct weir_user_data {
    void (*release)(void *user);
    void *user;
} weir_user_data;

/* As in weir_seed_options. */
typedef struct weir_seed {
    const char *topic;
    weir_bytes name, key, value, headers;
    int64_t timestamp_ms; /* negative: the time of writing */
    int32_t partitioner;
    int32_t partition_count;
    int32_t replica_count;
    const char *const *topic_settings;
    bool is_compacted;
} weir_seed;

typedef struct weir_builder weir_graph;
struct weir_builder {
    atomic_size_t references;
    weir_arena arena;
    weir_error *error;
    weir_node **nodes;
    size_t node_count;
    weir_colocation *colocations;
    size_t colocation_count;
    weir_user_data *user_data;
    size_t user_data_count;
    weir_seed *seeds;
    size_t seed_count;
    weir_origins origins;

    /* Set by weir_graph_freeze. */
    bool frozen;
    const weir_node **listed; /* the nodes that have a line in the ledger */
    size_t listed_count;
    int32_t stage_count;
    int32_t group_count;
    bool has_reorder_buffers;
    int64_t max_future_ms; /* the highest limit of any source */
};

weir_graph *weir_graph_new(void);
weir_graph *weir_graph_retain(weir_graph *graph);
void weir_graph_release(weir_graph *graph);

/* Records a mistake at `step`, unless there is an error already. Always returns NULL. */
void *weir_graph_fail(weir_graph *graph, const char *step, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Returns `pointer`, having recorded "out of memory" if it is NULL. */
void *weir_graph_need(weir_graph *graph, void *pointer);
/* "NAME.SUFFIX", owned by the graph. NULL if `name` is. */
const char *weir_graph_name(weir_graph *graph, const char *name, const char *suffix);

/* NULL if no node has that name. */
weir_node *weir_graph_find(const weir_graph *graph, const char *name);
/* The node that keeps the rows of the store with that name, or NULL. */
weir_node *weir_graph_find_store(const weir_graph *graph, const char *name);

/* What the user passed to one call of the builder. A call may add several nodes, such as a hop
 * before an aggregation, and they all share this. */
typedef struct weir_builder_call {
    const char *name; /* may be NULL */
    void *user;
    weir_step_options options; /* its strings belong to the graph */
} weir_builder_call;

/* A copy for an inserted step that runs none of the user's callbacks, and so must not run their
 * `open` and `close` either. */
weir_builder_call weir_call_without_callbacks(const weir_builder_call *call);

typedef struct weir_node_spec {
    const weir_operator *op;
    const weir_builder_call *call; /* the call that adds it */
    const char *suffix;            /* for a step that Weir inserts, which is named NAME.SUFFIX */
    weir_node *const *parents;
    size_t parent_count;
    const void *config; /* copied */
    size_t config_size;
    bool keeps_format; /* its first parent's `render` and `layout` fit its records too */
} weir_node_spec;

/* Adds a stream node that has its first parent's placement and windows. The caller then sets what
 * differs. */
weir_node *weir_graph_add(weir_graph *graph, const weir_node_spec *spec);

/* Gives the node a part of state, named after the node, and returns the part's index. The node
 * must have been named by the user. */
size_t weir_graph_add_part(weir_graph *graph, weir_node *node, weir_kv_spec part);
/* Whatever a step stores is found again by its name, which must therefore survive edits of the
 * topology. This fails the builder unless the user chose it. `because` completes "it ...". */
bool weir_graph_require_name(weir_graph *graph, const weir_node *node, const char *because);
/* Says what the node's stored state depends on, such as a window's size. */
void weir_graph_settings(weir_graph *graph, weir_node *node, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Makes two nodes run in one task although no edge joins them. */
void weir_graph_colocate(weir_graph *graph, const weir_node *a, const weir_node *b);

/* Adds a hop that places keys by `placement`, and returns its exit. Without a suffix, the hop takes
 * the call's own name. */
weir_node *weir_graph_hop(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                          const char *suffix, weir_placement placement);
weir_node *weir_graph_hop_with(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                               const char *suffix, weir_placement placement,
                               const weir_hop_config *config);
/* `from` itself if its keys are placed in a known way, else a hop from it. */
weir_node *weir_graph_placed(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                             const char *suffix);
/* `from` itself if its keys are placed like `model`'s, else a hop that makes them so. */
weir_node *weir_graph_placed_like(weir_graph *graph, weir_node *from, const weir_node *model,
                                  const weir_builder_call *call, const char *suffix);
/* Adds a step that replaces the key by `key`'s result. Its callback sees `input` as given here. */
weir_node *weir_graph_rekey(weir_graph *graph, weir_node *from, const weir_builder_call *call,
                            const char *suffix, weir_bytes_fn key, size_t input);

/* Whether it is a source whose records must be in their key's home partition. */
static inline bool weir_is_keyed_source(const weir_node *node) {
    return node->op == &weir_source_operator && node->derived.placement_matters &&
           weir_is_placed(&node->output.placement);
}

/* Whether that parent runs in the node's task and sends it records. */
static inline bool weir_is_local_input(const weir_node *node, size_t input) {
    return !weir_is_hop_exit(node) && node->parents[input]->is_global == node->is_global;
}

/* Sets `marks`, by node index, for `node` and its ancestors in the same task. With `causes_only`,
 * it leaves out inputs whose records cause no output. */
void weir_graph_mark_upstream(const weir_graph *graph, const weir_node *node, bool causes_only,
                              bool *marks);

/* Whether the task of `from` sends, through hops other than those of a foreign-key join, to
 * another task that runs `to`. A step that joined the two would close a cycle of stages. */
bool weir_graph_sends_to(const weir_graph *graph, const weir_node *from, const weir_node *to);
/* Whether some source's records reach both. */
bool weir_graph_share_a_source(const weir_graph *graph, const weir_node *a, const weir_node *b);

/* Checks the graph and cuts it into stages. Later calls return the same result. */
weir_status weir_graph_freeze(weir_graph *graph, weir_error **error);
#endif
