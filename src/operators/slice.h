/* One record can cause millions of outputs, as when it closes every window of a day. They would fit
 * neither in memory nor in one transaction. So such work is done in slices, and the task may commit
 * and evict state between two of them. These rules continue those of operator.h:
 *   S4. Work that has no bound calls weir_step_may_continue before each output. If that says no,
 *       the step stops, and its `advance` later takes the work up from what is in state. The task
 *       reads no input until then.
 *   S5. A step may owe outputs, because its slice has ended or a limit keeps its clock back, and
 *       still forward a newer record. Clocks downstream must then wait until it has caught up.
 *       Otherwise the newer record would move them on, and the owed outputs would be late. */
#ifndef WEIR_OPERATORS_SLICE_H
#define WEIR_OPERATORS_SLICE_H
#include "operators/operator.h"

enum { WEIR_SLICE = 4096 }; /* outputs in one slice */

/* Keeps clocks downstream at or before `reached_ms` until the step's next `advance` is done (S5).
 */
static inline void weir_step_fall_behind(weir_step *step, int64_t reached_ms) {
    step->pending.behind_ms = weir_min(step->pending.behind_ms, reached_ms);
    step->pending.still_behind_ms = weir_min(step->pending.still_behind_ms, reached_ms);
    step->context->wants_advance = true;
}

/* Whether the slice has room for one more output, which is then counted against it (S4). */
static inline bool weir_step_may_continue(weir_step *step) {
    weir_task_context *context = step->context;
    /* A slice always makes some progress, however short of memory it is. */
    if (context->slice.allowance == WEIR_SLICE ||
        (context->slice.allowance > 0 && !weir_kv_pool_is_pressed(context->pool))) {
        context->slice.allowance--;
        return true;
    }
    context->slice.unfinished = true;
    weir_step_fall_behind(step, WEIR_NO_TIME);
    return false;
}
#endif
