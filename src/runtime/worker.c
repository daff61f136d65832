/* A worker's life: linking, joining, working and leaving. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"
#include <stdio.h>

enum {
    FIRST_TURN_LIMIT = 32,
    RECORD_ROOM_BYTES = 8 << 20,
    RECONNECT_PAUSE_MS = 1000,
    STOP_PATIENCE_MS = 5000, /* for a commit or an abort, once asked to stop */
    LEAVE_PATIENCE_MS = 2000,
    LEAVE_POLL_MS = 10
};

static size_t count_partitions(const weir_layout *layout) {
    size_t count = 0;
    for (size_t i = 0; i < layout->topic_count; i++) {
        const weir_topic *topic = &layout->topics[i];
        if (topic->role == WEIR_ROLE_SOURCE || topic->role == WEIR_ROLE_HOP)
            count += (size_t)topic->partition_count;
    }
    return count;
}

/* What the heap keeps back from the pools: for queued input, for the blocks being made for each
 * partition, and for large records on their way through. A growing buffer may be half empty. */
static size_t reserve_bytes(const weir_instance *instance) {
    size_t heap_bytes = instance->setup.heap->limit_bytes;
    int64_t block_bytes = weir_max(1 << 20, (int64_t)instance->slot_count * (16 << 10));
    size_t needed = heap_bytes / 8 + count_partitions(instance->layout) * (size_t)block_bytes +
                    instance->worker_count * RECORD_ROOM_BYTES;
    return needed < heap_bytes / 8 * 3 ? needed : heap_bytes / 8 * 3;
}

static size_t pool_share(const weir_instance *instance) {
    if (instance->setup.pool_bytes) return instance->setup.pool_bytes;
    return (instance->setup.heap->limit_bytes - reserve_bytes(instance)) / instance->worker_count;
}

static weir_status check_memory(const weir_instance *instance, weir_error **error) {
    const weir_graph *graph = instance->layout->graph;
    size_t parts = 2; /* those of the progress */
    for (size_t i = 0; i < graph->node_count; i++) parts += graph->nodes[i]->state.part_count;
    size_t slots = (instance->slot_count + instance->worker_count - 1) / instance->worker_count;
    size_t floor_bytes = weir_kv_pool_floor_bytes(parts * slots);
    if (instance->setup.pool_bytes || pool_share(instance) >= floor_bytes) return WEIR_OK;
    int64_t given = instance->options->memory_bytes;
    double budget = given ? (double)given : (double)WEIR_DEFAULT_MEMORY_BYTES;
    double needed = budget * (double)floor_bytes / (double)(pool_share(instance) + 1);
    return weir_fail(error, WEIR_NO_MEMORY,
                     "the memory budget is too small for this topology on %zu partitions and %zu "
                     "threads; give it at least %.0f MiB",
                     instance->slot_count, instance->worker_count, needed / (1 << 20) + 1);
}

weir_status weir_worker_init(weir_worker *worker, weir_instance *instance, size_t index,
                             weir_error **error) {
    const weir_instance_setup *setup = &instance->setup;
    weir_arena *arena = &instance->catalog->arena;
    WEIR_TRY(check_memory(instance, error));
    worker->instance = instance;
    worker->index = index;
    worker->turn_limit = FIRST_TURN_LIMIT;
    worker->commit_limit = SIZE_MAX;
    worker->stopping_ms = -1;
    weir_refusals_init(&worker->refusals, setup->heap);
    (void)snprintf(worker->id, sizeof worker->id, "%s-%s-%zu", setup->application,
                   setup->process_id, index);
    worker->leases = weir_arena_alloc(arena, instance->slot_count + 1, sizeof(weir_lease *));
    worker->running = weir_arena_alloc(arena, instance->slot_count + 1, sizeof(weir_lease *));
    worker->granted = weir_arena_alloc(arena, instance->slot_count + 1, sizeof(bool));
    worker->offsets =
        weir_arena_alloc(arena, count_partitions(instance->layout), sizeof(weir_partition_offset));
    worker->neighbours.slots = weir_arena_alloc(arena, instance->slot_count, sizeof(weir_slot *));
    if (!worker->neighbours.slots || !worker->leases || !worker->running || !worker->granted ||
        !worker->offsets || !weir_exchange_init(worker, arena) ||
        !weir_end_check_init(worker, arena))
        return weir_fail_memory(error);
    return weir_kv_pool_new_logged(setup->heap, pool_share(instance), setup->disk, &worker->pool,
                                   error);
}

void weir_worker_stop_slots(weir_worker *worker) {
    worker->is_settled = false;
    for (size_t i = 0; i < worker->instance->slot_count; i++)
        if (worker->leases[i]) weir_lease_stop(worker->leases[i]);
}

static void close_client(weir_worker *worker) {
    weir_lease *globals = worker->leases[worker->instance->slot_count];
    weir_worker_stop_slots(worker);
    if (globals) weir_lease_stop(globals);
    weir_exchange_close(worker);
    if (worker->client) worker->client->ops->close(worker->client);
    worker->client = NULL;
    worker->globals_loaded = false;
    weir_worker_lose_transaction(worker);
    worker->joined = false;
    worker->rejoin_ms = 0;
    worker->event = (weir_rebalance){0};
}

void weir_worker_release(weir_worker *worker) {
    if (!worker->leases) return;
    close_client(worker);
    for (size_t i = 0; i <= worker->instance->slot_count; i++) weir_lease_free(worker->leases[i]);
    if (worker->pool) weir_kv_pool_free(worker->pool);
}

void weir_worker_enter(weir_worker *worker, weir_worker_phase phase) {
    worker->phase = phase;
    worker->phase_ms = worker->now.steady_ms;
}

void weir_worker_replace_client(weir_worker *worker, const char *why) {
    weir_instance_log(worker->instance, WEIR_LOG_WARNING, "reconnecting",
                      "worker %zu is replacing its connections to Kafka: %s", worker->index, why);
    weir_worker_forget_grants(worker);
    close_client(worker);
    worker->is_troubled = true;
    weir_worker_enter(worker, WEIR_WORKER_CONNECTING);
}

int64_t weir_worker_fail(weir_worker *worker, weir_status status, weir_error *error) {
    weir_outcome mishap = worker->mishap;
    worker->mishap = WEIR_OUTCOME_DONE;
    if (mishap != WEIR_OUTCOME_DONE) return weir_worker_recover(worker, mishap, error);
    weir_error_copy(&error, weir_kv_pool_error(worker->pool));
    weir_instance_fail(worker->instance, status, error);
    weir_worker_start_abort(worker, false);
    return 0;
}

/* ---- Starting ---- */

static weir_client_setup client_setup(const weir_worker *worker) {
    const weir_instance *instance = worker->instance;
    const weir_catalog *catalog = instance->catalog;
    weir_client_setup setup = {
        .group = instance->setup.application,
        .anchor = catalog->anchor->name,
        .worker_id = worker->id,
        .address = instance->options->address,
        .topics = instance->layout->topics,
        .topic_count = instance->layout->topic_count,
        .fetcher_count = count_partitions(instance->layout) / instance->worker_count + 1,
        .buffer_bytes = instance->setup.buffer_bytes / instance->worker_count,
        .max_batch_bytes = SIZE_MAX,
        .wake_fd = instance->setup.wake_fds ? instance->setup.wake_fds[worker->index] : -1,
        .transactional = !instance->options->at_least_once};
    for (size_t i = 0; i < setup.topic_count; i++) {
        size_t limit = instance->layout->topics[i].max_message_bytes;
        if (!catalog->listings[i].is_written) continue;
        if (limit > setup.max_message_bytes) setup.max_message_bytes = limit;
        if (limit < setup.max_batch_bytes) setup.max_batch_bytes = limit;
    }
    return setup;
}

static int64_t make_client(weir_worker *worker) {
    weir_transport *transport = worker->instance->transport;
    int64_t pause_ms = worker->phase_ms + RECONNECT_PAUSE_MS - worker->now.steady_ms;
    if (worker->is_troubled && pause_ms > 0) return pause_ms;
    weir_error *error = NULL;
    worker->client_setup = client_setup(worker);
    weir_status status =
        transport->ops->new_client(transport, &worker->client_setup, &worker->client, &error);
    if (status == WEIR_UNAVAILABLE) return RECONNECT_PAUSE_MS;
    if (status == WEIR_OK)
        weir_worker_enter(worker, WEIR_WORKER_INITIALISING);
    else
        weir_instance_fail(worker->instance, status, error);
    return 0;
}

/* The producer comes before the group, so that a predecessor's open transaction has ended by the
 * time there are slots to start. */
static int64_t initialise(weir_worker *worker) {
    if (worker->joined && weir_worker_serve_group(worker)) return 0;
    weir_client *client = worker->client;
    weir_error *error = NULL;
    weir_outcome outcome = client->ops->init_producer(client, &error);
    if (outcome != WEIR_OUTCOME_DONE) return weir_worker_recover(worker, outcome, error);
    weir_worker_enter(worker, WEIR_WORKER_WORKING);
    worker->suspended_ms = worker->now.steady_ms;
    if (worker->joined) return 0;
    worker->suspended = true;
    weir_status status = client->ops->subscribe(client, &error);
    worker->joined = status == WEIR_OK;
    if (status != WEIR_OK) weir_worker_fail(worker, status, error);
    return 0;
}

/* ---- Stopping ---- */

static void finish(weir_worker *worker) {
    weir_instance *instance = worker->instance;
    close_client(worker);
    weir_worker_enter(worker, WEIR_WORKER_DONE);
    instance->workers_done++;
    weir_instance_wake(instance, instance->worker_count);
    weir_instance_wake(instance, 0);
}

/* A static member keeps its slots after it closes, unless it has unsubscribed and answered the
 * revocation. */
static int64_t leave(weir_worker *worker) {
    weir_client *client = worker->client;

    weir_rebalance *event = &worker->event;
    weir_error *error = NULL;
    weir_status status = event->kind ? WEIR_OK : client->ops->poll(client, event, &error);
    weir_error_free(error);
    bool is_over = status != WEIR_OK || event->kind == WEIR_REBALANCE_BROKEN;
    if (is_over || (!event->kind && !weir_worker_has_grants(worker)) ||
        worker->now.steady_ms - worker->phase_ms >= LEAVE_PATIENCE_MS) {
        finish(worker);
        return 0;
    }
    if (!event->kind) return LEAVE_POLL_MS;
    for (size_t i = 0; i < event->partition_count; i++)
        if ((size_t)event->partitions[i] < worker->instance->slot_count)
            worker->granted[event->partitions[i]] = event->kind == WEIR_REBALANCE_ASSIGN;
    client->ops->finish_rebalance(client);
    *event = (weir_rebalance){0};
    return 0;
}

static void start_leaving(weir_worker *worker) {
    weir_instance *instance = worker->instance;
    if (!instance->has_failed) {
        weir_status status = weir_kv_pool_flush(worker->pool);
        if (status != WEIR_OK) weir_worker_fail(worker, status, NULL);
    }
    weir_worker_stop_slots(worker);
    if (!worker->joined) {
        finish(worker);
        return;
    }
    worker->client->ops->unsubscribe(worker->client);
    weir_worker_enter(worker, WEIR_WORKER_LEAVING);
}

/* Takes a step towards the end, if it can. False while a transaction is still being ended. */
static bool wind_down(weir_worker *worker) {
    bool has_failed = worker->instance->has_failed;
    if (worker->stopping_ms < 0) worker->stopping_ms = worker->now.steady_ms;
    switch (worker->phase) {
    case WEIR_WORKER_CONNECTING:
    case WEIR_WORKER_INITIALISING: start_leaving(worker); return true;
    case WEIR_WORKER_WORKING:
        if (!has_failed && !worker->made_last_commit && weir_worker_needs_commit(worker))
            weir_worker_start_commit(worker);
        else if (worker->in_transaction)
            weir_worker_start_abort(worker, false);
        else
            start_leaving(worker);
        worker->made_last_commit = true;
        return true;
    case WEIR_WORKER_LEAVING:
    case WEIR_WORKER_COMMITTED: return false;
    default: break;
    }
    if (worker->now.steady_ms - worker->stopping_ms < STOP_PATIENCE_MS) return false;
    weir_instance_log(worker->instance, WEIR_LOG_WARNING, "unfinished",
                      "worker %zu is stopping without an answer from Kafka; the next run repeats "
                      "whatever was not committed",
                      worker->index);
    finish(worker);
    return true;
}

static int64_t step(weir_worker *worker) {
    switch (worker->phase) {
    case WEIR_WORKER_CONNECTING: return make_client(worker);
    case WEIR_WORKER_INITIALISING: return initialise(worker);
    case WEIR_WORKER_WORKING: return weir_worker_serve_group(worker) ? 0 : weir_worker_turn(worker);
    case WEIR_WORKER_LEAVING: return leave(worker);
    default: return weir_worker_end_transaction(worker);
    }
}

int64_t weir_worker_step(weir_worker *worker, weir_now now) {
    if (worker->phase == WEIR_WORKER_DONE) return WEIR_STEP_DONE;
    worker->now = now;
    if (worker->is_troubled) worker->app_phase = WEIR_APP_RECOVERING;
    if (worker->instance->is_stopping && wind_down(worker)) return 0;
    return step(worker);
}
