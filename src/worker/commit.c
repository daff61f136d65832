#include "worker/commit.h"

#include "base/times.h"
#include "worker/assignment.h"
#include "worker/budget.h"
#include "worker/end_check.h"
#include "worker/exchange.h"
#include "worker/recovery.h"
#include "worker/refusals.h"
#include "worker/slot_calls.h"
#include "worker/slot_commit.h"
#include "worker/transaction.h"
#include <assert.h>

typedef struct weir_commit {
    weir_runner **runners; /* those that take part */
    size_t runner_count;
    weir_partition_offset *offsets;
    size_t offset_count;
    weir_totals added; /* to the ledger, if it succeeds */
    int64_t began_ms;
    int64_t took_ms; /* the last one that succeeded */
} weir_commit;

bool weir_commit_init(weir_worker *worker, weir_arena *arena) {
    const weir_shared *shared = worker->shared;
    weir_commit *commit = worker->commit = weir_arena_alloc(arena, 1, sizeof *commit);
    if (!commit) return false;
    commit->runners = weir_arena_alloc(arena, shared->slot_count, sizeof(weir_runner *));
    commit->offsets = weir_arena_alloc(arena, weir_count_input_partitions(shared->layout),
                                       sizeof(weir_partition_offset));
    return commit->runners && commit->offsets;
}

bool weir_commit_is_needed(const weir_worker *worker) {
    for (size_t i = 0; i < worker->shared->slot_count; i++)
        if (weir_runner_needs_commit(worker->runners[i])) return true;
    return false;
}

int64_t weir_commit_took_ms(const weir_worker *worker) {
    return worker->commit->took_ms;
}

/* ---- Preparing ---- */

static weir_status prepare(weir_worker *worker, weir_error **error) {
    weir_commit *commit = worker->commit;
    commit->runner_count = 0;
    for (size_t i = 0; i < worker->shared->slot_count; i++) {
        weir_runner *runner = worker->runners[i];
        if (!weir_runner_needs_commit(runner)) continue;
        commit->runners[commit->runner_count++] = runner;
        WEIR_TRY(weir_runner_prepare(runner, error));
    }
    return weir_transaction_send(worker, NULL, 0, error);
}

static weir_status write_changelogs(weir_worker *worker, weir_error **error) {
    weir_commit *commit = worker->commit;
    commit->offset_count = 0;
    commit->added = (weir_totals){0};
    for (size_t i = 0; i < commit->runner_count; i++) {
        weir_runner *runner = commit->runners[i];
        WEIR_TRY(weir_runner_write_changelogs(runner, &commit->added, error));
        weir_runner_list_offsets(runner, commit->offsets + commit->offset_count);
        commit->offset_count += runner->input_count;
    }
    return weir_check_reject_limit(worker->shared, commit->added, false, error);
}

static void start_flushing(weir_worker *worker) {
    weir_error *error = NULL;
    weir_status status = write_changelogs(worker, &error);
    if (status == WEIR_OK)
        weir_worker_enter(worker, WEIR_WORKER_FLUSHING);
    else
        weir_worker_fail(worker, status, error);
}

/* The progress store says how far each source has been read, so its changelog must not reach Kafka
 * before the results. A transaction sees to that. Without one, a flush lies between them. */
void weir_commit_start(weir_worker *worker) {
    assert(worker->phase <= WEIR_WORKER_WORKING); /* W3 */
    weir_error *error = NULL;
    worker->commit->began_ms = worker->now.steady_ms;
    weir_refusals_begin_commit(worker);
    weir_status status = prepare(worker, &error);
    if (status != WEIR_OK)
        weir_worker_fail(worker, status, error);
    else if (worker->shared->options->at_least_once || *weir_refusals_buffering(worker))
        weir_worker_enter(worker, WEIR_WORKER_DELIVERING);
    else
        start_flushing(worker);
}

/* Buffered results get their fates only now, so the counters have to be saved again. */
static int64_t deliver_buffered_output(weir_worker *worker) {
    const weir_commit *commit = worker->commit;
    weir_error *error = NULL;
    bool is_over = false;
    weir_status status = weir_refusals_deliver(worker, &is_over, &error);
    for (size_t i = 0; is_over && status == WEIR_OK && i < commit->runner_count; i++)
        if (weir_runner_is_running(commit->runners[i]))
            status = weir_slot_save_counts(commit->runners[i]->slot, &error);
    if (status != WEIR_OK) return weir_worker_fail(worker, status, error);
    if (is_over)
        start_flushing(worker);
    else
        weir_worker_enter(worker, WEIR_WORKER_DELIVERING);
    return 0;
}

/* ---- Fencing ---- */

/* The membership is checked after the snapshot is taken. If the worker was expelled before that, it
 * shows here (C3). If it is expelled afterwards, the broker refuses the offsets (C2). */
static int64_t fence(weir_worker *worker) {
    weir_client *client = worker->client;
    weir_error *error = NULL;
    weir_status status = client->ops->snapshot_group_metadata(client, &error);
    if (status != WEIR_OK) return weir_worker_fail(worker, status, error);
    weir_membership membership = {0};
    client->ops->get_membership(client, &membership);
    if (!membership.lost && weir_assignment_is_for(worker, &membership)) {
        weir_worker_enter(worker, WEIR_WORKER_SENDING_OFFSETS);
        return 0;
    }
    weir_shared_log(worker->shared, WEIR_LOG_WARNING, "expelled",
                    "worker %zu was expelled from the group; its uncommitted work is dropped",
                    worker->index);
    weir_assignment_suspend(worker);
    weir_worker_set_recovering(worker, true);
    weir_abort_start(worker, WEIR_ABORT_THEN_STOP);
    return 0;
}

/* ---- After the broker has confirmed it ---- */

void weir_commit_release_states(weir_worker *worker) {
    for (size_t i = 0; i < worker->commit->runner_count; i++)
        weir_runner_release_states(worker->commit->runners[i]);
}

static void publish(weir_worker *worker) {
    weir_commit *commit = worker->commit;
    weir_shared *shared = worker->shared;
    weir_report *figures = &shared->commits;
    commit->took_ms = worker->now.steady_ms - commit->began_ms;
    weir_lock(shared);
    for (size_t i = 0; i < commit->runner_count; i++)
        weir_runner_publish_commit(commit->runners[i]);
    shared->totals = weir_totals_add(shared->totals, commit->added);
    figures->commits++;
    figures->commit_last_ms = commit->took_ms;
    figures->commit_total_ms += commit->took_ms;
    figures->commit_max_ms = weir_max(figures->commit_max_ms, commit->took_ms);
    figures->last_commit_wall_ms = worker->now.wall_ms;
    weir_unlock(shared);
}

static int64_t finish(weir_worker *worker) {
    weir_commit_release_states(worker); /* C4 */
    publish(worker);
    weir_transaction_note_committed(worker);
    weir_worker_enter(worker, WEIR_WORKER_WORKING);
    weir_slot_calls_serve(worker);
    weir_error *error = NULL;
    weir_status status = weir_end_check_take(worker, &error);
    if (status == WEIR_OK) status = weir_exchange_committed(worker, &error);
    if (status == WEIR_OK) status = weir_kv_pool_tick(worker->pool, worker->now.wall_ms);
    if (status != WEIR_OK) weir_worker_fail(worker, status, error);
    return 0;
}

/* ---- The steps ---- */

static weir_outcome call_client(weir_worker *worker, weir_error **error) {
    const weir_commit *commit = worker->commit;
    weir_client *client = worker->client;
    switch (worker->phase) {
    case WEIR_WORKER_SENDING_OFFSETS:
        assert(commit->offset_count > 0); /* C1: every slot has an input */
        return client->ops->send_offsets(client, commit->offsets, commit->offset_count, error);
    case WEIR_WORKER_COMMITTING: return client->ops->commit_transaction(client, error);
    default: return client->ops->flush(client, error);
    }
}

int64_t weir_commit_step(weir_worker *worker) {
    assert(weir_transaction_is_open(worker));
    if (worker->phase == WEIR_WORKER_DELIVERING && *weir_refusals_buffering(worker))
        return deliver_buffered_output(worker);
    if (worker->phase == WEIR_WORKER_FENCING) return fence(worker);
    if (worker->phase == WEIR_WORKER_COMMITTED) return finish(worker);
    weir_error *error = NULL;
    weir_outcome outcome = call_client(worker, &error);
    if (outcome != WEIR_OUTCOME_DONE) return weir_worker_recover(worker, outcome, error);
    weir_error_free(error);
    switch (worker->phase) {
    case WEIR_WORKER_DELIVERING: start_flushing(worker); break;
    case WEIR_WORKER_FLUSHING: weir_worker_enter(worker, WEIR_WORKER_FENCING); break;
    case WEIR_WORKER_SENDING_OFFSETS: weir_worker_enter(worker, WEIR_WORKER_COMMITTING); break;
    default: weir_worker_enter(worker, WEIR_WORKER_COMMITTED); break;
    }
    return 0;
}
