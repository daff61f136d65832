#include "operators/fold.h"

#include "operators/sets.h"

enum { COUNT_SIZE = 8 };

static weir_status call(weir_step *step, weir_fold_fn fold, const weir_record *record,
                        weir_buf *aggregate) {
    weir_status status = weir_step_check(step, fold(step->user, record, aggregate), aggregate);
    if (WEIR_RARE(status != WEIR_OK) && aggregate->sets && aggregate->sets->failure != WEIR_OK)
        return aggregate->sets->failure;
    return status;
}

/* A count is never borrowed, since no callback sees it. */
static weir_status add_to_count(weir_buf *count, int64_t more) {
    if (count->size != COUNT_SIZE) return WEIR_CORRUPT;
    weir_put_i64(count->own, weir_get_i64(count->own) + more);
    return WEIR_OK;
}

weir_status weir_fold_begin(weir_step *step, const weir_folds *folds, const weir_record *record,
                            weir_bytes previous, weir_buf *out) {
    weir_buf_reset(out);
    if (previous.data) return weir_buf_add(out, previous);
    if (folds->method == WEIR_COUNT_RECORDS) return weir_buf_add_i64(out, 0);
    if (folds->method == WEIR_REDUCE) return weir_buf_set_null(out);
    return folds->initial ? call(step, folds->initial, record, out) : WEIR_OK;
}

weir_status weir_fold_add(weir_step *step, const weir_folds *folds, const weir_record *record,
                          weir_buf *aggregate) {
    if (folds->method == WEIR_COUNT_RECORDS) return add_to_count(aggregate, 1);
    if (folds->method == WEIR_REDUCE && aggregate->is_null)
        return weir_buf_assign(aggregate, record->value);
    return call(step, folds->add, record, aggregate);
}

weir_status weir_fold_subtract(weir_step *step, const weir_folds *folds, const weir_record *record,
                               weir_buf *aggregate) {
    if (folds->method == WEIR_COUNT_RECORDS) return add_to_count(aggregate, -1);
    return call(step, folds->subtract, record, aggregate);
}

weir_status weir_fold_merge(weir_step *step, const weir_folds *folds, const weir_record *session,
                            weir_buf *aggregate) {
    if (folds->method == WEIR_AGGREGATE) return call(step, folds->merge, session, aggregate);
    if (folds->method == WEIR_REDUCE) return weir_fold_add(step, folds, session, aggregate);
    if (session->value.size != COUNT_SIZE) return WEIR_CORRUPT;
    return add_to_count(aggregate, weir_get_i64(session->value.data));
}
