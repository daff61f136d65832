/* A plan describes the streams and tables of a script, and the graph of steps between them. The
 * planner (plan/planner.h) writes it. After that nothing changes it, so every thread may read
 * it.
 *   P1. A record's key is always encoded as it could be on a topic, without its window, because
 *       repartitions hash those bytes and stores compare them. A step's shape says in which
 *       encoding. The planner changes the encoding only if a join or a merge needs the same on both
 *       sides. Otherwise it leaves that to the sink, where it costs no repartition.
 *   P2. A record's value is a packed row (format/row.h). The row of a stream or table has every
 *       column, keys too, so a key is decoded again only for a null value or an aggregate. */
#ifndef WEIR_SQL_PLAN_H
#define WEIR_SQL_PLAN_H
#include "format/codec.h"
#include "format/pattern.h"
#include "sql/eval/expr.h"

#include <stdatomic.h>
#include <weir/aggregate.h>
#include <weir/join.h>
#include <weir/sql.h>

/* The inputs of a step's expressions. */
enum {
    WEIR_INPUT_LEFT, /* the record's value */
    WEIR_INPUT_RIGHT,
    WEIR_INPUT_PSEUDO,
    WEIR_INPUT_KEY,
    WEIR_INPUT_COMPUTED /* results of aggregates, or of table functions */
};
enum {
    WEIR_PSEUDO_ROWTIME,
    WEIR_PSEUDO_ROWPARTITION,
    WEIR_PSEUDO_ROWOFFSET,
    WEIR_PSEUDO_WINDOWSTART,
    WEIR_PSEUDO_WINDOWEND,
    WEIR_PSEUDO_COUNT
};

/* Describes the records that a step sends: how their keys are encoded, and what their values
 * hold. */
typedef struct weir_shape {
    weir_encoding key; /* with no columns, keys are null */
    const weir_type *row;
    const bool *filled;                /* which columns of `row` are; NULL: all */
    const weir_aggregates *aggregates; /* if set, values are their state, and `row` the results */
    bool is_table;
    bool is_windowed;
} weir_shape;

typedef enum weir_action {
    WEIR_DO_READ, /* a placeholder for `relation->flow`, which is set when the plan is linked */
    WEIR_DO_SOURCE,
    WEIR_DO_SINK,
    WEIR_DO_FILTER,
    WEIR_DO_MAP, /* any of: filter, new key, table functions, new value */
    WEIR_DO_JOIN,
    WEIR_DO_AGGREGATE,
    WEIR_DO_RETIME, /* takes the time from the timestamp column of `relation` */
    WEIR_DO_RECODE, /* the value that `relation` would read from what `writer` writes */
    WEIR_DO_MERGE,
    WEIR_DO_TO_STREAM,
    WEIR_DO_TO_TABLE
} weir_action;

/* How a step computes a key, or a foreign key. */
typedef struct weir_key_program {
    weir_encoding encoding;
    const weir_expr **from_value; /* NULL: always from the old key */
    /* From the old key alone, for a record with a null value. An entry that needs more is NULL. */
    const weir_expr **from_key;
    bool needs_every_part; /* as a group's key does; else it is null */
} weir_key_program;

typedef struct weir_relation weir_relation;

typedef struct weir_plan_step {
    weir_sql *sql;
    size_t index;
    weir_action action;
    const char *name, *detail, *layout;
    struct weir_plan_step *parents[2];
    weir_shape shape;
    weir_relation *relation, *writer;

    const weir_expr *condition;
    const weir_key_program *key;
    const weir_expr **arrays; /* of table functions */
    size_t array_count;
    const weir_expr **values;    /* NULL: the value stays as it is */
    const weir_type *value_type; /* of `values`: the shape's row, or what an aggregate folds */
    bool reads_pseudo, reads_key;
    bool rejects_null_values;
    bool stored;
    weir_join_options join;
    weir_aggregate_options aggregate;

    /* An executor for weir_executor_render, which any thread may call. A call takes it, and puts it
     * back when it is done. */
    struct weir_executor *_Atomic spare;
} weir_plan_step;

/* A column that is filled from the record's headers. */
typedef struct weir_header_column {
    size_t column;
    const char *name; /* NULL: all of them */
} weir_header_column;

/* Where in a row its event time is. It starts at the relation's `timestamp_column`. */
typedef struct weir_time_column {
    const char *name; /* such as SOURCE->TS_MS */
    size_t *path;     /* the field to take from each STRUCT on the way */
    size_t depth;
    const weir_type *type;
    const weir_pattern *pattern; /* of a STRING */
} weir_time_column;

typedef struct weir_source_seen_fields weir_source_seen_fields;

/* A stream or a table. */
struct weir_relation {
    weir_sql_relation info; /* first, so that a pointer to it leads here */
    weir_span span;
    weir_sql_column *columns;
    bool *used;

    weir_encoding key, value; /* on its topic */
    /* The column of each part of the key and of the value. A bare SELECT may leave out a part of
     * the key, which is then SIZE_MAX. */
    size_t *key_columns, *value_columns;
    weir_header_column *headers;
    size_t header_count;
    weir_time_column time;
    weir_epoch time_unit; /* TIMESTAMP_UNIT */
    /* Only a declared source has this. Its converters add to it, under its lock. */
    weir_source_seen_fields *seen_fields;
    weir_source_options source; /* what its WITH clause asks of a source */
    int32_t partition_count;    /* or 0 */
    weir_shape shape;           /* in process */
    /* For its topic, if Weir creates that; as in weir_sink_options. */
    const char *const *topic_settings;
    int32_t replica_count;

    bool is_declared;  /* by CREATE with columns; else a query defines it */
    bool is_read_only; /* CREATE SOURCE */
    bool is_shared;    /* something besides queries writes to its topic */
    bool is_widened;   /* its PARTITIONS is not that of its query's input */
    bool is_stored;    /* STORED: its rows are kept for state queries */
    bool is_dropped;
    weir_relation *successor; /* by CREATE OR REPLACE */

    /* Set once every statement is planned. */
    bool is_read;
    weir_plan_step *written; /* all that queries write to it */
    weir_plan_step *flow;    /* all that queries read from it */
    weir_plan_step *sink;
};

/* A row of INSERT ... VALUES. */
typedef struct weir_insert {
    weir_sql_insert info; /* first, so that a pointer to it leads here */
    weir_bytes row;
    const char *name; /* of its seed */
} weir_insert;

struct weir_sql {
    atomic_size_t references;
    weir_pool pool;
    weir_script script;
    bool rows;
    weir_sql_functions *functions; /* a reference of its own, or NULL */
    weir_plan_step **steps;
    size_t step_count;
    weir_relation **sources, **results;
    size_t source_count, result_count;
    weir_insert *inserts;
    size_t insert_count;
};

static inline size_t weir_key_size(const weir_encoding *key) {
    return key->columns->field_count;
}

/* NULL when out of memory. */
weir_source_seen_fields *weir_source_seen_fields_new(weir_pool *pool, const weir_relation *source);

/* True if equal keys have equal bytes in both. */
bool weir_keys_alike(const weir_encoding *a, const weir_encoding *b);
#endif
