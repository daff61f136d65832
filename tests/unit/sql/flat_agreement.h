/* Checks flat programs and projections against the evaluator, for the unit tests and the fuzzer
 * alike. */
#ifndef WEIR_TESTS_SQL_FLAT_AGREEMENT_H
#define WEIR_TESTS_SQL_FLAT_AGREEMENT_H
#include "unit/sql/calculator.h"

#include "sql/eval/projection.h"

enum { MOST_COMPARED = 16 };

/* A row of expressions, to be made both ways from the calculator's inputs. */
typedef struct flat_comparison {
    const weir_expr *exprs[MOST_COMPARED];
    size_t count;
    const weir_type *type;
    weir_projection *projection;
} flat_comparison;

static inline void flat_comparison_compile(calculator *calc, flat_comparison *both) {
    weir_field fields[MOST_COMPARED];
    for (size_t i = 0; i < both->count; i++)
        fields[i] = COLUMN("X", weir_expr_type(both->exprs[i]));
    both->type = weir_type_struct(&calc->pool, fields, both->count);
    both->projection = weir_projection_new(&calc->pool, both->type, both->exprs, &calc->eval);
}

/* Whether both give the same row, and the same failure if any. The projection runs twice, since it
 * goes another way once its buffer has room. */
static inline bool flat_comparison_holds(calculator *calc, const flat_comparison *both) {
    weir_eval *eval = &calc->eval;
    weir_buf *expected = weir_buf_new();
    weir_buf *actual = weir_buf_new();
    weir_value values[MOST_COMPARED];
    char cause[sizeof eval->cause];
    weir_eval_begin(eval);
    for (size_t i = 0; i < both->count; i++) values[i] = weir_expr_value(both->exprs[i], eval);
    weir_status status = weir_row_write(both->type, values, expected);
    weir_status failure = eval->failure;
    memcpy(cause, eval->cause, sizeof cause);
    bool same = true;
    for (int run = 0; run < 2; run++) {
        weir_buf_clear(actual);
        uint8_t *stale = run ? weir_buf_extend(actual, weir_buf_size(expected) + 64) : NULL;
        if (stale) memset(stale, 0xa5, weir_buf_size(actual));
        weir_buf_clear(actual);
        weir_eval_begin(eval);
        same &= weir_projection_write(both->projection, actual) == status &&
                weir_bytes_equal(content_of(actual), content_of(expected)) &&
                eval->failure == failure && (failure == WEIR_OK || strcmp(eval->cause, cause) == 0);
    }
    weir_buf_free(expected);
    weir_buf_free(actual);
    return same;
}
#endif
