#include "sql/eval/coerce.h"

#include <sys/param.h>

enum { MATCHED_FIELD_LIMIT = 500000 };

const weir_type *weir_as_decimal(const weir_type *type) {
    static const weir_type of_int = {.kind = WEIR_TYPE_DECIMAL, .precision = 10};
    static const weir_type of_bigint = {.kind = WEIR_TYPE_DECIMAL, .precision = 19};
    if (type->kind == WEIR_TYPE_DECIMAL) return type;
    return type->kind == WEIR_TYPE_BIGINT ? &of_bigint : &of_int;
}

static const weir_type *made(weir_compiler *compiler, const weir_type *type) {
    return type ? type : weir_diag_no_memory(compiler->diag);
}

static const weir_type *widen_numbers(weir_compiler *compiler, const weir_type *a,
                                      const weir_type *b) {
    int32_t kind = MAX(a->kind, b->kind);
    if (kind != WEIR_TYPE_DECIMAL) return weir_type_of(kind);
    a = weir_as_decimal(a);
    b = weir_as_decimal(b);
    int32_t scale = MAX(a->scale, b->scale);
    int64_t precision = (int64_t)MAX(a->precision - a->scale, b->precision - b->scale) + scale;
    return made(compiler,
                weir_type_decimal(compiler->pool, (int32_t)MIN(precision, INT32_MAX), scale));
}

static const weir_type *widen(weir_compiler *compiler, const weir_type *a, const weir_type *b,
                              bool loose);

/* The fields of both. `written` is the STRUCT(...) whose type is `b`, or NULL. */
static const weir_type *widen_structs(weir_compiler *compiler, const weir_type *a,
                                      const weir_type *b, const weir_expr *written, bool loose) {
    size_t count = a->field_count;
    if ((compiler->matched_fields += count + b->field_count) > MATCHED_FIELD_LIMIT)
        return weir_diag_error(
            compiler->diag, written ? written->ast->span : (weir_span){0},
            "too many STRUCTs of different types are mixed; CAST them to one type");
    weir_field *fields = WEIR_POOL_NEW(compiler->pool, weir_field, count + b->field_count);
    if (!fields) return made(compiler, NULL);
    memcpy(fields, a->fields, count * sizeof *fields);
    for (size_t i = 0; i < b->field_count; i++) {
        int at = weir_type_find(a, b->fields[i].name);
        if (at < 0) {
            fields[count++] = b->fields[i];
            continue;
        }
        const weir_type *known = fields[at].type;
        fields[at].type = written ? weir_widen_for(compiler, known, written->args[i], loose)
                                  : widen(compiler, known, b->fields[i].type, loose);
        if (!fields[at].type) return NULL;
    }
    if (!loose && (count != a->field_count || count != b->field_count)) return NULL;
    return made(compiler, weir_type_struct(compiler->pool, fields, count));
}

static const weir_type *collection_of(weir_compiler *compiler, const weir_type *like,
                                      const weir_type *key, const weir_type *item) {
    if (!item || (like->key && !key)) return NULL;
    return made(compiler, like->key ? weir_type_map(compiler->pool, key, item)
                                    : weir_type_array(compiler->pool, item));
}

static const weir_type *widen(weir_compiler *compiler, const weir_type *a, const weir_type *b,
                              bool loose) {
    if (b->kind == WEIR_TYPE_NULL || weir_type_equal(a, b)) return a;
    if (a->kind == WEIR_TYPE_NULL) return b;
    if (weir_kind_is_number(a->kind) && weir_kind_is_number(b->kind))
        return widen_numbers(compiler, a, b);
    if (a->kind != b->kind) return NULL;
    if (a->kind == WEIR_TYPE_STRUCT) return widen_structs(compiler, a, b, NULL, loose);
    return collection_of(compiler, a, a->key ? widen(compiler, a->key, b->key, loose) : NULL,
                         widen(compiler, a->item, b->item, loose));
}

const weir_type *weir_widen(weir_compiler *compiler, const weir_type *a, const weir_type *b) {
    return widen(compiler, a, b, false);
}

/* A text that is no number leaves the type alone; weir_coerce then refuses it. */
static const weir_type *widen_for_text(weir_compiler *compiler, const weir_type *type,
                                       weir_bytes text) {
    weir_type number = {.kind = WEIR_TYPE_DECIMAL};
    int64_t integer = 0;
    text = weir_ascii_trim(text);
    if (weir_parse_integer(text, &integer))
        number.kind = weir_integer_fits(WEIR_TYPE_INT, integer) ? WEIR_TYPE_INT : WEIR_TYPE_BIGINT;
    else if (!weir_measure_decimal(text, &number.precision, &number.scale))
        return type;
    return widen_numbers(compiler, type, &number);
}

static bool is_constructor_of(const weir_expr *expr, const weir_type *type) {
    return expr->type->kind == type->kind &&
           (weir_node_is(expr, WEIR_AST_ARRAY) || weir_node_is(expr, WEIR_AST_MAP) ||
            weir_node_is(expr, WEIR_AST_STRUCT));
}

const weir_type *weir_widen_for(weir_compiler *compiler, const weir_type *type,
                                const weir_expr *expr, bool loose) {
    /* A NULL fits anywhere, even after the list that it is in has given it a type. */
    if (expr->ast->kind == WEIR_AST_NULL && type->kind != WEIR_TYPE_NULL) return type;
    if (weir_node_is(expr, WEIR_AST_STRING)) {
        if (weir_kind_is_time(type->kind) || (loose && type->kind == WEIR_TYPE_BOOLEAN))
            return type;
        if (loose && weir_kind_is_number(type->kind))
            return widen_for_text(compiler, type, expr->constant.bytes);
    }
    bool is_literal = expr->is_written && expr->ast->kind <= WEIR_AST_STRING;
    if (loose && is_literal && type->kind == WEIR_TYPE_STRING) return type;
    if (!is_constructor_of(expr, type)) return widen(compiler, type, expr->type, loose);
    if (type->kind == WEIR_TYPE_STRUCT)
        return widen_structs(compiler, type, expr->type, expr, loose);
    const weir_type *parts[] = {type->item, type->key};
    for (size_t i = 0; i < expr->count; i++) {
        const weir_type **part = &parts[type->key && i % 2 == 0];
        if (!(*part = weir_widen_for(compiler, *part, expr->args[i], loose))) return NULL;
    }
    return collection_of(compiler, type, parts[1], parts[0]);
}

static bool read_literal(weir_scratch *scratch, const weir_type *type, weir_value *value) {
    weir_bytes text = weir_ascii_trim(value->bytes);
    if (type->kind == WEIR_TYPE_BYTES) return weir_base64_decode(scratch, text, &value->bytes);
    return weir_cast(scratch, weir_type_of(WEIR_TYPE_STRING), type, value);
}

static const weir_expr *coerce_text(weir_compiler *compiler, const weir_expr *expr,
                                    const weir_type *type) {
    weir_scratch scratch = {0};
    weir_value value = expr->constant;
    const weir_expr *result = NULL;
    if (read_literal(&scratch, type, &value))
        result = weir_node_constant(compiler, expr->ast, type, value);
    else if (scratch.status == WEIR_NO_MEMORY)
        weir_diag_no_memory(compiler->diag);
    else
        weir_diag_error(compiler->diag, expr->ast->span,
                        "invalid input syntax for type %s: \"%.*s\"", weir_kind_name(type->kind),
                        WEIR_EXCERPT(expr->constant.bytes));
    weir_pool_release(&scratch.pool);
    return result;
}

typedef const weir_expr *(*convert_fn)(weir_compiler *, const weir_expr *, const weir_type *);

/* Builds ARRAY[...], MAP(...) or STRUCT(...) again as `type`, so that its literals are converted.
 */
static const weir_expr *rebuild(weir_compiler *compiler, const weir_expr *expr,
                                const weir_type *type, convert_fn convert) {
    bool is_struct = type->kind == WEIR_TYPE_STRUCT;
    weir_expr *node =
        weir_node_new(compiler, expr->ast, is_struct ? type->field_count : expr->count);
    for (size_t i = 0; node && i < node->count; i++) {
        const weir_type *part = type->key && i % 2 == 0 ? type->key : type->item;
        int source = (int)i;
        if (is_struct) {
            part = type->fields[i].type;
            source = weir_type_find(expr->type, type->fields[i].name);
        }
        node->args[i] = source < 0
                            ? weir_node_constant(compiler, expr->ast, part, weir_null_value())
                            : convert(compiler, expr->args[source], part);
        if (!node->args[i]) return NULL;
    }
    return weir_node_finish(compiler, node, type, expr->run);
}

const weir_expr *weir_coerce(weir_compiler *compiler, const weir_expr *expr,
                             const weir_type *type) {
    if (!expr || !weir_node_type(compiler, expr->ast, type)) return NULL;
    if (weir_type_equal(expr->type, type)) return expr;
    if (expr->ast->kind == WEIR_AST_NULL)
        return weir_node_constant(compiler, expr->ast, type, weir_null_value());
    if (weir_node_is(expr, WEIR_AST_STRING)) return coerce_text(compiler, expr, type);
    if (is_constructor_of(expr, type)) return rebuild(compiler, expr, type, weir_coerce);
    return weir_node_cast(compiler, expr, type, expr->ast);
}

const weir_type *weir_coerce_list(weir_compiler *compiler, const weir_expr **list, size_t count,
                                  size_t step, const char *what) {
    const weir_type *type = weir_type_of(WEIR_TYPE_NULL);
    for (size_t i = 0; i < count; i += step) {
        const weir_type *wider = weir_widen_for(compiler, type, list[i], true);
        if (!wider) {
            weir_diag_error(compiler->diag, list[i]->ast->span,
                            "%s need one type, and the operator does not exist: %s = %s", what,
                            WEIR_TYPE_TEXT(type), WEIR_TYPE_TEXT(list[i]->type));
            return weir_diag_help(compiler->diag, "convert one of them with CAST");
        }
        type = wider;
    }
    for (size_t i = 0; i < count; i += step)
        if (!(list[i] = weir_coerce(compiler, list[i], type))) return NULL;
    return type;
}

/* Whether a constant number keeps its value as a DECIMAL. */
static bool fits_exactly(const weir_expr *expr, const weir_type *type) {
    char text[WEIR_PRINT_SIZE];
    weir_decimal number = 0;
    if (!expr->is_constant || !weir_kind_is_number(expr->type->kind)) return false;
    return expr->constant.is_null ||
           weir_parse_decimal(
               weir_bytes_of(
                   text, weir_print_fixed(text, expr->type, &expr->constant, WEIR_TIMES_NUMERIC)),
               type, WEIR_ROUND_EXACT, &number);
}

static bool has_fields_of(const weir_type *type, const weir_type *other) {
    for (size_t i = 0; i < other->field_count; i++)
        if (weir_type_find(type, other->fields[i].name) < 0) return false;
    return true;
}

const weir_expr *weir_coerce_for_insert(weir_compiler *compiler, const weir_expr *expr,
                                        const weir_type *type) {
    if (is_constructor_of(expr, type) && has_fields_of(type, expr->type))
        return rebuild(compiler, expr, type, weir_coerce_for_insert);
    const weir_type *wider = weir_widen_for(compiler, type, expr, false);
    if ((wider && weir_type_equal(wider, type)) ||
        (type->kind == WEIR_TYPE_DECIMAL && fits_exactly(expr, type)) ||
        (type->kind == WEIR_TYPE_BYTES && weir_node_is(expr, WEIR_AST_STRING)))
        return weir_coerce(compiler, expr, type);
    return weir_diag_error(compiler->diag, expr->ast->span, "expected type %s, but this is %s",
                           WEIR_TYPE_TEXT(type), WEIR_TYPE_TEXT(expr->type));
}
