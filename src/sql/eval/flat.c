#include "sql/eval/flat.h"

#include "base/checks.h"
#include "sql/eval/node.h"

/* Every partition has its own copy of a program, so a larger expression is left to the evaluator.
 */
enum { MOST_NODES = 256 };

typedef enum operation {
    END,
    EVALUATE, /* `expr`, by the evaluator */
    LOAD_8,   /* these four read `column`, by the size of its place */
    LOAD_4,
    LOAD_BYTES,
    LOAD_OTHER,
    COMPARE_INTEGERS, /* these three are true if the order of `a` and `b` is among `orders` */
    COMPARE_BYTES,    /* only for equality */
    COMPARE_OTHERS,
    ADD, /* these three take integers, and become OPERATE if the result is out of range */
    SUBTRACT,
    MULTIPLY,
    OPERATE,
    NOT,
    IS_NULL,
    FIRST_TERM, /* these two take one term of an AND or an OR, and go to `after` if it decides */
    NEXT_TERM
} operation;

typedef struct instruction {
    operation does;
    unsigned orders;
    weir_value result;
    const weir_expr *expr;
    union {
        weir_flat_column column;
        struct {
            const weir_value *a, *b;
        };
        struct {
            const weir_value *term;
            weir_value *junction; /* the result of its first term's instruction */
            struct instruction *after;
            int64_t decider;
        };
    };
} instruction;

struct weir_flat {
    weir_eval *eval;
    const weir_value *result;
    size_t count;
    instruction instructions[];
};

/* ---- Compiling ---- */

bool weir_flat_column_find(const weir_expr *expr, const weir_eval *eval, weir_flat_column *out) {
    if (expr->is_constant || !weir_node_is(expr, WEIR_AST_REF)) return false;
    const weir_eval_input *input = &eval->inputs[expr->input];
    if (!input->type) return false;
    assert(expr->index < input->type->field_count);
    const weir_field *field = &input->type->fields[expr->index];
    *out = (weir_flat_column){.row = &input->row,
                              .fixed_size = input->type->fixed_size,
                              .place = field->place,
                              .previous = field->previous,
                              .null_at = (uint32_t)(1 + expr->index / 8),
                              .null_bit = (uint8_t)(1U << expr->index % 8),
                              .kind = field->type->kind};
    return true;
}

static operation load_of(int32_t kind) {
    if (weir_kind_is_variable(kind)) return LOAD_BYTES;
    return weir_place_size(kind) == 8 ? LOAD_8 : weir_place_size(kind) == 4 ? LOAD_4 : LOAD_OTHER;
}

static operation comparison_of(const weir_expr *expr) {
    int32_t kind = expr->args[0]->type->kind;
    bool is_equality = expr->ast->kind == WEIR_AST_EQUAL || expr->ast->kind == WEIR_AST_NOT_EQUAL;
    if (weir_kind_is_variable(kind)) return is_equality ? COMPARE_BYTES : COMPARE_OTHERS;
    return kind == WEIR_TYPE_DOUBLE || kind == WEIR_TYPE_DECIMAL ? COMPARE_OTHERS
                                                                 : COMPARE_INTEGERS;
}

static operation arithmetic_of(const weir_expr *expr, operation on_integers) {
    int32_t kind = expr->type->kind;
    if (!weir_kind_is_number(kind)) return EVALUATE;
    return kind == WEIR_TYPE_INT || kind == WEIR_TYPE_BIGINT ? on_integers : OPERATE;
}

/* For a node that is neither a constant nor a column of a packed row. */
static operation operation_of(const weir_expr *expr) {
    if (!expr->is_written) return EVALUATE;
    switch (expr->ast->kind) {
    case WEIR_AST_EQUAL:
    case WEIR_AST_NOT_EQUAL:
    case WEIR_AST_LESS:
    case WEIR_AST_LESS_EQUAL:
    case WEIR_AST_GREATER:
    case WEIR_AST_GREATER_EQUAL: return comparison_of(expr);
    case WEIR_AST_ADD: return arithmetic_of(expr, ADD);
    case WEIR_AST_SUBTRACT: return arithmetic_of(expr, SUBTRACT);
    case WEIR_AST_MULTIPLY: return arithmetic_of(expr, MULTIPLY);
    case WEIR_AST_DIVIDE:
    case WEIR_AST_MODULO: return arithmetic_of(expr, OPERATE);
    case WEIR_AST_NOT: return NOT;
    case WEIR_AST_IS_NULL: return IS_NULL;
    case WEIR_AST_AND:
    case WEIR_AST_OR: return FIRST_TERM;
    default: return EVALUATE;
    }
}

/* Adds to `*count` the instructions that `expr` needs, but stops soon after MOST_NODES. */
static void measure(const weir_expr *expr, size_t *count) {
    if (expr->is_constant) return;
    operation does = operation_of(expr);
    *count += does == FIRST_TERM ? expr->count : 1;
    for (size_t i = 0; does != EVALUATE && i < expr->count && *count <= MOST_NODES; i++)
        measure(expr->args[i], count);
}

static instruction *add(weir_flat *flat, operation does, const weir_expr *expr) {
    instruction *added = &flat->instructions[flat->count++];
    added->does = does;
    added->expr = expr;
    return added;
}

static const weir_value *compile(weir_flat *flat, const weir_expr *expr);

static const weir_value *compile_junction(weir_flat *flat, const weir_expr *expr) {
    instruction *first = NULL;
    instruction *last = NULL;
    for (size_t i = 0; i < expr->count; i++) {
        const weir_value *term = compile(flat, expr->args[i]);
        instruction *added = add(flat, i ? NEXT_TERM : FIRST_TERM, expr);
        if (!i) first = added;
        added->term = term;
        added->junction = &first->result;
        added->decider = expr->ast->kind == WEIR_AST_OR;
        added->after = last; /* a list, until the end is known */
        last = added;
    }
    for (instruction *before = NULL; last; last = before) {
        before = last->after;
        last->after = &flat->instructions[flat->count];
    }
    assert(first);
    return &first->result;
}

/* Returns where the value will be. */
static const weir_value *compile(weir_flat *flat, const weir_expr *expr) {
    weir_flat_column column;
    if (expr->is_constant) return &expr->constant;
    if (weir_flat_column_find(expr, flat->eval, &column)) {
        instruction *load = add(flat, load_of(column.kind), expr);
        load->column = column;
        return &load->result;
    }
    operation does = operation_of(expr);
    if (does == FIRST_TERM) return compile_junction(flat, expr);
    const weir_value *a = does == EVALUATE ? NULL : compile(flat, expr->args[0]);
    const weir_value *b = a && expr->count > 1 ? compile(flat, expr->args[1]) : NULL;
    instruction *added = add(flat, does, expr);
    added->a = a;
    added->b = b;
    added->orders = (unsigned)expr->index;
    return &added->result;
}

weir_flat *weir_flat_new(weir_pool *pool, const weir_expr *expr, weir_eval *eval) {
    size_t count = 0;
    measure(expr, &count);
    bool is_too_large = count > MOST_NODES;
    if (is_too_large) count = 1;
    weir_flat *flat = weir_pool_array(pool, 1, sizeof *flat + (count + 1) * sizeof(instruction));
    if (!flat) return NULL;
    flat->eval = eval;
    flat->result = is_too_large ? &add(flat, EVALUATE, expr)->result : compile(flat, expr);
    assert(flat->count == count);
    add(flat, END, NULL);
    return flat;
}

/* ---- Running ---- */

/* Makes the result null if the column is. If not, the caller reads its place. */
static inline const uint8_t *start_load(instruction *now) {
    now->result.is_null = weir_flat_column_is_null(&now->column);
    return now->result.is_null ? NULL : now->column.row->data + now->column.place;
}

static inline bool has_null(const instruction *now) {
    return now->a->is_null | now->b->is_null;
}

static inline unsigned order_of_integers(int64_t a, int64_t b) {
    return 1U << ((a >= b) + (a > b));
}
_Static_assert(WEIR_BELOW == 1 && WEIR_SAME == 2 && WEIR_ABOVE == 4, "for order_of_integers");

static inline unsigned order_of_bytes(weir_bytes a, weir_bytes b) {
    return a.size == b.size && (!a.size || weir_same_bytes(a.data, b.data, a.size))
               ? WEIR_SAME
               : WEIR_UNORDERED;
}

/* Does any arithmetic as the evaluator would, and so also reports its failures. */
static bool operate(instruction *now, weir_eval *eval) {
    weir_value_copy(&now->result, now->a);
    now->result.is_null = has_null(now);
    return now->result.is_null || weir_operate(now->expr, &eval->scratch, &now->result, now->b);
}

static inline bool finish_integer(instruction *now, weir_eval *eval, bool wrapped) {
    int64_t number = now->result.integer;
    now->result.is_null = false;
    bool fits =
        !wrapped && (number == (int32_t)number || now->expr->type->kind == WEIR_TYPE_BIGINT);
    return (fits && !has_null(now)) || operate(now, eval);
}

/* Returns whether the term decides its junction. */
static inline bool take_term(const instruction *now, bool was_unknown) {
    bool decides = !now->term->is_null && now->term->integer == now->decider;
    now->junction->is_null = !decides && (was_unknown | now->term->is_null);
    now->junction->integer = now->term->integer;
    return decides;
}

static __attribute__((cold, noinline)) const weir_value *fail(weir_eval *eval) {
    static const weir_value null = {.is_null = true};
    weir_eval_note_failure(eval);
    return &null;
}

/* The result of a comparison or of IS_NULL starts as not null, and stays so. */
const weir_value *weir_flat_run(weir_flat *flat) {
    weir_eval *eval = flat->eval;
    const uint8_t *place = NULL;
    for (instruction *now = flat->instructions;; now++) {
        weir_value *result = &now->result;
        switch (now->does) {
        case END: return flat->result;
        case EVALUATE:
            if (!now->expr->run(now->expr, eval, result)) return fail(eval);
            break;
        case LOAD_8:
            if ((place = start_load(now))) memcpy(&result->integer, place, 8);
            break;
        case LOAD_4:
            if ((place = start_load(now))) result->integer = (int32_t)weir_load_u32(place);
            break;
        case LOAD_BYTES:
            result->is_null = weir_flat_column_is_null(&now->column) ||
                              !weir_flat_column_bytes(&now->column, &result->bytes);
            break;
        case LOAD_OTHER:
            if ((place = start_load(now))) weir_place_read(now->column.kind, place, result);
            break;
        case COMPARE_INTEGERS:
            result->integer =
                !has_null(now) && order_of_integers(now->a->integer, now->b->integer) & now->orders;
            break;
        case COMPARE_BYTES:
            result->integer =
                !has_null(now) && order_of_bytes(now->a->bytes, now->b->bytes) & now->orders;
            break;
        case COMPARE_OTHERS:
            result->integer = !has_null(now) && weir_operands_order(now->expr->args[0], now->a,
                                                                    now->expr->args[1], now->b) &
                                                    now->orders;
            break;
        case ADD:
            if (!finish_integer(
                    now, eval,
                    __builtin_add_overflow(now->a->integer, now->b->integer, &result->integer)))
                return fail(eval);
            break;
        case SUBTRACT:
            if (!finish_integer(
                    now, eval,
                    __builtin_sub_overflow(now->a->integer, now->b->integer, &result->integer)))
                return fail(eval);
            break;
        case MULTIPLY:
            if (!finish_integer(
                    now, eval,
                    __builtin_mul_overflow(now->a->integer, now->b->integer, &result->integer)))
                return fail(eval);
            break;
        case OPERATE:
            if (!operate(now, eval)) return fail(eval);
            break;
        case NOT:
            result->is_null = now->a->is_null;
            result->integer = !now->a->integer;
            break;
        case IS_NULL: result->integer = now->a->is_null; break;
        case FIRST_TERM:
            if (take_term(now, false)) now = now->after - 1;
            break;
        case NEXT_TERM:
            if (take_term(now, now->junction->is_null)) now = now->after - 1;
            break;
        default: __builtin_unreachable();
        }
    }
}
