/* Ending a transaction, one call on the client at a time. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"

enum { RETRY_MS = 5, SLOW_MS = 5000, QUICK_MS = 1000, LEAST_COMMIT_LIMIT = 16, LOSSES_TO_WARN = 3 };

weir_outcome weir_worker_begin(weir_worker *worker, weir_error **error) {
    if (worker->in_transaction) return WEIR_OUTCOME_DONE;
    worker->opened_ms = worker->now.steady_ms;
    weir_outcome outcome = worker->client->ops->begin_transaction(worker->client, error);
    worker->in_transaction = outcome == WEIR_OUTCOME_DONE;
    return outcome == WEIR_OUTCOME_RETRY ? WEIR_OUTCOME_FATAL : outcome;
}

static bool has_news(const weir_lease *lease) {
    return lease && (lease->must_commit || weir_lease_has_changes(lease));
}

bool weir_worker_needs_commit(const weir_worker *worker) {
    for (size_t i = 0; i < worker->instance->slot_count; i++)
        if (has_news(worker->leases[i])) return true;
    return false;
}

/* ---- Size. Behind a quota or a slow link, a transaction that timed out would do so again for
 * ever, so the next ones are smaller, and grow back as they succeed. ---- */

void weir_worker_lose_transaction(weir_worker *worker) {
    if (worker->in_transaction) {
        worker->has_lost = true;
        worker->lost_worked = worker->open_worked;
    }
    worker->open_worked = 0;
    worker->in_transaction = false;
    weir_refusals_drop(&worker->refusals);
}

static size_t limit_after_loss(size_t worked) {
    return worked / 8 + LEAST_COMMIT_LIMIT;
}

bool weir_worker_can_shrink(const weir_worker *worker) {
    return worker->open_worked && limit_after_loss(worker->open_worked) < worker->commit_limit;
}

static void allow_for_slow_loss(weir_worker *worker) {
    if (worker->lost_worked) worker->commit_limit = limit_after_loss(worker->lost_worked);
    if (++worker->slow_losses % LOSSES_TO_WARN == 0)
        weir_instance_log(worker->instance, WEIR_LOG_WARNING, "slow commits",
                          "worker %zu has lost %d slow transactions in a row; if Kafka is up but "
                          "overloaded or has a quota, allow them longer with -X "
                          "transaction.timeout.ms, or spread the partitions over more threads",
                          worker->index, worker->slow_losses);
}

/* A loss is judged only now, since the step that met it may have blocked with an old clock. */
size_t weir_worker_allowance(weir_worker *worker) {
    if (worker->has_lost && worker->now.steady_ms - worker->opened_ms > QUICK_MS)
        allow_for_slow_loss(worker);
    worker->has_lost = false;
    return worker->commit_limit > worker->open_worked ? worker->commit_limit - worker->open_worked
                                                      : 0;
}

static void raise_commit_limit(weir_worker *worker) {
    bool was_quick = worker->now.steady_ms - worker->opened_ms <= QUICK_MS;
    if (worker->open_worked >= worker->commit_limit)
        worker->commit_limit += worker->commit_limit / (was_quick ? 1 : LEAST_COMMIT_LIMIT);
    if (worker->open_worked) worker->slow_losses = 0;
    worker->open_worked = 0;
}

/* ---- Aborting ---- */

static void count_abort(weir_worker *worker) {
    weir_instance_lock(worker->instance);
    worker->instance->totals.aborts++;
    weir_instance_unlock(worker->instance);
    weir_worker_lose_transaction(worker);
    worker->commit_ended_ms = worker->now.steady_ms;
}

/* A rewind does not ask the broker, where a dead peer's transaction could keep it waiting. Without
 * transactions the changelogs may hold more than was committed, so there is no rewind. */
static void finish_abort(weir_worker *worker) {
    count_abort(worker);
    weir_worker_enter(worker, WEIR_WORKER_WORKING);
    if (!worker->rewinds || worker->instance->options->at_least_once) {
        weir_worker_stop_slots(worker);
        return;
    }
    for (size_t i = 0; i < worker->instance->slot_count; i++) {
        weir_lease *lease = worker->leases[i];
        if (lease && lease->stage == WEIR_LEASE_RUNNING) weir_lease_rewind(lease);
    }
}

void weir_worker_start_abort(weir_worker *worker, bool rewinds) {
    worker->rewinds = rewinds;
    if (worker->in_transaction)
        weir_worker_enter(worker, WEIR_WORKER_DRAINING);
    else
        finish_abort(worker);
}

/* Nobody knows whether the transaction committed, so every slot asks the broker. */
static void replace_producer(weir_worker *worker) {
    count_abort(worker);
    weir_worker_stop_slots(worker);
    worker->is_troubled = true;
    weir_worker_enter(worker, WEIR_WORKER_INITIALISING);
}

static int64_t retry(weir_worker *worker) {
    int64_t waited_ms = worker->now.steady_ms - worker->phase_ms;
    if (waited_ms >= SLOW_MS && !worker->is_troubled) {
        worker->is_troubled = true;
        weir_instance_log(worker->instance, WEIR_LOG_WARNING, "waiting",
                          "worker %zu is waiting for Kafka: %s", worker->index,
                          worker->client->ops->last_failure(worker->client));
    }
    if (waited_ms >= WEIR_STALL_MS)
        weir_worker_replace_client(worker, worker->client->ops->last_failure(worker->client));
    return RETRY_MS;
}

int64_t weir_worker_recover(weir_worker *worker, weir_outcome outcome, weir_error *error) {
    weir_instance *instance = worker->instance;
    bool is_aborting = worker->phase >= WEIR_WORKER_DRAINING;
    if (outcome == WEIR_OUTCOME_REFUSED) outcome = weir_refusals_take(worker, &error);
    if (outcome == WEIR_OUTCOME_STOP) {
        weir_instance_fail(instance, WEIR_BROKER, error);
        if (is_aborting) worker->in_transaction = false;
        weir_worker_start_abort(worker, false);
        return 0;
    }
    weir_error_free(error);
    if (outcome == WEIR_OUTCOME_RETRY) return retry(worker);
    const char *reason = worker->client->ops->last_failure(worker->client);
    if (outcome == WEIR_OUTCOME_ABORT && !is_aborting && worker->phase >= WEIR_WORKER_WORKING) {
        weir_instance_log(instance, WEIR_LOG_INFO, "aborted",
                          "worker %zu is repeating its work since the last commit: %s",
                          worker->index, reason);
        weir_worker_start_abort(worker, true);
        return 0;
    }
    weir_instance_log(instance, WEIR_LOG_WARNING, "producer replaced",
                      "worker %zu is resuming from its last commit with a new producer: %s",
                      worker->index, reason);
    replace_producer(worker);
    return RETRY_MS;
}

/* ---- Preparing ---- */

static weir_status log_slot(weir_lease *lease, weir_error **error) {
    weir_worker *worker = lease->worker;
    const weir_outlet outlet = weir_lease_outlet(lease);
    for (size_t i = lease->input_count; i < lease->tap_count; i++)
        if (weir_state_has_changes(lease->taps[i].state))
            WEIR_TRY(weir_state_log(lease->taps[i].state, &outlet, worker->now.wall_ms, error));
    weir_intake intake = weir_lease_count(lease);
    worker->intake.read += intake.read - lease->intake.read;
    worker->intake.rejected += intake.rejected - lease->intake.rejected;
    lease->intake = intake;
    return WEIR_OK;
}

/* Unchanged offsets are sent too: the broker checks membership only when it is given one, and it
 * forgets those that are never committed again. */
static void list_offsets(weir_lease *lease) {
    weir_worker *worker = lease->worker;
    for (size_t i = 0; i < lease->input_count; i++) {
        weir_tap *tap = &lease->taps[i];
        tap->pending =
            lease->stage == WEIR_LEASE_RUNNING ? weir_slot_cursor(lease->slot, i) : tap->committed;
        worker->offsets[worker->offset_count++] =
            (weir_partition_offset){tap->topic->name, tap->partition, tap->pending};
    }
}

static bool commits_work(const weir_lease *lease) {
    return lease && lease->takes_part && lease->stage == WEIR_LEASE_RUNNING;
}

static weir_status log_slots(weir_worker *worker, weir_error **error) {
    weir_instance *instance = worker->instance;
    worker->offset_count = 0;
    worker->intake = (weir_intake){0};
    for (size_t i = 0; i < instance->slot_count; i++) {
        weir_lease *lease = worker->leases[i];
        if (commits_work(lease)) WEIR_TRY(log_slot(lease, error));
        if (lease && lease->takes_part) list_offsets(lease);
    }
    return weir_instance_check_rejects(instance, worker->intake, false, error);
}

static void start_flushing(weir_worker *worker) {
    weir_error *error = NULL;
    weir_status status = log_slots(worker, &error);
    if (status == WEIR_OK)
        weir_worker_enter(worker, WEIR_WORKER_FLUSHING);
    else
        weir_worker_fail(worker, status, error);
}

static weir_status prepare(weir_worker *worker, weir_error **error) {
    for (size_t i = 0; i < worker->instance->slot_count; i++) {
        weir_lease *lease = worker->leases[i];
        if (lease) lease->takes_part = has_news(lease);
        if (commits_work(lease))
            WEIR_TRY(weir_slot_prepare(lease->slot, worker->now.wall_ms, error));
    }
    worker->mishap = weir_worker_begin(worker, error);
    return worker->mishap == WEIR_OUTCOME_DONE ? WEIR_OK : WEIR_BROKER;
}

/* The progress says how far each source has been read, so it must not reach Kafka before the
 * results. A transaction sees to that; without one, a flush lies between them. */
void weir_worker_start_commit(weir_worker *worker) {
    weir_error *error = NULL;
    worker->commit_began_ms = worker->now.steady_ms;
    worker->refusals.wall_ms = worker->now.wall_ms;
    weir_status status = prepare(worker, &error);
    if (status != WEIR_OK)
        weir_worker_fail(worker, status, error);
    else if (worker->instance->options->at_least_once || worker->refusals.holds_output)
        weir_worker_enter(worker, WEIR_WORKER_DELIVERING);
    else
        start_flushing(worker);
}

static int64_t deliver_held_output(weir_worker *worker) {
    weir_error *error = NULL;
    bool is_over = false;
    weir_status status = weir_refusals_deliver(worker, &is_over, &error);
    for (size_t i = 0; is_over && status == WEIR_OK && i < worker->instance->slot_count; i++)
        if (commits_work(worker->leases[i]))
            status = weir_slot_save_counts(worker->leases[i]->slot, &error);
    if (status != WEIR_OK) return weir_worker_fail(worker, status, error);
    if (is_over)
        start_flushing(worker);
    else
        weir_worker_enter(worker, WEIR_WORKER_DELIVERING);
    return 0;
}

/* ---- Committing ---- */

static void release_states(weir_lease *lease) {
    weir_worker *worker = lease->worker;
    for (size_t i = lease->input_count; i < lease->tap_count; i++) {
        weir_tap *tap = &lease->taps[i];
        int64_t end =
            worker->client->ops->delivered_offset(worker->client, tap->topic, tap->partition);
        tap->pending = weir_max(tap->committed, end);
        const weir_checkpoint reached = {end, tap->replaying.topic_id};
        weir_state_committed(tap->state, &reached);
    }
}

void weir_worker_release_states(weir_worker *worker) {
    for (size_t i = 0; i < worker->instance->slot_count; i++)
        if (commits_work(worker->leases[i])) release_states(worker->leases[i]);
}

static void share_commit(weir_lease *lease) {
    bool is_running = lease->stage == WEIR_LEASE_RUNNING;
    for (size_t i = 0; i < (is_running ? lease->tap_count : lease->input_count); i++) {
        weir_tap *tap = &lease->taps[i];
        tap->committed = tap->pending;
        tap->skipped += tap->skipping;
        tap->skipping = 0;
        if (tap->topic->trimmed)
            tap->trim_offset = tap->state ? weir_state_trim_offset(tap->state) : tap->committed;
    }
    if (is_running) weir_lease_share_counts(lease);
    lease->is_seeded = true;
    lease->must_commit = false;
    lease->has_written = false;
    lease->takes_part = false;
    lease->committed_ms = lease->worker->now.steady_ms;
}

static void share_totals(weir_worker *worker) {
    weir_instance *instance = worker->instance;
    weir_report *totals = &instance->totals;
    instance->intake = weir_intake_add(instance->intake, worker->intake);
    totals->commits++;
    worker->commit_took_ms = worker->now.steady_ms - worker->commit_began_ms;
    totals->commit_last_ms = worker->commit_took_ms;
    totals->commit_total_ms += totals->commit_last_ms;
    totals->commit_max_ms = weir_max(totals->commit_max_ms, totals->commit_last_ms);
    totals->last_commit_wall_ms = worker->now.wall_ms;
}

static void tick_pool(weir_worker *worker) {
    weir_status status = weir_kv_pool_tick(worker->pool, worker->now.wall_ms);
    if (status != WEIR_OK) weir_worker_fail(worker, status, NULL);
}

static void finish_commit(weir_worker *worker) {
    weir_instance *instance = worker->instance;
    weir_worker_release_states(worker);
    weir_instance_lock(instance);
    for (size_t i = 0; i < instance->slot_count; i++)
        if (worker->leases[i] && worker->leases[i]->takes_part) share_commit(worker->leases[i]);
    share_totals(worker);
    weir_instance_unlock(instance);
    raise_commit_limit(worker);
    worker->in_transaction = false;
    worker->commit_ended_ms = worker->now.steady_ms;
    weir_worker_enter(worker, WEIR_WORKER_WORKING);
    weir_worker_receive(worker);
    weir_error *error = NULL;
    weir_status status = weir_end_check_take(worker, &error);
    if (status == WEIR_OK) status = weir_exchange_committed(worker, &error);
    if (status == WEIR_OK)
        tick_pool(worker);
    else
        weir_worker_fail(worker, status, error);
}

/* The membership is checked after the metadata is taken: an expulsion before that shows here, and
 * one after it makes the broker refuse the offsets. */
static void fence(weir_worker *worker) {
    weir_error *error = NULL;
    weir_status status = worker->client->ops->snapshot_group_metadata(worker->client, &error);
    if (status != WEIR_OK)
        weir_worker_fail(worker, status, error);
    else if (!weir_worker_is_member(worker))
        weir_worker_start_abort(worker, false);
    else
        weir_worker_enter(worker, WEIR_WORKER_SENDING_OFFSETS);
}

static weir_outcome call_client(weir_worker *worker, weir_error **error) {
    weir_client *client = worker->client;
    switch (worker->phase) {
    case WEIR_WORKER_DELIVERING:
    case WEIR_WORKER_FLUSHING: return client->ops->flush(client, error);
    case WEIR_WORKER_SENDING_OFFSETS:
        if (worker->offset_count == 0) return WEIR_OUTCOME_DONE;
        return client->ops->send_offsets(client, worker->offsets, worker->offset_count, error);
    case WEIR_WORKER_COMMITTING: return client->ops->commit_transaction(client, error);
    case WEIR_WORKER_DRAINING: {
        /* To abort with messages in flight often kills the producer. */
        weir_outcome outcome = client->ops->flush(client, error);
        bool has_settled = outcome != WEIR_OUTCOME_RETRY && outcome != WEIR_OUTCOME_FATAL;
        return has_settled ? WEIR_OUTCOME_DONE : outcome;
    }
    default: return client->ops->abort_transaction(client, error);
    }
}

int64_t weir_worker_end_transaction(weir_worker *worker) {
    switch (worker->phase) {
    case WEIR_WORKER_DELIVERING:
        if (worker->refusals.holds_output) return deliver_held_output(worker);
        break;
    case WEIR_WORKER_FENCING: fence(worker); return 0;
    case WEIR_WORKER_COMMITTED: finish_commit(worker); return 0;
    default: break;
    }
    weir_error *error = NULL;
    weir_outcome outcome = call_client(worker, &error);
    if (outcome != WEIR_OUTCOME_DONE) return weir_worker_recover(worker, outcome, error);
    weir_error_free(error);
    if (worker->phase == WEIR_WORKER_ABORTING)
        finish_abort(worker);
    else if (worker->phase == WEIR_WORKER_DELIVERING)
        start_flushing(worker);
    else
        weir_worker_enter(worker, (weir_worker_phase)(worker->phase + 1));
    return 0;
}
