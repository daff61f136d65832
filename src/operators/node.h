/* A node describes one step of a topology: which operator it runs, with what settings, and how it
 * is connected. Every task that runs the step makes a weir_step of its own from the node (step.h).
 * Nodes do not change once the topology is frozen, so all threads read them without locks.
 *
 * A node is filled in over time, and each of its parts has one writer:
 *
 *   when the builder's call adds it    the plain fields           topology/graph.c
 *                                      output, traits, endpoint   that call, in api/
 *   when later calls use it as a table table                      topology/tables.c
 *   when the topology is frozen        derived, info              topology/freeze.c
 *                                      order                      topology/order.c */
#ifndef WEIR_OPERATORS_NODE_H
#define WEIR_OPERATORS_NODE_H
#include "state/state.h"
#include <weir/stream.h>

typedef struct weir_node weir_node;

/* The rule that says which partition a key is in: a callback if there is one, else a partitioner.
 * WEIR_PARTITIONER_ANY means that the rule is unknown, so a keyed step needs a hop first. */
typedef struct weir_placement {
    int32_t partitioner;
    weir_partition_fn partition;
    void *user;
} weir_placement;

/* The windows that a node's keys have. */
typedef struct weir_windowing {
    int32_t kind; /* WEIR_WINDOW_ */
    int64_t size_ms;
    int64_t grace_ms;
    bool aggregated; /* an aggregation in this topology made them, so the grace is known */
} weir_windowing;

typedef struct weir_edge {
    const weir_node *child;
    size_t input; /* the parent's index among the child's parents */
} weir_edge;

/* How a table that is not stored finds the old value of a row that it updates. */
typedef enum weir_old_source {
    WEIR_OLD_KNOWN,       /* its operator always knows it */
    WEIR_OLD_FROM_SIDES,  /* a join: it joins the old value of the side that changed */
    WEIR_OLD_FROM_PARENT, /* it derives old values, and lookups, from its parent's */
    WEIR_OLD_FROM_STORE   /* it cannot, so it must be stored if anyone needs old values */
} weir_old_source;

/* What the node's records are like. A new node takes the first three from its first parent. */
typedef struct weir_node_output {
    weir_placement placement;
    weir_windowing windowing;
    const weir_node *described_by; /* the node whose `render` and `layout` fit them, or NULL */
    bool is_table;                 /* they are updates of rows */
    bool is_versioned;             /* lookups honour a time, and updates may be NOT_LATEST */
    int64_t history_ms;            /* if it is versioned */
    weir_old_source old_source;
} weir_node_output;

/* How the node's operator behaves, as far as the rest of the engine must know. Every field is zero
 * for a stateless step. Where a step has two inputs, the "right" one is the second. */
typedef struct weir_node_traits {
    /* Keys */
    bool is_keyed;          /* equal keys of all its inputs must be in one partition */
    bool accepts_null_keys; /* so hops upstream of it must let them through */
    bool keeps_null_keys;   /* a hop that lets them through, whatever follows it */

    /* Inputs */
    bool right_is_passive; /* the right input is only looked up: its records cause no output */
    bool right_releases;   /* ...except that they let waiting left records go */
    bool hides_right;      /* the ledger shows neither the right input nor its records */
    bool depends_on_order; /* its results do, although it has no store and looks nothing up */
    bool ignores_order;    /* its final rows are the same in whatever order its records come */

    /* Time. A step that holds results, such as final windows, sends each when it falls due. */
    int64_t hold_ms;         /* how long after its timestamp that can be; 0 if it holds none */
    bool mixes_held_results; /* it also sends results at once, so they overtake the held ones */
    bool holds_clocks;       /* even with no `hold_ms`, clocks downstream stop at its `held_ms` */
    bool follows_task_time;  /* it gets `advance` before each record, and no end of input */
    bool expires_rows;       /* it is a table with a TTL */

    /* State */
    bool keeps_results; /* its state holds what it sends, although it is not a stored table */

    /* What users see */
    bool is_hidden;            /* it has no line in the ledger */
    bool misses_are_routine;   /* by default, records with no match are counted but not copied */
    const weir_node *shown_as; /* its rejects are rendered as this node's records; may be NULL */
    struct {
        int32_t sides, type;
        int64_t wait_ms;
    } join; /* for weir_step_info */
} weir_node_traits;

/* Where a source, sink or hop meets Kafka. */
typedef struct weir_node_endpoint {
    const char *const *topics; /* of a source, or of a sink with a fixed topic */
    size_t topic_count;
    int32_t partition_count; /* what the user asked of a hop or a sink; else 0 */
} weir_node_endpoint;

/* What the user and the steps downstream need from a table. Each costs work, so it is done only if
 * someone asks. */
typedef struct weir_node_table {
    bool is_stored;    /* it keeps its rows in state, where queries can read them */
    bool sends_old;    /* its updates carry `old_value` */
    bool is_looked_up; /* some join calls its operator's `lookup` */
} weir_node_table;

/* What follows from the graph as a whole. */
typedef struct weir_node_derived {
    bool is_entrance;       /* a source or a hop's exit: its records come from the task's merge */
    bool is_logged;         /* it has a changelog */
    bool placement_matters; /* a keyed step relies on which partition this node's keys are in */
    bool null_keys_matter;  /* some step downstream accepts null keys */
    bool feeds_table;       /* its records become rows, so on equal positions they go first */
    int32_t group;          /* its co-partition group (see topology/layout.h), or -1 */
    size_t component;       /* the lowest index of all the nodes that it is connected to */
    int64_t idle_ms;        /* the shortest idle time of the sources upstream; 0 for none */
} weir_node_derived;

/* How the node comes to get its records in order of position. */
typedef struct weir_node_order {
    bool matters;              /* some result depends on the order of this node's input */
    bool closes_cycle;         /* it is a hop's exit whose stage leads back to that hop */
    bool follows_held_results; /* some step upstream holds results */
    bool waits_for_inputs;     /* its reorder buffer checks the frontiers of its inputs */
    bool precedes_table;       /* a join that may get a record before its table has had it */
    bool awaits_last_update;   /* of each position; see R6 in reorder.h */
    bool is_unsorted;          /* it may send a held result after a record with a later position */
    bool holds_clocks;         /* no clock downstream may pass its step's `held_ms` */
    int64_t hold_ms;           /* as in its traits, or 1 for a table whose expiries are awaited */
    int64_t delay_ms;          /* how far a record's position can lie after its timestamp */
} weir_node_order;

struct weir_node {
    const struct weir_operator *op;
    const void *config; /* each operator's header says of what type */
    const char *name;
    size_t index;   /* among all nodes; a parent's is lower than its children's */
    bool is_named;  /* the user chose the name, so it survives edits of the topology */
    bool is_global; /* it feeds a global table, so it runs once in each instance */
    void *user;
    weir_step_options options;

    weir_node **parents;
    size_t parent_count;
    weir_edge *children; /* those in the same task, in the order in which they were added */
    size_t child_count;

    weir_state_spec state; /* it has no parts if the step keeps no state */
    const char *settings;  /* what its stored state depends on, for the fingerprint; or NULL */

    weir_node_output output;
    weir_node_traits traits;
    weir_node_endpoint endpoint;
    weir_node_table table;
    weir_node_derived derived;
    weir_node_order order;
    weir_step_info info; /* the description that users get */
};

/* How many inputs, counted from the first, have records that the node makes its results from. */
static inline size_t weir_cause_count(const weir_node *node) {
    return node->traits.right_is_passive ? 1 : node->parent_count;
}

/* How many inputs, counted from the first, have records that can make the node send a result, and
 * so give that result its position. A waiting join has one cause, but two triggers. */
static inline size_t weir_trigger_count(const weir_node *node) {
    return node->traits.right_releases ? node->parent_count : weir_cause_count(node);
}

static inline bool weir_has_reorder_buffer(const weir_node *node) {
    return node->order.waits_for_inputs || node->order.precedes_table;
}

/* Declares that the node holds results, each for up to `hold_ms` after its timestamp. */
static inline void weir_node_hold_results(weir_node *node, int64_t hold_ms) {
    node->traits.hold_ms = hold_ms > 0 ? hold_ms : 1;
}

static inline bool weir_is_placed(const weir_placement *placement) {
    return placement->partition || placement->partitioner != WEIR_PARTITIONER_ANY;
}

/* A callback is taken to be a function of the key alone, whatever its `user`. */
static inline bool weir_same_placement(const weir_placement *a, const weir_placement *b) {
    if (a->partition || b->partition) return a->partition == b->partition;
    return a->partitioner == b->partitioner;
}

/* Declares that the node makes new keys. They have no window, and may be in any partition. */
static inline void weir_node_forget_keys(weir_node *node) {
    node->output.placement = (weir_placement){.partitioner = WEIR_PARTITIONER_ANY};
    node->output.windowing = (weir_windowing){.kind = WEIR_WINDOW_NONE};
}

/* The partition that `key` belongs in; negative if that is not known. */
static inline int32_t weir_place(const weir_placement *placement, weir_bytes key,
                                 int32_t partition_count) {
    if (placement->partition) return placement->partition(placement->user, &key, partition_count);
    return weir_partition_of(placement->partitioner, &key, partition_count);
}
#endif
