/* A worker is what Kafka Streams calls a stream thread: one member of the consumer group, one
 * transactional producer, and the slots that the group has assigned to it. It is a state machine
 * that is told the time and never waits for long, so that a simulation can step it as well as a
 * thread can.
 *
 * worker.c chooses what to do next by the phase. Each concern has its own file, whose state no
 * other file can see. From the top down: poll_loop.c    starts slots, fetches, runs them, and
 * decides when to commit rebalance.c    acts on the group's events commit.c       takes a
 * transaction through its commit, and fences it recovery.c     aborts, and replaces a broken
 * producer or client assignment.c   which slots are this worker's, and under which member id
 *   runner.c       one slot's way from restore to running
 *   transaction.c  the open transaction
 *
 *   W1. Only a rebalance event, or the loss of the client, changes which slots are assigned.
 *   W2. An assigned slot is started whenever the worker is WORKING and not suspended. So stopping a
 *       slot is all that it takes to restart it.
 *   W3. While a transaction is being ended, no event is polled and no slot runs. */
#ifndef WEIR_WORKER_WORKER_H
#define WEIR_WORKER_WORKER_H
#include "base/error.h"
#include "task/slot.h"
#include "worker/shared.h"

/* A client that gets no answer for this long is replaced. */
enum { WEIR_STALL_MS = 30000 };

enum { WEIR_STEP_DONE = -1 };

typedef enum weir_worker_phase {
    WEIR_WORKER_CONNECTING,
    WEIR_WORKER_INITIALISING, /* its producer */
    WEIR_WORKER_WORKING,
    /* The phases of a commit, in order. The first is only for output that must be delivered before
     * the counters are logged, because it was buffered or because there is no transaction. */
    WEIR_WORKER_DELIVERING,
    WEIR_WORKER_FLUSHING,
    WEIR_WORKER_FENCING,
    WEIR_WORKER_SENDING_OFFSETS,
    WEIR_WORKER_COMMITTING,
    WEIR_WORKER_COMMITTED,
    /* The phases of an abort, in order. */
    WEIR_WORKER_DRAINING,
    WEIR_WORKER_ABORTING,
    WEIR_WORKER_LEAVING,
    WEIR_WORKER_DONE
} weir_worker_phase;

typedef struct weir_worker {
    weir_shared *shared;
    size_t index;
    char id[WEIR_ID_SIZE];
    weir_kv_pool *pool;
    weir_client_setup client_setup;
    weir_client *client; /* NULL while it is CONNECTING */
    /* By slot number, and then for the global tables. Each is NULL until first assigned. Shared. */
    struct weir_runner **runners;
    weir_neighbours neighbours;

    weir_now now; /* at the start of the current step */
    weir_worker_phase phase;
    int64_t phase_ms; /* when the phase began */

    /* For other threads. */
    atomic_int app_phase;   /* what the status shows: one of WEIR_APP_ */
    atomic_bool is_settled; /* it has committed all its input, and waits for no other worker */

    /* Each of these is private to the file of its name. */
    struct weir_assignment *assignment;
    struct weir_commit *commit;
    struct weir_end_check *end_check;
    struct weir_exchange *exchange;
    struct weir_output_state *output;
    struct weir_poll_loop *poll_loop;
    struct weir_rebalancing *rebalance;
    struct weir_recovery *recovery;
    struct weir_refusals *refusals;
    struct weir_shutdown *shutdown; /* worker.c */
    struct weir_slot_calls *slot_calls;
    struct weir_transaction *transaction;
    struct weir_watchdog *watchdog;
} weir_worker;

/* `worker` is zeroed, and must be released even after a failure. `arena` outlives it. */
weir_status weir_worker_init(weir_worker *worker, weir_shared *shared, size_t index,
                             weir_arena *arena, weir_error **error);
void weir_worker_release(weir_worker *worker);

/* Does a bounded piece of work. Returns how many milliseconds the worker can sleep unless it is
 * woken, or WEIR_STEP_DONE once it has stopped for good. */
int64_t weir_worker_step(weir_worker *worker, weir_now now);

static inline void weir_worker_enter(weir_worker *worker, weir_worker_phase phase) {
    worker->phase = phase;
    worker->phase_ms = worker->now.steady_ms;
}

/* NULL if there are no global tables, or the worker has not begun to read them. */
static inline struct weir_runner *weir_worker_globals(const weir_worker *worker) {
    return worker->runners[worker->shared->slot_count];
}

/* Gives `status` the pool's error, if it is a failure that came from there. */
static inline weir_status weir_worker_pool_status(const weir_worker *worker, weir_status status,
                                                  weir_error **error) {
    if (status != WEIR_OK) weir_error_copy(error, weir_kv_pool_error(worker->pool));
    return status;
}
#endif
