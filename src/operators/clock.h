/* Event time as a step sees it; docs/time.md explains the ideas.
 *
 * A step that depends on time keeps a clock, which is its own stream time: the largest timestamp
 * that it has seen. Unlike in Kafka Streams, a clock never passes a record that may still come. If
 * one sender of a hop has reached 12:00 and another 09:00, clocks behind the hop stay at 09:00.
 * Such limits are in `step->links`.
 *
 * A result normally has the position of the record that caused it, which the task has put in the
 * context. A step that holds results changes that while it sends one, and then puts it back:
 *
 *   int64_t cause_ms = weir_step_begin_due(step, due_ms);
 *   WEIR_TRY(weir_step_forward(step, &result));
 *   step->context->position_ms = cause_ms; */
#ifndef WEIR_OPERATORS_CLOCK_H
#define WEIR_OPERATORS_CLOCK_H
#include "operators/slice.h"

/* It belongs in the operator's saved struct. */
typedef struct weir_clock {
    int64_t seen_ms; /* the largest timestamp it was shown */
    int64_t now_ms;  /* the same, but never past a limit, and never going back */
} weir_clock;

/* Shows the clock a timestamp, or WEIR_NO_TIME in `advance`, and returns its time. At the end of
 * input that is WEIR_END_OF_TIME, which must close everything. */
static inline int64_t weir_clock_tick(weir_step *step, weir_clock *clock, int64_t timestamp_ms) {
    clock->seen_ms = weir_max(clock->seen_ms, timestamp_ms);
    int64_t wanted = weir_max(clock->seen_ms, step->floor_ms);
    int64_t allowed = wanted;
    for (size_t i = 0; i < step->links.limit_count; i++)
        allowed = weir_min(allowed, *step->links.limits[i]);
    clock->now_ms = weir_max(clock->now_ms, allowed);
    if (clock->now_ms < wanted) weir_step_fall_behind(step, clock->now_ms);
    return clock->now_ms;
}

/* The position of a result that the step held until its clock reached `due_ms`. Steps upstream may
 * have held the step's input too, so their delay is added: only by then has every record come that
 * the result depends on. */
static inline int64_t weir_step_position_at(const weir_step *step, int64_t due_ms) {
    return weir_min(weir_time_add(due_ms, step->node->order.delay_ms), WEIR_END_OF_TIME - 1);
}

/* The position of the first result that the step holds; WEIR_END_OF_TIME if it holds none. */
static inline int64_t weir_step_due_position(const weir_step *step) {
    return step->pending.due_ms == WEIR_END_OF_TIME
               ? step->pending.due_ms
               : weir_step_position_at(step, step->pending.due_ms);
}

/* From now on, what the step forwards has the position of a result that fell due at `due_ms`.
 * Returns the position to put back afterwards. */
static inline int64_t weir_step_begin_due(weir_step *step, int64_t due_ms) {
    int64_t cause_ms = step->context->position_ms;
    step->context->position_ms = weir_step_position_at(step, due_ms);
    return cause_ms;
}

/* A step that sends some results at once and holds others calls this for each record. A reorder
 * buffer downstream sorts all its results by position. If records came at 5 and then at 3, that
 * would swap their results, so this gives the second the position 5 as well. Returns the position
 * to put back afterwards. */
static inline int64_t weir_step_keep_order(weir_step *step, const weir_clock *clock) {
    weir_task_context *context = step->context;
    int64_t cause_ms = context->position_ms;
    if (step->node->order.is_unsorted)
        context->position_ms = weir_max(cause_ms, weir_min(clock->seen_ms, context->reached_ms));
    return cause_ms;
}
#endif
