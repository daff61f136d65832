/* A worker's question to the broker: where do these partitions end now? The helper asks it, so that
 * the worker never waits. The answers confirm the frontiers of sources that have nothing to read
 * (confirmation.h), and tell slots that have just started which offsets their reports must name. */
#ifndef WEIR_RUNTIME_END_CHECK_H
#define WEIR_RUNTIME_END_CHECK_H
#include "runtime/lease.h"

typedef enum weir_check_stage {
    WEIR_CHECK_FREE,
    WEIR_CHECK_ASKED, /* the offsets belong to the helper */
    WEIR_CHECK_ANSWERED
} weir_check_stage;

typedef struct weir_end_check {
    atomic_int stage;
    weir_partition_offset *offsets;
    const weir_topic **topics; /* of the offsets */
    size_t count;
    weir_requests requests; /* as they were known when it was asked */
    int64_t next_look_ms;   /* at the end of the frontiers topic */
} weir_end_check;

/* False if out of memory. */
bool weir_end_check_init(weir_worker *worker, weir_arena *arena);
/* Asks, if some slot needs it and no question is open. */
void weir_end_check_ask(weir_worker *worker);
/* Hands the slots an answer that has come. */
weir_status weir_end_check_take(weir_worker *worker, weir_error **error);
/* Called about ten times a second for each input of a running lease. */
void weir_end_check_review(weir_lease *lease, size_t input);

/* For the helper: answers every open question. */
weir_status weir_end_checks_answer(weir_instance *instance, weir_error **error);
#endif
