/* Splits a script into tokens, and replaces each ${NAME} with its value. It gives the tokens of one
 * statement at a time, so that a DEFINE takes effect for the statements after it. */
#ifndef WEIR_SQL_SYNTAX_LEXER_H
#define WEIR_SQL_SYNTAX_LEXER_H
#include "sql/context.h"

typedef enum weir_sql_token_kind {
    WEIR_TOKEN_END,  /* a semicolon, or the end of the script */
    WEIR_TOKEN_WORD, /* upper-cased */
    WEIR_TOKEN_QUOTED,
    WEIR_TOKEN_STRING,
    WEIR_TOKEN_INTEGER,
    WEIR_TOKEN_DECIMAL,
    WEIR_TOKEN_DOUBLE,
    WEIR_TOKEN_SYMBOL
} weir_sql_token_kind;

typedef struct weir_sql_token {
    weir_sql_token_kind kind;
    weir_span span;
    const char *text; /* without quotes or escapes */
} weir_sql_token;

typedef struct weir_variable {
    const char *name;
    const char *value; /* NULL once undefined */
    bool fixed;        /* by the caller, whom the script cannot overrule */
} weir_variable;

typedef struct weir_lexer {
    weir_sql_context *cx;
    const weir_script *script;
    size_t at;
    weir_variable *variables;
    size_t variable_count;
    size_t expanded_size;   /* what variables have added so far */
    weir_sql_token *tokens; /* reused for each statement */
    size_t capacity;
} weir_lexer;

/* A zero byte follows the script. Refuses one that is not UTF-8 text. */
void weir_lexer_start(weir_lexer *lexer, weir_sql_context *cx, const weir_script *script);
void weir_lexer_define(weir_lexer *lexer, weir_variable variable, weir_span at);
/* The tokens of the next statement, up to and including an END; NULL if there is none. */
const weir_sql_token *weir_lexer_statement(weir_lexer *lexer);
#endif
