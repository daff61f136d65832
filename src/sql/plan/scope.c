/* Resolves the names in a query's expressions to terms (query.h), and checks that each clause calls
 * only the kinds of function that it may. */
#include "sql/plan/query.h"

static const char *const clause_names[] = {"SELECT", "HAVING",   "JOIN ... ON",
                                           "WHERE",  "GROUP BY", "PARTITION BY"};

size_t weir_query_add_term(weir_query_plan *q, weir_term term) {
    if (!term.label) term.label = term.name;
    WEIR_APPEND(q->cx, weir_term, q->terms, q->term_count, term);
    return q->term_count - 1;
}

weir_ast *weir_query_ref(weir_query_plan *q, size_t term, weir_span at) {
    const weir_term *it = &q->terms[term];
    weir_ast *ref = weir_ast_new(q->cx, WEIR_AST_REF, at);
    ref->integer = (int64_t)term;
    ref->type = it->type;
    ref->text = it->label == it->name
                    ? it->name
                    : weir_sql_format(q->cx, "%s.%s", q->sources[it->source].alias, it->name);
    return ref;
}

const weir_term *weir_query_term(const weir_query_plan *q, const weir_ast *ast) {
    return ast->kind == WEIR_AST_REF ? &q->terms[ast->integer] : NULL;
}

static weir_term pseudo_term(int pseudo) {
    int32_t kind = pseudo == WEIR_PSEUDO_ROWPARTITION ? WEIR_TYPE_INT : WEIR_TYPE_BIGINT;
    return (weir_term){.kind = WEIR_TERM_PSEUDO,
                       .index = (size_t)pseudo,
                       .name = weir_pseudo_name(pseudo),
                       .type = weir_type_of(kind)};
}

static void add_source_terms(weir_query_plan *q, size_t index) {
    weir_query_source *source = &q->sources[index];
    const weir_relation *r = source->relation;
    size_t columns = r->info.column_count;
    source->first_term = q->term_count;
    source->term_count = columns + (r->info.window ? WEIR_PSEUDO_COUNT : WEIR_PSEUDO_WINDOWSTART);
    for (size_t i = 0; i < source->term_count; i++) {
        weir_term term = {.kind = WEIR_TERM_COLUMN, .index = i};
        if (i < columns) {
            term.name = r->columns[i].name;
            term.type = r->columns[i].type;
        } else {
            term = pseudo_term((int)(i - columns));
        }
        term.source = index;
        if (q->source_count > 1)
            term.label = weir_sql_format(q->cx, "%s_%s", source->alias, term.name);
        weir_query_add_term(q, term);
    }
    if (q->term_count > (size_t)4 * WEIR_SQL_MAX_COLUMNS)
        weir_refuse(q->cx, q->syntax->from[index].span, NULL,
                    "the sources of a query may have at most %d columns together",
                    4 * WEIR_SQL_MAX_COLUMNS);
}

static void open_source(weir_query_plan *q, size_t index) {
    const weir_from_item *item = &q->syntax->from[index];
    weir_relation *r = weir_plan_relation_named(q->planner, item->source);
    weir_name alias = item->alias.text ? item->alias : item->source;
    if (r->info.is_select)
        weir_refuse(q->cx, item->source.span, "name it with CREATE ... AS SELECT",
                    "the result of a bare SELECT cannot be read");
    if (r->is_declared && r->info.is_table && r->info.window && !q->is_select)
        weir_refuse(q->cx, item->source.span, "declare it as a STREAM",
                    "a persistent query cannot read the windowed table %s from its topic, since it "
                    "would have to keep every window for ever",
                    r->info.name);
    for (size_t i = 0; i < index; i++) {
        if (q->sources[i].relation == r)
            weir_refuse(q->cx, item->source.span,
                        "declare its topic a second time under another name, and join that",
                        "%s occurs twice; a query cannot join a source to itself", r->info.name);
        if (weir_same(q->sources[i].alias, alias.text))
            weir_refuse(q->cx, alias.span, "give one of them another alias",
                        "two sources are called %s", alias.text);
    }
    q->sources[index] = (weir_query_source){.relation = r, .alias = alias.text};
    q->writer->reads[q->writer->read_count++] = r;
    add_source_terms(q, index);
}

void weir_query_open_scope(weir_query_plan *q) {
    q->source_count = q->syntax->from_count;
    q->sources = WEIR_NEW(q->cx, weir_query_source, q->source_count);
    q->writer->reads = WEIR_NEW(q->cx, weir_relation *, q->source_count);
    for (size_t i = 0; i < q->source_count; i++) open_source(q, i);
    q->window_terms = weir_query_add_term(q, pseudo_term(WEIR_PSEUDO_WINDOWSTART));
    weir_query_add_term(q, pseudo_term(WEIR_PSEUDO_WINDOWEND));
}

size_t weir_query_source_named(weir_query_plan *q, const char *alias, weir_span at) {
    weir_nearest nearest = {.wanted = alias};
    const char *known = NULL;
    for (size_t i = 0; i < q->source_count; i++)
        if (weir_same(q->sources[i].alias, alias)) return i;
    for (size_t i = 0; i < q->source_count; i++) {
        if (weir_same(q->sources[i].relation->info.name, alias)) return i;
        weir_nearest_offer(&nearest, q->sources[i].alias);
        known = weir_list_add(q->cx, known, ", ", q->sources[i].alias);
    }
    const char *help = weir_sql_format(q->cx, "this query reads %s", known);
    if (weir_query_sources_with(q, alias)) {
        nearest.best = NULL;
        help = weir_sql_format(q->cx, "a field of a STRUCT is written %s->field", alias);
    }
    weir_refuse_name(q->cx, at, &nearest, help, "%s is not a stream, table or alias in FROM",
                     alias);
}

/* SIZE_MAX if the source has none of this name. */
static size_t find_term(const weir_query_plan *q, size_t source, const char *name) {
    const weir_query_source *it = &q->sources[source];
    for (size_t term = it->first_term; term < it->first_term + it->term_count; term++)
        if (weir_same(q->terms[term].name, name)) return term;
    return SIZE_MAX;
}

size_t weir_query_sources_with(const weir_query_plan *q, const char *name) {
    size_t count = 0;
    for (size_t i = 0; i < q->source_count; i++) count += find_term(q, i, name) != SIZE_MAX;
    return count;
}

static const char *help_for_unknown(weir_query_plan *q, const weir_ast *ast, weir_clause clause) {
    if (ast->span.script->text[ast->span.start] == '"' && !ast->qualifier)
        return "double quotes make a name; a string is written in single quotes";
    for (size_t i = 0; i < q->syntax->item_count; i++) {
        const char *alias = q->syntax->items[i].alias.text;
        if (alias && weir_same(alias, ast->text) && clause != WEIR_CLAUSE_SELECT)
            return weir_sql_format(q->cx,
                                   "%s cannot use a name that SELECT gives; repeat the expression",
                                   clause_names[clause]);
    }
    if (weir_pseudo_find(ast->text) >= WEIR_PSEUDO_WINDOWSTART)
        return q->syntax->window.kind
                   ? weir_sql_format(q->cx, "in a join, write %s.%s", q->sources[0].alias,
                                     ast->text)
                   : "only a windowed source, or a query with a WINDOW clause, has it";
    for (size_t i = 0; i < q->source_count; i++)
        if (find_term(q, i, ast->text) != SIZE_MAX)
            return weir_sql_format(q->cx, "did you mean %s.%s?", q->sources[i].alias, ast->text);
    return NULL;
}

static _Noreturn void refuse_unknown(weir_query_plan *q, const weir_ast *ast, weir_clause clause,
                                     size_t first, size_t last) {
    weir_nearest nearest = {.wanted = ast->text};
    const char *known = NULL;
    for (size_t i = 0; i < q->window_terms; i++) {
        const weir_term *term = &q->terms[i];
        if (term->source < first || term->source > last) continue;
        weir_nearest_offer(&nearest, term->name);
        if (term->kind == WEIR_TERM_COLUMN) known = weir_list_add(q->cx, known, ", ", term->name);
    }
    const char *help = help_for_unknown(q, ast, clause);
    if (help && nearest.distance) nearest.best = NULL;
    weir_refuse_name(q->cx, ast->span, &nearest,
                     help ? help : weir_sql_format(q->cx, "the columns are %s", known),
                     "unknown column %s%s%s in %s", ast->qualifier ? ast->qualifier : "",
                     ast->qualifier ? "." : "", ast->text, clause_names[clause]);
}

/* Under a WINDOW clause, the bounds are those of the result. In a join they take any alias. */
static size_t resolve_bound(weir_query_plan *q, const weir_ast *ast, weir_clause clause) {
    int pseudo = weir_pseudo_find(ast->text);
    if (!q->syntax->window.kind || pseudo < WEIR_PSEUDO_WINDOWSTART) return SIZE_MAX;
    if (clause != WEIR_CLAUSE_SELECT)
        weir_refuse(q->cx, ast->span,
                    "select it under another name, and use that in a second query",
                    "the window bound %s can only be used in the SELECT list", ast->text);
    if (q->source_count > 1 && !ast->qualifier) return SIZE_MAX;
    return q->window_terms + (size_t)(pseudo - WEIR_PSEUDO_WINDOWSTART);
}

static size_t resolve_column(weir_query_plan *q, const weir_ast *ast, weir_clause clause) {
    size_t first = 0;
    size_t last = q->source_count - 1;
    if (ast->qualifier) first = last = weir_query_source_named(q, ast->qualifier, ast->span);
    size_t found = resolve_bound(q, ast, clause);
    if (found != SIZE_MAX) return found;
    for (size_t i = first; i <= last; i++) {
        size_t term = find_term(q, i, ast->text);
        if (term == SIZE_MAX) continue;
        if (found != SIZE_MAX)
            weir_refuse(q->cx, ast->span,
                        weir_sql_format(q->cx, "write %s.%s or %s.%s",
                                        q->sources[q->terms[found].source].alias, ast->text,
                                        q->sources[i].alias, ast->text),
                        "column %s is ambiguous", ast->text);
        found = term;
    }
    if (found != SIZE_MAX) return found;
    if (!ast->qualifier && q->synthetic_key && weir_same(ast->text, q->synthetic_key))
        return q->sources[last].key_term;
    refuse_unknown(q, ast, clause, first, last);
}

weir_function_kind weir_query_call_kind(const weir_query_plan *q, const weir_ast *ast) {
    if (ast->kind != WEIR_AST_CALL) return WEIR_FUNCTION_SCALAR;
    return weir_function_kind_of(q->planner->options.functions, ast->text);
}

static void check_call(weir_query_plan *q, const weir_ast *call, weir_clause clause) {
    weir_function_kind kind = weir_query_call_kind(q, call);
    if (kind == WEIR_FUNCTION_UNKNOWN) /* the compiler refuses it, and knows the nearest name */
        weir_plan_compile(q->planner, weir_ast_shell(q->cx, call));
    if (kind == WEIR_FUNCTION_AGGREGATE && clause > WEIR_CLAUSE_HAVING)
        weir_refuse(q->cx, call->span,
                    clause == WEIR_CLAUSE_WHERE ? "a condition on a group goes in HAVING" : NULL,
                    "%s cannot use the aggregate function %s", clause_names[clause], call->text);
    if (kind == WEIR_FUNCTION_TABLE && clause != WEIR_CLAUSE_SELECT)
        weir_refuse(q->cx, call->span, "select it in one query, and use its column in the next",
                    "%s cannot use the table function %s", clause_names[clause], call->text);
}

weir_ast *weir_query_resolve(weir_query_plan *q, const weir_ast *ast, weir_clause clause) {
    if (ast->kind == WEIR_AST_COLUMN)
        return weir_query_ref(q, resolve_column(q, ast, clause), ast->span);
    check_call(q, ast, clause);
    /* A wrong alias is reported first, since it explains why another operand is unclear. */
    for (size_t i = 0; i < ast->arg_count; i++)
        if (ast->args[i]->qualifier)
            weir_query_source_named(q, ast->args[i]->qualifier, ast->args[i]->span);
    weir_ast *resolved = weir_ast_shell(q->cx, ast);
    for (size_t i = 0; i < ast->arg_count; i++)
        weir_ast_add(q->cx, resolved, weir_query_resolve(q, ast->args[i], clause));
    return resolved;
}

const weir_type *weir_query_type(weir_query_plan *q, const weir_ast *ast) {
    if (ast->kind == WEIR_AST_REF) return ast->type;
    return weir_expr_type(weir_plan_compile(q->planner, ast));
}
