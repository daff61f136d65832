/* A step is one node of the topology, running in one task. This header has the data that every step
 * carries. What a step does with records is up to its operator; operator.h explains that side, and
 * is the place to start reading. Only the task's own thread touches a step, so nothing locks. */
#ifndef WEIR_OPERATORS_STEP_H
#define WEIR_OPERATORS_STEP_H
#include "base/counts.h"
#include "base/frontier.h"
#include "base/message.h"
#include "base/times.h"
#include "operators/context.h"
#include "operators/node.h"

/* The outputs that a step has yet to send, which steps downstream must wait for. The step's
 * operator keeps the times. Each is WEIR_END_OF_TIME while nothing of its kind is pending. */
typedef struct weir_pending {
    /* Results that it holds until time has passed, such as final windows. The operator raises these
     * two only after it has forwarded such a result. */
    int64_t held_ms; /* none of them has a smaller timestamp */
    int64_t due_ms;  /* the time on the step's clock at which the first falls due */
    /* Work that it has put off to a later slice (see slice.h). */
    int64_t owed_ms;         /* the earliest position of that work */
    int64_t behind_ms;       /* how far clocks downstream may go meanwhile (S5) */
    int64_t still_behind_ms; /* what that becomes once the current `advance` has returned */
    /* What the records in its reorder buffer add to the frontiers downstream, if it has one. The
     * `clock_ms` also limits the step's own clocks. */
    weir_frontier buffered;
} weir_pending;

/* The steps of the same task that can delay records on their way to one input of a step. */
typedef struct weir_input_path {
    const weir_step **steps;
    size_t count;
} weir_input_path;

/* The other steps that a step must watch. The task finds them once, when it starts. */
typedef struct weir_step_links {
    weir_input_path *inputs; /* by input; NULL unless the step needs their frontiers */
    const int64_t **limits;  /* times of steps upstream, which no clock of this step may pass */
    size_t limit_count;
    bool has_held_limit;       /* one of them is the `held_ms` of a hop's exit or another step */
    const weir_step **readers; /* of a versioned table: the joins that may look it up late */
    size_t reader_count;
} weir_step_links;

/* How far a `fan_out` has come with one record. Every field is -1 when the record is begun. */
typedef struct weir_bookmark {
    int64_t has_fate; /* 1 once the record has its fate */
    int64_t next;     /* where to go on: the number of a result, or a time */
    union {
        struct {
            int64_t total; /* how many results the record has */
        } flat_map;
        struct {
            int64_t next_number; /* with `next`, its timestamp, this names the next partner */
            int64_t has_failed;  /* 1 once the joiner has failed for some partner */
            int64_t closed_ms;   /* the timestamp of a partner that had closed already */
        } join;
        struct {
            int64_t taken;     /* 1 if earlier slices put the record in a window, else 0 */
            int64_t closed_ms; /* the latest window that they found closed */
        } windows;
    };
} weir_bookmark;

/* The records that wait for a step's `fan_out`. backlog.c keeps this, and sets every field to -1
 * while there are none. It is stored field by field, so their order must stay. */
typedef struct weir_backlog {
    int64_t first;          /* the number of its first record */
    int64_t count;          /* of its records */
    int64_t owed_ms;        /* the earliest of their positions */
    weir_bookmark bookmark; /* of the first */
} weir_backlog;

struct weir_step {
    /* The task sets these before `open`. */
    const weir_node *node;
    weir_task_context *context;
    weir_status (*process)(weir_step *step, weir_record *record); /* or its reorder buffer's */
    void *user;                                                   /* for the node's callbacks */
    weir_state *state;            /* NULL if the node has no parts */
    struct weir_reorder *reorder; /* NULL unless it has a reorder buffer */
    const weir_topic *topic;      /* of a hop or a sink with a fixed topic, or a source's first */
    weir_placement placement;     /* of a source or a hop: where the keys that it sends belong */
    weir_step_links links;

    /* The task keeps these up to date. */
    weir_frontier frontier; /* of a source or a hop's exit: the meet of its input queues' */
    int64_t floor_ms;       /* idle time, or the end of input, takes clocks at least this far */

    /* The rest is the operator's. */
    weir_counts counts;
    bool warned; /* the current record has had its `null from error` warning */
    weir_pending pending;
    weir_backlog backlog;
    weir_buf key;        /* for weir_step_key */
    weir_buf scratch[4]; /* unless the operator has a `flush`, they last for one record only */
};

/* Stops the task with an error that names the step. Returns `status`. */
weir_status weir_step_stop(weir_step *step, weir_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

static inline weir_step *weir_step_parent(const weir_step *step, size_t input) {
    return step->context->steps[step->node->parents[input]->index];
}

/* ---- State ---- */

/* A step's state has one or more parts, each a key-value store. They are numbered in the order in
 * which the builder's call added them with weir_graph_add_part. */
static inline weir_kv *weir_step_part(const weir_step *step, size_t index) {
    return weir_state_part(step->state, index);
}

/* Lends the bytes that identify `record`'s key in state, until the next call for this step. They
 * are the key, followed by its window if the step's input has windows. */
weir_status weir_step_key(weir_step *step, const weir_record *record, weir_bytes *key);

/* Reads a record that the step packed into its state with weir_record_pack. */
static inline weir_status weir_step_unpack(const weir_step *step, weir_bytes packed,
                                           weir_record *record) {
    weir_reader reader = weir_reader_of(packed);
    return weir_record_unpack(&reader, step->context->origins, record);
}

/* Evicts state from memory if the budget is short. Reading never evicts, so a long scan calls this
 * between rows. Afterwards, no bytes that any store had lent are valid. */
static inline weir_status weir_step_make_room(const weir_step *step) {
    weir_kv_pool *pool = step->context->pool;
    return weir_kv_pool_is_pressed(pool) ? weir_kv_pool_maintain(pool) : WEIR_OK;
}

/* Adds the number of a part's entries to `*count`, by a scan. Call it only between records. */
weir_status weir_count_entries(weir_step *step, size_t part, int64_t *count);
/* The `recount` of a step whose first part has one entry for each waiting record. */
weir_status weir_step_recount(weir_step *step, int64_t *waiting);
#endif
