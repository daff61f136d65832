/* A flat program is an expression laid out as a list of instructions, which one loop runs. Each
 * instruction is chosen for the types of its operands, and a column is read straight from its place
 * in the packed row, so little is left to decide for each record. It covers columns, comparisons,
 * arithmetic and logic, and calls the evaluator (expr.h) for any other part of the expression.
 * A program holds its own intermediate values, so it belongs to one weir_eval and one thread.
 *   L1. It evaluates the same operands as the evaluator does, in the same order. So it gives the
 *       same value, and notes the same failure. */
#ifndef WEIR_SQL_EVAL_FLAT_H
#define WEIR_SQL_EVAL_FLAT_H
#include "sql/eval/expr.h"

typedef struct weir_flat weir_flat;

/* It lies in `pool`; NULL when out of memory. An input of `eval` that has a `type` now must be a
 * packed row of that type, or a null row, whenever the program runs. */
weir_flat *weir_flat_new(weir_pool *pool, const weir_expr *expr, weir_eval *eval);

/* As weir_expr_value. The result is lent until the next run. */
const weir_value *weir_flat_run(weir_flat *flat);

/* True if a BOOLEAN expression is true. */
static inline bool weir_flat_holds(weir_flat *flat) {
    const weir_value *value = weir_flat_run(flat);
    return !value->is_null && value->integer;
}

/* Where a column lies in the rows of one input. */
typedef struct weir_flat_column {
    const weir_bytes *row;
    uint32_t fixed_size;
    uint32_t place, previous; /* as in weir_field */
    uint32_t null_at;
    uint8_t null_bit;
    int32_t kind; /* as it is stored */
} weir_flat_column;

/* False unless the expression is a bare column of a packed row. */
bool weir_flat_column_find(const weir_expr *expr, const weir_eval *eval, weir_flat_column *out);

static inline bool weir_flat_column_is_null(const weir_flat_column *column) {
    const weir_bytes *row = column->row;
    return row->size < column->fixed_size || row->data[column->null_at] & column->null_bit;
}

/* Of a column of variable size that is not null. False if the row is damaged (R2 in row.h). */
static inline bool weir_flat_column_bytes(const weir_flat_column *column, weir_bytes *out) {
    const uint8_t *row = column->row->data;
    size_t start = column->previous ? weir_load_u32(row + column->previous) : column->fixed_size;
    size_t end = weir_load_u32(row + column->place);
    if (WEIR_RARE(start > end || end > column->row->size)) return false;
    *out = weir_bytes_of(row + start, end - start);
    return true;
}
#endif
