/* Plans GROUP BY. It checks the clause and its window, rewrites the SELECT list and HAVING to read
 * groups instead of rows, and adds the steps that aggregate. */
#include "format/convert.h"
#include "sql/plan/query.h"

static void check_argument(weir_query_plan *q, const weir_ast *call, const weir_ast *ast) {
    if (weir_query_call_kind(q, ast) == WEIR_FUNCTION_AGGREGATE)
        weir_refuse(q->cx, ast->span, NULL, "aggregate functions cannot be nested, as %s is in %s",
                    ast->text, call->text);
    if (ast->kind == WEIR_AST_REF && (size_t)ast->integer - q->window_terms < 2)
        weir_refuse(q->cx, ast->span, NULL,
                    "the window bound %s cannot be passed to an aggregate function", ast->text);
    for (size_t i = 0; i < ast->arg_count; i++) check_argument(q, call, ast->args[i]);
}

static size_t find(weir_ast *const *list, size_t count, const weir_ast *ast) {
    size_t i = 0;
    while (i < count && !weir_ast_equal(list[i], ast)) i++;
    return i;
}

static void collect_calls(weir_query_plan *q, weir_ast *ast) {
    weir_function_kind kind = weir_query_call_kind(q, ast);
    if (kind == WEIR_FUNCTION_TABLE)
        weir_refuse(q->cx, ast->span, "explode in one query, and aggregate in the next",
                    "a table function cannot be used with aggregations");
    for (size_t i = 0; i < ast->arg_count; i++) collect_calls(q, ast->args[i]);
    if (kind != WEIR_FUNCTION_AGGREGATE) return;
    for (size_t i = 0; i < ast->arg_count; i++) check_argument(q, ast, ast->args[i]);
    if (q->call_count == WEIR_SQL_MAX_COLUMNS)
        weir_refuse(q->cx, ast->span, NULL, "a query may have at most %d aggregates",
                    WEIR_SQL_MAX_COLUMNS);
    if (find(q->calls, q->call_count, ast) == q->call_count)
        WEIR_APPEND(q->cx, weir_ast *, q->calls, q->call_count, ast);
}

static const char *help_for_loose(weir_query_plan *q, const weir_ast *column) {
    if (q->new_keys[0]->kind == WEIR_AST_INTEGER)
        return "a number in GROUP BY is a constant, not a position; repeat the expression";
    return weir_sql_format(q->cx, "add it to GROUP BY, or write, for example, %s(%s)",
                           q->is_table ? "COLLECT_LIST" : "LATEST_BY_OFFSET", column->text);
}

/* The same expression, reading a group's key parts and aggregates, whose terms start at `first`. */
static weir_ast *over_groups(weir_query_plan *q, const weir_ast *ast, size_t first,
                             const char *clause) {
    size_t key = find(q->new_keys, q->new_key_count, ast);
    if (key < q->new_key_count && !weir_ast_is_literal(ast))
        return weir_query_ref(q, first + key, ast->span);
    if (weir_query_call_kind(q, ast) == WEIR_FUNCTION_AGGREGATE)
        return weir_query_ref(q, first + q->new_key_count + find(q->calls, q->call_count, ast),
                              ast->span);
    if (ast->kind == WEIR_AST_REF && (size_t)ast->integer - q->window_terms >= 2)
        weir_refuse(
            q->cx, ast->span, help_for_loose(q, ast),
            "%s uses %s, which is neither part of GROUP BY nor inside an aggregate function",
            clause, ast->text);
    weir_ast *rewritten = weir_ast_shell(q->cx, ast);
    for (size_t i = 0; i < ast->arg_count; i++)
        weir_ast_add(q->cx, rewritten, over_groups(q, ast->args[i], first, clause));
    return rewritten;
}

static const weir_aggregates *compile_calls(weir_query_plan *q, weir_ast *const *calls) {
    return weir_must(q->cx,
                     weir_aggregates_compile(&q->planner->compiler, (const weir_ast *const *)calls,
                                             q->call_count, q->is_table));
}

static void add_group_terms(weir_query_plan *q) {
    const weir_aggregates *aggregates = compile_calls(q, q->calls);
    for (size_t i = 0; i < q->new_key_count; i++)
        weir_query_add_term(q, (weir_term){.kind = WEIR_TERM_KEY_PART,
                                           .index = i,
                                           .name = weir_ast_text(q->cx, q->new_keys[i]),
                                           .type = weir_query_type(q, q->new_keys[i])});
    for (size_t i = 0; i < q->call_count; i++)
        weir_query_add_term(q, (weir_term){.kind = WEIR_TERM_COMPUTED,
                                           .index = i,
                                           .name = weir_ast_text(q->cx, q->calls[i]),
                                           .type = weir_aggregates_type(aggregates, i)});
}

static void check_window(weir_query_plan *q) {
    const weir_window_syntax *window = &q->syntax->window;
    if (q->is_table)
        weir_refuse(q->cx, window->span, "declare the source as a STREAM",
                    "only a stream can be grouped in windows");
    if (!window->size.ms) weir_refuse(q->cx, window->size.span, NULL, "a window cannot be empty");
    if (window->advance.given && !window->advance.ms)
        weir_refuse(q->cx, window->advance.span, NULL, "ADVANCE BY must be above zero");
    if (window->retention.given && window->retention.ms < window->size.ms + window->grace.ms)
        weir_refuse(q->cx, window->retention.span, NULL,
                    "RETENTION must be at least the window's size plus its grace period");
}

void weir_query_check_groups(weir_query_plan *q) {
    for (size_t i = 0; i < q->output_count; i++) collect_calls(q, q->outputs[i].ast);
    if (q->having) collect_calls(q, q->having);
    if (!q->call_count)
        weir_refuse(q->cx, q->syntax->group_by.span, "select, for example, COUNT(*)",
                    "GROUP BY needs an aggregate function in SELECT or HAVING");
    if (q->syntax->window.kind) check_window(q);
    size_t first = q->term_count;
    add_group_terms(q);
    for (size_t i = 0; i < q->output_count; i++)
        q->outputs[i].ast = over_groups(q, q->outputs[i].ast, first, "SELECT");
    if (q->having) q->having = over_groups(q, q->having, first, "HAVING");
    for (size_t i = 0; i < q->key_count; i++) {
        weir_key_part *key = &q->keys[i];
        key->value = weir_query_ref(q, first + i, q->new_keys[i]->span);
        key->names = weir_ast_is_literal(q->new_keys[i]) ? &q->new_keys[i] : &key->value;
    }
}

static weir_aggregate_options window_options(const weir_query_plan *q) {
    const weir_window_syntax *window = &q->syntax->window;
    weir_aggregate_options options = {.window = q->writer->target->info.window,
                                      .window_ms = window->size.ms,
                                      .advance_ms = window->advance.ms,
                                      .grace_ms = window->grace.ms,
                                      .emit = q->syntax->emit_final ? WEIR_EMIT_FINAL
                                                                    : WEIR_EMIT_UPDATES};
    if (window->kind && !window->grace.given && !q->syntax->emit_final &&
        window->size.ms < WEIR_DAY_MS)
        options.grace_ms = WEIR_DAY_MS - window->size.ms;
    if (window->retention.ms > window->size.ms + options.grace_ms)
        options.retention_ms = window->retention.ms;
    return options;
}

/* Gives `step` the aggregates, over the rows of `grouped`. */
static void fold(weir_query_plan *q, weir_plan_step *step, const weir_flow *grouped) {
    weir_ast **calls = WEIR_NEW(q->cx, weir_ast *, q->call_count);
    weir_field *results = WEIR_NEW(q->cx, weir_field, q->call_count);
    for (size_t i = 0; i < q->call_count; i++)
        calls[i] = weir_query_lower(q, step, grouped, q->calls[i]);
    step->value_type = grouped->step->shape.row;
    step->shape.aggregates = compile_calls(q, calls);
    step->aggregate.set_count = weir_aggregates_set_count(step->shape.aggregates);
    for (size_t i = 0; i < q->call_count; i++) {
        results[i] = (weir_field){.name = weir_ast_text(q->cx, q->calls[i]),
                                  .type = weir_aggregates_type(step->shape.aggregates, i)};
        step->detail = weir_list_add(q->cx, step->detail, ", ", results[i].name);
    }
    step->shape.row = weir_must(q->cx, weir_type_struct(q->cx->pool, results, q->call_count));
    step->shape.filled = NULL;
    step->shape.is_table = true;
    step->shape.is_windowed = q->syntax->window.kind != WEIR_SQL_WINDOW_NONE;

    /* Stored groups stop making sense when what they are grouped by changes, whatever its type. */
    step->layout = weir_plan_layout(q->planner, &step->shape);
    for (size_t i = 0; i < q->new_key_count; i++)
        step->layout =
            weir_sql_format(q->cx, "%s; by %s", step->layout, weir_ast_text(q->cx, q->new_keys[i]));
}

weir_flow weir_query_aggregate(weir_query_plan *q, weir_flow in, const weir_encoding *key) {
    size_t last = q->source_count - 1;
    const char *name = weir_query_step_name(q, "aggregate");
    weir_work work = {.name = weir_query_step_name(q, "group"),
                      .keys = q->new_keys,
                      .key = *key,
                      .groups = true,
                      .phase = weir_query_final_phase(q)};
    weir_plan_step *step = NULL;
    if (q->is_table) {
        in = weir_query_filter(q, in, weir_query_step_name(q, "where"), q->where);
        step = weir_plan_step_new(q->planner, WEIR_DO_AGGREGATE, in.step, name);
        step->key = weir_query_key_program(q, step, &in, &work);
        step->shape.key = *key;
        in = weir_query_values(q, step, &in, &work, 0, last);
    } else {
        work.condition = q->where;
        work.rekeys = in.step->shape.is_windowed ||
                      !weir_query_has_key(q, &in, q->new_keys, q->new_key_count);
        in = weir_query_apply(q, in, work, 0, last);
        step = weir_plan_step_new(q->planner, WEIR_DO_AGGREGATE, in.step, name);
        step->aggregate = window_options(q);
    }
    fold(q, step, &in);
    weir_flow groups = {.step = step, .keys = q->new_keys};
    groups = weir_query_filter(q, groups, weir_query_step_name(q, "having"), q->having);
    weir_work select = {.name = weir_query_step_name(q, "select"), .is_last = true};
    return weir_query_apply(q, groups, select, 0, last);
}
