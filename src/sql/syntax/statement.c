/* Parses a whole statement, such as CREATE, INSERT, DROP or SET, and explains why Weir refuses
 * those that need a server. */
#include "sql/syntax/parser.h"
#include "sql/syntax/tree.h"

static void parse_properties(weir_parser *p, weir_statement *s) {
    if (!weir_syntax_accept(p, "WITH")) return;
    weir_syntax_expect(p, "(");
    if (weir_syntax_accept(p, ")")) return;
    do {
        const weir_sql_token *name = p->token;
        if (name->kind == WEIR_TOKEN_STRING)
            p->token++;
        else
            weir_syntax_name(p, "a property such as KAFKA_TOPIC");
        weir_syntax_expect(p, "=");
        weir_property property = {{name->text, name->span}, weir_syntax_expression(p)};
        if (!weir_ast_is_literal(property.value))
            weir_refuse(p->cx, property.value->span, "a string is written in single quotes",
                        "the value of %s must be a string, a number, TRUE or FALSE", name->text);
        WEIR_APPEND(p->cx, weir_property, s->properties, s->property_count, property);
    } while (weir_syntax_accept(p, ","));
    if (!weir_syntax_accept(p, ")")) weir_syntax_expected(p, "',' or ')'");
}

static void parse_role(weir_parser *p, weir_column_syntax *column) {
    if (weir_syntax_accept(p, "KEY")) {
        column->role = WEIR_ROLE_KEY;
    } else if (weir_syntax_accept(p, "PRIMARY KEY")) {
        column->role = WEIR_ROLE_PRIMARY_KEY;
    } else if (weir_syntax_accept(p, "HEADERS")) {
        column->role = WEIR_ROLE_HEADERS;
    } else if (weir_syntax_accept(p, "HEADER (")) {
        column->role = WEIR_ROLE_HEADER;
        column->header = weir_syntax_string(p, "the header's key, in single quotes");
        weir_syntax_expect(p, ")");
    }
}

static void parse_columns(weir_parser *p, weir_statement *s, bool typed) {
    if (!weir_syntax_accept(p, "(")) return;
    do {
        weir_column_syntax column = {.name = weir_syntax_name(p, "a column name")};
        if (s->column_count == WEIR_SQL_MAX_COLUMNS)
            weir_refuse(p->cx, column.name.span, NULL, "a row may have at most %d columns",
                        WEIR_SQL_MAX_COLUMNS);
        if (typed) {
            column.type = weir_syntax_type(p);
            parse_role(p, &column);
        }
        WEIR_APPEND(p->cx, weir_column_syntax, s->columns, s->column_count, column);
    } while (weir_syntax_accept(p, ","));
    if (!weir_syntax_accept(p, ")")) weir_syntax_expected(p, "',' or ')'");
}

static void refuse_connector(weir_parser *p) {
    if (weir_syntax_sees(p, "CONNECTOR") || weir_syntax_sees(p, "SINK CONNECTOR"))
        weir_refuse(p->cx, p->token->span, "run it in Kafka Connect, and name its topic here",
                    "Weir does not run connectors");
}

static void parse_stream_or_table(weir_parser *p, weir_statement *s, const char *condition) {
    refuse_connector(p);
    s->is_table = weir_syntax_accept(p, "TABLE");
    if (!s->is_table && !weir_syntax_accept(p, "STREAM"))
        weir_syntax_expected(p, "STREAM, TABLE or TYPE");
    s->conditional = weir_syntax_accept(p, condition);
    s->name = weir_syntax_name(p, "a name");
}

static void parse_create(weir_parser *p, weir_statement *s) {
    if (weir_syntax_accept(p, "TYPE")) {
        s->kind = WEIR_STATEMENT_CREATE_TYPE;
        s->conditional = weir_syntax_accept(p, "IF NOT EXISTS");
        s->name = weir_syntax_name(p, "a name");
        weir_syntax_expect(p, "AS");
        s->type = weir_syntax_type(p);
        return;
    }
    s->kind = WEIR_STATEMENT_CREATE;
    s->or_replace = weir_syntax_accept(p, "OR REPLACE");
    s->is_source = weir_syntax_accept(p, "SOURCE");
    parse_stream_or_table(p, s, "IF NOT EXISTS");
    parse_columns(p, s, true);
    parse_properties(p, s);
    if (weir_syntax_sees(p, "SELECT")) weir_syntax_expected(p, "AS");
    if (!weir_syntax_sees(p, "AS")) return;
    if (s->column_count || s->is_source)
        weir_refuse(p->cx, p->token->span, "leave out either the query, or the columns and SOURCE",
                    "a query cannot fill what is declared as a source");
    p->token++;
    s->kind = WEIR_STATEMENT_CREATE_AS;
    s->query = weir_syntax_query(p);
}

static void parse_insert(weir_parser *p, weir_statement *s) {
    weir_syntax_expect(p, "INTO");
    s->name = weir_syntax_name(p, "the name of a stream or table");
    parse_properties(p, s);
    if (weir_syntax_sees(p, "SELECT")) {
        s->kind = WEIR_STATEMENT_INSERT_SELECT;
        s->query = weir_syntax_query(p);
        return;
    }
    s->kind = WEIR_STATEMENT_INSERT_VALUES;
    parse_columns(p, s, false);
    const weir_sql_token *first = p->token;
    if (!weir_syntax_accept(p, "VALUES"))
        weir_syntax_expected(p, s->column_count ? "VALUES" : "SELECT or VALUES");
    weir_syntax_expect(p, "(");
    do WEIR_APPEND(p->cx, weir_ast *, s->values.items, s->values.count, weir_syntax_expression(p));
    while (weir_syntax_accept(p, ","));
    weir_syntax_expect(p, ")");
    s->values.span = weir_syntax_since(p, first);
    if (weir_syntax_sees(p, ", ("))
        weir_refuse(p->cx, p->token->span, "write one INSERT for each row",
                    "INSERT ... VALUES takes one row");
}

static void parse_drop(weir_parser *p, weir_statement *s) {
    if (weir_syntax_accept(p, "TYPE")) {
        s->kind = WEIR_STATEMENT_DROP_TYPE;
        s->conditional = weir_syntax_accept(p, "IF EXISTS");
        s->name = weir_syntax_name(p, "a name");
        return;
    }
    s->kind = WEIR_STATEMENT_DROP;
    parse_stream_or_table(p, s, "IF EXISTS");
    if (weir_syntax_accept(p, "DELETE TOPIC"))
        weir_diag_warn(&p->cx->diag, weir_syntax_since(p, p->token - 2),
                       "a script never deletes a topic; this drops only the definition");
}

static void parse_setting(weir_parser *p, weir_statement *s, weir_statement_kind kind,
                          bool has_value) {
    s->kind = kind;
    s->name.span = p->token->span;
    s->name.text = kind == WEIR_STATEMENT_DEFINE
                       ? weir_syntax_name(p, "a variable's name").text
                       : weir_syntax_string(p, "a setting in single quotes");
    if (!has_value) return;
    weir_syntax_expect(p, "=");
    s->value = weir_syntax_string(p, "a value in single quotes");
}

static _Noreturn void refuse_statement(weir_parser *p) {
    static const char *const for_servers[] = {"SHOW",  "LIST",      "DESCRIBE",  "EXPLAIN",
                                              "PRINT", "TERMINATE", "PAUSE",     "RESUME",
                                              "ALTER", "ASSERT",    "RUN SCRIPT"};
    static const char *const known[] = {"CREATE", "SELECT",   "INSERT", "DROP",
                                        "DEFINE", "UNDEFINE", "SET",    "UNSET"};
    for (size_t i = 0; i < WEIR_COUNT(for_servers); i++)
        if (weir_syntax_sees(p, for_servers[i]))
            weir_refuse(
                p->cx, p->token->span, "a script defines one pipeline; `weir explain` describes it",
                "Weir does not run %s, which is a command to a ksqlDB server", for_servers[i]);
    if (weir_syntax_sees(p, "WITH"))
        weir_refuse(p->cx, p->token->span,
                    "give each named query a CREATE ... AS SELECT; before properties, drop the ';'",
                    "a statement cannot start with WITH");
    weir_nearest nearest = {.wanted = p->token->text};
    for (size_t i = 0; i < WEIR_COUNT(known); i++) weir_nearest_offer(&nearest, known[i]);
    weir_refuse_name(p->cx, p->token->span, &nearest,
                     "one starts with CREATE, SELECT, INSERT, DROP, DEFINE or SET",
                     "expected a statement, but found '%.*s'",
                     WEIR_EXCERPT(weir_bytes_text(p->token->text)));
}

weir_statement weir_syntax_statement(weir_parser *p, const weir_sql_token *tokens) {
    weir_statement s = {.kind = WEIR_STATEMENT_SELECT};
    p->token = tokens;
    if (weir_syntax_sees(p, "SELECT"))
        s.query = weir_syntax_query(p);
    else if (weir_syntax_accept(p, "CREATE"))
        parse_create(p, &s);
    else if (weir_syntax_accept(p, "INSERT"))
        parse_insert(p, &s);
    else if (weir_syntax_accept(p, "DROP"))
        parse_drop(p, &s);
    else if (weir_syntax_accept(p, "DEFINE") || weir_syntax_accept(p, "UNDEFINE"))
        parse_setting(p, &s, WEIR_STATEMENT_DEFINE, weir_same(tokens->text, "DEFINE"));
    else if (weir_syntax_accept(p, "SET") || weir_syntax_accept(p, "UNSET"))
        parse_setting(p, &s, WEIR_STATEMENT_SET, weir_same(tokens->text, "SET"));
    else
        refuse_statement(p);
    if (p->token->kind != WEIR_TOKEN_END) weir_syntax_expected(p, "';'");
    s.span = weir_syntax_since(p, tokens);
    return s;
}
