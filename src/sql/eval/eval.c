/* Evaluates compiled expressions, and keeps track of the worst failure for each record. It also
 * holds what calls cache from one record to the next. expr.h and node.h declare these functions. */
#include "sql/eval/node.h"

#include <stdio.h>
#include <stdlib.h>

void weir_eval_release(weir_eval *eval) {
    while (eval->memos) {
        weir_memo *memo = eval->memos;
        eval->memos = memo->next;
        weir_pool_release(&memo->pool);
        free(memo);
    }
    weir_pool_release(&eval->scratch.pool);
}

void weir_eval_shrink(weir_eval *eval) {
    enum { MOST_KEPT_SIZE = 256 << 10 };
    for (weir_memo *memo = eval->memos; memo; memo = memo->next) {
        if (memo->pool.held <= MOST_KEPT_SIZE) continue;
        weir_pool_release(&memo->pool);
        memo->made = NULL;
    }
}

weir_memo *weir_eval_memo(weir_eval *eval, const weir_expr *owner, weir_bytes key) {
    weir_memo *memo = eval->memos;
    while (memo && memo->owner != owner) memo = memo->next;
    if (memo && memo->made && weir_bytes_equal(memo->key, key)) return memo;
    if (!memo && (memo = malloc(sizeof *memo))) {
        *memo = (weir_memo){
            .next = eval->memos, .owner = owner, .pool.account = eval->scratch.pool.account};
        eval->memos = memo;
    }
    if (memo) {
        weir_pool_reset(&memo->pool);
        memo->made = NULL;
        memo->key = weir_bytes_of(weir_pool_text(&memo->pool, key.data, key.size), key.size);
        if (memo->key.data) return memo;
    }
    weir_scratch_stop(&eval->scratch, WEIR_NO_MEMORY);
    return NULL;
}

static int gravity(weir_status failure) {
    if (failure == WEIR_OK) return 0;
    return failure == WEIR_FAILED ? 1 : failure == WEIR_NO_MEMORY ? 3 : 2;
}

void weir_eval_note_failure(weir_eval *eval) {
    if (gravity(eval->scratch.status) > gravity(eval->failure)) {
        eval->failure = eval->scratch.status;
        (void)snprintf(eval->cause, sizeof eval->cause, "%s", eval->scratch.message);
    }
    eval->scratch.status = WEIR_OK;
}

void weir_eval_report(const weir_eval *eval, weir_buf *out) {
    if (eval->failure == WEIR_FAILED)
        weir_buf_warn(out, eval->cause);
    else if (eval->failure == WEIR_TOO_LARGE)
        weir_buf_reject(out, WEIR_REASON_TOO_LARGE, eval->cause);
    else
        weir_buf_fail(out, eval->cause);
}

static inline void run_or_null(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    if (weir_expr_run(expr, eval, out)) return;
    weir_eval_note_failure(eval);
    *out = weir_null_value();
}

weir_value weir_expr_value(const weir_expr *expr, weir_eval *eval) {
    weir_value value;
    run_or_null(expr, eval, &value);
    return value;
}

weir_value *weir_expr_arguments(const weir_expr *expr, weir_eval *eval,
                                weir_value room[WEIR_ARGUMENT_ROOM]) {
    weir_value *values =
        expr->count <= WEIR_ARGUMENT_ROOM ? room : weir_values_new(&eval->scratch, expr->count);
    for (size_t i = 0; values && i < expr->count; i++) run_or_null(expr->args[i], eval, &values[i]);
    return values;
}
