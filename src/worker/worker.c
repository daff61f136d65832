/* A worker's life: connecting, joining the group, working, and leaving again. */
#include "worker/worker.h"

#include "worker/assignment.h"
#include "worker/budget.h"
#include "worker/commit.h"
#include "worker/end_check.h"
#include "worker/exchange.h"
#include "worker/output.h"
#include "worker/poll_loop.h"
#include "worker/rebalance.h"
#include "worker/recovery.h"
#include "worker/refusals.h"
#include "worker/slot_calls.h"
#include "worker/transaction.h"
#include "worker/watchdog.h"
#include <stdio.h>

enum {
    RECONNECT_PAUSE_MS = 1000,
    STOP_PATIENCE_MS = 5000, /* for a commit or an abort, once the worker is asked to stop */
    LEAVE_PATIENCE_MS = 2000,
    LEAVE_POLL_MS = 10
};

struct weir_shutdown {
    bool has_begun;
    int64_t began_ms;
    bool has_made_last_commit;
};

static bool init_parts(weir_worker *worker, weir_arena *arena) {
    size_t slot_count = worker->shared->slot_count;
    worker->runners = weir_arena_alloc(arena, slot_count + 1, sizeof(weir_runner *));
    worker->neighbours.slots = weir_arena_alloc(arena, slot_count, sizeof(weir_slot *));
    worker->shutdown = weir_arena_alloc(arena, 1, sizeof *worker->shutdown);
    return worker->runners && worker->neighbours.slots && worker->shutdown &&
           weir_assignment_init(worker, arena) && weir_commit_init(worker, arena) &&
           weir_end_check_init(worker, arena) && weir_exchange_init(worker, arena) &&
           weir_output_init(worker, arena) && weir_poll_loop_init(worker, arena) &&
           weir_rebalance_init(worker, arena) && weir_recovery_init(worker, arena) &&
           weir_refusals_init(worker, arena) && weir_slot_calls_init(worker, arena) &&
           weir_transaction_init(worker, arena) && weir_watchdog_init(worker, arena);
}

weir_status weir_worker_init(weir_worker *worker, weir_shared *shared, size_t index,
                             weir_arena *arena, weir_error **error) {
    const weir_instance_setup *setup = &shared->setup;
    WEIR_TRY(weir_budget_check(shared, error));
    worker->shared = shared;
    worker->index = index;
    (void)snprintf(worker->id, sizeof worker->id, "%s-%s-%zu", setup->application,
                   setup->process_id, index);
    if (!init_parts(worker, arena)) return weir_fail_memory(error);
    WEIR_TRY(weir_kv_pool_new_logged(setup->heap, weir_budget_pool_bytes(shared), setup->disk,
                                     &worker->pool, error));
    weir_sharing_rule rule = weir_budget_sharing_rule(shared);
    if (!setup->pool_bytes) weir_kv_pool_share_heap(worker->pool, &rule);
    return WEIR_OK;
}

void weir_worker_release(weir_worker *worker) {
    if (!worker->pool) return;
    weir_worker_disconnect(worker);
    for (size_t i = 0; i <= worker->shared->slot_count; i++) weir_runner_free(worker->runners[i]);
    weir_kv_pool_free(worker->pool);
}

/* ---- Starting ---- */

static weir_client_setup client_setup(const weir_worker *worker) {
    const weir_shared *shared = worker->shared;
    const weir_layout *layout = shared->layout;
    weir_client_setup setup = {
        .group = shared->setup.application,
        .anchor = shared->anchor,
        .worker_id = worker->id,
        .address = shared->options->address,
        .topics = layout->topics,
        .topic_count = layout->topic_count,
        .fetcher_count = weir_count_input_partitions(layout) / shared->worker_count + 1,
        .buffer_bytes = shared->setup.buffer_bytes / shared->worker_count,
        .max_batch_bytes = SIZE_MAX,
        .wake_fd = shared->setup.wake_fds ? shared->setup.wake_fds[worker->index] : -1,
        .transactional = !shared->options->at_least_once};
    for (size_t i = 0; i < layout->topic_count; i++) {
        size_t limit = layout->topics[i].max_message_bytes;
        if (!shared->topics[i].is_written) continue;
        if (limit > setup.max_message_bytes) setup.max_message_bytes = limit;
        if (limit < setup.max_batch_bytes) setup.max_batch_bytes = limit;
    }
    return setup;
}

static int64_t make_client(weir_worker *worker) {
    weir_transport *transport = worker->shared->transport;
    int64_t pause_ms = worker->phase_ms + RECONNECT_PAUSE_MS - worker->now.steady_ms;
    if (weir_worker_is_recovering(worker) && pause_ms > 0) return pause_ms;
    weir_error *error = NULL;
    weir_rebalance_reset(worker);
    worker->client_setup = client_setup(worker);
    weir_status status =
        transport->ops->new_client(transport, &worker->client_setup, &worker->client, &error);
    if (status == WEIR_UNAVAILABLE) return RECONNECT_PAUSE_MS;
    if (status == WEIR_OK)
        weir_worker_enter(worker, WEIR_WORKER_INITIALISING);
    else
        weir_shared_fail(worker->shared, status, error);
    return 0;
}

/* The producer is initialised before the worker joins the group. That ends any transaction that an
 * earlier process with the same id left open, before there are slots to start. */
static int64_t initialise(weir_worker *worker) {
    if (weir_rebalance_is_subscribed(worker) && weir_rebalance_step(worker)) return 0;
    weir_error *error = NULL;
    weir_outcome outcome = worker->client->ops->init_producer(worker->client, &error);
    if (outcome != WEIR_OUTCOME_DONE) return weir_worker_recover(worker, outcome, error);
    weir_worker_enter(worker, WEIR_WORKER_WORKING);
    weir_assignment_restart_wait(worker);
    if (!weir_rebalance_is_subscribed(worker)) weir_rebalance_subscribe(worker);
    return 0;
}

/* ---- Stopping ---- */

static void finish(weir_worker *worker) {
    weir_shared *shared = worker->shared;
    weir_worker_disconnect(worker);
    weir_worker_enter(worker, WEIR_WORKER_DONE);
    shared->workers_done++;
    weir_wake_admin(shared);
    weir_wake_worker(shared, 0);
}

static int64_t leave(weir_worker *worker) {
    weir_leaving progress = worker->now.steady_ms - worker->phase_ms >= LEAVE_PATIENCE_MS
                                ? WEIR_LEAVING_OVER
                                : weir_rebalance_step_leaving(worker);
    if (progress == WEIR_LEAVING_OVER) finish(worker);
    return progress == WEIR_LEAVING_WAITING ? LEAVE_POLL_MS : 0;
}

static void start_leaving(weir_worker *worker) {
    if (!worker->shared->has_failed) {
        weir_status status = weir_kv_pool_flush(worker->pool);
        if (status != WEIR_OK) weir_worker_fail(worker, status, NULL);
    }
    weir_kv_pool_begin_teardown(worker->pool);
    weir_assignment_stop_slots(worker);
    if (!weir_rebalance_is_subscribed(worker)) {
        finish(worker);
        return;
    }
    worker->client->ops->unsubscribe(worker->client);
    weir_worker_enter(worker, WEIR_WORKER_LEAVING);
}

static void end_work(weir_worker *worker) {
    bool may_commit = !worker->shared->has_failed && !worker->shutdown->has_made_last_commit;
    worker->shutdown->has_made_last_commit = true;
    if (may_commit && weir_commit_is_needed(worker))
        weir_commit_start(worker);
    else if (weir_transaction_is_open(worker))
        weir_abort_start(worker, WEIR_ABORT_THEN_STOP);
    else
        start_leaving(worker);
}

/* Takes the worker towards its end. Returns false if the current phase has to go on first. */
static bool wind_down(weir_worker *worker) {
    struct weir_shutdown *shutdown = worker->shutdown;
    if (!shutdown->has_begun) shutdown->began_ms = worker->now.steady_ms;
    shutdown->has_begun = true;
    switch (worker->phase) {
    case WEIR_WORKER_CONNECTING:
    case WEIR_WORKER_INITIALISING: start_leaving(worker); return true;
    case WEIR_WORKER_WORKING: end_work(worker); return true;
    case WEIR_WORKER_LEAVING:
    case WEIR_WORKER_COMMITTED: return false;
    default: break;
    }
    if (worker->now.steady_ms - shutdown->began_ms < STOP_PATIENCE_MS) return false;
    weir_shared_log(worker->shared, WEIR_LOG_WARNING, "unfinished",
                    "worker %zu is stopping without an answer from Kafka; the next run repeats "
                    "whatever was not committed",
                    worker->index);
    finish(worker);
    return true;
}

int64_t weir_worker_step(weir_worker *worker, weir_now now) {
    if (worker->phase == WEIR_WORKER_DONE) return WEIR_STEP_DONE;
    worker->now = now;
    if (weir_worker_is_recovering(worker)) worker->app_phase = WEIR_APP_RECOVERING;
    if (worker->shared->is_stopping && wind_down(worker)) return 0;
    switch (worker->phase) {
    case WEIR_WORKER_CONNECTING: return make_client(worker);
    case WEIR_WORKER_INITIALISING: return initialise(worker);
    case WEIR_WORKER_WORKING: return weir_rebalance_step(worker) ? 0 : weir_poll_loop_pass(worker);
    case WEIR_WORKER_DRAINING:
    case WEIR_WORKER_ABORTING: return weir_abort_step(worker);
    case WEIR_WORKER_LEAVING: return leave(worker);
    default: return weir_commit_step(worker);
    }
}
