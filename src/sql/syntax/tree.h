/* Makes, compares and prints the syntax trees of expressions. The parser and the planner both make
 * them. */
#ifndef WEIR_SQL_SYNTAX_TREE_H
#define WEIR_SQL_SYNTAX_TREE_H
#include "sql/ast.h"
#include "sql/context.h"

weir_ast *weir_ast_new(weir_sql_context *cx, weir_ast_kind kind, weir_span span);
void weir_ast_add(weir_sql_context *cx, weir_ast *ast, weir_ast *arg);
/* A copy of the node alone, for the caller to add arguments to. */
weir_ast *weir_ast_shell(weir_sql_context *cx, const weir_ast *ast);
weir_ast *weir_ast_cast(weir_sql_context *cx, weir_ast *arg, const weir_type *type);

/* Of a binary operator, such as "<="; else NULL. */
const char *weir_ast_operator(weir_ast_kind kind);
static inline bool weir_ast_is_literal(const weir_ast *ast) {
    return ast->kind <= WEIR_AST_STRING;
}

/* True if they are written alike, apart from spaces, brackets and how columns are named. */
bool weir_ast_equal(const weir_ast *a, const weir_ast *b);
/* As SQL, in one standard spelling. */
void weir_ast_print(weir_text *out, const weir_ast *ast);
const char *weir_ast_text(weir_sql_context *cx, const weir_ast *ast);
#endif
