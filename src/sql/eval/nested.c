/* Compiles and runs the constructors ARRAY[...], MAP(...) and STRUCT(...), and the operators [] and
 * -> that read their parts. */
#include "sql/eval/coerce.h"

enum { FIELD_LIMIT = 4096 };

static bool run_constructor(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    weir_scratch *scratch = &eval->scratch;
    weir_value room[WEIR_ARGUMENT_ROOM];
    weir_value *parts = weir_expr_arguments(expr, eval, room);
    if (!parts) return false;
    if (expr->type->kind == WEIR_TYPE_STRUCT)
        return weir_struct_make(scratch, expr->type, parts, out);
    if (!expr->type->key) return weir_array_make(scratch, expr->type, parts, expr->count, out);
    size_t count = expr->count / 2;
    weir_value *values = weir_values_new(scratch, count);
    if (!values) return false;
    for (size_t i = 0; i < count; i++) {
        values[i] = parts[2 * i + 1];
        parts[i] = parts[2 * i];
    }
    return weir_map_make(scratch, expr->type, parts, values, count, out);
}

/* The one type of every `step`th argument from `first`. */
static const weir_type *part_type(weir_compiler *compiler, weir_expr *node, size_t first,
                                  size_t step, const char *what) {
    const weir_type *type =
        weir_coerce_list(compiler, node->args + first, node->count - first, step, what);
    if (!type || type->kind != WEIR_TYPE_NULL) return type;
    weir_diag_error(compiler->diag, node->ast->span, "%s cannot all be NULL", what);
    return weir_diag_help(compiler->diag, "give one a type, as in CAST(NULL AS STRING)");
}

static const weir_expr *compile_struct(weir_compiler *compiler, weir_expr *node) {
    if (node->count > FIELD_LIMIT)
        return weir_diag_error(compiler->diag, node->ast->span, "a STRUCT may have %d fields",
                               FIELD_LIMIT);
    weir_field *fields = WEIR_POOL_NEW(compiler->pool, weir_field, node->count);
    if (!fields) return weir_diag_no_memory(compiler->diag);
    for (size_t i = 0; i < node->count; i++) {
        fields[i] = (weir_field){.name = node->ast->names[i], .type = node->args[i]->type};
        for (size_t k = 0; k < i; k++)
            if (strcmp(fields[k].name, fields[i].name) == 0)
                return weir_diag_error(compiler->diag, node->args[i]->ast->span,
                                       "duplicate field name %s in a STRUCT", fields[i].name);
    }
    return weir_node_finish(compiler, node, weir_type_struct(compiler->pool, fields, node->count),
                            run_constructor);
}

const weir_expr *weir_compile_constructor(weir_compiler *compiler, weir_expr *node) {
    weir_ast_kind kind = node->ast->kind;
    if (kind == WEIR_AST_STRUCT) return compile_struct(compiler, node);
    if (!node->count)
        return weir_diag_error(compiler->diag, node->ast->span,
                               "%s constructor cannot be empty, since it would have no type",
                               kind == WEIR_AST_MAP ? "a MAP" : "an ARRAY");
    if (kind == WEIR_AST_ARRAY) {
        const weir_type *item = part_type(compiler, node, 0, 1, "the elements of an ARRAY");
        if (!item) return NULL;
        return weir_node_finish(compiler, node, weir_type_array(compiler->pool, item),
                                run_constructor);
    }
    const weir_type *key = part_type(compiler, node, 0, 2, "the keys of a MAP");
    const weir_type *item = key ? part_type(compiler, node, 1, 2, "the values of a MAP") : NULL;
    if (!item) return NULL;
    return weir_node_finish(compiler, node, weir_type_map(compiler->pool, key, item),
                            run_constructor);
}

static bool run_subscript(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    const weir_type *type = expr->args[0]->type;
    weir_value whole;
    weir_value index;
    if (!weir_expr_run(expr->args[0], eval, &whole) || !weir_expr_run(expr->args[1], eval, &index))
        return false;
    if (whole.is_null || index.is_null) return weir_give(out, weir_null_value());
    if (type->key) return weir_give(out, weir_map_find(type, whole.bytes, &index));
    weir_items items = weir_array_items(type, whole.bytes);
    size_t at = (size_t)index.integer + (index.integer < 0 ? items.count : SIZE_MAX);
    return weir_give(out, at < items.count ? weir_items_get(&items, at) : weir_null_value());
}

const weir_expr *weir_compile_subscript(weir_compiler *compiler, weir_expr *node) {
    const weir_type *type = node->args[0]->type;
    const weir_expr *index = node->args[1];
    if (!type->item) {
        weir_diag_error(compiler->diag, node->ast->span, "[] needs an ARRAY or a MAP, not %s",
                        WEIR_TYPE_TEXT(type));
        if (type->kind != WEIR_TYPE_STRUCT) return NULL;
        return weir_diag_help(compiler->diag, "read a field of a STRUCT with ->");
    }
    const weir_type *wanted = type->key ? type->key : weir_type_of(WEIR_TYPE_BIGINT);
    const weir_type *wider = weir_widen_for(compiler, wanted, index, false);
    if (!wider || !weir_type_equal(wider, wanted))
        return weir_diag_error(compiler->diag, index->ast->span,
                               "an index of %s must be %s, not %s", WEIR_TYPE_TEXT(type),
                               type->key ? WEIR_TYPE_TEXT(wanted) : "an integer",
                               WEIR_TYPE_TEXT(index->type));
    node->args[1] = weir_coerce(compiler, index, wanted);
    return weir_node_finish(compiler, node, type->item, run_subscript);
}

static bool run_field(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    if (!weir_expr_run(expr->args[0], eval, out)) return false;
    return out->is_null ||
           weir_give(out, weir_row_get(expr->args[0]->type, out->bytes, expr->index));
}

const weir_expr *weir_compile_field(weir_compiler *compiler, weir_expr *node) {
    const weir_type *type = node->args[0]->type;
    const char *name = node->ast->text;
    if (type->kind != WEIR_TYPE_STRUCT)
        return weir_diag_error(compiler->diag, node->ast->span, "-> needs a STRUCT, not %s",
                               WEIR_TYPE_TEXT(type));
    int index = weir_type_find(type, name);
    if (index < 0) {
        weir_nearest nearest = {.wanted = name};
        for (size_t i = 0; i < type->field_count; i++)
            weir_nearest_offer(&nearest, type->fields[i].name);
        weir_diag_error(compiler->diag, node->ast->span, "there is no field %s in %s", name,
                        WEIR_TYPE_TEXT(type));
        return weir_diag_suggest(compiler->diag, &nearest);
    }
    node->index = (size_t)index;
    return weir_node_finish(compiler, node, type->fields[index].type, run_field);
}
