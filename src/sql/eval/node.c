#include "sql/eval/node.h"

/* Past these sizes a constant is made again for each record, so that a script loads quickly. */
enum { FOLDED_SIZE_LIMIT = 1 << 16, ALL_FOLDED_SIZE_LIMIT = 64 << 20 };

const weir_type *weir_expr_type(const weir_expr *expr) {
    return expr->type;
}

const weir_value *weir_expr_constant(const weir_expr *expr) {
    return expr->is_constant ? &expr->constant : NULL;
}

weir_expr *weir_node_new(weir_compiler *compiler, const weir_ast *ast, size_t count) {
    weir_expr *node = WEIR_POOL_NEW(compiler->pool, weir_expr, 1);
    const weir_expr **args = WEIR_POOL_NEW(compiler->pool, const weir_expr *, count);
    if (!node || !args) return weir_diag_no_memory(compiler->diag);
    *node = (weir_expr){.args = args, .count = count, .ast = ast};
    return node;
}

const weir_type *weir_node_type(weir_compiler *compiler, const weir_ast *ast,
                                const weir_type *type) {
    if (!type) return weir_diag_no_memory(compiler->diag);
    if (type->depth <= WEIR_TYPE_DEPTH_LIMIT) return type;
    return weir_diag_error(compiler->diag, ast->span,
                           "a type may be nested %d deep, and have %d parts", WEIR_TYPE_DEPTH_LIMIT,
                           WEIR_TYPE_PART_LIMIT);
}

const weir_expr *weir_node_set_constant(weir_compiler *compiler, weir_expr *node,
                                        weir_value value) {
    if (weir_kind_is_variable(node->type->kind) && !value.is_null) {
        const char *copy = weir_pool_text(compiler->pool, value.bytes.data, value.bytes.size);
        if (!copy) return weir_diag_no_memory(compiler->diag);
        value.bytes.data = (const uint8_t *)copy;
    }
    node->is_constant = true;
    node->constant = value;
    return node;
}

const weir_expr *weir_node_constant(weir_compiler *compiler, const weir_ast *ast,
                                    const weir_type *type, weir_value value) {
    weir_expr *node = weir_node_new(compiler, ast, 0);
    if (!node || !(node->type = weir_node_type(compiler, ast, type))) return NULL;
    return weir_node_set_constant(compiler, node, value);
}

/* Evaluates a node whose arguments are constants. If that fails, the node stays as it is, so that
 * it fails for each record and the ledger counts those. */
static const weir_expr *fold(weir_compiler *compiler, weir_expr *node) {
    weir_eval eval = {0};
    weir_value value = weir_expr_value(node, &eval);
    const weir_expr *folded = node;
    if (eval.failure == WEIR_NO_MEMORY)
        folded = weir_diag_no_memory(compiler->diag);
    else if (eval.failure != WEIR_OK)
        weir_diag_warn(compiler->diag, node->ast->span, "this always %s: %s",
                       eval.failure == WEIR_FAILED ? "gives null" : "rejects its record",
                       eval.cause);
    else if (value.is_null || !weir_kind_is_variable(node->type->kind) ||
             value.bytes.size <= FOLDED_SIZE_LIMIT)
        folded = weir_node_set_constant(compiler, node, value);
    compiler->folded_size += eval.scratch.pool.held - eval.scratch.pool.left;
    weir_eval_release(&eval);
    return folded;
}

const weir_expr *weir_node_finish(weir_compiler *compiler, weir_expr *node, const weir_type *type,
                                  weir_run_fn run) {
    if (!node || !(node->type = weir_node_type(compiler, node->ast, type))) return NULL;
    node->run = run;
    bool constant = compiler->folded_size < ALL_FOLDED_SIZE_LIMIT;
    for (size_t i = 0; i < node->count; i++) {
        if (!node->args[i]) return NULL;
        constant &= node->args[i]->is_constant;
    }
    return constant ? fold(compiler, node) : node;
}

bool weir_node_check_constant(weir_compiler *compiler, const weir_expr *argument,
                              bool (*accepts)(weir_scratch *scratch, weir_bytes text)) {
    if (!argument->is_constant || argument->constant.is_null) return true;
    weir_scratch scratch = {0};
    bool is_accepted = accepts(&scratch, argument->constant.bytes);
    if (!is_accepted && scratch.status == WEIR_NO_MEMORY)
        weir_diag_no_memory(compiler->diag);
    else if (!is_accepted)
        weir_diag_error(compiler->diag, argument->ast->span, "%s", scratch.message);
    weir_pool_release(&scratch.pool);
    return is_accepted;
}
