/* Guards against timestamps from the future. One such timestamp would take a clock so far ahead
 * that every later record is late, or make a row that no later update can replace. Sources reject
 * them. But a callback can still set one, and state can hold one that was written when the limit
 * was higher or, in release 0.1, absent. */
#ifndef WEIR_OPERATORS_FUTURE_H
#define WEIR_OPERATORS_FUTURE_H
#include "operators/operator.h"

/* The latest timestamp that a record can have now. */
static inline int64_t weir_context_max_timestamp(const weir_task_context *context) {
    return weir_time_add(context->wall_ms, context->max_future_ms);
}

/* Whether a stored row's timestamp is too far ahead of the wall clock to be believed. In a pipeline
 * that has lifted the limit, and so is meant to work in the future, no timestamp is. */
static inline bool weir_context_is_ahead(const weir_task_context *context, int64_t row_ms) {
    enum { CLOCK_SKEW_MS = 10000 };
    return row_ms - CLOCK_SKEW_MS > context->wall_ms && context->max_future_ms != WEIR_END_OF_TIME;
}

/* The timestamp of a result that combines a record with a stored row. It is the later of the two,
 * unless the row is ahead of the wall clock. Every later result of the key would inherit that time,
 * and a topic that refuses it would refuse them all. */
static inline int64_t weir_step_combine_times(const weir_step *step, int64_t record_ms,
                                              int64_t row_ms) {
    return row_ms <= record_ms || weir_context_is_ahead(step->context, row_ms) ? record_ms : row_ms;
}

/* Whether a stored row is ahead and an update is not, so that the row's time is not to be trusted.
 */
static inline bool weir_step_distrusts(const weir_step *step, int64_t row_ms, int64_t update_ms) {
    return weir_context_is_ahead(step->context, row_ms) &&
           !weir_context_is_ahead(step->context, update_ms);
}

enum { WEIR_FUTURE_DETAIL_SIZE = 200 };
/* Writes the detail for a record that is rejected for its timestamp. */
void weir_step_explain_future(const weir_step *step, int64_t timestamp_ms,
                              char detail[WEIR_FUTURE_DETAIL_SIZE]);
/* Checks a timestamp that a callback gave to a result. If it is out of range, `note` gets the
 * reject and the status is WEIR_FAILED. */
weir_status weir_step_check_timestamp(const weir_step *step, int64_t timestamp_ms, weir_buf *note);

/* The latest time in a timed part that is not ahead of the wall clock, or WEIR_NO_TIME. */
weir_status weir_step_latest_past(weir_step *step, size_t part, int64_t *time_ms);
#endif
