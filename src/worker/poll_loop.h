/* The loop of a worker that is WORKING. Each pass takes assigned slots towards running, fetches for
 * those that run, has them process a few milliseconds' worth of records, and starts a commit if one
 * is due. */
#ifndef WEIR_WORKER_POLL_LOOP_H
#define WEIR_WORKER_POLL_LOOP_H
#include "worker/worker.h"

bool weir_poll_loop_init(weir_worker *worker, weir_arena *arena);

/* Returns how long the worker can sleep. */
int64_t weir_poll_loop_pass(weir_worker *worker);
#endif
