/* Compiles and runs the arithmetic operators. A result that does not fit its type rejects the
 * record, instead of wrapping around. */
#include "sql/eval/coerce.h"

#include <math.h>
#include <sys/param.h>

/* A result that might need more digits than a value has keeps this many after its point. */
enum { CROWDED_SCALE = 24 };

static bool divided_by_zero(weir_scratch *scratch) {
    return weir_scratch_fail(scratch, "division by zero");
}

bool weir_overflow(weir_scratch *scratch, int32_t kind) {
    if (kind == WEIR_TYPE_DECIMAL)
        return weir_scratch_reject(scratch, "a DECIMAL result needs more than %d digits",
                                   WEIR_DECIMAL_DIGITS);
    const char *fix = kind == WEIR_TYPE_INT      ? "; CAST the input to BIGINT"
                      : kind == WEIR_TYPE_BIGINT ? "; CAST the input to DECIMAL(38, 0) or DOUBLE"
                                                 : "";
    return weir_scratch_reject(scratch, "the result is out of range for %s%s", weir_kind_name(kind),
                               fix);
}

static inline bool operate_integers(const weir_expr *expr, weir_scratch *scratch, int64_t *a,
                                    int64_t b) {
    bool wrapped = false;
    switch (expr->index) {
    case WEIR_AST_ADD: wrapped = __builtin_add_overflow(*a, b, a); break;
    case WEIR_AST_SUBTRACT: wrapped = __builtin_sub_overflow(*a, b, a); break;
    case WEIR_AST_MULTIPLY: wrapped = __builtin_mul_overflow(*a, b, a); break;
    case WEIR_AST_DIVIDE:
        if (!b) return divided_by_zero(scratch);
        if (b == -1)
            wrapped = __builtin_mul_overflow(*a, b, a);
        else
            *a /= b;
        break;
    default:
        if (!b) return divided_by_zero(scratch);
        *a = b == -1 ? 0 : *a % b;
    }
    int32_t kind = expr->type->kind;
    return (!wrapped && weir_integer_fits(kind, *a)) || weir_overflow(scratch, kind);
}

static double real_result(size_t operation, double a, double b) {
    switch (operation) {
    case WEIR_AST_ADD: return a + b;
    case WEIR_AST_SUBTRACT: return a - b;
    case WEIR_AST_MULTIPLY: return a * b;
    case WEIR_AST_DIVIDE: return a / b;
    default: return fmod(a, b);
    }
}

/* An infinity is a true result only of an infinite operand, or of a division by zero. */
static bool operate_reals(const weir_expr *expr, weir_scratch *scratch, double *a, double b) {
    double result = real_result(expr->index, *a, b);
    if (isinf(result) && isfinite(*a) && isfinite(b) && b != 0)
        return weir_overflow(scratch, WEIR_TYPE_DOUBLE);
    *a = result;
    return true;
}

static bool has_quotient(const weir_expr *expr) {
    if (weir_node_is(expr, WEIR_AST_DIVIDE) && expr->type->kind == WEIR_TYPE_DECIMAL) return true;
    for (size_t i = 0; i < expr->count; i++)
        if (has_quotient(expr->args[i])) return true;
    return false;
}

/* A product's type may have fewer digits after the point than its operands have between them. Those
 * digits may be rounded away only if they come of a quotient, which was rounded already. */
static bool multiply_decimals(const weir_expr *expr, weir_scratch *scratch, weir_decimal *a,
                              weir_decimal b) {
    int32_t drop = expr->args[0]->type->scale + expr->args[1]->type->scale - expr->type->scale;
    if (weir_decimal_multiply_exactly(*a, b, drop, a)) return true;
    if (!weir_decimal_multiply(*a, b, drop, a)) return weir_overflow(scratch, WEIR_TYPE_DECIMAL);
    return has_quotient(expr) ||
           weir_scratch_reject(scratch,
                               "a DECIMAL product needs more than %d digits after its point; CAST "
                               "an operand to a smaller scale",
                               expr->type->scale);
}

static bool operate_decimals(const weir_expr *expr, weir_scratch *scratch, weir_decimal *a,
                             weir_decimal b) {
    int32_t a_scale = expr->args[0]->type->scale;
    int32_t b_scale = expr->args[1]->type->scale;
    int32_t scale = expr->type->scale;
    bool fits = false;
    if (!b && expr->index >= WEIR_AST_DIVIDE) return divided_by_zero(scratch);
    if (expr->index == WEIR_AST_MULTIPLY) return multiply_decimals(expr, scratch, a, b);
    if (expr->index == WEIR_AST_DIVIDE) {
        fits = weir_decimal_divide(*a, b, scale - a_scale + b_scale, a);
    } else if (weir_decimal_shift(*a, scale - a_scale, WEIR_ROUND_EXACT, a) &&
               weir_decimal_shift(b, scale - b_scale, WEIR_ROUND_EXACT, &b)) {
        if (expr->index == WEIR_AST_MODULO) *a %= b;
        fits = expr->index == WEIR_AST_MODULO ||
               weir_decimal_add(*a, expr->index == WEIR_AST_ADD ? b : -b, a);
    }
    return fits || weir_overflow(scratch, WEIR_TYPE_DECIMAL);
}

bool weir_operate(const weir_expr *expr, weir_scratch *scratch, weir_value *a,
                  const weir_value *b) {
    if (expr->type->kind == WEIR_TYPE_DECIMAL)
        return operate_decimals(expr, scratch, &a->decimal, b->decimal);
    if (expr->type->kind != WEIR_TYPE_DOUBLE)
        return operate_integers(expr, scratch, &a->integer, b->integer);
    return operate_reals(expr, scratch, &a->real, b->real);
}

static bool run_numbers(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    weir_value right;
    if (!weir_expr_run(expr->args[0], eval, out) || !weir_expr_run(expr->args[1], eval, &right))
        return false;
    if (out->is_null || right.is_null) return weir_give(out, weir_null_value());
    return weir_operate(expr, &eval->scratch, out, &right);
}

/* As in Java, a null is the word "null". */
static bool run_joined(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    weir_text text = weir_text_on(&eval->scratch);
    for (size_t i = 0; i < 2; i++) {
        if (!weir_expr_run(expr->args[i], eval, out)) return false;
        weir_cast_print(&text, expr->type, out);
    }
    *out = weir_bytes_value(weir_text_bytes(&text));
    return !text.failed;
}

static const weir_type *decimal_result(weir_pool *pool, weir_ast_kind operation, const weir_type *a,
                                       const weir_type *b) {
    int64_t a_whole = a->precision - a->scale;
    int64_t b_whole = b->precision - b->scale;
    int64_t larger_scale = MAX(a->scale, b->scale);
    int64_t scale = larger_scale;
    int64_t whole = MAX(a_whole, b_whole) + 1;
    if (operation == WEIR_AST_MODULO) whole = MIN(a_whole, b_whole);
    if (operation == WEIR_AST_MULTIPLY) {
        scale = (int64_t)a->scale + b->scale;
        whole = a_whole + b_whole + 1;
    }
    if (operation == WEIR_AST_DIVIDE) {
        scale = MAX(6, (int64_t)a->scale + b->precision + 1);
        whole = a_whole + b->scale;
    }
    if (whole + scale > WEIR_DECIMAL_DIGITS) scale = MIN(scale, MAX(CROWDED_SCALE, larger_scale));
    return weir_type_decimal(pool, (int32_t)MIN(whole + scale, INT32_MAX), (int32_t)scale);
}

const weir_expr *weir_compile_arithmetic(weir_compiler *compiler, weir_expr *node) {
    const weir_type *a = node->args[0]->type;
    const weir_type *b = node->args[1]->type;
    weir_ast_kind operation = node->ast->kind;
    node->index = operation;
    if (operation == WEIR_AST_ADD && a->kind == WEIR_TYPE_STRING && b->kind == WEIR_TYPE_STRING)
        return weir_node_finish(compiler, node, a, run_joined);
    if (!weir_kind_is_number(a->kind) || !weir_kind_is_number(b->kind)) {
        weir_diag_error(compiler->diag, node->ast->span, "unsupported arithmetic types: %s and %s",
                        WEIR_TYPE_TEXT(a), WEIR_TYPE_TEXT(b));
        if (weir_kind_is_time(a->kind) || weir_kind_is_time(b->kind))
            return weir_diag_help(compiler->diag, "use TIMESTAMPADD, DATEADD or UNIX_TIMESTAMP");
        return weir_diag_help(compiler->diag, "convert with CAST");
    }
    int32_t kind = MAX(a->kind, b->kind);
    for (size_t i = 0; i < 2 && kind >= WEIR_TYPE_DECIMAL; i++)
        node->args[i] =
            weir_coerce(compiler, node->args[i],
                        kind == WEIR_TYPE_DOUBLE ? weir_type_of(kind) : weir_as_decimal(i ? b : a));
    const weir_type *type = weir_type_of(kind);
    if (!type)
        type = decimal_result(compiler->pool, operation, weir_as_decimal(a), weir_as_decimal(b));
    return weir_node_finish(compiler, node, type, run_numbers);
}

bool weir_negate(weir_scratch *scratch, int32_t kind, weir_value *number) {
    if (kind == WEIR_TYPE_DOUBLE)
        number->real = -number->real;
    else if (kind == WEIR_TYPE_DECIMAL)
        number->decimal = (weir_decimal)(-(weir_magnitude)number->decimal);
    else if (number->integer != (kind == WEIR_TYPE_INT ? INT32_MIN : INT64_MIN))
        number->integer = -number->integer;
    else
        return weir_overflow(scratch, kind);
    return true;
}

static bool run_negation(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    if (!weir_expr_run(expr->args[0], eval, out)) return false;
    return out->is_null || weir_negate(&eval->scratch, expr->type->kind, out);
}

const weir_expr *weir_compile_sign(weir_compiler *compiler, weir_expr *node) {
    const weir_type *type = node->args[0]->type;
    if (!weir_kind_is_number(type->kind))
        return weir_diag_error(compiler->diag, node->ast->span, "a sign needs a number, not %s",
                               WEIR_TYPE_TEXT(type));
    if (node->ast->kind == WEIR_AST_PLUS) return node->args[0];
    return weir_node_finish(compiler, node, type, run_negation);
}
