/* A node: one step of a topology, as built. It is immutable once the topology is frozen, and
 * shared by every task, each of which runs its own weir_step of it. */
#ifndef WEIR_OPERATORS_NODE_H
#define WEIR_OPERATORS_NODE_H
#include "state/state.h"
#include <weir/stream.h>

typedef struct weir_node weir_node;

/* Which partition a key is in. */
typedef struct weir_placement {
    int32_t partitioner; /* WEIR_PARTITIONER_ANY: unknown, so keyed steps need a hop */
    weir_partition_fn partition;
    void *user;
} weir_placement;

/* The windows of a node's keys. */
typedef struct weir_windowing {
    int32_t kind; /* WEIR_WINDOW_ */
    int64_t size_ms;
    int64_t grace_ms;
    bool aggregated; /* they come from an aggregation here, so the grace is known */
} weir_windowing;

typedef struct weir_edge {
    const weir_node *child;
    size_t input; /* its index among the child's parents */
} weir_edge;

/* How a table that is not stored comes by its old values. */
typedef enum weir_old_source {
    WEIR_OLD_KNOWN,       /* its operator always knows them */
    WEIR_OLD_FROM_SIDES,  /* a join: by joining the old value of either side */
    WEIR_OLD_FROM_PARENT, /* it derives them, and its lookups, from its parent's */
    WEIR_OLD_FROM_STORE   /* it must be stored */
} weir_old_source;

struct weir_node {
    const struct weir_operator *op;
    const char *name;
    size_t index;       /* among all nodes, parents first */
    const void *config; /* the operator's own */
    void *user;
    weir_step_options options;
    const weir_node *shape; /* whose `render` and `layout` describe its output; may be NULL */

    weir_node **parents;
    size_t parent_count;
    weir_edge *children; /* in the order they were attached */
    size_t child_count;

    weir_placement placement; /* of its output */
    weir_windowing windowing;
    weir_state_spec state; /* no parts: no state */
    const char *settings;  /* what its stored state depends on, for the fingerprint; or NULL */

    const char *const *topics; /* of a source, or of a sink with a fixed topic */
    size_t topic_count;
    int32_t partition_count; /* asked of a hop or sink; else 0 */

    bool is_table;
    bool is_versioned;  /* its lookups honour a time, and its updates may be NOT_LATEST */
    int64_t history_ms; /* if versioned */
    bool is_stored;     /* it keeps its result rows in state */
    bool sends_old;     /* its updates carry `old_value` */
    weir_old_source old_source;
    bool keeps_results;        /* its state holds what it sends, although it is not `is_stored` */
    bool keeps_null_keys;      /* a hop that lets them through, whatever follows */
    const weir_node *shown_as; /* whose shape its rejects have, if not its parents' */
    bool is_looked_up;
    bool is_named; /* by the user */
    bool is_global;
    bool misses_are_routine; /* so by default they are counted but not copied */
    bool right_is_passive;   /* records of its second input cause no output */
    bool follows_task_time;  /* it gets `advance` before each record, and no end of input */
    bool expires_rows;       /* a table with a TTL */
    bool is_hidden;          /* it has no line in the ledger */
    bool is_keyed;           /* it needs equal keys of all its inputs in one partition */
    bool accepts_null_keys;  /* so hops upstream of it let them through */
    bool holds_clocks;       /* its `held_ms` holds back every clock downstream */
    bool hides_right;    /* its second input is only there to be looked up, and is not counted */
    bool right_releases; /* a passive second input still lets held records of the first go */
    bool ignores_order;  /* its final rows are the same in whatever order its records come */
    bool is_unsorted;    /* it may send a held result after a record with a later position */
    /* If it holds results: how far their position can lie after their timestamp. Otherwise 0. */
    int64_t hold_ms;

    /* Set when the topology is frozen. */
    bool is_logged;         /* it has a changelog */
    int32_t group;          /* of the inputs that must be equally wide; -1 for none */
    bool placement_matters; /* a keyed step relies on where this node's keys are */
    bool null_keys_matter;  /* some step downstream accepts null keys */
    bool feeds_table;       /* its records become rows, so on equal times they go first */
    bool is_entrance;       /* a source or a hop's exit: its records come from the task's merge */
    size_t component;       /* the first of all the nodes that it is connected to in any way */
    int64_t idle_ms;        /* the shortest idle time of the sources upstream; 0 for none */
    weir_step_info info;

    /* Order, as planned in topology/order.c. */
    bool order_matters;    /* some result depends on the order in which it gets its records */
    bool closes_cycle;     /* a hop's exit whose stage leads back to the hop's entrance */
    bool follows_holder;   /* some step upstream holds results */
    bool waits_for_inputs; /* it checks the frontiers of its inputs itself */
    bool precedes_table;   /* a join that may get a record before its table has had the same one */
    int64_t delay_ms;      /* the `hold_ms` of the steps upstream, along the slowest path */
};

/* Its first so many inputs are those whose records cause its own. */
static inline size_t weir_cause_count(const weir_node *node) {
    return node->right_is_passive ? 1 : node->parent_count;
}

/* Its first so many inputs are those whose records can make it send one, and so give a position. */
static inline size_t weir_trigger_count(const weir_node *node) {
    return node->right_releases ? node->parent_count : weir_cause_count(node);
}

static inline bool weir_has_reorder_buffer(const weir_node *node) {
    return node->waits_for_inputs || node->precedes_table;
}

static inline void weir_node_hold_results(weir_node *node, int64_t hold_ms) {
    node->hold_ms = hold_ms > 0 ? hold_ms : 1;
    node->holds_clocks = true;
}

static inline bool weir_is_placed(const weir_placement *placement) {
    return placement->partition || placement->partitioner != WEIR_PARTITIONER_ANY;
}

/* A callback is taken to be a function of the key alone, whatever its `user`. */
static inline bool weir_same_placement(const weir_placement *a, const weir_placement *b) {
    if (a->partition || b->partition) return a->partition == b->partition;
    return a->partitioner == b->partitioner;
}

/* For a node that makes new keys: they lie anywhere, and have no window. */
static inline void weir_node_forget_keys(weir_node *node) {
    node->placement = (weir_placement){.partitioner = WEIR_PARTITIONER_ANY};
    node->windowing = (weir_windowing){.kind = WEIR_WINDOW_NONE};
}

/* Where `key` belongs among `partition_count`; negative if that is not known. */
static inline int32_t weir_place(const weir_placement *placement, weir_bytes key,
                                 int32_t partition_count) {
    if (placement->partition) return placement->partition(placement->user, &key, partition_count);
    return weir_partition_of(placement->partitioner, &key, partition_count);
}
#endif
