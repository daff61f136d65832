/* Compiles and evaluates SQL expressions and aggregates. The planner checks the types of an
 * expression and compiles it once. The result never changes, so all threads share it. Whatever
 * changes during evaluation is in a weir_eval, and each executor (run/executor.h) has its own. */
#ifndef WEIR_SQL_EVAL_EXPR_H
#define WEIR_SQL_EVAL_EXPR_H
#include "format/row.h"
#include "sql/ast.h"

#include <weir/function.h>

typedef struct weir_expr weir_expr;

/* What is compiled lies in `pool`. On failure the compiling functions give NULL and set `diag`. */
typedef struct weir_compiler {
    weir_pool *pool;
    weir_diag *diag;
    const weir_sql_functions *functions; /* the program's own, or NULL */
    size_t folded_size, matched_fields;  /* work so far, which has limits; they start at 0 */
} weir_compiler;

/* In `ast`, the planner has already replaced each column, aggregate and table function with a
 * WEIR_AST_REF. */
const weir_expr *weir_expr_compile(weir_compiler *compiler, const weir_ast *ast);
/* The same, converted to `type` as a value of INSERT ... VALUES is. */
const weir_expr *weir_expr_compile_as(weir_compiler *compiler, const weir_ast *ast,
                                      const weir_type *type);
/* Of a bare NULL it is WEIR_TYPE_NULL, which no column may have. */
const weir_type *weir_expr_type(const weir_expr *expr);
/* Its value if that is the same for every record; else NULL. */
const weir_value *weir_expr_constant(const weir_expr *expr);

typedef enum weir_function_kind {
    WEIR_FUNCTION_UNKNOWN,
    WEIR_FUNCTION_SCALAR,
    WEIR_FUNCTION_AGGREGATE,
    WEIR_FUNCTION_TABLE
} weir_function_kind;

/* `name` is in any letter case. */
weir_function_kind weir_function_kind_of(const weir_sql_functions *functions, const char *name);
/* A CALL of a table function, as an ARRAY with one item per row. A null array has no rows. */
const weir_expr *weir_table_function_compile(weir_compiler *compiler, const weir_ast *call);

/* ---- Evaluating ---- */

enum { WEIR_EVAL_INPUTS = 8 };

/* A row that a WEIR_AST_REF reads from. It reads `values[column]` if `values` is set, and otherwise
 * that field of the packed `row`. */
typedef struct weir_eval_input {
    const weir_type *type;
    weir_bytes row;
    const weir_value *values;
} weir_eval_input;

/* An evaluator, for one thread at a time; a zeroed one is ready. For each record, call
 * weir_eval_begin, set `inputs`, evaluate, and call weir_eval_end. Values may point into the
 * inputs, and last until the next weir_eval_begin at most. */
typedef struct weir_eval {
    weir_eval_input inputs[WEIR_EVAL_INPUTS];
    int64_t offset; /* of the record: it orders values when sessions merge, in LATEST_BY_OFFSET */
    weir_scratch scratch;
    /* The worst failure of an expression so far, as a scratch's status, and its message. Bad data
     * has no value, so WEIR_FAILED only makes the expression null. After any other failure a null
     * would stand in for a real value, so the record must not go on. */
    weir_status failure;
    char cause[320];
    struct weir_memo *memos; /* what calls keep from one record to the next */
} weir_eval;

void weir_eval_release(weir_eval *eval);
/* Frees whatever a call has kept that is large. */
void weir_eval_shrink(weir_eval *eval);

static inline void weir_eval_begin(weir_eval *eval) {
    weir_scratch_reset(&eval->scratch);
    eval->failure = WEIR_OK;
}

void weir_eval_report(const weir_eval *eval, weir_buf *out);

/* Passes a failure on to `out`, as a warning or a reject, and returns the status for the callback.
 */
static inline weir_status weir_eval_end(const weir_eval *eval, weir_buf *out) {
    if (eval->failure == WEIR_NO_MEMORY) return WEIR_NO_MEMORY;
    if (eval->failure != WEIR_OK) weir_eval_report(eval, out);
    return weir_buf_status(out);
}

/* Null if it fails. */
weir_value weir_expr_value(const weir_expr *expr, weir_eval *eval);

/* ---- Aggregates ---- */

/* The aggregate calls of one query, which share one stored state. */
typedef struct weir_aggregates weir_aggregates;

/* `calls` are CALLs; there may be none. With `subtracts`, as over a table, a function that cannot
 * take a value out again is an error. */
const weir_aggregates *weir_aggregates_compile(weir_compiler *compiler,
                                               const weir_ast *const *calls, size_t count,
                                               bool subtracts);
const weir_type *weir_aggregates_type(const weir_aggregates *aggregates, size_t index);
/* How many sets they need beside their state. */
size_t weir_aggregates_set_count(const weir_aggregates *aggregates);
/* True if their state grows with its records, and can be kept in pieces. */
bool weir_aggregates_grow(const weir_aggregates *aggregates);

/* These edit `state` in place, and set a failure on it. Arguments read `eval`'s inputs. */
weir_status weir_aggregates_initial(const weir_aggregates *aggregates, weir_buf *state);
weir_status weir_aggregates_add(const weir_aggregates *aggregates, weir_eval *eval,
                                weir_buf *state);
weir_status weir_aggregates_subtract(const weir_aggregates *aggregates, weir_eval *eval,
                                     weir_buf *state);
/* `other` is the state of the later session. */
weir_status weir_aggregates_merge(const weir_aggregates *aggregates, weir_eval *eval,
                                  weir_bytes other, weir_buf *state);
/* As the callbacks of these names in weir_aggregate_options. */
weir_status weir_aggregates_set_aside(const weir_aggregates *aggregates, weir_eval *eval,
                                      weir_buf *state);
weir_status weir_aggregates_gather(const weir_aggregates *aggregates, weir_eval *eval,
                                   weir_bytes pieces, weir_buf *state);
/* One value per call, for an input's `values`; they may point into `state`. NULL on failure, with
 * the cause in `eval->scratch`. */
const weir_value *weir_aggregates_results(const weir_aggregates *aggregates, weir_eval *eval,
                                          weir_bytes state);
#endif
