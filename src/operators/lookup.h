/* How a step reads a table that is one of its inputs. */
#ifndef WEIR_OPERATORS_LOOKUP_H
#define WEIR_OPERATORS_LOOKUP_H
#include "operators/reorder.h"

/* Finds the row at the key and window of `at`, in the table that is the step's parent number
 * `input`. An `as_of_ms` of WEIR_END_OF_TIME asks for the newest. The builder's call must have
 * passed that table to weir_graph_need_lookup. */
static inline weir_status weir_step_lookup(weir_step *step, size_t input, const weir_record *at,
                                           int64_t as_of_ms, weir_row *row) {
    assert(!WEIR_SLOW_CHECKS || step->node->parents[input]->table.is_looked_up);
    if (WEIR_RARE(step->reorder))
        return weir_reorder_lookup(step->reorder, input, at, as_of_ms, row);
    weir_step *table = weir_step_parent(step, input);
    return table->node->op->lookup(table, at, as_of_ms, row);
}
#endif
