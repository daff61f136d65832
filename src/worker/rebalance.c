#include "worker/rebalance.h"

#include "worker/assignment.h"
#include "worker/commit.h"
#include "worker/recovery.h"
#include "worker/transaction.h"
#include <assert.h>

enum { REJOIN_PATIENCE_MS = 10000 };

typedef struct weir_rebalancing {
    bool is_subscribed;
    weir_rebalance event;  /* which the group is waiting for the worker to finish */
    bool has_tried_commit; /* for that event */
    int64_t rejoin_by_ms;  /* while it has left in order to join again; else 0 */
    atomic_bool is_requested;
} weir_rebalancing;

bool weir_rebalance_init(weir_worker *worker, weir_arena *arena) {
    worker->rebalance = weir_arena_alloc(arena, 1, sizeof(weir_rebalancing));
    return worker->rebalance != NULL;
}

void weir_rebalance_reset(weir_worker *worker) {
    worker->rebalance->is_subscribed = false;
    worker->rebalance->event = (weir_rebalance){0};
    worker->rebalance->rejoin_by_ms = 0;
}

void weir_rebalance_subscribe(weir_worker *worker) {
    weir_error *error = NULL;
    weir_assignment_suspend(worker);
    weir_status status = worker->client->ops->subscribe(worker->client, &error);
    worker->rebalance->is_subscribed = status == WEIR_OK;
    if (status != WEIR_OK) weir_worker_fail(worker, status, error);
}

bool weir_rebalance_is_subscribed(const weir_worker *worker) {
    return worker->client && worker->rebalance->is_subscribed;
}

/* ---- Events. Each of these returns false if a transaction has to end first, and is then called
 * again. ---- */

/* Under a new member id, the slots that the worker was running may have had other owners since. */
static bool on_assigned(weir_worker *worker) {
    weir_membership membership = {0};
    worker->client->ops->get_membership(worker->client, &membership);
    if (!weir_assignment_is_for(worker, &membership)) {
        if (weir_transaction_is_open(worker)) {
            weir_abort_start(worker, WEIR_ABORT_THEN_STOP);
            return false;
        }
        weir_assignment_stop_slots(worker);
    }
    weir_assignment_add(worker, &worker->rebalance->event, &membership);
    return true;
}

static bool on_revoked(weir_worker *worker) {
    weir_rebalancing *rebalance = worker->rebalance;
    if (!rebalance->has_tried_commit && weir_commit_is_needed(worker)) {
        rebalance->has_tried_commit = true;
        weir_commit_start(worker);
        return false;
    }
    weir_assignment_remove(worker, &rebalance->event);
    return true;
}

/* The abort must come before the event is finished, since the client then no longer says that its
 * assignment was lost, and a commit would not be fenced. */
static bool on_lost(weir_worker *worker) {
    if (weir_transaction_is_open(worker)) {
        weir_abort_start(worker, WEIR_ABORT_THEN_STOP);
        return false;
    }
    weir_assignment_clear(worker);
    weir_worker_set_recovering(worker, true);
    return true;
}

static void log_event(const weir_worker *worker) {
    const weir_rebalance *event = &worker->rebalance->event;
    if (event->kind == WEIR_REBALANCE_LOST)
        weir_shared_log(worker->shared, WEIR_LOG_WARNING, "lost",
                        "worker %zu lost its %zu partitions, having been out of touch with the "
                        "group for too long; it is joining again",
                        worker->index, event->partition_count);
    else if (event->partition_count > 0)
        weir_shared_log(worker->shared, WEIR_LOG_INFO, "rebalanced",
                        "worker %zu %s %zu partition%s", worker->index,
                        event->kind == WEIR_REBALANCE_ASSIGN ? "was given" : "handed over",
                        event->partition_count, event->partition_count == 1 ? "" : "s");
}

static void finish_event(weir_worker *worker) {
    worker->client->ops->finish_rebalance(worker->client);
    worker->rebalance->event = (weir_rebalance){0};
}

void weir_rebalance_request(weir_worker *worker) {
    worker->rebalance->is_requested = true;
}

/* Leaving and joining again is the one sure way to start a rebalance. */
static weir_status rejoin_if_requested(weir_worker *worker, weir_error **error) {
    weir_rebalancing *rebalance = worker->rebalance;
    weir_client *client = worker->client;
    if (!rebalance->rejoin_by_ms) {
        if (!rebalance->is_requested || !atomic_exchange(&rebalance->is_requested, false))
            return WEIR_OK;
        rebalance->rejoin_by_ms = worker->now.steady_ms + REJOIN_PATIENCE_MS;
        client->ops->unsubscribe(client);
        return WEIR_OK;
    }
    bool has_left = weir_assignment_is_empty(worker);
    if (!has_left && worker->now.steady_ms < rebalance->rejoin_by_ms) return WEIR_OK;
    rebalance->rejoin_by_ms = 0;
    if (has_left) weir_assignment_suspend(worker);
    return client->ops->subscribe(client, error);
}

bool weir_rebalance_step(weir_worker *worker) {
    assert(worker->phase <= WEIR_WORKER_WORKING); /* W3 */
    weir_rebalancing *rebalance = worker->rebalance;
    weir_client *client = worker->client;
    if (rebalance->event.kind == WEIR_REBALANCE_NONE) {
        weir_error *error = NULL;
        weir_status status = rejoin_if_requested(worker, &error);
        if (status == WEIR_OK) status = client->ops->poll(client, &rebalance->event, &error);
        rebalance->has_tried_commit = false;
        if (status != WEIR_OK) {
            weir_worker_fail(worker, status, error);
            return true;
        }
    }
    bool is_done = false;
    switch (rebalance->event.kind) {
    case WEIR_REBALANCE_NONE: return false;
    case WEIR_REBALANCE_ASSIGN: is_done = on_assigned(worker); break;
    case WEIR_REBALANCE_REVOKE: is_done = on_revoked(worker); break;
    case WEIR_REBALANCE_LOST: is_done = on_lost(worker); break;
    case WEIR_REBALANCE_BROKEN:
        weir_worker_replace_client(worker, client->ops->last_failure(client));
        break;
    }
    if (is_done) {
        log_event(worker);
        finish_event(worker);
    }
    return true;
}

/* A static member keeps its partitions after it closes, unless it has unsubscribed and finished the
 * revocation that follows. */
weir_leaving weir_rebalance_step_leaving(weir_worker *worker) {
    weir_client *client = worker->client;
    weir_rebalance *event = &worker->rebalance->event;
    weir_error *error = NULL;
    weir_status status = event->kind ? WEIR_OK : client->ops->poll(client, event, &error);
    weir_error_free(error);
    if (status != WEIR_OK || event->kind == WEIR_REBALANCE_BROKEN) return WEIR_LEAVING_OVER;
    if (event->kind == WEIR_REBALANCE_NONE)
        return weir_assignment_is_empty(worker) ? WEIR_LEAVING_OVER : WEIR_LEAVING_WAITING;
    if (event->kind == WEIR_REBALANCE_ASSIGN)
        weir_assignment_add(worker, event, &(weir_membership){0});
    else
        weir_assignment_remove(worker, event);
    finish_event(worker);
    return WEIR_LEAVING_BUSY;
}
