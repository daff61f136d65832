/* An end check asks the broker where some partitions end now. The admin thread makes the request,
 * so that the worker never waits. The answers serve two purposes. They let a source that has
 * nothing to read move its frontier (task/confirmation.h), and they tell a slot that has just
 * started which offsets its frontier reports must name (F1 in exchange.h). */
#ifndef WEIR_WORKER_END_CHECK_H
#define WEIR_WORKER_END_CHECK_H
#include "worker/runner.h"

bool weir_end_check_init(weir_worker *worker, weir_arena *arena);

/* Asks, if some slot needs it and no check is under way. */
void weir_end_check_ask(weir_worker *worker);
/* From the admin thread: answers the worker's check, if it has asked one. */
weir_status weir_end_check_answer(weir_worker *worker, weir_error **error);
/* Hands the slots an answer that has come. */
weir_status weir_end_check_take(weir_worker *worker, weir_error **error);

/* The watchdog calls this at each review, for each input of a running slot. */
void weir_end_check_review(weir_runner *runner, size_t index);
#endif
