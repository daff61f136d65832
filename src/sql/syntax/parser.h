/* A recursive-descent parser, which turns the tokens of one statement into a syntax tree
 * (sql/ast.h). A syntax error jumps out through sql/context.h. */
#ifndef WEIR_SQL_SYNTAX_PARSER_H
#define WEIR_SQL_SYNTAX_PARSER_H
#include "sql/ast.h"
#include "sql/syntax/lexer.h"

typedef struct weir_parser {
    weir_sql_context *cx;
    const weir_sql_token *token; /* the next one; never past the END */
    weir_field *types;           /* of CREATE TYPE */
    size_t type_count;
    unsigned depth;
} weir_parser;

weir_statement weir_syntax_statement(weir_parser *p, const weir_sql_token *tokens);
weir_query_syntax *weir_syntax_query(weir_parser *p);
weir_ast *weir_syntax_expression(weir_parser *p);
/* An expression, or a star in one of its forms. */
weir_ast *weir_syntax_select_item(weir_parser *p);
const weir_type *weir_syntax_type(weir_parser *p);
/* The type of this name, built in or created, if it takes no parameters; else NULL. */
const weir_type *weir_syntax_named_type(const weir_parser *p, const char *name);

/* ---- The cursor. `words` are keywords or symbols, with a space between each. ---- */

bool weir_syntax_sees(const weir_parser *p, const char *words);
bool weir_syntax_accept(weir_parser *p, const char *words);
void weir_syntax_expect(weir_parser *p, const char *words);
_Noreturn void weir_syntax_expected(weir_parser *p, const char *what);
/* From the start of `first` to the end of the last token taken. */
weir_span weir_syntax_since(const weir_parser *p, const weir_sql_token *first);
bool weir_syntax_sees_name(const weir_parser *p);
weir_name weir_syntax_name(weir_parser *p, const char *what);
const char *weir_syntax_string(weir_parser *p, const char *what);
int64_t weir_syntax_integer(weir_parser *p, const char *what);
/* Such as 30 SECONDS. */
weir_duration weir_syntax_duration(weir_parser *p);
/* Brackets a recursive call, and refuses nesting that would exhaust the stack. */
void weir_syntax_descend(weir_parser *p);
void weir_syntax_ascend(weir_parser *p);

/* The milliseconds in a unit such as SECOND or SECONDS, in any case; else 0. */
int64_t weir_syntax_unit_ms(const char *word);
/* `count` of `unit`. Refuses an unknown unit, and a duration that is negative or absurd. */
int64_t weir_syntax_duration_ms(weir_sql_context *cx, int64_t count, const char *unit,
                                weir_span at);
#endif
