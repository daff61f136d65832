/* What a worker does when something fails. From the mildest to the strongest, it repeats a call,
 * aborts the transaction, replaces its producer, replaces its whole client, or stops the instance.
 * All but the first drop the work since the last commit, which the slots then do again. */
#ifndef WEIR_WORKER_RECOVERY_H
#define WEIR_WORKER_RECOVERY_H
#include "worker/worker.h"

bool weir_recovery_init(weir_worker *worker, weir_arena *arena);

/* Acts on an outcome of the producer other than WEIR_OUTCOME_DONE. Takes `error`, and returns how
 * long the worker can sleep. */
int64_t weir_worker_recover(weir_worker *worker, weir_outcome outcome, weir_error *error);
/* The same for a failed call on a slot or a store. If the producer failed under that call, the
 * worker recovers. Any other failure stops the instance. */
int64_t weir_worker_fail(weir_worker *worker, weir_status status, weir_error *error);

typedef enum weir_after_abort {
    WEIR_ABORT_THEN_STOP,  /* the slots start again from the offsets that the broker gives */
    WEIR_ABORT_THEN_REWIND /* they start again from what this worker last committed */
} weir_after_abort;

void weir_abort_start(weir_worker *worker, weir_after_abort after);
/* Makes the next call of the abort. Returns how long the worker can sleep. */
int64_t weir_abort_step(weir_worker *worker);

/* Stops all slots, and closes the client without a word to the broker. */
void weir_worker_disconnect(weir_worker *worker);
/* Does that, gives up the assignment, and goes on to make a new client. */
void weir_worker_replace_client(weir_worker *worker, const char *why);

/* A worker is recovering from when it loses the broker or the group until it is back at work. */
void weir_worker_set_recovering(weir_worker *worker, bool is_recovering);
bool weir_worker_is_recovering(const weir_worker *worker);
#endif
