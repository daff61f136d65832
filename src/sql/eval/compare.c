/* Compiles and runs comparisons, BETWEEN and IN. With a null operand they give false, not null. */
#include "sql/eval/coerce.h"

static inline unsigned order_of(int sign) {
    if (sign == 0) return WEIR_SAME;
    return sign < 0 ? WEIR_BELOW : WEIR_ABOVE;
}

unsigned weir_operands_order(const weir_expr *left, const weir_value *a, const weir_expr *right,
                             const weir_value *b) {
    const weir_type *type = left->type;
    if (type->kind == WEIR_TYPE_DOUBLE)
        return __builtin_isunordered(a->real, b->real)
                   ? WEIR_UNORDERED
                   : order_of((a->real > b->real) - (a->real < b->real));
    if (type->kind == WEIR_TYPE_DECIMAL)
        return order_of(
            weir_decimal_compare(a->decimal, type->scale, b->decimal, right->type->scale));
    if (weir_kind_is_variable(type->kind)) return order_of(weir_value_compare(type, a, b));
    return order_of((a->integer > b->integer) - (a->integer < b->integer));
}

/* These BIGINT columns may be compared with a time in quotes. */
static bool is_clock_column(const weir_expr *expr) {
    static const char *const names[] = {"ROWTIME", "WINDOWSTART", "WINDOWEND"};
    if (!weir_node_is(expr, WEIR_AST_REF) || expr->type->kind != WEIR_TYPE_BIGINT ||
        !expr->ast->text)
        return false;
    size_t size = strlen(expr->ast->text);
    for (size_t i = 0; i < WEIR_COUNT(names); i++) {
        if (size < strlen(names[i])) continue;
        const char *end = expr->ast->text + size - strlen(names[i]);
        if (strcmp(end, names[i]) == 0 &&
            (end == expr->ast->text || end[-1] == '_' || end[-1] == '.'))
            return true;
    }
    return false;
}

static bool read_clock_literals(weir_compiler *compiler, const weir_expr **operands, size_t count) {
    bool has_clock = is_clock_column(operands[0]) || (count == 2 && is_clock_column(operands[1]));
    for (size_t i = 0; has_clock && i < count; i++) {
        if (!weir_node_is(operands[i], WEIR_AST_STRING)) continue;
        const weir_expr *time =
            weir_coerce(compiler, operands[i], weir_type_of(WEIR_TYPE_TIMESTAMP));
        if (!time || !(operands[i] = weir_node_constant(
                           compiler, time->ast, weir_type_of(WEIR_TYPE_BIGINT), time->constant)))
            return false;
    }
    return true;
}

static const weir_type *compared_as(weir_compiler *compiler, const weir_type *a,
                                    const weir_type *b) {
    if (weir_kind_is_time(a->kind) && b->kind == WEIR_TYPE_STRING) return a;
    if (weir_kind_is_time(b->kind) && a->kind == WEIR_TYPE_STRING) return b;
    if (a->kind == WEIR_TYPE_DATE && b->kind == WEIR_TYPE_TIMESTAMP) return b;
    if (b->kind == WEIR_TYPE_DATE && a->kind == WEIR_TYPE_TIMESTAMP) return a;
    return weir_widen(compiler, a, b);
}

static bool refuse_pair(weir_compiler *compiler, const weir_expr *left, const weir_expr *right,
                        const char *help) {
    weir_span span = right->ast->span;
    if (left->ast->span.script == span.script && left->ast->span.start < span.start)
        span.start = left->ast->span.start;
    weir_diag_error(compiler->diag, span, "cannot compare %s to %s", WEIR_TYPE_TEXT(left->type),
                    WEIR_TYPE_TEXT(right->type));
    weir_diag_help(compiler->diag, "%s", help);
    return false;
}

bool weir_operands_align(weir_compiler *compiler, const weir_expr **operands, size_t count,
                         bool ordered) {
    if (!read_clock_literals(compiler, operands, count)) return false;
    const weir_type *type = operands[0]->type;
    for (size_t i = 1; i < count; i++) {
        if (type->kind == WEIR_TYPE_NULL || operands[i]->type->kind == WEIR_TYPE_NULL)
            return refuse_pair(compiler, operands[0], operands[i],
                               "comparison with NULL is not supported; use IS NULL or IS NOT NULL");
        if (!(type = compared_as(compiler, type, operands[i]->type)))
            return refuse_pair(compiler, operands[0], operands[i], "convert one of them with CAST");
        if (ordered && (type->kind == WEIR_TYPE_BOOLEAN || weir_kind_is_nested(type->kind)))
            return refuse_pair(compiler, operands[0], operands[i],
                               "this type has no order; only = and <> apply to it");
    }
    /* Decimals keep their own scales, since one scale for all might not hold them. */
    for (size_t i = 0; i < count; i++) {
        const weir_type *own =
            type->kind == WEIR_TYPE_DECIMAL ? weir_as_decimal(operands[i]->type) : type;
        if (!(operands[i] = weir_coerce(compiler, operands[i], own))) return false;
    }
    return true;
}

static inline bool run_pair(const weir_expr *expr, weir_eval *eval, weir_value pair[2]) {
    return weir_expr_run(expr->args[0], eval, &pair[0]) &&
           weir_expr_run(expr->args[1], eval, &pair[1]);
}

/* Whether the comparison is true. `orders` has a bit for each outcome that makes it so. */
static inline bool holds(const weir_expr *expr, const weir_value *values, size_t other,
                         size_t orders) {
    return !values[0].is_null && !values[other].is_null &&
           (weir_operands_order(expr->args[0], values, expr->args[other], &values[other]) & orders);
}

static bool run_comparison(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    weir_value pair[2];
    return run_pair(expr, eval, pair) &&
           weir_give(out, weir_integer_value(holds(expr, pair, 1, expr->index)));
}

static bool run_distinct(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    weir_value pair[2];
    if (!run_pair(expr, eval, pair)) return false;
    bool same = (pair[0].is_null && pair[1].is_null) || holds(expr, pair, 1, WEIR_SAME);
    return weir_give(out, weir_integer_value(!same));
}

static bool run_between(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    weir_value values[3];
    if (!run_pair(expr, eval, values) || !weir_expr_run(expr->args[2], eval, &values[2]))
        return false;
    return weir_give(out, weir_integer_value(holds(expr, values, 1, WEIR_SAME | WEIR_ABOVE) &&
                                             holds(expr, values, 2, WEIR_SAME | WEIR_BELOW)));
}

const weir_expr *weir_compile_comparison(weir_compiler *compiler, weir_expr *node) {
    weir_run_fn run = run_comparison;
    weir_ast_kind kind = node->ast->kind;
    switch (kind) {
    case WEIR_AST_EQUAL: node->index = WEIR_SAME; break;
    case WEIR_AST_NOT_EQUAL: node->index = WEIR_BELOW | WEIR_ABOVE | WEIR_UNORDERED; break;
    case WEIR_AST_LESS: node->index = WEIR_BELOW; break;
    case WEIR_AST_LESS_EQUAL: node->index = WEIR_BELOW | WEIR_SAME; break;
    case WEIR_AST_GREATER: node->index = WEIR_ABOVE; break;
    case WEIR_AST_GREATER_EQUAL: node->index = WEIR_ABOVE | WEIR_SAME; break;
    default: run = kind == WEIR_AST_BETWEEN ? run_between : run_distinct;
    }
    bool ordered =
        kind != WEIR_AST_EQUAL && kind != WEIR_AST_NOT_EQUAL && kind != WEIR_AST_DISTINCT;
    if (!weir_operands_align(compiler, node->args, node->count, ordered)) return NULL;
    return weir_node_finish(compiler, node, weir_type_of(WEIR_TYPE_BOOLEAN), run);
}

/* The constant items of the list are the keys of a map in `data`, for a binary search. The other
 * items are the arguments after the first. */
static bool run_in(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    const weir_expr *constants = expr->data;
    weir_value value;
    if (!weir_expr_run(expr->args[0], eval, &value)) return false;
    if (value.is_null) return weir_give(out, weir_integer_value(false));
    bool found = !weir_map_find(constants->type, constants->constant.bytes, &value).is_null;
    for (size_t i = 1; i < expr->count && !found; i++) {
        if (!weir_expr_run(expr->args[i], eval, out)) return false;
        found = weir_value_equal(expr->args[0]->type, &value, out);
    }
    return weir_give(out, weir_integer_value(found));
}

static bool gather_constants(weir_scratch *scratch, weir_expr *node, const weir_type *type,
                             weir_value *map) {
    weir_values keys = {0};
    weir_values marks = {0};
    size_t count = node->count;
    node->count = 1;
    for (size_t i = 1; i < count; i++) {
        if (!node->args[i]->is_constant)
            node->args[node->count++] = node->args[i];
        else if (!weir_values_add(scratch, &keys, node->args[i]->constant) ||
                 !weir_values_add(scratch, &marks, weir_integer_value(true)))
            return false;
    }
    return weir_map_make(scratch, type, keys.items, marks.items, keys.count, map);
}

const weir_expr *weir_compile_in(weir_compiler *compiler, weir_expr *node) {
    const weir_type *boolean = weir_type_of(WEIR_TYPE_BOOLEAN);
    if (!read_clock_literals(compiler, node->args, node->count)) return NULL;
    const weir_type *key =
        weir_coerce_list(compiler, node->args, node->count, 1, "the values of IN");
    if (!key) return NULL;
    const weir_type *type = weir_type_map(compiler->pool, key, boolean);
    weir_scratch scratch = {0};
    weir_value map;
    if (type && gather_constants(&scratch, node, type, &map))
        node->data = weir_node_constant(compiler, node->ast, type, map);
    else
        weir_diag_no_memory(compiler->diag);
    weir_pool_release(&scratch.pool);
    return node->data ? weir_node_finish(compiler, node, boolean, run_in) : NULL;
}
