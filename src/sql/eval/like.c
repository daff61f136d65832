/* Compiles and runs LIKE. The work of one match is bounded, so that no record can stall its
 * worker. */
#include "sql/eval/node.h"

enum { STEP_LIMIT = 5000000, STEPS_PER_BYTE = 20 };

static size_t character_size(weir_bytes text, size_t at) {
    size_t size = weir_utf8_length(text.data + at, text.data + text.size);
    return size ? size : 1;
}

static bool starts_with(weir_bytes text, size_t at, weir_bytes start) {
    return start.size && start.size <= text.size - at &&
           !memcmp(text.data + at, start.data, start.size);
}

/* Moves past one piece of the pattern other than %, and what it matches. */
static bool match_piece(weir_bytes text, size_t *at, weir_bytes pattern, size_t *piece,
                        weir_bytes escape) {
    bool escaped = starts_with(pattern, *piece, escape) && *piece + escape.size < pattern.size;
    if (escaped) *piece += escape.size;
    weir_bytes wanted = weir_bytes_of(pattern.data + *piece, character_size(pattern, *piece));
    if (*at == text.size || ((escaped || wanted.data[0] != '_') && !starts_with(text, *at, wanted)))
        return false;
    *at += character_size(text, *at);
    *piece += wanted.size;
    return true;
}

/* On a mismatch, only the last % needs to take more text. */
static bool like(weir_scratch *scratch, weir_bytes text, weir_bytes pattern, weir_bytes escape,
                 weir_value *out) {
    size_t at = 0;
    size_t piece = 0;
    size_t retry_at = 0;
    size_t retry_piece = 0;
    for (size_t steps = STEP_LIMIT + STEPS_PER_BYTE * text.size; steps > 0; steps--) {
        if (piece == pattern.size && (at == text.size || (retry_piece && retry_piece == piece)))
            return weir_give(out, weir_integer_value(true));
        if (piece < pattern.size && pattern.data[piece] == '%' &&
            !starts_with(pattern, piece, escape)) {
            retry_piece = ++piece;
            retry_at = at;
        } else if (piece == pattern.size || !match_piece(text, &at, pattern, &piece, escape)) {
            if (!retry_piece || retry_at == text.size)
                return weir_give(out, weir_integer_value(false));
            at = retry_at += character_size(text, retry_at);
            piece = retry_piece;
        }
    }
    return weir_scratch_reject(scratch, "LIKE takes too many steps on this text");
}

static bool run_like(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    weir_value values[3] = {0};
    for (size_t i = 0; i < expr->count; i++) {
        if (!weir_expr_run(expr->args[i], eval, &values[i])) return false;
        if (values[i].is_null) return weir_give(out, weir_null_value());
    }
    return like(&eval->scratch, values[0].bytes, values[1].bytes, values[2].bytes, out);
}

const weir_expr *weir_compile_like(weir_compiler *compiler, weir_expr *node) {
    for (size_t i = 0; i < node->count; i++) {
        const weir_expr *arg = node->args[i];
        if (arg->type->kind != WEIR_TYPE_STRING && arg->type->kind != WEIR_TYPE_NULL)
            return weir_diag_error(compiler->diag, arg->ast->span, "LIKE needs a STRING, not %s",
                                   WEIR_TYPE_TEXT(arg->type));
        weir_bytes text = arg->constant.bytes;
        if (i == 2 && (!text.size || character_size(text, 0) != text.size))
            return weir_diag_error(compiler->diag, arg->ast->span, "ESCAPE takes one character");
    }
    return weir_node_finish(compiler, node, weir_type_of(WEIR_TYPE_BOOLEAN), run_like);
}
