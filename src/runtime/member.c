/* Membership and fencing. The coordinator checks who commits, never what: any current member can
 * commit any partition. So a worker must itself notice that it has been expelled, also when it has
 * since rejoined under a new id and was never told that its slots were lost. */
#include "runtime/crew.h"

enum { REJOIN_PATIENCE_MS = 10000 };

void weir_worker_suspend(weir_worker *worker) {
    if (!worker->suspended) worker->suspended_ms = worker->now.steady_ms;
    worker->suspended = true;
}

bool weir_worker_is_member(weir_worker *worker) {
    weir_membership membership = {0};
    worker->client->ops->get_membership(worker->client, &membership);
    if (!membership.lost && strcmp(membership.member_id, worker->member_id) == 0) return true;
    weir_instance_log(worker->instance, WEIR_LOG_WARNING, "expelled",
                      "worker %zu was expelled from the group; its uncommitted work is dropped",
                      worker->index);
    weir_worker_suspend(worker);
    worker->is_troubled = true;
    return false;
}

static void give_up_slot(weir_worker *worker, size_t number) {
    weir_instance *instance = worker->instance;
    weir_lease *lease = worker->leases[number];
    worker->granted[number] = false;
    if (!lease) return;
    weir_lease_stop(lease);
    weir_instance_lock(instance);
    /* At a stop its counts stay, for the summary. */
    if (instance->holders[number] == lease && !instance->is_stopping)
        instance->holders[number] = NULL;
    weir_instance_unlock(instance);
}

void weir_worker_forget_grants(weir_worker *worker) {
    for (size_t i = 0; i < worker->instance->slot_count; i++) give_up_slot(worker, i);
    weir_worker_suspend(worker);
}

bool weir_worker_has_grants(const weir_worker *worker) {
    for (size_t i = 0; i < worker->instance->slot_count; i++)
        if (worker->granted[i]) return true;
    return false;
}

/* The anchor may be wider than the topology. */
static bool is_slot(const weir_worker *worker, int32_t number) {
    return number >= 0 && (size_t)number < worker->instance->slot_count;
}

/* Each returns false if a transaction has to end first, and is then called again. */

static bool take_assignment(weir_worker *worker) {
    weir_membership membership = {0};
    worker->client->ops->get_membership(worker->client, &membership);
    if (strcmp(membership.member_id, worker->member_id) != 0) {
        if (worker->in_transaction) {
            weir_worker_start_abort(worker, false);
            return false;
        }
        weir_worker_stop_slots(worker);
    }
    memcpy(worker->member_id, membership.member_id, sizeof worker->member_id);
    if (membership.member_id[0])
        worker->suspended = false;
    else
        weir_worker_suspend(worker);
    for (size_t i = 0; i < worker->event.partition_count; i++)
        if (is_slot(worker, worker->event.partitions[i]))
            worker->granted[worker->event.partitions[i]] = true;
    return true;
}

static bool take_revocation(weir_worker *worker) {
    if (!worker->event_prepared && weir_worker_needs_commit(worker)) {
        worker->event_prepared = true;
        weir_worker_start_commit(worker);
        return false;
    }
    for (size_t i = 0; i < worker->event.partition_count; i++)
        if (is_slot(worker, worker->event.partitions[i]))
            give_up_slot(worker, (size_t)worker->event.partitions[i]);
    return true;
}

static bool take_loss(weir_worker *worker) {
    if (worker->in_transaction) {
        weir_worker_start_abort(worker, false);
        return false;
    }
    weir_worker_forget_grants(worker);
    worker->is_troubled = true;
    return true;
}

static void log_event(const weir_worker *worker) {
    const weir_rebalance *event = &worker->event;
    if (event->kind == WEIR_REBALANCE_LOST)
        weir_instance_log(worker->instance, WEIR_LOG_WARNING, "lost",
                          "worker %zu lost its %zu partitions, having been out of touch with the "
                          "group for too long; it is joining again",
                          worker->index, event->partition_count);
    else if (event->partition_count > 0)
        weir_instance_log(worker->instance, WEIR_LOG_INFO, "rebalanced",
                          "worker %zu %s %zu partition%s", worker->index,
                          event->kind == WEIR_REBALANCE_ASSIGN ? "was given" : "handed over",
                          event->partition_count, event->partition_count == 1 ? "" : "s");
}

/* Leaving and joining again is the one sure way to start a rebalance. */
static weir_status rejoin(weir_worker *worker, weir_error **error) {
    weir_client *client = worker->client;
    if (!worker->rejoin_ms) {
        if (!worker->should_rejoin || !atomic_exchange(&worker->should_rejoin, false))
            return WEIR_OK;
        worker->rejoin_ms = worker->now.steady_ms + REJOIN_PATIENCE_MS;
        client->ops->unsubscribe(client);
        return WEIR_OK;
    }
    if (weir_worker_has_grants(worker) && worker->now.steady_ms < worker->rejoin_ms) return WEIR_OK;
    worker->rejoin_ms = 0;
    if (!weir_worker_has_grants(worker)) weir_worker_suspend(worker);
    return client->ops->subscribe(client, error);
}

bool weir_worker_serve_group(weir_worker *worker) {
    weir_client *client = worker->client;
    if (worker->event.kind == WEIR_REBALANCE_NONE) {
        weir_error *error = NULL;
        weir_status status = rejoin(worker, &error);
        if (status == WEIR_OK) status = client->ops->poll(client, &worker->event, &error);
        worker->event_prepared = false;
        if (status != WEIR_OK) {
            weir_worker_fail(worker, status, error);
            return true;
        }
    }
    bool is_ready = false;
    switch (worker->event.kind) {
    case WEIR_REBALANCE_NONE: return false;
    case WEIR_REBALANCE_ASSIGN: is_ready = take_assignment(worker); break;
    case WEIR_REBALANCE_REVOKE: is_ready = take_revocation(worker); break;
    case WEIR_REBALANCE_LOST: is_ready = take_loss(worker); break;
    case WEIR_REBALANCE_BROKEN:
        weir_worker_replace_client(worker, client->ops->last_failure(client));
        break;
    }
    if (!is_ready) return true;
    log_event(worker);
    client->ops->finish_rebalance(client);
    worker->event = (weir_rebalance){0};
    return true;
}
