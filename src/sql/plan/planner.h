/* The planner turns a script into a plan (sql/plan.h). It parses and plans one statement at a time,
 * and links them all at the end, because how a query reads a stream depends on who else writes to
 * it. Errors jump out through sql/context.h. The sections below name the file that defines each
 * function. */
#ifndef WEIR_SQL_PLAN_PLANNER_H
#define WEIR_SQL_PLAN_PLANNER_H
#include "sql/plan.h"
#include "sql/syntax/parser.h"
#include "sql/syntax/tree.h"

/* A planned query, and the stream or table that it writes to. */
typedef struct weir_planned_query {
    const char *name; /* the start of its steps' names */
    weir_span span;
    weir_relation *target;
    weir_relation **reads;
    size_t read_count;
    weir_plan_step *output;
    bool defines; /* its target; else it is an INSERT */
    bool is_dropped;
} weir_planned_query;

/* What SET changes. */
typedef struct weir_settings {
    const weir_format *key_format, *value_format;
    const char *topic_prefix;
    bool bare_single_values;
} weir_settings;

typedef struct weir_planner {
    weir_sql_context context;
    weir_sql_context *cx;
    weir_sql *sql;
    weir_sql_options options;
    weir_compiler compiler;
    weir_lexer lexer;
    weir_parser parser;
    weir_settings settings;
    weir_relation **relations;
    size_t relation_count;
    weir_planned_query **writers;
    size_t writer_count;
    struct weir_insert_encoder *insert_encoder;
} weir_planner;

/* ---- script.c, link.c ---- */

/* Plans `sql->script`, or jumps to `context.failed`. */
void weir_plan_script(weir_planner *p);
/* Connects readers to writers, and lists sources and results. */
void weir_plan_link(weir_planner *p);

/* ---- names.c ---- */

static inline bool weir_relation_is_current(const weir_relation *r) {
    return !r->is_dropped && !r->successor;
}

/* NULL if no stream or table has this name. */
weir_relation *weir_plan_find_relation(const weir_planner *p, const char *name);
/* Refuses a name that is no stream or table. */
weir_relation *weir_plan_relation_named(weir_planner *p, weir_name name);

/* ---- properties.c: the WITH clause ---- */

typedef enum weir_property_id {
    WEIR_WITH_KAFKA_TOPIC,
    WEIR_WITH_FORMAT,
    WEIR_WITH_KEY_FORMAT,
    WEIR_WITH_VALUE_FORMAT,
    WEIR_WITH_KEY_DELIMITER,
    WEIR_WITH_VALUE_DELIMITER,
    WEIR_WITH_WRAP_SINGLE_VALUE,
    WEIR_WITH_PARTITIONS,
    WEIR_WITH_REPLICAS,
    WEIR_WITH_RETENTION_MS,
    WEIR_WITH_CLEANUP_POLICY,
    WEIR_WITH_TIMESTAMP,
    WEIR_WITH_TIMESTAMP_FORMAT,
    WEIR_WITH_TIMESTAMP_UNIT,
    WEIR_WITH_STORED,      /* only for a table that a query defines */
    WEIR_WITH_WINDOW_TYPE, /* from here on, only for declared sources */
    WEIR_WITH_WINDOW_SIZE,
    WEIR_WITH_PARTITIONER,
    WEIR_WITH_TIME,
    WEIR_WITH_MAX_FUTURE,
    WEIR_WITH_IDLE,
    WEIR_WITH_LOAD, /* from here on, only for declared tables */
    WEIR_WITH_HISTORY,
    WEIR_WITH_GLOBAL,
    WEIR_WITH_TTL,
    WEIR_WITH_QUERY_ID, /* only for INSERT */
    WEIR_WITH_COUNT
} weir_property_id;

/* One side of a topic's messages, as far as the statement says. */
typedef struct weir_format_choice {
    const weir_format *format;
    char delimiter;
    weir_span span;
} weir_format_choice;

typedef struct weir_with {
    const weir_ast *given[WEIR_WITH_COUNT];
    const char *topic, *timestamp, *timestamp_format, *query_id;
    const char **timestamp_fields; /* the names after the column in 'column->field->field' */
    size_t timestamp_depth;
    weir_epoch timestamp_unit;
    weir_format_choice key, value;
    bool wrap, stored;
    int32_t partition_count;
    weir_source_options source;
} weir_with;

/* Checks each property by itself. */
weir_with weir_plan_properties(weir_planner *p, const weir_statement *s);
const weir_format *weir_plan_format(weir_planner *p, const char *name, weir_span at);

/* ---- relation.c ---- */

typedef struct weir_column_draft {
    const char *name;
    const weir_type *type;
    weir_span span;
    int32_t role; /* WEIR_COLUMN_ */
} weir_column_draft;

typedef struct weir_relation_draft {
    weir_name name;
    bool is_table, is_select;
    const weir_with *with;
    const weir_relation *leftmost; /* the source that a query's result takes after, or NULL */
    weir_column_draft *columns;
    size_t column_count;
    weir_field *keys;
    size_t *key_columns;
    size_t key_count;
    int32_t window;
    int64_t window_ms;
} weir_relation_draft;

/* Settles its formats, topic and timestamp. The caller enters it in `relations`. */
weir_relation *weir_plan_relation(weir_planner *p, const weir_relation_draft *draft);
weir_relation *weir_plan_declaration(weir_planner *p, const weir_statement *s,
                                     const weir_with *with);
/* The column that `with->timestamp` names. Refuses a name that is none of them. */
size_t weir_plan_timestamp_column(weir_planner *p, const weir_with *with,
                                  const weir_column_draft *columns, size_t count);
/* A WEIR_PSEUDO_, or -1. */
int weir_pseudo_find(const char *name);
const char *weir_pseudo_name(int pseudo);
/* How keys of these parts lie between steps: as in `preferred` if it can hold them. */
weir_encoding weir_plan_key_encoding(weir_planner *p, const weir_encoding *preferred,
                                     const weir_field *parts, size_t count, weir_span at);

/* ---- topic_properties.c ---- */

/* Sets the relation's `topic_settings` and `replica_count`. */
void weir_plan_topic_properties(weir_planner *p, const weir_with *with, weir_relation *r);

/* ---- query.c, values.c ---- */

/* Plans `s->query`. With no `writer->target`, it defines a new one, called `name`. */
void weir_plan_query(weir_planner *p, const weir_statement *s, const weir_with *with,
                     weir_planned_query *writer);
void weir_plan_insert_values(weir_planner *p, const weir_statement *s, weir_relation *into);

/* ---- step.c ---- */

/* A step that has its parent's shape until the caller changes it. */
weir_plan_step *weir_plan_step_new(weir_planner *p, weir_action action, weir_plan_step *parent,
                                   const char *name);
const weir_expr *weir_plan_compile(weir_planner *p, const weir_ast *ast);
/* An expression that reads one column of a step's WEIR_INPUT_. */
weir_ast *weir_plan_ref(weir_planner *p, size_t input, const weir_type *row, size_t column);
/* The same records with their keys in another encoding, which may have wider types. */
weir_plan_step *weir_plan_recode_keys(weir_planner *p, weir_plan_step *parent, const char *name,
                                      const weir_encoding *encoding);
weir_plan_step *weir_plan_as_stream(weir_planner *p, weir_plan_step *step);
weir_plan_step *weir_plan_as_table(weir_planner *p, weir_plan_step *stream, const char *name);
/* Names a shape for the check on stored state. */
const char *weir_plan_layout(weir_planner *p, const weir_shape *shape);
#endif
