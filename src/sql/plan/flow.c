/* Adds the stateless steps of a query, and lowers its expressions, so that each reads columns of
 * the row that its step receives. query.h explains terms and lowering. */
#include "sql/plan/query.h"

#include <assert.h>

const char *weir_query_step_name(weir_query_plan *q, const char *suffix) {
    return weir_sql_format(q->cx, "%s.%s", q->writer->name, suffix);
}

void weir_query_use(weir_query_plan *q, const weir_ast *ast, size_t phase) {
    if (!ast) return;
    if (ast->kind == WEIR_AST_REF && q->terms[ast->integer].last_use < phase)
        q->terms[ast->integer].last_use = phase;
    for (size_t i = 0; i < ast->arg_count; i++) weir_query_use(q, ast->args[i], phase);
}

bool weir_query_has_key(const weir_query_plan *q, const weir_flow *flow, weir_ast *const *keys,
                        size_t count) {
    if (count != weir_key_size(&flow->step->shape.key)) return false;
    for (size_t i = 0; i < count; i++) {
        const weir_ast *part = flow->keys[i];
        while (!weir_ast_equal(part, keys[i])) {
            const weir_term *term = weir_query_term(q, part);
            if (!term || !term->definition) return false;
            part = term->definition;
        }
    }
    return true;
}

/* ---- Lowering ---- */

static weir_ast *place(weir_query_plan *q, const weir_ast *ref, size_t input, size_t column) {
    weir_ast *placed = weir_ast_shell(q->cx, ref);
    placed->input = input;
    placed->integer = (int64_t)column;
    return placed;
}

/* SIZE_MAX if the flow's row does not hold the term. */
static size_t column_of(const weir_flow *flow, size_t term) {
    for (size_t i = 0; i < flow->term_count; i++)
        if (flow->terms[i] == term) return i;
    return SIZE_MAX;
}

static weir_ast *lower_ref(weir_query_plan *q, weir_plan_step *step, const weir_flow *flows,
                           const weir_ast *ref) {
    const weir_term *term = weir_query_term(q, ref);
    if (term->kind == WEIR_TERM_COLUMN) q->sources[term->source].relation->used[term->index] = true;
    for (size_t input = 0; input < (step->action == WEIR_DO_JOIN ? 2 : 1); input++) {
        size_t column = column_of(&flows[input], (size_t)ref->integer);
        if (column != SIZE_MAX) return place(q, ref, input, column);
    }
    if (term->kind == WEIR_TERM_JOIN_KEY) return weir_query_lower(q, step, flows, term->definition);
    if (term->kind == WEIR_TERM_COMPUTED) return place(q, ref, WEIR_INPUT_COMPUTED, term->index);
    bool is_pseudo = term->kind == WEIR_TERM_PSEUDO;
    assert(term->kind != WEIR_TERM_COLUMN &&
           step->action != WEIR_DO_JOIN); /* none was dropped early */
    *(is_pseudo ? &step->reads_pseudo : &step->reads_key) = true;
    return place(q, ref, is_pseudo ? WEIR_INPUT_PSEUDO : WEIR_INPUT_KEY, term->index);
}

weir_ast *weir_query_lower(weir_query_plan *q, weir_plan_step *step, const weir_flow *flows,
                           const weir_ast *ast) {
    if (ast->kind == WEIR_AST_REF) return lower_ref(q, step, flows, ast);
    weir_ast *lowered = weir_ast_shell(q->cx, ast);
    for (size_t i = 0; i < ast->arg_count; i++)
        weir_ast_add(q->cx, lowered, weir_query_lower(q, step, flows, ast->args[i]));
    return lowered;
}

static const weir_expr *compile_for(weir_query_plan *q, weir_plan_step *step,
                                    const weir_flow *flows, const weir_ast *ast) {
    return weir_plan_compile(q->planner, weir_query_lower(q, step, flows, ast));
}

/* NULL if `ast` reads more than the flow's key. */
static weir_ast *lower_to_key(weir_query_plan *q, const weir_flow *flow, const weir_ast *ast) {
    for (size_t i = 0; i < weir_key_size(&flow->step->shape.key); i++)
        if (ast->kind == WEIR_AST_REF && weir_ast_equal(flow->keys[i], ast))
            return place(q, ast, WEIR_INPUT_KEY, i);
    if (ast->kind == WEIR_AST_REF) return NULL;
    weir_ast *lowered = weir_ast_shell(q->cx, ast);
    for (size_t i = 0; i < ast->arg_count; i++) {
        weir_ast *arg = lower_to_key(q, flow, ast->args[i]);
        if (!arg) return NULL;
        weir_ast_add(q->cx, lowered, arg);
    }
    return lowered;
}

const weir_key_program *weir_query_key_program(weir_query_plan *q, weir_plan_step *step,
                                               const weir_flow *in, const weir_work *work) {
    size_t count = weir_key_size(&work->key);
    weir_key_program *key = WEIR_NEW(q->cx, weir_key_program, 1);
    *key = (weir_key_program){work->key, WEIR_NEW(q->cx, const weir_expr *, count),
                              WEIR_NEW(q->cx, const weir_expr *, count), work->groups};
    for (size_t i = 0; i < count; i++) {
        key->from_value[i] = compile_for(q, step, in, work->keys[i]);
        const weir_ast *alone = lower_to_key(q, in, work->keys[i]);
        if (alone) key->from_key[i] = weir_plan_compile(q->planner, alone);
    }
    return key;
}

/* ---- Steps ---- */

static bool outlives(const weir_query_plan *q, size_t index, size_t phase, size_t first,
                     size_t last) {
    const weir_term *term = &q->terms[index];
    if (term->kind > WEIR_TERM_JOIN_KEY || index - q->window_terms < 2) return false;
    /* A source's own row, on its way to a join, cannot hold that join's key. */
    if (term->kind == WEIR_TERM_JOIN_KEY && first == last) return false;
    return term->last_use > phase && term->source >= first && term->source <= last;
}

weir_flow weir_query_values(weir_query_plan *q, weir_plan_step *step, const weir_flow *flows,
                            const weir_work *work, size_t first, size_t last) {
    weir_flow out = {.step = step, .keys = work->rekeys ? work->keys : flows->keys};
    step->shape.filled = NULL;
    step->shape.aggregates = NULL;
    if (work->is_last) {
        step->values = WEIR_NEW(q->cx, const weir_expr *, q->output_count);
        for (size_t i = 0; i < q->output_count; i++)
            step->values[i] = compile_for(q, step, flows, q->outputs[i].ast);
        step->shape.row = step->value_type = q->writer->target->info.row_type;
        return out;
    }
    for (size_t i = 0; i < q->term_count; i++)
        if (outlives(q, i, work->phase, first, last))
            WEIR_APPEND(q->cx, size_t, out.terms, out.term_count, i);
    weir_field *fields = WEIR_NEW(q->cx, weir_field, out.term_count);
    step->values = WEIR_NEW(q->cx, const weir_expr *, out.term_count);
    for (size_t i = 0; i < out.term_count; i++) {
        const weir_term *term = &q->terms[out.terms[i]];
        fields[i] =
            (weir_field){.name = first == last ? term->name : term->label, .type = term->type};
        weir_ast *ref = weir_query_ref(q, out.terms[i], q->syntax->span);
        step->values[i] = compile_for(q, step, flows, ref);
    }
    step->shape.row = step->value_type =
        weir_must(q->cx, weir_type_struct(q->cx->pool, fields, out.term_count));
    return out;
}

static void add_detail(weir_query_plan *q, weir_plan_step *step, const char *word,
                       weir_ast *const *asts, size_t count) {
    const char *list = NULL;
    for (size_t i = 0; i < count; i++)
        list = weir_list_add(q->cx, list, ", ", weir_ast_text(q->cx, asts[i]));
    step->detail = weir_list_add(q->cx, step->detail, "; ",
                                 weir_sql_format(q->cx, "%s %s", word, list ? list : "NULL"));
}

static weir_plan_step *start_step(weir_query_plan *q, weir_action action, const weir_flow *in,
                                  const weir_work *work) {
    weir_plan_step *step = weir_plan_step_new(q->planner, action, in->step, work->name);
    step->rejects_null_values = work->groups;
    if (work->condition) {
        step->condition = compile_for(q, step, in, work->condition);
        add_detail(q, step, "where", &work->condition, 1);
    }
    if (work->rekeys) {
        step->key = weir_query_key_program(q, step, in, work);
        step->shape.key = work->key;
        step->shape.is_windowed &= !work->groups;
        add_detail(q, step, "key", work->keys, weir_key_size(&work->key));
    }
    return step;
}

weir_flow weir_query_filter(weir_query_plan *q, weir_flow in, const char *name,
                            const weir_ast *condition) {
    weir_work work = {.name = name, .condition = (weir_ast *)condition};
    if (condition) in.step = start_step(q, WEIR_DO_FILTER, &in, &work);
    return in;
}

weir_flow weir_query_apply(weir_query_plan *q, weir_flow in, weir_work work, size_t first,
                           size_t last) {
    if (in.step->shape.is_table) {
        in = weir_query_filter(q, in, weir_query_step_name(q, "where"), work.condition);
        work.condition = NULL;
    }
    /* Only a step that leaves the value alone can change a key and keep its window. */
    if (work.rekeys && !work.groups && in.step->shape.is_windowed) {
        weir_work rekey = work;
        rekey.name = weir_sql_format(q->cx, "%s.rekey", work.name);
        in.step = start_step(q, WEIR_DO_MAP, &in, &rekey);
        in.keys = work.keys;
        work.rekeys = false;
        work.condition = NULL;
    }
    weir_plan_step *step = start_step(q, WEIR_DO_MAP, &in, &work);
    if (work.explodes) {
        step->array_count = q->call_count;
        step->arrays = WEIR_NEW(q->cx, const weir_expr *, q->call_count);
        for (size_t i = 0; i < q->call_count; i++) {
            weir_ast *call = weir_query_lower(q, step, &in, q->calls[i]);
            step->arrays[i] =
                weir_must(q->cx, weir_table_function_compile(&q->planner->compiler, call));
        }
        add_detail(q, step, "rows", q->calls, q->call_count);
    }
    return weir_query_values(q, step, &in, &work, first, last);
}

weir_flow weir_query_read(weir_query_plan *q, size_t index) {
    const weir_query_source *source = &q->sources[index];
    weir_relation *r = source->relation;
    size_t key_count = weir_key_size(&r->key);
    weir_flow flow = {.step = weir_plan_step_new(q->planner, WEIR_DO_READ, NULL, NULL),
                      .terms = WEIR_NEW(q->cx, size_t, r->info.column_count),
                      .term_count = r->info.column_count,
                      .keys = WEIR_NEW(q->cx, weir_ast *, key_count)};
    flow.step->relation = r;
    flow.step->shape = r->shape;
    for (size_t i = 0; i < flow.term_count; i++) flow.terms[i] = source->first_term + i;
    for (size_t i = 0; i < key_count; i++)
        flow.keys[i] = weir_query_ref(q, source->first_term + r->key_columns[i], q->syntax->span);

    bool reads_pseudo = false;
    for (size_t i = flow.term_count; i < source->term_count; i++)
        reads_pseudo |= q->terms[source->first_term + i].last_use > 0;
    if (!reads_pseudo || !r->info.is_table) return flow;
    /* A table's callbacks also run on old rows and for lookups, when the record that wrote the row
     * is long gone. So its time and place are stored with the row. */
    weir_work stamp = {
        .name = weir_query_step_name(q, weir_sql_format(q->cx, "stamp-%s", r->info.name))};
    flow = weir_query_apply(q, flow, stamp, index, index);
    flow.step->stored = true;
    return flow;
}
