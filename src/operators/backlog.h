/* One record can cause more results at a step than fit in memory or in one transaction: a join's
 * partners, overlapping windows, or a flat map's results. Such an operator has a `fan_out`, which
 * may stop part of the way and note in a weir_bookmark where to go on. The record then goes into
 * the step's backlog, and so does every record that reaches the step before it has caught up.
 *   B1. The backlog's records lie in the task's progress state, and the bookmark among the
 *       step's saved numbers. So both are committed together with the results so far.
 *   B2. The task reads no input and moves no clock until every backlog is empty. It serves later
 *       steps first, so a backlog holds only what one slice of the steps before it sent.
 *   B3. A record in a backlog counts as waiting, unless its bookmark says that it has its fate. */
#ifndef WEIR_OPERATORS_BACKLOG_H
#define WEIR_OPERATORS_BACKLOG_H
#include "operators/slice.h"

enum { WEIR_PAUSED = WEIR_SKIP }; /* from a `fan_out`: call it again with the same bookmark */

/* The `process` of every operator that has a `fan_out`. */
weir_status weir_backlog_process(weir_step *step, weir_record *record);
/* Works off the backlog for one slice. */
weir_status weir_backlog_resume(weir_step *step);
/* How many of its records are waiting (B3). */
int64_t weir_backlog_waiting(const weir_step *step);

/* Whether a `fan_out` that has made `made` results in this call may make one more, of about `bytes`
 * bytes. A record with only a few results is not paused even if the slice is used up, so that later
 * steps see its results in the usual order. The exception is when such records have overdrawn the
 * slice many times, as in a chain of joins. */
static inline bool weir_step_may_fan_out(weir_step *step, size_t made, size_t bytes) {
    enum { SHORT_RUN = 64, MOST_DEBT = 16 * WEIR_SLICE, BYTES_PER_RESULT = 4096 };
    if (made == 0) return true;
    weir_task_context *context = step->context;
    if (made < SHORT_RUN ? context->slice.allowance < -MOST_DEBT
                         : context->slice.allowance <= 0 || weir_kv_pool_is_pressed(context->pool))
        return false;
    int32_t cost = 1 + (int32_t)(bytes / BYTES_PER_RESULT);
    context->slice.allowance -= cost;
    context->slice.extra_work += (size_t)cost;
    return true;
}
#endif
