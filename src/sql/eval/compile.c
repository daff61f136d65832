/* Compiles a syntax tree into nodes, arguments first. It handles literals and column references
 * itself, and passes every other kind of node to the file for that kind. expr.h declares these
 * functions. */
#include "sql/eval/coerce.h"
#include "sql/functions/function.h"

static bool run_ref(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    const weir_eval_input *input = &eval->inputs[expr->input];
    if (input->values) return weir_give(out, input->values[expr->index]);
    if (!input->row.data) return weir_give(out, weir_null_value());
    weir_row_read(input->type, input->row, expr->index, out);
    return true;
}

static const weir_expr *compile_literal(weir_compiler *compiler, weir_expr *node) {
    const weir_ast *ast = node->ast;
    weir_value value = weir_integer_value(ast->integer);
    weir_bytes text = weir_bytes_of(ast->text ? ast->text : "", ast->text_size);
    int32_t kind = WEIR_TYPE_BIGINT;
    switch (ast->kind) {
    case WEIR_AST_NULL:
        kind = WEIR_TYPE_NULL;
        value = weir_null_value();
        break;
    case WEIR_AST_BOOLEAN: kind = WEIR_TYPE_BOOLEAN; break;
    case WEIR_AST_STRING:
        kind = WEIR_TYPE_STRING;
        value = weir_bytes_value(text);
        break;
    case WEIR_AST_DOUBLE:
        kind = WEIR_TYPE_DOUBLE;
        weir_parse_double(text, &value.real);
        break;
    case WEIR_AST_INTEGER:
        if (weir_integer_fits(WEIR_TYPE_INT, ast->integer)) kind = WEIR_TYPE_INT;
        break;
    default: break;
    }
    if (kind == WEIR_TYPE_STRING && !weir_utf8_valid(text))
        return weir_diag_error(compiler->diag, ast->span, "this text is not valid UTF-8");
    node->type = weir_type_of(kind);
    return weir_node_set_constant(compiler, node, value);
}

static const weir_expr *compile_decimal(weir_compiler *compiler, weir_expr *node) {
    weir_bytes text = weir_bytes_text(node->ast->text);
    weir_type type = {.kind = WEIR_TYPE_DECIMAL};
    weir_decimal number = 0;
    if (!weir_measure_decimal(text, &type.precision, &type.scale) ||
        !weir_parse_decimal(text, &type, WEIR_ROUND_EXACT, &number)) {
        weir_diag_error(compiler->diag, node->ast->span, "a DECIMAL may have %d digits",
                        WEIR_DECIMAL_DIGITS);
        return weir_diag_help(compiler->diag, "end it with E0 to make it a DOUBLE");
    }
    node->type = weir_type_decimal(compiler->pool, type.precision, type.scale);
    if (!node->type) return weir_diag_no_memory(compiler->diag);
    return weir_node_set_constant(compiler, node, weir_decimal_value(number));
}

weir_expr *weir_node_of(weir_compiler *compiler, const weir_ast *ast) {
    weir_expr *node = weir_node_new(compiler, ast, ast->arg_count);
    if (!node) return NULL;
    node->is_written = true;
    for (size_t i = 0; i < ast->arg_count; i++)
        if (!(node->args[i] = weir_expr_compile(compiler, ast->args[i]))) return NULL;
    return node;
}

const weir_expr *weir_expr_compile(weir_compiler *compiler, const weir_ast *ast) {
    weir_expr *node = weir_node_of(compiler, ast);
    if (!node) return NULL;
    switch (ast->kind) {
    case WEIR_AST_NULL:
    case WEIR_AST_BOOLEAN:
    case WEIR_AST_INTEGER:
    case WEIR_AST_DOUBLE:
    case WEIR_AST_STRING:
    case WEIR_AST_UNIT: return compile_literal(compiler, node);
    case WEIR_AST_DECIMAL: return compile_decimal(compiler, node);
    case WEIR_AST_REF:
        node->run = run_ref;
        node->type = ast->type;
        node->input = ast->input;
        node->index = (size_t)ast->integer;
        return node;
    case WEIR_AST_NEGATE:
    case WEIR_AST_PLUS: return weir_compile_sign(compiler, node);
    case WEIR_AST_NOT:
    case WEIR_AST_AND:
    case WEIR_AST_OR:
    case WEIR_AST_IS_NULL: return weir_compile_logic(compiler, node);
    case WEIR_AST_ADD:
    case WEIR_AST_SUBTRACT:
    case WEIR_AST_MULTIPLY:
    case WEIR_AST_DIVIDE:
    case WEIR_AST_MODULO: return weir_compile_arithmetic(compiler, node);
    case WEIR_AST_EQUAL:
    case WEIR_AST_NOT_EQUAL:
    case WEIR_AST_LESS:
    case WEIR_AST_LESS_EQUAL:
    case WEIR_AST_GREATER:
    case WEIR_AST_GREATER_EQUAL:
    case WEIR_AST_DISTINCT:
    case WEIR_AST_BETWEEN: return weir_compile_comparison(compiler, node);
    case WEIR_AST_IN: return weir_compile_in(compiler, node);
    case WEIR_AST_LIKE: return weir_compile_like(compiler, node);
    case WEIR_AST_CASE:
    case WEIR_AST_CASE_OF: return weir_compile_case(compiler, node);
    case WEIR_AST_CAST: return weir_node_cast(compiler, node->args[0], ast->type, ast);
    case WEIR_AST_CALL: return weir_compile_call(compiler, node);
    case WEIR_AST_SUBSCRIPT: return weir_compile_subscript(compiler, node);
    case WEIR_AST_FIELD: return weir_compile_field(compiler, node);
    case WEIR_AST_ARRAY:
    case WEIR_AST_MAP:
    case WEIR_AST_STRUCT: return weir_compile_constructor(compiler, node);
    default: return weir_diag_error(compiler->diag, ast->span, "a column cannot be used here");
    }
}

const weir_expr *weir_expr_compile_as(weir_compiler *compiler, const weir_ast *ast,
                                      const weir_type *type) {
    const weir_expr *expr = weir_expr_compile(compiler, ast);
    return expr ? weir_coerce_for_insert(compiler, expr, type) : NULL;
}

/* A table function's one argument holds its rows. */
const weir_expr *weir_table_function_compile(weir_compiler *compiler, const weir_ast *call) {
    weir_expr *node = weir_node_of(compiler, call);
    return node && weir_call_resolve(compiler, node, WEIR_FUNCTION_TABLE) ? node->args[0] : NULL;
}
