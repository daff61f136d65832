/* Parses a SELECT and its clauses, joins and windows included. */
#include "sql/syntax/parser.h"

/* Words that are not reserved, but start a clause where an alias could stand. */
static bool sees_clause(const weir_parser *p) {
    static const char *const clauses[] = {"EMIT",  "PARTITION BY", "GRACE PERIOD", "ORDER BY",
                                          "UNION", "CROSS JOIN",   "USING (",      "OVER ("};
    for (size_t i = 0; i < WEIR_COUNT(clauses); i++)
        if (weir_syntax_sees(p, clauses[i])) return true;
    return weir_syntax_sees(p, "WAIT") && p->token[1].kind == WEIR_TOKEN_INTEGER;
}

static weir_name parse_alias(weir_parser *p) {
    if (weir_syntax_accept(p, "AS") || (weir_syntax_sees_name(p) && !sees_clause(p)))
        return weir_syntax_name(p, "a name");
    return (weir_name){0};
}

static void parse_select_list(weir_parser *p, weir_query_syntax *query) {
    const weir_sql_token *first = p->token;
    if (weir_syntax_sees(p, "DISTINCT"))
        weir_refuse(p->cx, first->span, "GROUP BY those columns, and select COUNT(*) too",
                    "there is no SELECT DISTINCT");
    do {
        weir_select_item item = {.expr = weir_syntax_select_item(p)};
        if (item.expr->kind != WEIR_AST_STAR) item.alias = parse_alias(p);
        WEIR_APPEND(p->cx, weir_select_item, query->items, query->item_count, item);
    } while (weir_syntax_accept(p, ","));
    query->select_span = weir_syntax_since(p, first);
    if (weir_syntax_accept(p, "FROM")) return;

    /* A misspelt FROM has just been taken for an alias. */
    weir_name alias = query->items[query->item_count - 1].alias;
    weir_nearest nearest = {.wanted = alias.text ? alias.text : ""};
    weir_nearest_offer(&nearest, "FROM");
    if (nearest.best && nearest.distance == 1) p->token--;
    weir_syntax_expected(p, "',' or FROM");
}

static void parse_source(weir_parser *p, weir_from_item *item) {
    if (weir_syntax_sees(p, "("))
        weir_refuse(p->cx, p->token->span,
                    "give it a CREATE ... AS SELECT of its own, and name that here",
                    "a query cannot hold another query");
    item->source = weir_syntax_name(p, "the name of a stream or table");
    if (weir_syntax_sees(p, "("))
        weir_refuse(p->cx, item->source.span, "a table function goes in the SELECT list",
                    "FROM takes a stream or a table, not a function");
    item->alias = parse_alias(p);
}

static bool accept_join(weir_parser *p, weir_join_kind *kind) {
    *kind = WEIR_SQL_JOIN_INNER;
    if (weir_syntax_accept(p, "JOIN")) return true;
    if (weir_syntax_accept(p, "LEFT"))
        *kind = WEIR_SQL_JOIN_LEFT;
    else if (weir_syntax_accept(p, "RIGHT"))
        *kind = WEIR_SQL_JOIN_RIGHT;
    else if (weir_syntax_accept(p, "FULL") || weir_syntax_sees(p, "OUTER"))
        *kind = WEIR_SQL_JOIN_FULL;
    else if (!weir_syntax_accept(p, "INNER"))
        return false;
    if (*kind != WEIR_SQL_JOIN_INNER) weir_syntax_accept(p, "OUTER");
    weir_syntax_expect(p, "JOIN");
    return true;
}

static void parse_join_timing(weir_parser *p, weir_from_item *item) {
    if (weir_syntax_accept(p, "WITHIN (")) {
        item->before = weir_syntax_duration(p);
        weir_syntax_expect(p, ",");
        item->after = weir_syntax_duration(p);
        weir_syntax_expect(p, ")");
    } else if (weir_syntax_accept(p, "WITHIN")) {
        item->before = item->after = weir_syntax_duration(p);
    }
    if (weir_syntax_accept(p, "GRACE PERIOD")) item->grace = weir_syntax_duration(p);
    if (weir_syntax_accept(p, "WAIT")) item->wait = weir_syntax_duration(p);
    /* Both are refused in either order, but by the planner, which says why. */
    if (!item->grace.given && weir_syntax_accept(p, "GRACE PERIOD"))
        item->grace = weir_syntax_duration(p);
}

static void parse_from(weir_parser *p, weir_query_syntax *query) {
    weir_from_item item = {.span = p->token->span};
    parse_source(p, &item);
    for (;;) {
        WEIR_APPEND(p->cx, weir_from_item, query->from, query->from_count, item);
        const weir_sql_token *first = p->token;
        item = (weir_from_item){0};
        if (weir_syntax_sees(p, ","))
            weir_refuse(p->cx, first->span, "write a JOIN b ON a.column = b.column",
                        "a comma does not join sources");
        if (!accept_join(p, &item.join)) return;
        parse_source(p, &item);
        item.span = weir_syntax_since(p, first);
        if (query->from_count == WEIR_SQL_MAX_JOINED)
            weir_refuse(p->cx, item.span, NULL, "a query may join at most %d sources",
                        WEIR_SQL_MAX_JOINED);
        parse_join_timing(p, &item);
        weir_syntax_expect(p, "ON");
        item.on = weir_syntax_expression(p);
    }
}

static weir_window_kind accept_window_kind(weir_parser *p) {
    static const char *const names[] = {"TUMBLING", "HOPPING", "SESSION", "SLIDING"};
    for (size_t i = 0; i < WEIR_COUNT(names); i++)
        if (weir_syntax_accept(p, names[i]))
            return (weir_window_kind)(WEIR_SQL_WINDOW_TUMBLING + i);
    return WEIR_SQL_WINDOW_NONE;
}

static void parse_window(weir_parser *p, weir_window_syntax *window, const weir_sql_token *first) {
    /* ksqlDB lets a window have a name, which nothing uses. */
    const weir_sql_token *name = p->token;
    if (name->kind == WEIR_TOKEN_WORD) {
        p->token++;
        window->kind = accept_window_kind(p);
    }
    if (!window->kind) {
        p->token = name;
        window->kind = accept_window_kind(p);
    }
    if (!window->kind) weir_syntax_expected(p, "TUMBLING, HOPPING, SESSION or SLIDING");
    weir_syntax_expect(p, "(");
    if (window->kind != WEIR_SQL_WINDOW_SESSION) weir_syntax_expect(p, "SIZE");
    window->size = weir_syntax_duration(p);
    if (window->kind == WEIR_SQL_WINDOW_HOPPING) {
        weir_syntax_expect(p, ",");
        weir_syntax_expect(p, "ADVANCE BY");
        window->advance = weir_syntax_duration(p);
    }
    while (weir_syntax_accept(p, ",")) {
        if (!window->retention.given && weir_syntax_accept(p, "RETENTION"))
            window->retention = weir_syntax_duration(p);
        else if (!window->grace.given && weir_syntax_accept(p, "GRACE PERIOD"))
            window->grace = weir_syntax_duration(p);
        else
            weir_syntax_expected(p, "RETENTION or GRACE PERIOD");
    }
    weir_syntax_expect(p, ")");
    window->span = weir_syntax_since(p, first);
}

/* True before (a, b), and false before (a + b) * c. */
static bool sees_bracketed_list(const weir_parser *p) {
    if (!weir_syntax_sees(p, "(")) return false;
    size_t depth = 0;
    for (const weir_sql_token *token = p->token; token->kind != WEIR_TOKEN_END; token++) {
        if (token->kind != WEIR_TOKEN_SYMBOL) continue;
        if (strchr("([", token->text[0])) depth++;
        if (strchr(")]", token->text[0]) && --depth == 0) break;
        if (depth == 1 && token->text[0] == ',') return true;
    }
    return false;
}

static void parse_key_list(weir_parser *p, const char *clause, weir_ast_list *list) {
    const weir_sql_token *first = p->token;
    if (!weir_syntax_accept(p, clause)) return;
    if (weir_syntax_accept(p, "( )"))
        weir_refuse(p->cx, weir_syntax_since(p, first), NULL, "%s needs at least one expression",
                    clause);
    bool bracketed = sees_bracketed_list(p) && weir_syntax_accept(p, "(");
    do WEIR_APPEND(p->cx, weir_ast *, list->items, list->count, weir_syntax_expression(p));
    while (weir_syntax_accept(p, ","));
    if (bracketed) weir_syntax_expect(p, ")");
    list->span = weir_syntax_since(p, first);
    if (list->count > WEIR_SQL_MAX_KEYS)
        weir_refuse(p->cx, list->span, NULL, "%s may have at most %d expressions", clause,
                    WEIR_SQL_MAX_KEYS);
}

static void parse_emit(weir_parser *p, weir_query_syntax *query) {
    const weir_sql_token *first = p->token;
    if (!weir_syntax_accept(p, "EMIT")) return;
    query->emit_final = weir_syntax_accept(p, "FINAL");
    if (!query->emit_final && !weir_syntax_accept(p, "CHANGES"))
        weir_syntax_expected(p, "CHANGES or FINAL");
    query->emit_span = weir_syntax_since(p, first);
}

static void refuse_misplaced_clause(weir_parser *p) {
    static const char *const clauses[] = {"JOIN",         "WINDOW", "WHERE", "GROUP BY",
                                          "PARTITION BY", "HAVING", "EMIT"};
    for (size_t i = 0; i < WEIR_COUNT(clauses); i++)
        if (weir_syntax_sees(p, clauses[i]))
            weir_refuse(p->cx, p->token->span,
                        "the order is FROM, JOIN, WINDOW, WHERE, GROUP BY, PARTITION BY, HAVING, "
                        "EMIT, LIMIT",
                        "%s cannot come here", clauses[i]);
}

weir_query_syntax *weir_syntax_query(weir_parser *p) {
    const weir_sql_token *first = p->token;
    weir_query_syntax *query = WEIR_NEW(p->cx, weir_query_syntax, 1);
    weir_syntax_expect(p, "SELECT");
    parse_select_list(p, query);
    parse_from(p, query);
    if (weir_syntax_accept(p, "WINDOW")) parse_window(p, &query->window, p->token - 1);
    if (weir_syntax_accept(p, "WHERE")) query->where = weir_syntax_expression(p);
    parse_key_list(p, "GROUP BY", &query->group_by);
    parse_key_list(p, "PARTITION BY", &query->partition_by);
    if (weir_syntax_accept(p, "HAVING")) query->having = weir_syntax_expression(p);
    parse_emit(p, query);
    if (weir_syntax_accept(p, "LIMIT")) query->limit = weir_syntax_expression(p);
    refuse_misplaced_clause(p);
    query->span = weir_syntax_since(p, first);
    return query;
}
