/* Plans one SELECT from start to end: it resolves the clauses, adds the steps, and defines or
 * checks the stream or table that receives the result. */
#include "sql/plan/query.h"

/* ---- Checks ---- */

static const weir_ast *find_call(const weir_query_plan *q, const weir_ast *ast,
                                 weir_function_kind kind) {
    if (weir_query_call_kind(q, ast) == kind) return ast;
    const weir_ast *call = NULL;
    for (size_t i = 0; i < ast->arg_count && !call; i++) call = find_call(q, ast->args[i], kind);
    return call;
}

static void check_clauses(weir_query_plan *q) {
    const weir_query_syntax *syntax = q->syntax;
    for (size_t i = 0; i < q->output_count && !q->is_grouped; i++) {
        const weir_ast *call = find_call(q, q->outputs[i].ast, WEIR_FUNCTION_AGGREGATE);
        if (call)
            weir_refuse(q->cx, call->span,
                        "GROUP BY the other columns; for one total, select 1 and GROUP BY 1",
                        "the aggregate function %s needs a GROUP BY clause", call->text);
    }
    if (syntax->window.kind && !q->is_grouped)
        weir_refuse(q->cx, syntax->window.span, NULL, "a WINDOW clause needs a GROUP BY clause");
    if (syntax->having && !q->is_grouped)
        weir_refuse(q->cx, syntax->having->span, "a condition on single rows goes in WHERE",
                    "HAVING needs a GROUP BY clause");
    if (syntax->emit_final && !syntax->window.kind)
        weir_refuse(q->cx, syntax->emit_span, NULL, "EMIT FINAL is only for windowed aggregations");
    if (syntax->limit && !(q->is_select && q->planner->sql->rows))
        weir_refuse(q->cx, syntax->limit->span, NULL, "LIMIT is only for a bare SELECT on files");
    if (syntax->limit && (syntax->limit->kind != WEIR_AST_INTEGER || syntax->limit->integer < 0))
        weir_refuse(q->cx, syntax->limit->span, NULL, "LIMIT must be a whole number");
}

static void check_condition(weir_query_plan *q, const weir_ast *ast, const char *clause) {
    const weir_type *type = ast ? weir_query_type(q, ast) : NULL;
    if (type && type->kind != WEIR_TYPE_BOOLEAN)
        weir_refuse(q->cx, ast->span, NULL, "%s needs a BOOLEAN condition, but this is %s", clause,
                    WEIR_TYPE_TEXT(type));
}

static void check_kind(weir_query_plan *q) {
    bool gives_table = q->is_table || q->is_grouped;
    if (q->is_select || gives_table == q->statement->is_table) return;
    const char *help =
        gives_table ? "write CREATE TABLE" : "write CREATE STREAM, or add a GROUP BY";
    weir_refuse(q->cx, q->statement->name.span, q->writer->defines ? help : NULL,
                "this query gives a %s, not a %s", gives_table ? "TABLE" : "STREAM",
                gives_table ? "STREAM" : "TABLE");
}

/* ---- Keys ---- */

static void set_keys(weir_query_plan *q, weir_ast **values, size_t count) {
    q->keys = WEIR_NEW(q->cx, weir_key_part, count);
    q->key_count = count;
    for (size_t i = 0; i < count; i++)
        q->keys[i] = (weir_key_part){.value = values[i], .names = &values[i], .name_count = 1};
}

static void take_source_keys(weir_query_plan *q) {
    const weir_relation *r = q->sources[0].relation;
    size_t count = weir_key_size(&r->key);
    weir_ast **values = WEIR_NEW(q->cx, weir_ast *, count);
    for (size_t i = 0; i < count; i++)
        values[i] = weir_query_ref(q, r->key_columns[i], q->syntax->select_span);
    set_keys(q, values, count);
}

static void take_new_keys(weir_query_plan *q, const weir_with *with) {
    const weir_ast_list *list = q->is_grouped ? &q->syntax->group_by : &q->syntax->partition_by;
    const char *clause = q->is_grouped ? "GROUP BY" : "PARTITION BY";
    if (q->is_grouped && q->syntax->partition_by.count)
        weir_refuse(q->cx, q->syntax->partition_by.span, "the groups are the result's key",
                    "a query cannot have both GROUP BY and PARTITION BY");
    if (!list->count) return;
    for (size_t i = 0; i < list->count; i++) {
        weir_ast *key = weir_query_resolve(
            q, list->items[i], q->is_grouped ? WEIR_CLAUSE_GROUP_BY : WEIR_CLAUSE_PARTITION_BY);
        if (key->kind == WEIR_AST_NULL && !q->is_grouped && list->count == 1) break;
        if (weir_query_type(q, key)->kind == WEIR_TYPE_NULL)
            weir_refuse(q->cx, key->span, NULL, "%s cannot include NULL%s", clause,
                        q->is_grouped ? "" : " among several expressions");
        for (size_t j = 0; j < i; j++)
            if (weir_ast_equal(q->new_keys[j], key))
                weir_refuse(q->cx, key->span, NULL, "duplicate %s expression %s", clause,
                            weir_ast_text(q->cx, key));
        WEIR_APPEND(q->cx, weir_ast *, q->new_keys, q->new_key_count, key);
    }
    if (!q->new_key_count && with->key.format && with->key.format != weir_format_find("NONE"))
        weir_refuse(q->cx, with->key.span, "leave it out, or write KEY_FORMAT='NONE'",
                    "a key format is given, but PARTITION BY NULL leaves no key column");
    if (!q->new_key_count && q->sources[0].relation->info.window)
        weir_refuse(q->cx, list->span, NULL, "a windowed stream must keep a key column");
    set_keys(q, q->new_keys, q->new_key_count);
}

/* ---- Table functions ---- */

static weir_ast *lift_table_functions(weir_query_plan *q, weir_ast *ast) {
    const weir_ast *call = find_call(q, ast, WEIR_FUNCTION_TABLE);
    if (!call) return ast;
    if (q->is_table)
        weir_refuse(q->cx, call->span, NULL, "a table function needs a stream, not a table");
    if (ast->kind == WEIR_AST_CASE || ast->kind == WEIR_AST_CASE_OF)
        weir_refuse(q->cx, call->span, "select it in one query, and use its column in the next",
                    "a table function cannot be used inside CASE");
    if (call != ast) {
        weir_ast *lifted = weir_ast_shell(q->cx, ast);
        for (size_t i = 0; i < ast->arg_count; i++)
            weir_ast_add(q->cx, lifted, lift_table_functions(q, ast->args[i]));
        return lifted;
    }
    for (size_t i = 0; i < ast->arg_count; i++)
        if ((call = find_call(q, ast->args[i], WEIR_FUNCTION_TABLE)))
            weir_refuse(q->cx, call->span, "explode in one query, and again in the next",
                        "table functions cannot be nested");
    const weir_expr *rows =
        weir_must(q->cx, weir_table_function_compile(&q->planner->compiler, ast));
    weir_term item = {.kind = WEIR_TERM_COMPUTED,
                      .index = q->call_count,
                      .name = weir_ast_text(q->cx, ast),
                      .type = weir_expr_type(rows)->item};
    WEIR_APPEND(q->cx, weir_ast *, q->calls, q->call_count, ast);
    return weir_query_ref(q, weir_query_add_term(q, item), ast->span);
}

/* ---- The target ---- */

static void type_outputs(weir_query_plan *q) {
    for (weir_query_output *output = q->outputs; output < q->outputs + q->output_count; output++) {
        output->column.type = weir_query_type(q, output->ast);
        if (weir_type_contains(output->column.type, WEIR_TYPE_NULL))
            weir_refuse(q->cx, output->ast->span, "write, for example, CAST(NULL AS STRING)",
                        "cannot infer the type of NULL");
    }
}

static void take_window(const weir_query_plan *q, weir_relation_draft *draft) {
    static const int32_t windows[] = {WEIR_WINDOW_NONE, WEIR_WINDOW_TIME, WEIR_WINDOW_TIME,
                                      WEIR_WINDOW_SESSION, WEIR_WINDOW_SLIDING};
    const weir_sql_relation *source = &q->sources[0].relation->info;
    draft->window = q->is_grouped ? windows[q->syntax->window.kind] : source->window;
    draft->window_ms = q->is_grouped ? q->syntax->window.size.ms : source->window_ms;
    if (draft->window == WEIR_WINDOW_SESSION) draft->window_ms = 0;
}

static weir_column_draft *output_columns(weir_query_plan *q) {
    weir_column_draft *columns = WEIR_NEW(q->cx, weir_column_draft, q->output_count);
    for (size_t i = 0; i < q->output_count; i++) columns[i] = q->outputs[i].column;
    return columns;
}

static weir_relation *define_target(weir_query_plan *q, const weir_with *with) {
    weir_relation_draft draft = {.name = {q->writer->name, q->writer->span},
                                 .is_table = q->is_table || q->is_grouped,
                                 .is_select = q->is_select,
                                 .with = with,
                                 .leftmost = q->sources[0].relation,
                                 .columns = output_columns(q),
                                 .column_count = q->output_count,
                                 .keys = WEIR_NEW(q->cx, weir_field, q->key_count),
                                 .key_columns = WEIR_NEW(q->cx, size_t, q->key_count),
                                 .key_count = q->key_count};
    take_window(q, &draft);
    for (size_t i = 0; i < q->key_count; i++) {
        size_t output = draft.key_columns[i] = q->keys[i].output;
        draft.keys[i].type = weir_query_type(q, q->keys[i].value);
        draft.keys[i].name = output == SIZE_MAX ? weir_ast_text(q->cx, q->keys[i].value)
                                                : q->outputs[output].column.name;
        /* A bare SELECT shows a column as it is, even where the key is a wider copy of it. */
        if (output != SIZE_MAX && !weir_type_equal(draft.keys[i].type, draft.columns[output].type))
            draft.key_columns[i] = SIZE_MAX;
    }
    weir_relation *target = weir_plan_relation(q->planner, &draft);
    if (q->output_count == q->key_count && !q->is_select)
        weir_refuse(q->cx, q->syntax->select_span,
                    "select another column, or copy a key into the value with AS_VALUE",
                    "the SELECT list has no value columns");
    if (q->syntax->partition_by.count && !q->key_count) {
        target->key.format = weir_format_find("NONE");
        target->info.key_format = weir_format_name(target->key.format);
    }
    if (q->syntax->limit) target->info.limit = q->syntax->limit->integer;
    return target;
}

static bool widens_to(const weir_query_output *output, const weir_type *type) {
    const weir_type *from = output->column.type;
    if (type->kind != WEIR_TYPE_DECIMAL || output->column.role == WEIR_COLUMN_KEY) return false;
    if (output->ast->kind == WEIR_AST_INTEGER)
        return (int32_t)strlen(output->ast->text) - (output->ast->integer < 0) <=
               type->precision - type->scale;
    return from->kind == WEIR_TYPE_DECIMAL && from->scale <= type->scale &&
           from->precision - from->scale <= type->precision - type->scale;
}

static const char *add_column_words(weir_query_plan *q, const char *list, const char *name,
                                    const weir_type *type, int32_t role) {
    return weir_list_add(q->cx, list, ", ",
                         weir_sql_format(q->cx, "%s %s%s", name, WEIR_TYPE_TEXT(type),
                                         role == WEIR_COLUMN_KEY ? " KEY" : ""));
}

static _Noreturn void refuse_misfit(weir_query_plan *q, const weir_relation *into) {
    const char *given = NULL;
    const char *wanted = NULL;
    for (const weir_query_output *it = q->outputs; it < q->outputs + q->output_count; it++)
        given = add_column_words(q, given, it->column.name, it->column.type, it->column.role);
    for (const weir_sql_column *it = into->columns; it < into->columns + into->info.column_count;
         it++)
        wanted = add_column_words(q, wanted, it->name, it->type, it->role);
    weir_refuse(q->cx, q->syntax->select_span,
                weir_sql_format(q->cx, "the query gives (%s), but %s has (%s)", given,
                                into->info.name, wanted),
                "the columns of this query are not those of %s", into->info.name);
}

/* Checks an INSERT's columns against its target's, and puts them in that order. */
static void fit_target(weir_query_plan *q, const weir_relation *into) {
    if (q->output_count != into->info.column_count || q->key_count != weir_key_size(&into->key))
        refuse_misfit(q, into);
    weir_query_output *ordered = WEIR_NEW(q->cx, weir_query_output, q->output_count);
    for (size_t i = 0; i < q->key_count; i++)
        ordered[into->key_columns[i]] = q->outputs[q->keys[i].output];
    for (size_t i = 0, value = 0; i < q->output_count; i++)
        if (q->outputs[i].column.role == WEIR_COLUMN_VALUE)
            ordered[into->value_columns[value++]] = q->outputs[i];
    for (size_t i = 0; i < q->output_count; i++) {
        const weir_sql_column *column = &into->columns[i];
        if (!weir_same(ordered[i].column.name, column->name)) refuse_misfit(q, into);
        if (weir_type_equal(ordered[i].column.type, column->type)) continue;
        if (!widens_to(&ordered[i], column->type)) refuse_misfit(q, into);
        ordered[i].ast = weir_ast_cast(q->cx, ordered[i].ast, column->type);
    }
    q->outputs = ordered;
    weir_relation_draft result = {0};
    take_window(q, &result);
    if (result.window != into->info.window || result.window_ms != into->info.window_ms)
        weir_refuse(q->cx, q->statement->name.span,
                    "the two need the same WINDOW_TYPE and WINDOW_SIZE",
                    "this query's result and %s are not windowed alike", into->info.name);
}

/* ---- Steps ---- */

static weir_flow lay_out(weir_query_plan *q) {
    size_t phase = weir_query_final_phase(q);
    weir_query_use(q, q->where, phase);
    for (size_t i = 0; i < q->new_key_count; i++) weir_query_use(q, q->new_keys[i], phase);
    for (size_t i = 0; i < q->call_count; i++) weir_query_use(q, q->calls[i], phase + 1);
    for (size_t i = 0; i < q->output_count; i++) weir_query_use(q, q->outputs[i].ast, phase + 1);

    bool partitions = q->syntax->partition_by.count > 0;
    bool ends_in_join = q->source_count > 1 && !q->where && !partitions && !q->call_count;
    weir_flow flow = weir_query_join(q, ends_in_join);
    if (ends_in_join) return flow;
    const weir_encoding *key = &q->writer->target->shape.key;
    if (q->is_grouped) return weir_query_aggregate(q, flow, key);
    weir_work work = {.name = weir_query_step_name(q, "select"),
                      .condition = q->where,
                      .rekeys = partitions &&
                                !weir_query_has_key(q, &flow, q->new_keys, q->new_key_count),
                      .keys = q->new_keys,
                      .key = *key,
                      .explodes = q->call_count > 0,
                      .is_last = true};
    if (work.rekeys && q->is_table)
        weir_refuse(q->cx, q->syntax->partition_by.span, "to give it another key, use GROUP BY",
                    "a table cannot be repartitioned");
    return weir_query_apply(q, flow, work, 0, q->source_count - 1);
}

void weir_plan_query(weir_planner *p, const weir_statement *s, const weir_with *with,
                     weir_planned_query *writer) {
    weir_query_plan plan = {.planner = p,
                            .cx = p->cx,
                            .statement = s,
                            .syntax = s->query,
                            .writer = writer,
                            .is_select = s->kind == WEIR_STATEMENT_SELECT,
                            .is_grouped = s->query->group_by.count > 0};
    weir_query_plan *q = &plan;
    weir_query_open_scope(q);
    q->is_table = q->sources[0].relation->info.is_table;
    weir_query_check_reserved(q);
    take_source_keys(q);
    weir_query_check_joins(q);
    if (s->query->where) q->where = weir_query_resolve(q, s->query->where, WEIR_CLAUSE_WHERE);
    check_condition(q, q->where, "WHERE");
    take_new_keys(q, with);
    weir_query_select(q);
    check_clauses(q);
    if (s->query->having) q->having = weir_query_resolve(q, s->query->having, WEIR_CLAUSE_HAVING);
    if (q->is_grouped) weir_query_check_groups(q);
    check_condition(q, q->having, "HAVING");
    for (size_t i = 0; i < q->output_count; i++)
        q->outputs[i].ast = lift_table_functions(q, q->outputs[i].ast);
    type_outputs(q);
    check_kind(q);
    if (with->timestamp) weir_plan_timestamp_column(p, with, output_columns(q), q->output_count);
    weir_query_match_keys(q);

    if (writer->defines)
        writer->target = define_target(q, with);
    else
        fit_target(q, writer->target);
    writer->output = lay_out(q).step;
    if (!writer->defines) return;
    writer->target->shape.key = writer->output->shape.key;
    writer->target->is_stored = with->stored;
}
