/* The worker's open transaction, and how large the next one may grow.
 *
 * A transaction is opened by the first message that is sent. Behind a quota or a slow network, one
 * that timed out would do so again for ever if it were repeated as it was. So after a slow loss the
 * next ones take fewer records, and they grow back as they succeed. */
#ifndef WEIR_WORKER_TRANSACTION_H
#define WEIR_WORKER_TRANSACTION_H
#include "worker/worker.h"

bool weir_transaction_init(weir_worker *worker, weir_arena *arena);

bool weir_transaction_is_open(const weir_worker *worker);
/* When the last one was committed or aborted. */
int64_t weir_transaction_ended_ms(const weir_worker *worker);

/* Opens the transaction if need be, and sends the messages, of which there may be none. */
weir_outcome weir_transaction_produce(weir_worker *worker, const weir_message *messages,
                                      size_t count, weir_error **error);

/* Slots and stores know only statuses. So when the producer fails under one of their calls, its
 * outcome is kept here, and the call unwinds with the WEIR_BROKER that this returns. */
weir_status weir_transaction_keep_outcome(weir_worker *worker, weir_outcome outcome);
/* weir_transaction_produce for such a call. It sends nothing while an outcome is kept. */
weir_status weir_transaction_send(weir_worker *worker, const weir_message *messages, size_t count,
                                  weir_error **error);
/* Gives the kept outcome and forgets it. It is WEIR_OUTCOME_DONE if the producer did not fail. */
weir_outcome weir_transaction_take_outcome(weir_worker *worker);

void weir_transaction_add_records(weir_worker *worker, size_t count);
/* How many more records it should take. Call it before each run of the slots. */
size_t weir_transaction_allowance(weir_worker *worker);
bool weir_transaction_is_full(const weir_worker *worker);
/* Whether the next ones would be smaller if this one were lost slowly. */
bool weir_transaction_can_shrink(const weir_worker *worker);

void weir_transaction_note_committed(weir_worker *worker);
/* It was aborted, or its producer is gone and nobody knows whether it committed. */
void weir_transaction_note_lost(weir_worker *worker);
#endif
