/* The builder collects a topology: a graph of steps from sources to sinks.
 *
 * Every call that adds a step takes the builder, its inputs, a name and options. The builder owns
 * the handles it returns and keeps the first error; after one, calls do nothing and return NULL.
 * The error surfaces in weir_builder_check, weir_driver_new or weir_app_new. Any of these three
 * freezes the builder.
 *
 * A name is unique in its topology, and labels the step in the ledger. A step that keeps state or
 * sends through a hop must have one, since what it stored is found by that name. Elsewhere NULL
 * gets a generated name. Steps that Weir inserts are called NAME.key, NAME.hop and so on. */
#ifndef WEIR_BUILDER_H
#define WEIR_BUILDER_H
#include <weir/base.h>

typedef struct weir_builder weir_builder;
typedef struct weir_stream weir_stream;
typedef struct weir_table weir_table;

/* NULL when out of memory, which the check then reports. */
WEIR_API weir_builder *weir_builder_new(void);
/* Drivers and applications made from the builder keep what they need of it. */
WEIR_API void weir_builder_free(weir_builder *builder);
/* Freezes the builder and returns its first error, if any. */
WEIR_API weir_status weir_builder_check(weir_builder *builder, weir_error **error);
/* The first error so far, without freezing. */
WEIR_API weir_status weir_builder_status(const weir_builder *builder, weir_error **error);

enum {
    WEIR_ON_FAILURE_REJECT, /* the record is rejected and the run goes on */
    WEIR_ON_FAILURE_STOP    /* the driver or application stops with WEIR_FAILED */
};
enum {
    WEIR_REJECTS_DEFAULT, /* copied, except the misses of an inner stream-stream join */
    WEIR_REJECTS_COPIED,
    WEIR_REJECTS_COUNTED /* only counted */
};

/* What any step can be given, as the `step` of its options. */
typedef struct weir_step_options {
    size_t struct_size;
    /* Called exactly once with `user`, after its last use, even if adding the step failed. */
    void (*release)(void *user);
    /* Makes state for one task, which that task's callbacks get in place of `user`. A task runs
     * on one thread at a time, so this state needs no lock. Errors go to `note`. */
    weir_status (*open)(void *user, int32_t partition, void **state, weir_buf *note);
    void (*close)(void *user, void *state);
    /* Turns a record that this step sent into the form that rejects and traces show. It gets
     * `user` itself, on any thread. Steps that pass records on unchanged inherit it. The rejects
     * topic takes its value, and keeps the key's own bytes. */
    weir_record_fn render;
    /* A few words for descriptions, such as the condition of a filter. */
    const char *detail;
    /* Names the layout of the keys and values that this step sends, such as a schema. State and
     * hops written under another layout are refused at start. Inherited like `render`. */
    const char *layout;
    int32_t on_failure; /* WEIR_ON_FAILURE_ */
    int32_t rejects;    /* WEIR_REJECTS_ */
} weir_step_options;

/* ---- Seeds ---- */

typedef struct weir_seed_options {
    size_t struct_size;
    /* What later runs know it by, whatever its bytes are then. Seeds of one topic may share a name,
     * and are then known by their order. */
    const char *name;
    weir_bytes key; /* as on the topic */
    weir_bytes value;
    weir_bytes headers;
    int64_t timestamp_ms;    /* default: the time of writing */
    int32_t partitioner;     /* WEIR_PARTITIONER_; a null key goes to partition 0 */
    int32_t partition_count; /* creates the topic if it is missing, */
    int64_t compacted;       /* and, if nonzero, as a compacted one */
    /* For a topic that it creates, as in weir_sink_options. A topic's first seed decides. */
    const char *const *topic_settings;
    int64_t replication_factor;
} weir_seed_options;

/* Adds a record that the application writes to a topic once, however often and wherever it is
 * started. The new seeds of a run commit together, in order, before it reads anything. A reset does
 * not make it write them again. A driver ignores seeds. */
WEIR_API void weir_builder_add_seed(weir_builder *builder, const char *topic,
                                    const weir_seed_options *options);

/* ---- Describing a frozen topology ---- */

enum { WEIR_STEP_SOURCE, WEIR_STEP_OPERATOR, WEIR_STEP_SINK };

/* What a step joins. */
enum {
    WEIR_SIDES_NONE,
    WEIR_SIDES_STREAMS,
    WEIR_SIDES_STREAM_TABLE,
    WEIR_SIDES_STREAM_GLOBAL,
    WEIR_SIDES_TABLES,
    WEIR_SIDES_FOREIGN_KEY /* both the step that finds right rows, and the one that sends results */
};

typedef struct weir_step_info {
    size_t struct_size;
    const char *name;
    const char *operation; /* such as "filter", "hop" or "stream-table join" */
    const char *detail;    /* or "" */
    const char *state;     /* the name of its stored state, or NULL */
    const size_t *parents; /* indexes of earlier steps */
    size_t parent_count;
    const char *const *topics; /* of a source, or of a sink with a fixed topic */
    size_t topic_count;
    int32_t kind;  /* WEIR_STEP_ */
    int32_t stage; /* steps of one stage run in one task; hops lie between stages */
    int32_t is_table;
    int32_t is_hop;
    int32_t is_global;
    int32_t partitioner; /* of a source or hop: the declared WEIR_PARTITIONER_; -1 for a callback */
    int32_t is_keyed;    /* of a source: a join, table or aggregate relies on its placement */
    int32_t group;       /* sources and hops of one group need equal partition counts; else -1 */
    int64_t history_ms;  /* of a versioned table; else -1 */
    int64_t wait_ms;     /* how long a join of a stream and a table holds a miss; else 0 */
    int32_t join_sides;  /* WEIR_SIDES_ */
    int32_t join_type;   /* WEIR_JOIN_, or -1 if it is no join */
    int64_t
        max_future_ms; /* of a source: how far ahead of the wall clock a record may be; else 0 */
} weir_step_info;

/* 0 unless the builder has passed its check. */
WEIR_API size_t weir_builder_step_count(const weir_builder *builder);
/* Steps are numbered from 0, parents first, the same way as in the ledger. The result is lent until
 * the builder is freed; NULL past the last. */
WEIR_API const weir_step_info *weir_builder_step(const weir_builder *builder, size_t index);
#endif
