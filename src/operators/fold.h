/* Folds a record into an aggregate, by counting or by the user's callbacks. Every aggregation uses
 * these functions, whatever its windows. They edit a copy of the aggregate, so a callback that
 * fails has changed no state. */
#ifndef WEIR_OPERATORS_FOLD_H
#define WEIR_OPERATORS_FOLD_H
#include "operators/operator.h"
#include <weir/aggregate.h>

typedef enum weir_method { WEIR_AGGREGATE, WEIR_COUNT_RECORDS, WEIR_REDUCE } weir_method;

typedef struct weir_folds {
    weir_method method;
    weir_fold_fn initial, add, subtract, merge, set_aside, gather;
} weir_folds;

/* Makes `out` a copy of `previous`, or a new aggregate if that is null. */
weir_status weir_fold_begin(weir_step *step, const weir_folds *folds, const weir_record *record,
                            weir_bytes previous, weir_buf *out);

weir_status weir_fold_add(weir_step *step, const weir_folds *folds, const weir_record *record,
                          weir_buf *aggregate);
weir_status weir_fold_subtract(weir_step *step, const weir_folds *folds, const weir_record *record,
                               weir_buf *aggregate);
/* `session->value` is another session's aggregate. */
weir_status weir_fold_merge(weir_step *step, const weir_folds *folds, const weir_record *session,
                            weir_buf *aggregate);
#endif
