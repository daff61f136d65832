/* The syntax tree, which the parser makes and the planner reads. Names are already in upper case
 * unless they were quoted, each ${NAME} has been replaced, and types are resolved. A tree is never
 * deeper than WEIR_SQL_MAX_DEPTH, so it is safe to walk by recursion. It lives as long as its
 * plan. */
#ifndef WEIR_SQL_AST_H
#define WEIR_SQL_AST_H
#include "sql/diagnostics.h"

enum { WEIR_SQL_MAX_DEPTH = 200 };

struct weir_type;

typedef enum weir_ast_kind {
    WEIR_AST_NULL,
    WEIR_AST_BOOLEAN, /* `integer` is 0 or 1 */
    WEIR_AST_INTEGER, /* `integer`, sign included: an INT if it fits, else a BIGINT */
    WEIR_AST_DECIMAL, /* `text`, such as "-1.50", ".5" or "1." */
    WEIR_AST_DOUBLE,  /* `text`, which has an exponent */
    WEIR_AST_STRING,  /* `text` and `text_size`, without quotes or escapes */
    WEIR_AST_COLUMN,  /* `qualifier` (or NULL) and `text` */
    /* Made by the planner, never parsed: column `integer` of the evaluator's input row `input`,
     * of type `type`. `text` is its name in messages. */
    WEIR_AST_REF,
    WEIR_AST_UNIT, /* a time unit as an argument, such as SECONDS: `integer` milliseconds */
    WEIR_AST_NEGATE,
    WEIR_AST_PLUS, /* unary */
    WEIR_AST_NOT,
    WEIR_AST_AND,
    WEIR_AST_OR,
    WEIR_AST_ADD,
    WEIR_AST_SUBTRACT,
    WEIR_AST_MULTIPLY,
    WEIR_AST_DIVIDE,
    WEIR_AST_MODULO,
    WEIR_AST_EQUAL,
    WEIR_AST_NOT_EQUAL,
    WEIR_AST_LESS,
    WEIR_AST_LESS_EQUAL,
    WEIR_AST_GREATER,
    WEIR_AST_GREATER_EQUAL,
    /* The parser writes NOT IN, IS NOT NULL and the like as a NOT around these five. */
    WEIR_AST_DISTINCT, /* args[0] IS DISTINCT FROM args[1] */
    WEIR_AST_IS_NULL,
    WEIR_AST_BETWEEN, /* value, low, high */
    WEIR_AST_IN,      /* value, then the list */
    WEIR_AST_LIKE,    /* value, pattern, and perhaps the escape as a STRING */
    /* CASE WHEN: condition and result in pairs, then the ELSE result if the count is odd. */
    WEIR_AST_CASE,
    /* CASE x WHEN: x, value and result in pairs, then the ELSE result if the count is even. */
    WEIR_AST_CASE_OF,
    WEIR_AST_CAST,      /* args[0] to `type` */
    WEIR_AST_CALL,      /* `text` is the function. COUNT(*) has no args; a || b is CONCAT(a, b) */
    WEIR_AST_SUBSCRIPT, /* args[0][args[1]] */
    WEIR_AST_FIELD,     /* args[0]->`text` */
    WEIR_AST_ARRAY,     /* the elements */
    WEIR_AST_MAP,       /* key and value in pairs */
    WEIR_AST_STRUCT,    /* `names` and args */
    /* Only as a whole SELECT item: *, `qualifier`.* or args[0]->*. */
    WEIR_AST_STAR
} weir_ast_kind;

/* An expression. */
typedef struct weir_ast {
    weir_ast_kind kind;
    uint32_t depth; /* 1 for a leaf */
    weir_span span;
    struct weir_ast **args;
    size_t arg_count;
    const char *text;
    size_t text_size;
    const char *qualifier;
    const char **names;
    const struct weir_type *type;
    int64_t integer;
    size_t input;
} weir_ast;

/* `text` is NULL if the name was left out. */
typedef struct weir_name {
    const char *text;
    weir_span span;
} weir_name;

typedef struct weir_duration {
    bool given;
    int64_t ms;
    weir_span span;
} weir_duration;

/* NAME = literal, in a WITH clause. */
typedef struct weir_property {
    weir_name name;
    const weir_ast *value;
} weir_property;

typedef enum weir_column_role {
    WEIR_ROLE_VALUE,
    WEIR_ROLE_KEY,
    WEIR_ROLE_PRIMARY_KEY,
    WEIR_ROLE_HEADERS,
    WEIR_ROLE_HEADER
} weir_column_role;

typedef struct weir_column_syntax {
    weir_name name;
    const struct weir_type *type;
    weir_column_role role;
    const char *header; /* of HEADER('name') */
} weir_column_syntax;

typedef struct weir_select_item {
    weir_ast *expr;
    weir_name alias;
} weir_select_item;

typedef enum weir_join_kind {
    WEIR_SQL_JOIN_INNER,
    WEIR_SQL_JOIN_LEFT,
    WEIR_SQL_JOIN_RIGHT,
    WEIR_SQL_JOIN_FULL
} weir_join_kind;

/* A source in FROM; all but the first are joined to what comes before them. */
typedef struct weir_from_item {
    weir_name source;
    weir_name alias;
    weir_join_kind join;
    weir_span span;
    weir_duration before, after, grace, wait;
    weir_ast *on;
} weir_from_item;

typedef enum weir_window_kind {
    WEIR_SQL_WINDOW_NONE,
    WEIR_SQL_WINDOW_TUMBLING,
    WEIR_SQL_WINDOW_HOPPING,
    WEIR_SQL_WINDOW_SESSION,
    WEIR_SQL_WINDOW_SLIDING
} weir_window_kind;

typedef struct weir_window_syntax {
    weir_window_kind kind;
    weir_span span;
    weir_duration size, advance, retention, grace;
} weir_window_syntax;

typedef struct weir_ast_list {
    weir_ast **items;
    size_t count;
    weir_span span;
} weir_ast_list;

typedef struct weir_query_syntax {
    weir_span span;
    weir_span select_span;
    weir_select_item *items;
    size_t item_count;
    weir_from_item *from;
    size_t from_count;
    weir_window_syntax window;
    weir_ast *where;
    weir_ast_list group_by;
    weir_ast_list partition_by;
    weir_ast *having;
    bool emit_final;
    weir_span emit_span;
    weir_ast *limit;
} weir_query_syntax;

typedef enum weir_statement_kind {
    WEIR_STATEMENT_CREATE,    /* `columns` and `properties` */
    WEIR_STATEMENT_CREATE_AS, /* `properties` and `query` */
    WEIR_STATEMENT_INSERT_SELECT,
    WEIR_STATEMENT_INSERT_VALUES, /* `columns` (names only) and `values` */
    WEIR_STATEMENT_SELECT,
    WEIR_STATEMENT_CREATE_TYPE,
    WEIR_STATEMENT_DROP,
    WEIR_STATEMENT_DROP_TYPE,
    WEIR_STATEMENT_DEFINE, /* `name` and `value`, which is NULL for UNDEFINE */
    WEIR_STATEMENT_SET     /* the same, for SET and UNSET */
} weir_statement_kind;

typedef struct weir_statement {
    weir_statement_kind kind;
    weir_span span;
    weir_name name;
    bool is_table;
    bool or_replace;
    bool is_source;   /* CREATE SOURCE: read-only */
    bool conditional; /* IF [NOT] EXISTS */
    weir_column_syntax *columns;
    size_t column_count;
    weir_property *properties;
    size_t property_count;
    weir_query_syntax *query;
    weir_ast_list values;
    const struct weir_type *type;
    const char *value;
} weir_statement;
#endif
