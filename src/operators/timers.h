/* A processor's named timers, which are the punctuations of Kafka Streams. Unlike those, they are
 * kept in state and survive a restart. One part has their settings by name, and the other is a
 * queue by clock and due time.
 *   T1. The `init` callback runs at every start. If it declares a timer just as it did before,
 *       the timer is left alone, even if it has been cancelled or set otherwise since. So a
 *       restart changes no output.
 *   T2. A timer that `init` declared in an earlier run, but not in this one, never fires. */
#ifndef WEIR_OPERATORS_TIMERS_H
#define WEIR_OPERATORS_TIMERS_H
#include "operators/step.h"
#include <weir/processor.h>

enum { WEIR_TIMERS_BY_NAME, WEIR_TIMERS_QUEUE }; /* the parts; the queue is ordered */
enum { WEIR_CLOCK_COUNT = WEIR_CLOCK_WALL + 1 };

typedef struct weir_timers {
    weir_kv *by_name, *queue;
    int64_t run;                        /* counts the task's starts, from 1 */
    int64_t first_ms[WEIR_CLOCK_COUNT]; /* none is due before; WEIR_END_OF_TIME if there is none */
    weir_buf place, name;
} weir_timers;

weir_status weir_timers_open(weir_timers *timers, weir_step *step, int64_t run);
void weir_timers_close(weir_timers *timers);

/* `options` are valid. `declared` says that `init` is calling. */
weir_status weir_timers_set(weir_timers *timers, weir_bytes name, const weir_timer_options *options,
                            int64_t wall_ms, bool declared);
weir_status weir_timers_cancel(weir_timers *timers, weir_bytes name);

static inline bool weir_timers_may_be_due(const weir_timers *timers, int clock, int64_t now_ms) {
    return timers->first_ms[clock] <= now_ms && timers->first_ms[clock] != WEIR_END_OF_TIME;
}

/* If the clock's first timer is due, this schedules its next round and lends its name until the
 * next call. The name is null if that timer is not to fire (T2), though another may still be
 * due. */
weir_status weir_timers_take(weir_timers *timers, int clock, int64_t now_ms, weir_bytes *name);
#endif
