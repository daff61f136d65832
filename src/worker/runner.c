#include "worker/runner.h"

#include "base/times.h"
#include "worker/changelog_age.h"
#include "worker/exchange.h"
#include "worker/fetch.h"
#include "worker/missed_deletes.h"
#include "worker/output.h"
#include "worker/restore.h"
#include "worker/slot_commit.h"
#include <assert.h>
#include <stdlib.h>

enum { CHANGELOG_LOOK_MS = 1000 };

weir_status weir_runner_new(weir_worker *worker, int32_t number, weir_runner **runner,
                            weir_error **error) {
    size_t node_count = worker->shared->layout->graph->node_count;
    weir_runner *made = calloc(1, sizeof *made);
    weir_counts *counts = calloc(2 * node_count, sizeof *counts);
    if (!made || !counts) {
        free(made);
        free(counts);
        return weir_fail_memory(error);
    }
    *made = (weir_runner){.worker = worker,
                          .number = number,
                          .published = {.counts = counts, .clock_ms = WEIR_NO_TIME},
                          .commit.counts = counts + node_count};
    weir_lock(worker->shared);
    *runner = made;
    weir_unlock(worker->shared);
    return WEIR_OK;
}

void weir_runner_free(weir_runner *runner) {
    if (!runner) return;
    weir_runner_stop(runner);
    free(runner->partitions);
    free(runner->published.counts);
    free(runner);
}

static void enter(weir_runner *runner, weir_runner_phase phase) {
    weir_shared *shared = runner->worker->shared;
    bool asks = phase == WEIR_RUNNER_FINDING_OFFSETS || phase == WEIR_RUNNER_CHOOSING_OFFSETS;
    weir_lock(shared);
    runner->phase = phase;
    runner->request = (weir_offset_request){.number = runner->request.number + 1, .is_open = asks};
    runner->wait = (weir_wait){0};
    weir_unlock(shared);
    if (asks) weir_wake_admin(shared);
}

/* A worker of this process that was expelled may have displaced the rightful owner, and then given
 * the slot up. That is why a runner that is not starting still fills a vacancy. */
void weir_runner_claim(weir_runner *runner) {
    weir_shared *shared = runner->worker->shared;
    weir_runner **owner = &shared->owners[weir_runner_index(shared, runner->number)];
    weir_lock(shared);
    if (runner->phase == WEIR_RUNNER_STOPPED || !*owner) *owner = runner;
    weir_unlock(shared);
}

/* ---- Stopping ---- */

void weir_runner_stop(weir_runner *runner) {
    for (size_t i = 0; i < runner->partition_count; i++) {
        weir_fetch_close(runner, &runner->partitions[i]);
        runner->partitions[i].restore.state = NULL;
        runner->partitions[i].end = (weir_end_progress){0};
    }
    weir_slot_free(runner->slot);
    runner->slot = NULL;
    weir_missed_deletes_free(runner);
    weir_global_rejects_close(&runner->global_rejects);
    weir_runner_drop_uncommitted(runner);
    runner->reject_cursor = (weir_reject_cursor){0};
    runner->rewrites_due_ms = 0;
    runner->locked_count = 0;
    runner->hop_ends = WEIR_ENDS_UNKNOWN;
    runner->is_rewinding = runner->is_out_of_range = runner->is_loaded = false;
    enter(runner, WEIR_RUNNER_STOPPED);
}

void weir_runner_rewind(weir_runner *runner) {
    weir_runner_stop(runner);
    runner->is_rewinding = true;
}

/* ---- Opening the slot ---- */

static weir_assigned_partition assign(const weir_topic *topic, int32_t number, bool is_table) {
    return (weir_assigned_partition){.topic = topic,
                                     .number = number,
                                     .is_table = is_table,
                                     .commit.offset = WEIR_NO_OFFSET,
                                     .high.offset = WEIR_NO_OFFSET};
}

static weir_status list_partitions(weir_runner *runner, weir_error **error) {
    size_t input_count = 0;
    size_t state_count = 0;
    const weir_slot_input *inputs = weir_slot_inputs(runner->slot, &input_count);
    const weir_slot_state *states = weir_slot_states(runner->slot, &state_count);
    if (runner->number == WEIR_GLOBAL_SLOT) state_count = 0;
    weir_assigned_partition *partitions = calloc(input_count + state_count + 1, sizeof *partitions);
    if (!partitions) return weir_fail_memory(error);
    for (size_t i = 0; i < input_count; i++)
        partitions[i] = assign(inputs[i].topic, inputs[i].partition, inputs[i].is_table);
    for (size_t i = 0; i < state_count; i++)
        partitions[input_count + i] = assign(states[i].changelog, runner->number, false);
    weir_lock(runner->worker->shared);
    runner->partitions = partitions;
    runner->input_count = input_count;
    runner->partition_count = input_count + state_count;
    weir_unlock(runner->worker->shared);
    return WEIR_OK;
}

static weir_status open_slot(weir_runner *runner, weir_error **error) {
    weir_worker *worker = runner->worker;
    const weir_shared *shared = worker->shared;
    const weir_runner *globals = weir_worker_globals(worker);
    const weir_outlet outlet =
        runner == globals
            ? weir_global_rejects_open(&runner->global_rejects, worker->pool, shared->setup.heap)
            : weir_runner_outlet(runner);
    const weir_slot_setup setup = {.layout = shared->layout,
                                   .heap = shared->setup.heap,
                                   .pool = worker->pool,
                                   .globals = globals && globals != runner ? globals->slot : NULL,
                                   .neighbours = &worker->neighbours,
                                   .outlet = outlet,
                                   .rejects = shared->layout->rejects,
                                   .requests = weir_exchange_requests(worker),
                                   .queue_bytes = shared->setup.queue_bytes,
                                   .user = shared->options->user,
                                   .on_reject = shared->options->on_reject,
                                   .on_trace = shared->options->on_trace};
    WEIR_TRY(weir_slot_new(&setup, runner->number, &runner->slot, error));
    if (!runner->partitions) WEIR_TRY(list_partitions(runner, error));
    enter(runner, WEIR_RUNNER_LOCKING);
    return WEIR_OK;
}

/* ---- Offsets and state ---- */

/* Returns false while the admin thread has not answered. */
static bool take_offsets(weir_runner *runner) {
    weir_lock(runner->worker->shared);
    bool is_answered = !runner->request.is_open;
    if (is_answered) weir_runner_adopt_start_offsets(runner);
    for (size_t i = 0; is_answered && i < runner->partition_count; i++)
        runner->partitions[i].high = (weir_watermark){runner->partitions[i].start.high, -1};
    weir_unlock(runner->worker->shared);
    return is_answered;
}

static weir_status open_decided_inputs(weir_runner *runner, weir_error **error) {
    WEIR_EACH_INPUT (input, runner)
        if (!input->fetch.fetcher && !input->start.is_undecided)
            WEIR_TRY(weir_fetch_open(runner, input, input->commit.offset, error));
    return WEIR_OK;
}

static weir_status begin_restore(weir_runner *runner, weir_error **error) {
    WEIR_TRY(weir_restore_begin(runner, error));
    WEIR_TRY(open_decided_inputs(runner, error)); /* so that they are prefetched meanwhile */
    enter(runner, WEIR_RUNNER_RESTORING);
    return WEIR_OK;
}

/* The state is locked before the broker is asked for offsets. Otherwise another worker of this
 * process could move a checkpoint past the answer. */
static weir_status lock_states(weir_runner *runner, weir_error **error) {
    bool is_locked = false;
    WEIR_TRY(weir_restore_lock_states(runner, &is_locked, error));
    if (!is_locked) return WEIR_OK;
    if (runner->is_rewinding && !weir_restore_is_ahead(runner)) return begin_restore(runner, error);
    enter(runner, WEIR_RUNNER_FINDING_OFFSETS);
    return WEIR_OK;
}

static weir_status begin_starting(weir_runner *runner, weir_error **error) {
    WEIR_TRY(open_decided_inputs(runner, error));
    if (runner->number != WEIR_GLOBAL_SLOT) weir_runner_require_commit(runner);
    enter(runner, WEIR_RUNNER_STARTING);
    return WEIR_OK;
}

/* An input for which the group has no offset is either new, or the broker has lost that offset.
 * Only the restored progress store can tell which. */
static weir_status decide_inputs(weir_runner *runner, weir_error **error) {
    weir_shared *shared = runner->worker->shared;
    bool needs_broker = false;
    for (size_t i = 0; i < runner->input_count; i++) {
        weir_start_offsets *start = &runner->partitions[i].start;
        if (!start->is_undecided) continue;
        weir_stored_offset stored;
        weir_status status = weir_slot_stored_offset(runner->slot, i, &stored);
        WEIR_TRY(weir_worker_pool_status(runner->worker, status, error));
        weir_lock(shared);
        start->stored = stored;
        start->is_undecided = stored.offset >= 0 || shared->options->from != WEIR_FROM_EARLIEST;
        weir_unlock(shared);
        needs_broker |= start->is_undecided;
    }
    if (!needs_broker) return begin_starting(runner, error);
    enter(runner, WEIR_RUNNER_CHOOSING_OFFSETS);
    return WEIR_OK;
}

static weir_status restore(weir_runner *runner, bool *is_busy, weir_error **error) {
    bool is_restored = false;
    WEIR_TRY(weir_restore_step(runner, &is_restored, is_busy, error));
    if (runner->is_out_of_range) weir_runner_stop(runner);
    return is_restored ? decide_inputs(runner, error) : WEIR_OK;
}

/* ---- Starting ---- */

/* A table that was added to the topology has not had the records that other readers of its topic
 * have committed, so the fetcher goes back for it. */
static weir_status rewind_for_new_tables(weir_runner *runner, size_t index, weir_error **error) {
    weir_assigned_partition *input = &runner->partitions[index];
    WEIR_TRY(weir_slot_rewind_for_tables(runner->slot, index, input->start.low, error));
    int64_t from = weir_slot_cursor(runner->slot, index);
    if (from == input->fetch.offset) return WEIR_OK;
    weir_shared_log(runner->worker->shared, WEIR_LOG_INFO, "loading",
                    "a table has not had offsets %lld to %lld of partition %d of topic '%s', so "
                    "they are read again for it alone",
                    (long long)from, (long long)input->fetch.offset - 1, input->number,
                    input->topic->name);
    weir_fetch_close(runner, input);
    return weir_fetch_open(runner, input, from, error);
}

static weir_status start_slot(weir_runner *runner, weir_error **error) {
    int64_t *offsets = calloc(runner->input_count + 1, sizeof *offsets);
    if (!offsets) return weir_fail_memory(error);
    for (size_t i = 0; i < runner->input_count; i++)
        offsets[i] = runner->partitions[i].commit.offset;
    weir_fetch_note_start(runner);
    weir_status status = weir_slot_start(runner->slot, offsets, runner->worker->now.wall_ms, error);
    free(offsets);
    WEIR_TRY(status);
    weir_missed_deletes_apply(runner);
    for (size_t i = 0; i < runner->input_count; i++)
        WEIR_TRY(rewind_for_new_tables(runner, i, error));
    runner->ran_ms = runner->worker->now.steady_ms;
    weir_runner_publish_start(runner);
    enter(runner, WEIR_RUNNER_RUNNING);
    return WEIR_OK;
}

/* A slot runs only once the group has its start offsets. Otherwise a restart could choose other
 * ones, such as a later end of the topic, and skip records. */
static weir_status start_when_ready(weir_runner *runner, bool *is_busy, weir_error **error) {
    if (runner->number == WEIR_GLOBAL_SLOT) return start_slot(runner, error);
    bool is_checked = false;
    weir_status status = weir_missed_deletes_check(runner, &is_checked, is_busy, error);
    WEIR_TRY(weir_worker_pool_status(runner->worker, status, error));
    bool is_ready = is_checked && runner->commit.has_start_offsets &&
                    weir_worker_has_loaded_globals(runner->worker);
    return is_ready ? start_slot(runner, error) : WEIR_OK;
}

static weir_status advance(weir_runner *runner, bool *is_busy, weir_error **error) {
    switch (runner->phase) {
    case WEIR_RUNNER_STOPPED: return open_slot(runner, error);
    case WEIR_RUNNER_LOCKING: return lock_states(runner, error);
    case WEIR_RUNNER_FINDING_OFFSETS:
        return take_offsets(runner) ? begin_restore(runner, error) : WEIR_OK;
    case WEIR_RUNNER_RESTORING: return restore(runner, is_busy, error);
    case WEIR_RUNNER_CHOOSING_OFFSETS:
        return take_offsets(runner) ? begin_starting(runner, error) : WEIR_OK;
    case WEIR_RUNNER_STARTING: return start_when_ready(runner, is_busy, error);
    default: return WEIR_OK;
    }
}

weir_status weir_runner_advance(weir_runner *runner, bool *is_busy, weir_error **error) {
    weir_runner_phase before = runner->phase;
    WEIR_TRY(advance(runner, is_busy, error));
    if (runner->phase != before) *is_busy = true;
    return WEIR_OK;
}

/* ---- Running ---- */

static weir_status copy_global_rejects(weir_runner *runner, size_t *worked, weir_error **error) {
    weir_runner *globals = weir_worker_globals(runner->worker);
    if (runner->number != 0 || !globals) return WEIR_OK;
    int64_t before = runner->reject_cursor.next;
    WEIR_TRY(weir_global_rejects_copy(&globals->global_rejects, runner->slot,
                                      &runner->reject_cursor, runner->worker->now.wall_ms, error));
    *worked += (size_t)(runner->reject_cursor.next - before);
    return WEIR_OK;
}

static weir_status rewrite_old_changelogs(weir_runner *runner) {
    weir_now now = runner->worker->now;
    if (runner->number == WEIR_GLOBAL_SLOT || now.steady_ms < runner->rewrites_due_ms)
        return WEIR_OK;
    bool is_rewriting = false;
    WEIR_TRY(weir_slot_rewrite_old_changelogs(runner->slot, runner->worker->shared->topics,
                                              now.wall_ms, &is_rewriting));
    if (!is_rewriting) runner->rewrites_due_ms = now.steady_ms + CHANGELOG_LOOK_MS;
    return WEIR_OK;
}

weir_status weir_runner_run(weir_runner *runner, size_t limit, size_t *worked, weir_error **error) {
    weir_worker *worker = runner->worker;
    assert(weir_runner_is_running(runner) && worker->phase == WEIR_WORKER_WORKING); /* E2, W3 */
    runner->ran_ms = worker->now.steady_ms;
    weir_fetch_warn_of_transactions(runner);
    weir_missed_deletes_finish(runner);
    WEIR_TRY(copy_global_rejects(runner, worked, error));
    WEIR_TRY(rewrite_old_changelogs(runner));
    WEIR_TRY(weir_slot_run(runner->slot, worker->now.wall_ms, limit, worked, error));
    if (runner->number == WEIR_GLOBAL_SLOT && weir_slot_is_drained(runner->slot))
        runner->is_loaded = true;
    return WEIR_OK;
}
