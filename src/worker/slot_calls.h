/* Only a slot's own worker may touch its state. So another thread, such as one that answers an HTTP
 * query, queues a call here, and the worker makes it at a moment when all its state is committed.
 */
#ifndef WEIR_WORKER_SLOT_CALLS_H
#define WEIR_WORKER_SLOT_CALLS_H
#include "worker/worker.h"

typedef weir_status (*weir_slot_fn)(void *user, weir_slot *slot, weir_error **error);

bool weir_slot_calls_init(weir_worker *worker, weir_arena *arena);

/* From any thread: has the worker call `function` on each of its slots, the global one included,
 * and waits for that. WEIR_UNAVAILABLE if one is restoring, or if `timeout_ms` passes first. */
weir_status weir_slot_calls_make(weir_worker *worker, weir_slot_fn function, void *user,
                                 int64_t timeout_ms, weir_error **error);

/* From the worker's thread. */
bool weir_slot_calls_are_waiting(const weir_worker *worker);
/* Makes the waiting calls, unless some slot has uncommitted changes. */
void weir_slot_calls_serve(weir_worker *worker);
#endif
