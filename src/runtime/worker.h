/* A worker: one member of the group, one producer, and the slots that the group granted it.
 *   W1. Only a rebalance event changes which slots are granted.
 *   W2. A granted slot is started whenever the worker is WORKING and not suspended, so to restart a
 *       slot is just to stop it.
 *   W3. While a transaction is being ended, no event is polled and no slot runs. */
#ifndef WEIR_RUNTIME_WORKER_H
#define WEIR_RUNTIME_WORKER_H
#include "runtime/end_check.h"
#include "runtime/exchange.h"
#include "runtime/refusals.h"

/* A client that gets no answer for this long is replaced. */
enum { WEIR_STALL_MS = 30000 };

typedef enum weir_worker_phase {
    WEIR_WORKER_CONNECTING,
    WEIR_WORKER_INITIALISING, /* its producer */
    WEIR_WORKER_WORKING,
    /* The steps of a commit, in order. The first is for output that must be delivered before the
     * counters are logged: because it was held, or because there is no transaction. */
    WEIR_WORKER_DELIVERING,
    WEIR_WORKER_FLUSHING,
    WEIR_WORKER_FENCING,
    WEIR_WORKER_SENDING_OFFSETS,
    WEIR_WORKER_COMMITTING,
    WEIR_WORKER_COMMITTED,
    WEIR_WORKER_DRAINING, /* the steps of an abort, in order */
    WEIR_WORKER_ABORTING,
    WEIR_WORKER_LEAVING,
    WEIR_WORKER_DONE
} weir_worker_phase;

struct weir_worker {
    weir_instance *instance;
    size_t index;
    char id[WEIR_ID_SIZE];
    weir_now now;
    weir_worker_phase phase;
    int64_t phase_ms; /* when the phase began */
    weir_client_setup client_setup;
    weir_client *client;
    weir_kv_pool *pool;

    /* By slot number, then the global tables'. Shared; NULL until first granted. */
    weir_lease **leases;
    weir_lease **running; /* scratch, for one turn */
    weir_neighbours neighbours;
    bool globals_loaded;
    weir_exchange exchange;
    weir_end_check end_check;

    /* Membership. */
    bool *granted;
    char member_id[WEIR_ID_SIZE]; /* as it was at the last assignment */
    weir_rebalance event;         /* not yet answered */
    bool event_prepared;          /* the commit or abort that it calls for has been made */
    bool joined;
    bool suspended;       /* until the next assignment */
    int64_t suspended_ms; /* since when */
    int64_t identified_ms;
    int64_t rejoin_ms; /* if it has left in order to join again: at the latest then; else 0 */

    /* The transaction. */
    bool in_transaction;
    bool rewinds;        /* after the abort under way; otherwise its slots are stopped */
    weir_outcome mishap; /* what made an outlet fail */
    weir_partition_offset *offsets;
    size_t offset_count;
    weir_intake intake; /* of the commit under way */
    int64_t opened_ms;
    size_t open_worked;  /* records since the last commit */
    size_t lost_worked;  /* those of an abort that `commit_limit` has yet to allow for */
    size_t commit_limit; /* records in one transaction; SIZE_MAX until one has been too slow */
    bool has_lost;
    int slow_losses; /* since records were last committed */
    int64_t commit_began_ms;
    int64_t commit_ended_ms;
    int64_t commit_took_ms;
    bool is_troubled; /* it has not got back to work since it lost the broker or the group */

    /* The fetcher that last made it replace its client, where that was, and after how long. */
    const weir_tap *stalled_tap;
    int64_t stalled_position;
    int64_t stalled_ms;

    weir_refusals refusals;
    char missing_topic[WEIR_ID_SIZE]; /* the last computed topic that did not exist */
    int64_t missing_until_ms;

    size_t turn_limit; /* records in one turn, kept to what takes a few milliseconds */
    size_t turn_worked;
    int64_t turn_ms;
    int64_t reviewed_ms;
    int64_t stopping_ms; /* when it saw that it should stop; or -1 */
    bool made_last_commit;

    /* For other threads. */
    atomic_int app_phase; /* WEIR_APP_ */
    atomic_bool is_settled;
    atomic_bool should_rejoin; /* to force a rebalance */
    atomic_size_t visitor_count;
    struct weir_visit *visits; /* under the instance's lock */
};

weir_status weir_worker_init(weir_worker *worker, weir_instance *instance, size_t index,
                             weir_error **error);
void weir_worker_release(weir_worker *worker);
int64_t weir_worker_step(weir_worker *worker, weir_now now);

void weir_worker_enter(weir_worker *worker, weir_worker_phase phase);
/* Stops every slot but the global one. They stay granted. */
void weir_worker_stop_slots(weir_worker *worker);
/* Closes the client, forgets the grants, and starts again with a new one. */
void weir_worker_replace_client(weir_worker *worker, const char *why);
/* Deals with a failed call on a slot, which is routine if its outlet caused it. Takes `error`,
 * and returns how long the worker can sleep. */
int64_t weir_worker_fail(weir_worker *worker, weir_status status, weir_error *error);

/* turn.c: fetches, runs and decides whether to commit. Returns how long the worker can sleep. */
int64_t weir_worker_turn(weir_worker *worker);

/* member.c */
/* Polls for an event and takes one step with it. False if there was none. */
bool weir_worker_serve_group(weir_worker *worker);
/* Whether it is still the member that was granted its slots. If not, it is suspended. */
bool weir_worker_is_member(weir_worker *worker);
void weir_worker_suspend(weir_worker *worker);
bool weir_worker_has_grants(const weir_worker *worker);
void weir_worker_forget_grants(weir_worker *worker);

/* commit.c */
/* Opens the transaction, if it is not open. */
weir_outcome weir_worker_begin(weir_worker *worker, weir_error **error);
/* How many more records the transaction should take. */
size_t weir_worker_allowance(weir_worker *worker);
/* Whether losing this transaction slowly would make the next ones smaller. */
bool weir_worker_can_shrink(const weir_worker *worker);
bool weir_worker_needs_commit(const weir_worker *worker);
/* Notes that the transaction, if there is one, is over and may not have committed. */
void weir_worker_lose_transaction(weir_worker *worker);
void weir_worker_start_commit(weir_worker *worker);
void weir_worker_start_abort(weir_worker *worker, bool rewinds);
/* Tells the states that took part in the commit that it is durable, so they may go to disk. */
void weir_worker_release_states(weir_worker *worker);
/* One step of a commit or an abort. */
int64_t weir_worker_end_transaction(weir_worker *worker);
/* Acts on how a producer's call ended, unless it is DONE. Takes `error`. */
int64_t weir_worker_recover(weir_worker *worker, weir_outcome outcome, weir_error *error);

/* visit.c: answers the visitors whose slots have no uncommitted change. */
void weir_worker_receive(weir_worker *worker);
#endif
