/* A projection makes a packed row from a list of expressions, as SELECT does. A field that is a
 * bare column is copied from row to row, and each of the others is computed by a flat program. */
#ifndef WEIR_SQL_EVAL_PROJECTION_H
#define WEIR_SQL_EVAL_PROJECTION_H
#include "sql/eval/flat.h"

typedef struct weir_projection weir_projection;

/* For rows of `type` whose fields are `exprs`. Otherwise it is as weir_flat_new. */
weir_projection *weir_projection_new(weir_pool *pool, const weir_type *type,
                                     const weir_expr *const *exprs, weir_eval *eval);
/* Appends the row. No input may lie in `out`. */
weir_status weir_projection_write(weir_projection *projection, weir_buf *out);
#endif
