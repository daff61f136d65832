#include "worker/recovery.h"

#include "worker/assignment.h"
#include "worker/exchange.h"
#include "worker/refusals.h"
#include "worker/transaction.h"

enum { RETRY_MS = 5, SLOW_MS = 5000 };

typedef struct weir_recovery {
    bool is_recovering;
    weir_after_abort after_abort; /* of the one under way */
} weir_recovery;

bool weir_recovery_init(weir_worker *worker, weir_arena *arena) {
    worker->recovery = weir_arena_alloc(arena, 1, sizeof(weir_recovery));
    return worker->recovery != NULL;
}

void weir_worker_set_recovering(weir_worker *worker, bool is_recovering) {
    worker->recovery->is_recovering = is_recovering;
}

bool weir_worker_is_recovering(const weir_worker *worker) {
    return worker->recovery->is_recovering;
}

static void lose_transaction(weir_worker *worker) {
    weir_transaction_note_lost(worker);
    weir_refusals_drop(worker);
}

static void count_abort(weir_worker *worker) {
    weir_lock(worker->shared);
    worker->shared->commits.aborts++;
    weir_unlock(worker->shared);
    lose_transaction(worker);
}

/* ---- Aborting ---- */

/* A rewind does not ask the broker for offsets, where the transaction of a dead peer could keep it
 * waiting. Without transactions the changelogs may hold more than was committed, so it must ask. */
static void finish_abort(weir_worker *worker) {
    count_abort(worker);
    weir_worker_enter(worker, WEIR_WORKER_WORKING);
    if (worker->recovery->after_abort == WEIR_ABORT_THEN_STOP ||
        worker->shared->options->at_least_once) {
        weir_assignment_stop_slots(worker);
        return;
    }
    for (size_t i = 0; i < worker->shared->slot_count; i++)
        if (weir_runner_is_running(worker->runners[i])) weir_runner_rewind(worker->runners[i]);
}

void weir_abort_start(weir_worker *worker, weir_after_abort after) {
    worker->recovery->after_abort = after;
    if (weir_transaction_is_open(worker))
        weir_worker_enter(worker, WEIR_WORKER_DRAINING);
    else
        finish_abort(worker);
}

/* To abort with messages in flight often kills the producer. So they are flushed first, and it does
 * not matter whether they are delivered. */
static weir_outcome drain(weir_client *client, weir_error **error) {
    weir_outcome outcome = client->ops->flush(client, error);
    bool has_settled = outcome != WEIR_OUTCOME_RETRY && outcome != WEIR_OUTCOME_FATAL;
    return has_settled ? WEIR_OUTCOME_DONE : outcome;
}

int64_t weir_abort_step(weir_worker *worker) {
    weir_client *client = worker->client;
    weir_error *error = NULL;
    bool is_draining = worker->phase == WEIR_WORKER_DRAINING;
    weir_outcome outcome =
        is_draining ? drain(client, &error) : client->ops->abort_transaction(client, &error);
    if (outcome != WEIR_OUTCOME_DONE) return weir_worker_recover(worker, outcome, error);
    weir_error_free(error);
    if (is_draining)
        weir_worker_enter(worker, WEIR_WORKER_ABORTING);
    else
        finish_abort(worker);
    return 0;
}

/* ---- Replacing the producer or the client ---- */

/* Nobody knows whether the transaction committed, so every slot asks the broker where it is. */
static void replace_producer(weir_worker *worker) {
    count_abort(worker);
    weir_assignment_stop_slots(worker);
    weir_worker_set_recovering(worker, true);
    weir_worker_enter(worker, WEIR_WORKER_INITIALISING);
}

void weir_worker_disconnect(weir_worker *worker) {
    weir_assignment_stop_slots(worker);
    if (weir_worker_globals(worker)) weir_runner_stop(weir_worker_globals(worker));
    weir_exchange_close(worker);
    if (worker->client) worker->client->ops->close(worker->client);
    worker->client = NULL;
    lose_transaction(worker);
}

void weir_worker_replace_client(weir_worker *worker, const char *why) {
    weir_shared_log(worker->shared, WEIR_LOG_WARNING, "reconnecting",
                    "worker %zu is replacing its connections to Kafka: %s", worker->index, why);
    weir_assignment_clear(worker);
    weir_worker_disconnect(worker);
    weir_worker_set_recovering(worker, true);
    weir_worker_enter(worker, WEIR_WORKER_CONNECTING);
}

/* ---- Choosing what to do ---- */

static const char *last_failure(const weir_worker *worker) {
    return worker->client->ops->last_failure(worker->client);
}

static int64_t retry(weir_worker *worker) {
    int64_t waited_ms = worker->now.steady_ms - worker->phase_ms;
    if (waited_ms >= SLOW_MS && !weir_worker_is_recovering(worker)) {
        weir_worker_set_recovering(worker, true);
        weir_shared_log(worker->shared, WEIR_LOG_WARNING, "waiting",
                        "worker %zu is waiting for Kafka: %s", worker->index, last_failure(worker));
    }
    if (waited_ms >= WEIR_STALL_MS) weir_worker_replace_client(worker, last_failure(worker));
    return RETRY_MS;
}

int64_t weir_worker_recover(weir_worker *worker, weir_outcome outcome, weir_error *error) {
    bool is_aborting = worker->phase >= WEIR_WORKER_DRAINING;
    if (outcome == WEIR_OUTCOME_REFUSED) outcome = weir_refusals_take(worker, &error);
    if (outcome == WEIR_OUTCOME_STOP) {
        weir_shared_fail(worker->shared, WEIR_BROKER, error);
        if (is_aborting) lose_transaction(worker); /* a second try would fail in the same way */
        weir_abort_start(worker, WEIR_ABORT_THEN_STOP);
        return 0;
    }
    weir_error_free(error);
    if (outcome == WEIR_OUTCOME_RETRY) return retry(worker);
    if (outcome == WEIR_OUTCOME_ABORT && !is_aborting && worker->phase >= WEIR_WORKER_WORKING) {
        weir_shared_log(worker->shared, WEIR_LOG_INFO, "aborted",
                        "worker %zu is repeating its work since the last commit: %s", worker->index,
                        last_failure(worker));
        weir_abort_start(worker, WEIR_ABORT_THEN_REWIND);
        return 0;
    }
    weir_shared_log(worker->shared, WEIR_LOG_WARNING, "producer replaced",
                    "worker %zu is resuming from its last commit with a new producer: %s",
                    worker->index, last_failure(worker));
    replace_producer(worker);
    return RETRY_MS;
}

int64_t weir_worker_fail(weir_worker *worker, weir_status status, weir_error *error) {
    weir_outcome outcome = weir_transaction_take_outcome(worker);
    if (outcome != WEIR_OUTCOME_DONE) return weir_worker_recover(worker, outcome, error);
    weir_error_copy(&error, weir_kv_pool_error(worker->pool));
    weir_shared_fail(worker->shared, status, error);
    weir_abort_start(worker, WEIR_ABORT_THEN_STOP);
    return 0;
}
