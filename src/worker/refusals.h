/* Turns the broker's refusal of a record into a reject.
 *
 * A broker refuses a whole batch, which fails the transaction, and it need not say which
 * record was at fault. Running the input again might not give the same output. So after a
 * refusal a worker repeats its work once, and from then on buffers its output until each commit
 * (buffered_output.h). If the broker refuses that, the worker tries parts of it in transactions
 * that it aborts, rejects what is at fault, and sends the rest again.
 *
 * Most refusals come from a limit, such as on a record's age. The worker sorts the buffered
 * records by that measure and finds the limit by bisection, so thousands of refused records cost
 * a few trials.
 *   R1. A record is rejected only if the broker refused it alone, or lately refused a record
 *       that was no worse by the same measure.
 *   R2. A transaction that has carried a trial is never committed. */
#ifndef WEIR_WORKER_REFUSALS_H
#define WEIR_WORKER_REFUSALS_H
#include "worker/buffered_output.h"

bool weir_refusals_init(weir_worker *worker, weir_arena *arena);

/* Points to whether the worker is buffering its output. It stays at this address. */
const bool *weir_refusals_buffering(const weir_worker *worker);
weir_buffered_output *weir_refusals_buffer(const weir_worker *worker);

/* Notes when a commit begins, which is when the ages of its records are measured. */
void weir_refusals_begin_commit(weir_worker *worker);
/* Drops the buffered output, because its transaction is lost. */
void weir_refusals_drop(weir_worker *worker);

/* Puts off the end of buffering, if the worker is buffering. */
void weir_refusals_prolong(weir_worker *worker);

/* Acts on WEIR_OUTCOME_REFUSED outside a delivery. Returns how to treat the call instead. */
weir_outcome weir_refusals_take(weir_worker *worker, weir_error **error);
/* One call on the client towards delivering the buffered output. `*is_over` once the open
 * transaction has all of it, and every result has its fate. A failure is for weir_worker_fail. */
weir_status weir_refusals_deliver(weir_worker *worker, bool *is_over, weir_error **error);

/* For a refusal that no reject can answer. */
weir_status weir_refusal_fail(const weir_refusal *refusal, weir_error **error);
#endif
