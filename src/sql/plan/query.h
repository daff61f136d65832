/* The planning of one query, in two passes.
 *
 * The first pass resolves names. Every value that the query can name, such as a column, ROWTIME or
 * the result of an aggregate, becomes a numbered *term*, and expressions are rewritten to refer to
 * terms with WEIR_AST_REF.
 *
 * The second pass adds the steps. Each step's row holds only the terms that a later step still
 * needs. So an expression is *lowered* for its step: each reference to a term becomes a reference
 * to the column that holds the term there. */
#ifndef WEIR_SQL_PLAN_QUERY_H
#define WEIR_SQL_PLAN_QUERY_H
#include "sql/plan/planner.h"

typedef enum weir_term_kind {
    WEIR_TERM_COLUMN,
    WEIR_TERM_PSEUDO,   /* `index` is a WEIR_PSEUDO_ */
    WEIR_TERM_JOIN_KEY, /* computed by `definition` */
    WEIR_TERM_KEY_PART, /* of a group's key */
    WEIR_TERM_COMPUTED  /* by an aggregate or a table function */
} weir_term_kind;

typedef struct weir_term {
    weir_term_kind kind;
    size_t source; /* the index in FROM of the source that brings it in */
    size_t index;
    const char *name;
    const char *label; /* in a join, ALIAS_NAME; else the name */
    const weir_type *type;
    weir_ast *definition;
    /* The last phase of the query that reads it. Phase 2j - 1 re-keys the inputs of join j, phase
     * 2j is that join, and the phases from weir_query_final_phase on follow all the joins. */
    size_t last_use;
} weir_term;

/* A stream or table in FROM. Its terms are its columns, then the pseudo-columns that it has. */
typedef struct weir_query_source {
    weir_relation *relation;
    const char *alias;
    size_t first_term, term_count;
    /* Of the join that brings it in: */
    weir_ast *left, *right; /* the two sides of ON, of one type */
    bool left_keyed,
        right_keyed; /* the records already have that key, perhaps of a narrower type */
    bool is_foreign;
    size_t key_term;
} weir_query_source;

/* The output of the steps added so far: the last step, and which terms its records hold. */
typedef struct weir_flow {
    weir_plan_step *step;
    size_t *terms; /* of each column of the step's row */
    size_t term_count;
    weir_ast **keys; /* the value of each part of the key */
} weir_flow;

typedef struct weir_query_output {
    weir_ast *ast;
    weir_column_draft column;
} weir_query_output;

/* One part of the result's key. */
typedef struct weir_key_part {
    weir_ast *value;
    /* Expressions that are equal to this part. The first of them that the query selects becomes its
     * column. */
    weir_ast **names;
    size_t name_count;
    size_t output; /* or SIZE_MAX */
} weir_key_part;

typedef struct weir_query_plan {
    weir_planner *planner;
    weir_sql_context *cx;
    const weir_statement *statement;
    const weir_query_syntax *syntax;
    weir_planned_query *writer;
    bool is_select, is_table, is_grouped;

    weir_query_source *sources;
    size_t source_count;
    weir_term *terms;
    size_t term_count;
    const char *synthetic_key; /* the name of a join's key that is no source's column, or NULL */
    size_t window_terms;       /* the first of the two bounds of a WINDOW clause */

    weir_ast *where, *having;
    weir_ast **new_keys; /* of GROUP BY or PARTITION BY */
    size_t new_key_count;
    weir_key_part *keys;
    size_t key_count;
    weir_query_output *outputs;
    size_t output_count;
    weir_ast **calls; /* of aggregates, or of table functions */
    size_t call_count;
    const char **generated_names;
    size_t generated_count, next_column_number;
} weir_query_plan;

/* ---- scope.c ---- */

typedef enum weir_clause {
    WEIR_CLAUSE_SELECT,
    WEIR_CLAUSE_HAVING,
    WEIR_CLAUSE_ON,
    WEIR_CLAUSE_WHERE,
    WEIR_CLAUSE_GROUP_BY,
    WEIR_CLAUSE_PARTITION_BY
} weir_clause;

void weir_query_open_scope(weir_query_plan *q);
size_t weir_query_add_term(weir_query_plan *q, weir_term term);
weir_ast *weir_query_ref(weir_query_plan *q, size_t term, weir_span at);
/* The term that `ast` is, or NULL if it is more than that. */
const weir_term *weir_query_term(const weir_query_plan *q, const weir_ast *ast);
/* Refuses a name that is no source's. */
size_t weir_query_source_named(weir_query_plan *q, const char *alias, weir_span at);
/* How many sources have a column or pseudo-column of this name. */
size_t weir_query_sources_with(const weir_query_plan *q, const char *name);
weir_ast *weir_query_resolve(weir_query_plan *q, const weir_ast *ast, weir_clause clause);
/* Of a resolved expression without aggregates or table functions. */
const weir_type *weir_query_type(weir_query_plan *q, const weir_ast *ast);
weir_function_kind weir_query_call_kind(const weir_query_plan *q, const weir_ast *ast);

/* ---- select.c ---- */

/* Refuses a pseudo-column that a persistent query selects under its own name. */
void weir_query_check_reserved(weir_query_plan *q);
/* Fills `outputs`, with their names. */
void weir_query_select(weir_query_plan *q);
/* Finds the output of each of `keys`, and refuses a key that is missing or repeated. */
void weir_query_match_keys(weir_query_plan *q);

/* ---- flow.c ---- */

/* What one step is to do, in terms. */
typedef struct weir_work {
    const char *name;
    weir_ast *condition;
    bool rekeys;
    weir_ast **keys; /* one for each column of `key` */
    weir_encoding key;
    bool groups;
    bool explodes;
    bool is_last; /* it makes the result's row; else a row of the terms needed after `phase` */
    size_t phase;
} weir_work;

void weir_query_use(weir_query_plan *q, const weir_ast *ast, size_t phase);
weir_flow weir_query_read(weir_query_plan *q, size_t index);
/* Lowers `ast` for `step`, whose inputs are `flows`: one, or two for a join. */
weir_ast *weir_query_lower(weir_query_plan *q, weir_plan_step *step, const weir_flow *flows,
                           const weir_ast *ast);
const weir_key_program *weir_query_key_program(weir_query_plan *q, weir_plan_step *step,
                                               const weir_flow *in, const weir_work *work);
/* Gives `step` its values, from the sources `first` to `last`, and returns what it sends. */
weir_flow weir_query_values(weir_query_plan *q, weir_plan_step *step, const weir_flow *flows,
                            const weir_work *work, size_t first, size_t last);
/* Adds as few steps as do `work` on a flow of the sources `first` to `last`. */
weir_flow weir_query_apply(weir_query_plan *q, weir_flow in, weir_work work, size_t first,
                           size_t last);
weir_flow weir_query_filter(weir_query_plan *q, weir_flow in, const char *name,
                            const weir_ast *condition);
/* True if the flow's key is already `keys`. */
bool weir_query_has_key(const weir_query_plan *q, const weir_flow *flow, weir_ast *const *keys,
                        size_t count);
const char *weir_query_step_name(weir_query_plan *q, const char *suffix);

/* ---- join_check.c, join.c ---- */

/* Resolves and checks each join, and sets `keys` to what the last of them gives. */
void weir_query_check_joins(weir_query_plan *q);
/* Every source, joined. If `is_last`, the last join makes the result's row. */
weir_flow weir_query_join(weir_query_plan *q, bool is_last);

/* ---- aggregate.c ---- */

/* Checks GROUP BY and the window, and rewrites the outputs and HAVING to read groups. */
void weir_query_check_groups(weir_query_plan *q);
weir_flow weir_query_aggregate(weir_query_plan *q, weir_flow in, const weir_encoding *key);

static inline size_t weir_query_final_phase(const weir_query_plan *q) {
    return 2 * q->source_count;
}
#endif
