/* Parses expressions, by recursive descent from the loosest operator to the tightest. */
#include "format/convert.h"
#include "sql/syntax/parser.h"
#include "sql/syntax/tree.h"

#include <math.h>

static weir_ast *start(weir_parser *p, weir_ast_kind kind) {
    return weir_ast_new(p->cx, kind, p->token->span);
}

static weir_ast *finish(weir_parser *p, weir_ast *ast, const weir_sql_token *first) {
    ast->span = weir_syntax_since(p, first);
    if (ast->depth > WEIR_SQL_MAX_DEPTH)
        weir_refuse(p->cx, ast->span, "for a long chain of OR, write IN (...)",
                    "SQL may be nested at most %d deep", WEIR_SQL_MAX_DEPTH);
    return ast;
}

/* A node whose first argument has been parsed already. */
static weir_ast *around(weir_parser *p, weir_ast_kind kind, weir_ast *arg) {
    weir_ast *ast = start(p, kind);
    weir_ast_add(p->cx, ast, arg);
    return ast;
}

static void add_expression(weir_parser *p, weir_ast *ast) {
    weir_ast_add(p->cx, ast, weir_syntax_expression(p));
}

static void add_list(weir_parser *p, weir_ast *ast, const char *closer) {
    do add_expression(p, ast);
    while (weir_syntax_accept(p, ","));
    if (!weir_syntax_accept(p, closer))
        weir_syntax_expected(p, weir_sql_format(p->cx, "',' or '%s'", closer));
}

/* ---- Primaries ---- */

static bool is_number(const weir_sql_token *token) {
    return token->kind >= WEIR_TOKEN_INTEGER && token->kind <= WEIR_TOKEN_DOUBLE;
}

static weir_ast *parse_number(weir_parser *p, bool negative, const weir_sql_token *first) {
    const weir_sql_token *token = p->token++;
    weir_ast *ast = finish(p, start(p, WEIR_AST_DECIMAL), first);
    ast->text = negative ? weir_sql_format(p->cx, "-%s", token->text) : token->text;
    ast->text_size = strlen(ast->text);
    weir_bytes text = weir_bytes_text(ast->text);
    if (token->kind == WEIR_TOKEN_INTEGER) {
        ast->kind = WEIR_AST_INTEGER;
        if (!weir_parse_integer(text, &ast->integer))
            weir_refuse(p->cx, ast->span, "end it with a point to make it a DECIMAL",
                        "the number %.*s does not fit a BIGINT", WEIR_EXCERPT(text));
    } else if (token->kind == WEIR_TOKEN_DOUBLE) {
        ast->kind = WEIR_AST_DOUBLE;
        double real = 0;
        if (!weir_parse_double(text, &real) || isinf(real))
            weir_refuse(p->cx, ast->span, NULL, "the number %.*s does not fit a DOUBLE",
                        WEIR_EXCERPT(text));
    }
    return ast;
}

static weir_ast *parse_string(weir_parser *p) {
    weir_ast *ast = start(p, WEIR_AST_STRING);
    ast->text = weir_syntax_string(p, "a string");
    ast->text_size = strlen(ast->text);
    return ast;
}

static weir_ast *parse_case(weir_parser *p) {
    weir_ast *ast = start(p, weir_syntax_sees(p, "WHEN") ? WEIR_AST_CASE : WEIR_AST_CASE_OF);
    if (ast->kind == WEIR_AST_CASE_OF) add_expression(p, ast);
    weir_syntax_expect(p, "WHEN");
    do {
        add_expression(p, ast);
        weir_syntax_expect(p, "THEN");
        add_expression(p, ast);
    } while (weir_syntax_accept(p, "WHEN"));
    if (weir_syntax_accept(p, "ELSE")) add_expression(p, ast);
    weir_syntax_expect(p, "END");
    return ast;
}

static weir_ast *parse_cast(weir_parser *p) {
    weir_syntax_expect(p, "(");
    weir_ast *ast = around(p, WEIR_AST_CAST, weir_syntax_expression(p));
    weir_syntax_expect(p, "AS");
    ast->type = weir_syntax_type(p);
    weir_syntax_expect(p, ")");
    return ast;
}

/* The inside of MAP(key := value, ...) or STRUCT(name := value, ...). */
static weir_ast *parse_pairs(weir_parser *p, weir_ast_kind kind) {
    weir_ast *ast = start(p, kind);
    if (weir_syntax_accept(p, ")")) return ast;
    size_t name_count = 0;
    do {
        if (kind == WEIR_AST_MAP)
            add_expression(p, ast);
        else
            WEIR_APPEND(p->cx, const char *, ast->names, name_count,
                        weir_syntax_name(p, "a field name").text);
        weir_syntax_expect(p, ":=");
        add_expression(p, ast);
    } while (weir_syntax_accept(p, ","));
    weir_syntax_expect(p, ")");
    return ast;
}

/* Only the first argument of DATEADD, TIMESUB and the like is a unit; a column may be called DAY.
 */
static bool sees_unit(const weir_parser *p, const char *function) {
    size_t size = strlen(function);
    const char *ending = function + (size > 3 ? size - 3 : 0);
    return (weir_same(ending, "ADD") || weir_same(ending, "SUB")) &&
           p->token->kind == WEIR_TOKEN_WORD && weir_syntax_unit_ms(p->token->text) &&
           weir_same(p->token[1].text, ",");
}

static weir_ast *parse_call(weir_parser *p, const char *function) {
    weir_ast *ast = start(p, WEIR_AST_CALL);
    ast->text = function;
    if (weir_syntax_accept(p, ")") || weir_syntax_accept(p, "* )")) return ast;
    if (weir_syntax_sees(p, "DISTINCT"))
        weir_refuse(p->cx, p->token->span, "use COUNT_DISTINCT, COLLECT_SET or TOPKDISTINCT",
                    "a function's arguments cannot start with DISTINCT");
    if (sees_unit(p, function)) {
        weir_ast *unit = start(p, WEIR_AST_UNIT);
        unit->text = p->token->text;
        unit->integer = weir_syntax_unit_ms(unit->text);
        weir_ast_add(p->cx, ast, unit);
        p->token += 2;
    }
    add_list(p, ast, ")");
    return ast;
}

static weir_ast *parse_named(weir_parser *p) {
    bool is_word = p->token->kind == WEIR_TOKEN_WORD;
    const char *name = weir_syntax_name(p, "an expression").text;
    if (weir_syntax_accept(p, "(")) return parse_call(p, name);
    const weir_type *type = is_word ? weir_syntax_named_type(p, name) : NULL;
    if (type && weir_kind_is_time(type->kind) && p->token->kind == WEIR_TOKEN_STRING) {
        weir_ast *cast = around(p, WEIR_AST_CAST, parse_string(p));
        cast->type = type;
        return cast;
    }
    weir_ast *ast = start(p, WEIR_AST_COLUMN);
    ast->text = name;
    if (weir_syntax_accept(p, ".")) {
        ast->qualifier = name;
        ast->text = weir_syntax_name(p, "a column name").text;
    }
    return ast;
}

static weir_ast *parse_primary(weir_parser *p) {
    if (is_number(p->token)) return parse_number(p, false, p->token);
    if (p->token->kind == WEIR_TOKEN_STRING) return parse_string(p);
    if (weir_syntax_accept(p, "NULL")) return start(p, WEIR_AST_NULL);
    if (weir_syntax_sees(p, "TRUE") || weir_syntax_sees(p, "FALSE")) {
        weir_ast *ast = start(p, WEIR_AST_BOOLEAN);
        ast->integer = weir_same(p->token++->text, "TRUE");
        return ast;
    }
    if (weir_syntax_accept(p, "CASE")) return parse_case(p);
    if (weir_syntax_accept(p, "CAST")) return parse_cast(p);
    if (weir_syntax_accept(p, "MAP (")) return parse_pairs(p, WEIR_AST_MAP);
    if (weir_syntax_accept(p, "STRUCT (")) return parse_pairs(p, WEIR_AST_STRUCT);
    if (weir_syntax_accept(p, "ARRAY [")) {
        weir_ast *ast = start(p, WEIR_AST_ARRAY);
        if (!weir_syntax_accept(p, "]")) add_list(p, ast, "]");
        return ast;
    }
    if (weir_syntax_sees(p, "SELECT"))
        weir_refuse(p->cx, p->token->span, "give it a CREATE ... AS SELECT of its own, and join it",
                    "a query cannot hold another query");
    if (!weir_syntax_accept(p, "(")) return parse_named(p);
    weir_ast *inner = weir_syntax_expression(p);
    weir_syntax_expect(p, ")");
    return inner;
}

static weir_ast *parse_postfix(weir_parser *p) {
    const weir_sql_token *first = p->token;
    weir_ast *ast = parse_primary(p);
    for (;;) {
        finish(p, ast, first);
        if (weir_syntax_accept(p, "[")) {
            ast = around(p, WEIR_AST_SUBSCRIPT, ast);
            add_expression(p, ast);
            weir_syntax_expect(p, "]");
        } else if (!weir_syntax_sees(p, "-> *") && weir_syntax_accept(p, "->")) {
            ast = around(p, WEIR_AST_FIELD, ast);
            ast->text = weir_syntax_name(p, "a field name").text;
        } else {
            return ast;
        }
    }
}

/* ---- Operators, from the tightest binding to the loosest ---- */

static weir_ast *parse_signed(weir_parser *p) {
    const weir_sql_token *first = p->token;
    bool negative = weir_syntax_accept(p, "-");
    if (!negative && !weir_syntax_accept(p, "+")) return parse_postfix(p);
    if (negative && is_number(p->token) && p->token->text[0] != '-')
        return parse_number(p, true, first);
    weir_syntax_descend(p);
    weir_ast *operand = parse_signed(p);
    weir_syntax_ascend(p);
    return finish(p, around(p, negative ? WEIR_AST_NEGATE : WEIR_AST_PLUS, operand), first);
}

/* Takes an operator among the kinds from `first` to `last`. */
static bool accept_operator(weir_parser *p, weir_ast_kind first, weir_ast_kind last,
                            weir_ast_kind *kind) {
    for (*kind = first; *kind <= last; ++*kind)
        if (weir_syntax_accept(p, weir_ast_operator(*kind))) return true;
    return false;
}

static weir_ast *parse_chain(weir_parser *p, weir_ast_kind first_kind, weir_ast_kind last_kind,
                             weir_ast *(*parse_operand)(weir_parser *)) {
    const weir_sql_token *first = p->token;
    weir_ast *ast = parse_operand(p);
    weir_ast_kind kind;
    while (accept_operator(p, first_kind, last_kind, &kind)) {
        ast = around(p, kind, ast);
        weir_ast_add(p->cx, ast, parse_operand(p));
        finish(p, ast, first);
    }
    return ast;
}

static weir_ast *parse_product(weir_parser *p) {
    return parse_chain(p, WEIR_AST_MULTIPLY, WEIR_AST_MODULO, parse_signed);
}

static weir_ast *parse_sum(weir_parser *p) {
    return parse_chain(p, WEIR_AST_ADD, WEIR_AST_SUBTRACT, parse_product);
}

static weir_ast *parse_value(weir_parser *p) {
    const weir_sql_token *first = p->token;
    weir_ast *ast = parse_sum(p);
    while (weir_syntax_accept(p, "||")) {
        ast = around(p, WEIR_AST_CALL, ast);
        ast->text = "CONCAT";
        weir_ast_add(p->cx, ast, parse_sum(p));
        finish(p, ast, first);
    }
    return ast;
}

static weir_ast *with_value(weir_parser *p, weir_ast_kind kind, weir_ast *left) {
    weir_ast *ast = around(p, kind, left);
    weir_ast_add(p->cx, ast, parse_value(p));
    return ast;
}

/* What follows IS or IS NOT. */
static weir_ast *parse_is(weir_parser *p, weir_ast *value) {
    if (weir_syntax_accept(p, "NULL")) return around(p, WEIR_AST_IS_NULL, value);
    if (!weir_syntax_accept(p, "DISTINCT FROM")) weir_syntax_expected(p, "NULL or DISTINCT FROM");
    return with_value(p, WEIR_AST_DISTINCT, value);
}

/* BETWEEN, IN or LIKE; NULL if none comes next. */
static weir_ast *parse_test(weir_parser *p, weir_ast *value) {
    weir_ast *ast = NULL;
    if (weir_syntax_accept(p, "BETWEEN")) {
        ast = with_value(p, WEIR_AST_BETWEEN, value);
        weir_syntax_expect(p, "AND");
        weir_ast_add(p->cx, ast, parse_value(p));
    } else if (weir_syntax_accept(p, "IN")) {
        ast = around(p, WEIR_AST_IN, value);
        weir_syntax_expect(p, "(");
        add_list(p, ast, ")");
    } else if (weir_syntax_accept(p, "LIKE")) {
        ast = with_value(p, WEIR_AST_LIKE, value);
        if (weir_syntax_accept(p, "ESCAPE")) weir_ast_add(p->cx, ast, parse_string(p));
    }
    return ast;
}

static weir_ast *parse_predicate(weir_parser *p) {
    const weir_sql_token *first = p->token;
    weir_ast *value = parse_value(p);
    weir_ast_kind kind = WEIR_AST_NOT_EQUAL;
    if (weir_syntax_accept(p, "!=") ||
        accept_operator(p, WEIR_AST_EQUAL, WEIR_AST_GREATER_EQUAL, &kind))
        return finish(p, with_value(p, kind, value), first);
    bool is = weir_syntax_accept(p, "IS");
    bool negated = weir_syntax_accept(p, "NOT");
    weir_ast *ast = is ? parse_is(p, value) : parse_test(p, value);
    if (!ast && negated) weir_syntax_expected(p, "BETWEEN, IN or LIKE");
    if (!ast) return value;
    finish(p, ast, first);
    return negated ? finish(p, around(p, WEIR_AST_NOT, ast), first) : ast;
}

static weir_ast *parse_negation(weir_parser *p) {
    const weir_sql_token *first = p->token;
    weir_syntax_descend(p);
    weir_ast *ast = weir_syntax_accept(p, "NOT")
                        ? finish(p, around(p, WEIR_AST_NOT, parse_negation(p)), first)
                        : parse_predicate(p);
    weir_syntax_ascend(p);
    return ast;
}

static weir_ast *parse_conjunction(weir_parser *p) {
    return parse_chain(p, WEIR_AST_AND, WEIR_AST_AND, parse_negation);
}

weir_ast *weir_syntax_expression(weir_parser *p) {
    return parse_chain(p, WEIR_AST_OR, WEIR_AST_OR, parse_conjunction);
}

weir_ast *weir_syntax_select_item(weir_parser *p) {
    const weir_sql_token *first = p->token;
    if (weir_syntax_accept(p, "*")) return finish(p, start(p, WEIR_AST_STAR), first);
    if (weir_syntax_sees_name(p)) {
        p->token++;
        if (weir_syntax_accept(p, ". *")) {
            weir_ast *star = finish(p, start(p, WEIR_AST_STAR), first);
            star->qualifier = first->text;
            return star;
        }
        p->token = first;
    }
    weir_ast *ast = weir_syntax_expression(p);
    return weir_syntax_accept(p, "-> *") ? finish(p, around(p, WEIR_AST_STAR, ast), first) : ast;
}
