/* Makes the steps of a plan, and describes the layout of their rows, by which a restart can tell
 * whether stored state still fits. planner.h declares these functions. */
#include "sql/plan/planner.h"

bool weir_keys_alike(const weir_encoding *a, const weir_encoding *b) {
    size_t count = weir_key_size(a);
    if (count != weir_key_size(b)) return false;
    if (!count) return true;
    if (a->format != b->format || a->delimiter != b->delimiter) return false;
    if (count > 1 && weir_format_can_wrap(a->format))
        return weir_type_equal(a->columns, b->columns);
    for (size_t i = 0; i < count; i++)
        if (!weir_type_equal(a->columns->fields[i].type, b->columns->fields[i].type)) return false;
    return true;
}

weir_plan_step *weir_plan_step_new(weir_planner *p, weir_action action, weir_plan_step *parent,
                                   const char *name) {
    weir_sql *sql = p->sql;
    weir_plan_step *step = WEIR_NEW(p->cx, weir_plan_step, 1);
    step->sql = sql;
    step->index = sql->step_count;
    step->action = action;
    step->name = name;
    step->parents[0] = parent;
    if (parent) step->shape = parent->shape;
    WEIR_APPEND(p->cx, weir_plan_step *, sql->steps, sql->step_count, step);
    return step;
}

const weir_expr *weir_plan_compile(weir_planner *p, const weir_ast *ast) {
    return weir_must(p->cx, weir_expr_compile(&p->compiler, ast));
}

weir_ast *weir_plan_ref(weir_planner *p, size_t input, const weir_type *row, size_t column) {
    weir_ast *ref = weir_ast_new(p->cx, WEIR_AST_REF, (weir_span){0});
    ref->input = input;
    ref->integer = (int64_t)column;
    ref->type = row->fields[column].type;
    ref->text = row->fields[column].name;
    return ref;
}

weir_plan_step *weir_plan_as_stream(weir_planner *p, weir_plan_step *step) {
    if (!step->shape.is_table) return step;
    weir_plan_step *updates = weir_plan_step_new(p, WEIR_DO_TO_STREAM, step, NULL);
    updates->shape.is_table = false;
    return updates;
}

weir_plan_step *weir_plan_as_table(weir_planner *p, weir_plan_step *stream, const char *name) {
    weir_plan_step *table = weir_plan_step_new(p, WEIR_DO_TO_TABLE, stream, name);
    table->shape.is_table = true;
    return table;
}

weir_plan_step *weir_plan_recode_keys(weir_planner *p, weir_plan_step *parent, const char *name,
                                      const weir_encoding *encoding) {
    size_t count = weir_key_size(encoding);
    weir_key_program *key = WEIR_NEW(p->cx, weir_key_program, 1);
    key->encoding = *encoding;
    key->from_key = WEIR_NEW(p->cx, const weir_expr *, count);
    for (size_t i = 0; i < count; i++) {
        weir_ast *part = weir_plan_ref(p, WEIR_INPUT_KEY, parent->shape.key.columns, i);
        const weir_type *type = encoding->columns->fields[i].type;
        if (!weir_type_equal(part->type, type)) part = weir_ast_cast(p->cx, part, type);
        key->from_key[i] = weir_plan_compile(p, part);
    }
    weir_plan_step *step = weir_plan_step_new(p, WEIR_DO_MAP, weir_plan_as_stream(p, parent), name);
    step->key = key;
    step->shape.key = *encoding;
    step->detail =
        weir_sql_format(p->cx, "the same key, as %s", weir_format_name(encoding->format));
    return step;
}

const char *weir_plan_layout(weir_planner *p, const weir_shape *shape) {
    const weir_encoding *key = &shape->key;
    size_t count = weir_key_size(key);
    weir_text text = weir_text_on(&p->cx->scratch);
    weir_text_add_string(&text, "sql 1; key ");
    weir_text_add_string(&text, count ? weir_format_name(key->format) : "NONE");
    if (count && key->delimiter) weir_text_add_byte(&text, key->delimiter);
    for (size_t i = 0; i < count; i++) {
        weir_text_add_byte(&text, ' ');
        if (count > 1 && weir_format_can_wrap(key->format)) {
            weir_text_add_string(&text, key->columns->fields[i].name);
            weir_text_add_byte(&text, ':');
        }
        weir_type_print(&text, key->columns->fields[i].type);
    }
    weir_text_add_string(&text, shape->aggregates ? "; aggregates " : "; row ");
    weir_type_print(&text, shape->row);
    return weir_keep_text(p->cx, &text);
}
