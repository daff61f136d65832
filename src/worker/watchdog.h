/* Looks over a worker about ten times a second. It notices a client that has gone silent, passes on
 * to the slots what the admin thread has learnt of their inputs, and refreshes the figures that the
 * status shows. */
#ifndef WEIR_WORKER_WATCHDOG_H
#define WEIR_WORKER_WATCHDOG_H
#include "worker/worker.h"

bool weir_watchdog_init(weir_worker *worker, weir_arena *arena);

/* Does a review if one is due. Returns why the client should be replaced, or NULL. */
const char *weir_watchdog_review(weir_worker *worker);
#endif
