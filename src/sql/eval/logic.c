/* Compiles and runs NOT, AND, OR, IS NULL and CASE. They evaluate only the operands that decide the
 * result. */
#include "sql/eval/coerce.h"

static bool run_not(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    if (!weir_expr_run(expr->args[0], eval, out)) return false;
    if (!out->is_null) out->integer = !out->integer;
    return true;
}

/* `index` is the value that decides it: 0 for AND, 1 for OR. */
static bool run_junction(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    bool unknown = false;
    for (size_t i = 0; i < expr->count; i++) {
        if (!weir_expr_run(expr->args[i], eval, out)) return false;
        if (!out->is_null && (size_t)out->integer == expr->index) return true;
        unknown |= out->is_null;
    }
    out->is_null = unknown;
    return true;
}

static bool run_is_null(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    return weir_expr_run(expr->args[0], eval, out) &&
           weir_give(out, weir_integer_value(out->is_null));
}

static bool is_condition(weir_compiler *compiler, const weir_expr *expr) {
    if (expr->type->kind == WEIR_TYPE_BOOLEAN || expr->type->kind == WEIR_TYPE_NULL) return true;
    weir_diag_error(compiler->diag, expr->ast->span, "a condition must be a BOOLEAN, not %s",
                    WEIR_TYPE_TEXT(expr->type));
    return false;
}

const weir_expr *weir_compile_logic(weir_compiler *compiler, weir_expr *node) {
    weir_ast_kind kind = node->ast->kind;
    const weir_type *boolean = weir_type_of(WEIR_TYPE_BOOLEAN);
    if (kind == WEIR_AST_IS_NULL) return weir_node_finish(compiler, node, boolean, run_is_null);
    for (size_t i = 0; i < node->count; i++)
        if (!is_condition(compiler, node->args[i])) return NULL;
    node->index = kind == WEIR_AST_OR;
    return weir_node_finish(compiler, node, boolean, kind == WEIR_AST_NOT ? run_not : run_junction);
}

/* The arguments are laid out as the subject if there is one, `index` tests, then their results and
 * perhaps that of ELSE. */
static bool run_case(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    size_t first = expr->ast->kind == WEIR_AST_CASE_OF;
    weir_value subject = {0};
    if (first && !weir_expr_run(expr->args[0], eval, &subject)) return false;
    size_t at = first;
    for (; at < first + expr->index; at++) {
        if (!weir_expr_run(expr->args[at], eval, out)) return false;
        if (out->is_null || subject.is_null) continue;
        if (first ? weir_operands_order(expr->args[0], &subject, expr->args[at], out) == WEIR_SAME
                  : out->integer != 0)
            break;
    }
    if (at + expr->index == expr->count) return weir_give(out, weir_null_value());
    return weir_expr_run(expr->args[at + expr->index], eval, out);
}

static const weir_type *unify_results(weir_compiler *compiler, const weir_expr **results,
                                      size_t count) {
    const weir_type *type = weir_type_of(WEIR_TYPE_NULL);
    for (size_t i = 0; i < count; i++) {
        const weir_type *wider = weir_widen_for(compiler, type, results[i], false);
        if (!wider)
            return weir_diag_error(compiler->diag, results[i]->ast->span,
                                   "the results of a CASE need one type, but this is %s and the "
                                   "earlier ones are %s",
                                   WEIR_TYPE_TEXT(results[i]->type), WEIR_TYPE_TEXT(type));
        type = wider;
    }
    for (size_t i = 0; i < count; i++)
        if (!(results[i] = weir_coerce(compiler, results[i], type))) return NULL;
    return type;
}

const weir_expr *weir_compile_case(weir_compiler *compiler, weir_expr *node) {
    size_t first = node->ast->kind == WEIR_AST_CASE_OF;
    size_t tests = node->index = (node->count - first) / 2;
    const weir_expr **args = WEIR_POOL_NEW(compiler->pool, const weir_expr *, node->count);
    if (!args) return weir_diag_no_memory(compiler->diag);
    args[0] = node->args[0];
    args[node->count - 1] = node->args[node->count - 1];
    for (size_t i = 0; i < tests; i++) {
        args[first + i] = node->args[first + 2 * i];
        args[first + tests + i] = node->args[first + 2 * i + 1];
        if (!first && !is_condition(compiler, args[i])) return NULL;
    }
    node->args = args;
    if (first && !weir_operands_align(compiler, args, 1 + tests, false)) return NULL;
    const weir_type *type =
        unify_results(compiler, args + first + tests, node->count - first - tests);
    if (!type) return NULL;
    if (type->kind != WEIR_TYPE_NULL) return weir_node_finish(compiler, node, type, run_case);
    weir_diag_error(compiler->diag, node->ast->span, "all branches of this CASE have NULL type");
    return weir_diag_help(compiler->diag, "give one a type, as in CAST(NULL AS STRING)");
}
