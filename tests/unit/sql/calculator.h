/* Parses, compiles and evaluates one expression over a sample row, without a planner. */
#ifndef WEIR_TESTS_SQL_CALCULATOR_H
#define WEIR_TESTS_SQL_CALCULATOR_H
#include "unit/format/samples.h"

#include "format/json.h"
#include "sql/eval/expr.h"
#include "sql/syntax/parser.h"

#include <stdio.h>

/* For the columns of sample_columns; B is null. Any other name, such as ROWTIME, is a BIGINT. */
#define SAMPLE_ROW                                                                                 \
    "{\"s\":\"Weir\",\"i\":7,\"l\":10000000000,\"n\":12.5,\"d\":2.5,\"day\":19782,"                \
    "\"clock\":45296789,\"ts\":1709210096789,\"raw\":\"AQL/\",\"a\":[3,null,1,3],"                 \
    "\"m\":{\"k\":{\"x\":1}},\"p\":{\"tags\":[\"t\"]}}"

typedef struct calculator {
    weir_pool pool;
    weir_sql_context cx;
    weir_script script;
    weir_lexer lexer;
    weir_compiler compiler;
    weir_eval eval;
    const weir_type *columns;
    weir_codec *codec;
    weir_buf *row;
    char shown[2048];
} calculator;

static inline void calculator_release(calculator *calc) {
    weir_eval_release(&calc->eval);
    weir_codec_free(calc->codec);
    weir_buf_free(calc->row);
    weir_diag_release(&calc->cx.diag);
    weir_pool_release(&calc->cx.scratch.pool);
    weir_pool_release(&calc->pool);
    *calc = (calculator){.compiler.functions = calc->compiler.functions};
}

static inline void calculator_load(calculator *calc, const char *json) {
    static const weir_value rowtime = {.integer = 1514764800000};
    weir_buf_clear(calc->row);
    weir_codec_decode(calc->codec, weir_bytes_text(json), calc->row);
    weir_eval_begin(&calc->eval);
    calc->eval.inputs[0] = (weir_eval_input){.type = calc->columns, .row = content_of(calc->row)};
    calc->eval.inputs[1] = (weir_eval_input){.values = &rowtime};
}

static inline void resolve_columns(const weir_type *columns, weir_ast *ast) {
    for (size_t i = 0; i < ast->arg_count; i++) resolve_columns(columns, ast->args[i]);
    if (ast->kind != WEIR_AST_COLUMN) return;
    int column = weir_type_find(columns, ast->text);
    ast->kind = WEIR_AST_REF;
    ast->input = column < 0;
    ast->integer = column < 0 ? 0 : column;
    ast->type = column < 0 ? PLAIN(BIGINT) : columns->fields[column].type;
}

/* Starts afresh. NULL if the text is no expression. */
static inline weir_ast *calculator_parse(calculator *calc, weir_bytes sql) {
    calculator_release(calc);
    calc->cx.pool = calc->compiler.pool = &calc->pool;
    calc->compiler.diag = &calc->cx.diag;
    calc->columns = sample_columns(&calc->pool, true);
    calc->codec = weir_codec_new(
        &(weir_encoding){.format = weir_format_find("JSON"), .columns = calc->columns});
    calc->row = weir_buf_new();
    calculator_load(calc, SAMPLE_ROW);
    calc->script = (weir_script){"test", weir_pool_text(&calc->pool, sql.data, sql.size), sql.size};
    if (setjmp(calc->cx.failed)) return NULL;
    weir_lexer_start(&calc->lexer, &calc->cx, &calc->script);
    weir_parser parser = {.cx = &calc->cx, .token = weir_lexer_statement(&calc->lexer)};
    if (!parser.token) return NULL;
    weir_ast *ast = weir_syntax_expression(&parser);
    if (parser.token->kind != WEIR_TOKEN_END) weir_syntax_expected(&parser, "the end");
    resolve_columns(calc->columns, ast);
    return ast;
}

static inline const char *calculator_failure(calculator *calc, const char *when,
                                             const char *message) {
    (void)snprintf(calc->shown, sizeof calc->shown, "!%s: %s", when, message ? message : "");
    return calc->shown;
}

/* The value as a file has it in JSON, after its type if `typed`. */
static inline const char *calculator_show(calculator *calc, const weir_type *type, weir_value value,
                                          bool typed) {
    if (calc->eval.failure == WEIR_FAILED)
        return calculator_failure(calc, value.is_null ? "null" : "partly", calc->eval.cause);
    if (calc->eval.failure != WEIR_OK)
        return calculator_failure(calc, "rejected", calc->eval.cause);
    weir_text text = weir_text_on(&calc->eval.scratch);
    if (typed) weir_type_print(&text, type);
    if (typed) weir_text_add_byte(&text, ' ');
    weir_json_print_value(&text, type, &value, WEIR_TIMES_ISO);
    for (size_t i = 0; i < text.size; i++) /* spares the tests their backslashes */
        if (text.data[i] == '"') text.data[i] = '\'';
    (void)snprintf(calc->shown, sizeof calc->shown, "%.*s", (int)text.size,
                   weir_text_bytes(&text).data);
    return calc->shown;
}

static inline const char *calculate(calculator *calc, weir_bytes sql, bool typed) {
    const weir_ast *ast = calculator_parse(calc, sql);
    const weir_expr *expr = ast ? weir_expr_compile(&calc->compiler, ast) : NULL;
    if (!expr) return calculator_failure(calc, "refused", calc->cx.diag.error);
    return calculator_show(calc, weir_expr_type(expr), weir_expr_value(expr, &calc->eval), typed);
}
#endif
