/* A compiled expression is a tree of nodes, each of which points to the function that evaluates it.
 * A node whose arguments are all constants is evaluated once, while it is compiled.
 *
 * A function that makes a node returns NULL after an error. Given NULL, it returns NULL too, so a
 * caller may chain several and check once. */
#ifndef WEIR_SQL_EVAL_NODE_H
#define WEIR_SQL_EVAL_NODE_H
#include "format/convert.h"
#include "sql/eval/expr.h"

/* False if it fails, with the cause in `eval->scratch`. */
typedef bool (*weir_run_fn)(const weir_expr *expr, weir_eval *eval, weir_value *out);

struct weir_expr {
    weir_run_fn run;
    const weir_type *type;
    const weir_expr **args;
    size_t count;
    bool is_constant;
    bool is_written; /* it is `ast` itself, not a conversion of it */
    weir_value constant;
    size_t input;     /* of a column */
    size_t index;     /* a column, a field, or which operator */
    const void *data; /* what else `run` needs */
    const weir_ast *ast;
};

static inline bool weir_expr_run(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    if (!expr->is_constant) return expr->run(expr, eval, out);
    *out = expr->constant;
    return true;
}

/* It copies word by word, for the reason given at weir_row_read. */
static inline bool weir_give(weir_value *out, weir_value value) {
    out->bytes.data = value.bytes.data;
    out->bytes.size = value.bytes.size;
    out->is_null = value.is_null;
    return true;
}

/* Keeps the failure in `eval->scratch` if it is the record's worst so far, and clears it there. */
void weir_eval_note_failure(weir_eval *eval);

/* Every argument's value, in `room` if they fit. An argument that fails is null. */
enum { WEIR_ARGUMENT_ROOM = 8 };
weir_value *weir_expr_arguments(const weir_expr *expr, weir_eval *eval,
                                weir_value room[WEIR_ARGUMENT_ROOM]);

/* A cache of one entry for one node in one evaluator. `made` was derived from `key`, as a compiled
 * regular expression is from its pattern. */
typedef struct weir_memo {
    struct weir_memo *next;
    const weir_expr *owner;
    weir_pool pool;
    weir_bytes key;
    void *made; /* the caller sets it; NULL if the key has changed */
} weir_memo;
weir_memo *weir_eval_memo(weir_eval *eval, const weir_expr *owner, weir_bytes key);

/* ---- Making nodes ---- */

/* With room for `count` arguments. */
weir_expr *weir_node_new(weir_compiler *compiler, const weir_ast *ast, size_t count);
/* With the tree's arguments compiled. */
weir_expr *weir_node_of(weir_compiler *compiler, const weir_ast *ast);
/* Completes a node, and makes it a constant if its arguments are. A NULL type is out of memory. */
const weir_expr *weir_node_finish(weir_compiler *compiler, weir_expr *node, const weir_type *type,
                                  weir_run_fn run);
const weir_expr *weir_node_constant(weir_compiler *compiler, const weir_ast *ast,
                                    const weir_type *type, weir_value value);
/* Makes a node, whose type is set, a constant with a copy of `value`. */
const weir_expr *weir_node_set_constant(weir_compiler *compiler, weir_expr *node, weir_value value);
/* Refuses a constant argument that `accepts` fails for, since the call would fail for every record.
 */
bool weir_node_check_constant(weir_compiler *compiler, const weir_expr *argument,
                              bool (*accepts)(weir_scratch *scratch, weir_bytes text));
/* Reports a NULL type as out of memory, and refuses one that is too deep. */
const weir_type *weir_node_type(weir_compiler *compiler, const weir_ast *ast,
                                const weir_type *type);

static inline bool weir_node_is(const weir_expr *expr, weir_ast_kind kind) {
    return expr->is_written && expr->ast->kind == kind;
}

/* Each compiles one family of the syntax, given its node with the arguments compiled. */
const weir_expr *weir_compile_sign(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_arithmetic(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_comparison(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_in(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_like(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_logic(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_case(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_constructor(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_subscript(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_field(weir_compiler *compiler, weir_expr *node);
const weir_expr *weir_compile_call(weir_compiler *compiler, weir_expr *node);

/* Rejects the record, because a result lies outside the range of this kind of number. */
bool weir_overflow(weir_scratch *scratch, int32_t kind) __attribute__((cold));
/* Applies the arithmetic operator `expr` to two numbers that are not null, and leaves the result in
 * `a`. */
bool weir_operate(const weir_expr *expr, weir_scratch *scratch, weir_value *a, const weir_value *b);
bool weir_negate(weir_scratch *scratch, int32_t kind, weir_value *number);

/* Converts operands so that weir_operands_order can take any two. With `ordered`, it refuses types
 * that have only equality. */
bool weir_operands_align(weir_compiler *compiler, const weir_expr **operands, size_t count,
                         bool ordered);
enum { WEIR_BELOW = 1, WEIR_SAME = 2, WEIR_ABOVE = 4, WEIR_UNORDERED = 8 };
/* Neither value is null. */
unsigned weir_operands_order(const weir_expr *left, const weir_value *a, const weir_expr *right,
                             const weir_value *b);
#endif
