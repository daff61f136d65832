#include "worker/slot_commit.h"

#include "base/times.h"
#include "task/stored_offsets.h"
#include "worker/changelog_age.h"
#include "worker/missed_deletes.h"
#include "worker/output.h"

void weir_runner_adopt_start_offsets(weir_runner *runner) {
    runner->commit.has_start_offsets = true;
    for (size_t i = 0; i < runner->partition_count; i++) {
        weir_assigned_partition *assigned = &runner->partitions[i];
        bool is_input = i < runner->input_count;
        assigned->commit.skipping = assigned->start.skipped;
        assigned->commit.offset = is_input ? assigned->start.offset : assigned->start.high;
        if (is_input && !assigned->start.is_committed) runner->commit.has_start_offsets = false;
    }
}

void weir_runner_require_commit(weir_runner *runner) {
    runner->commit.is_required = true;
}

void weir_runner_drop_uncommitted(weir_runner *runner) {
    runner->commit.is_required = runner->has_sent = false;
}

bool weir_runner_has_changes(const weir_runner *runner) {
    return weir_runner_is_running(runner) &&
           (runner->has_sent || weir_slot_has_changes(runner->slot));
}

bool weir_runner_needs_commit(const weir_runner *runner) {
    return runner && (runner->commit.is_required || weir_runner_has_changes(runner));
}

/* ---- Counts ---- */

static weir_totals totals_of(const weir_graph *graph, const weir_counts *counts) {
    weir_totals totals = {0};
    for (size_t i = 0; i < graph->listed_count; i++) {
        const weir_node *node = graph->listed[i];
        if (node->info.kind == WEIR_STEP_SOURCE) totals.read += counts[node->index].in;
        totals.rejected += weir_counts_rejected(&counts[node->index]);
    }
    return totals;
}

static void take_counts(weir_runner *runner) {
    const weir_graph *graph = runner->worker->shared->layout->graph;
    weir_slot_commit *commit = &runner->commit;
    memset(commit->counts, 0, graph->node_count * sizeof *commit->counts);
    weir_slot_add_counts(runner->slot, commit->counts);
    commit->totals = totals_of(graph, commit->counts);
    const weir_runner *globals = weir_worker_globals(runner->worker);
    if (runner->number != 0 || !globals) return;
    /* Slot 0 copies the rejects of the global tables, and so answers for their totals too. */
    commit->totals.read += totals_of(graph, globals->published.counts).read;
    commit->totals.rejected += runner->reject_cursor.copied;
}

/* The caller holds the lock. */
static void publish_counts(weir_runner *runner) {
    size_t node_count = runner->worker->shared->layout->graph->node_count;
    weir_published *published = &runner->published;
    memcpy(published->counts, runner->commit.counts, node_count * sizeof *published->counts);
    published->totals = runner->commit.totals;
    published->has_work = weir_slot_has_work(runner->slot);
    published->clock_ms = weir_max(weir_slot_time(runner->slot), WEIR_NO_TIME);
}

void weir_runner_publish_start(weir_runner *runner) {
    take_counts(runner);
    runner->commit.ended_ms = runner->worker->now.steady_ms;
    weir_lock(runner->worker->shared);
    publish_counts(runner);
    runner->published.watches_ends = weir_slot_watches_ends(runner->slot);
    weir_unlock(runner->worker->shared);
}

void weir_runner_publish_globals(weir_runner *runner) {
    take_counts(runner);
    weir_lock(runner->worker->shared);
    publish_counts(runner);
    WEIR_EACH_INPUT (input, runner) input->commit.offset = input->fetch.offset;
    weir_unlock(runner->worker->shared);
}

void weir_runner_publish_end_of_work(weir_runner *runner) {
    if (!runner->published.has_work || weir_slot_has_work(runner->slot) ||
        weir_runner_has_changes(runner))
        return;
    weir_lock(runner->worker->shared);
    runner->published.has_work = false;
    weir_unlock(runner->worker->shared);
}

/* ---- Committing ---- */

static weir_status save_notes(weir_runner *runner, weir_error **error) {
    weir_status status = weir_slot_save_offsets(runner->slot);
    if (status == WEIR_OK) status = weir_slot_note_caught_up(runner->slot);
    if (status == WEIR_OK)
        status = weir_slot_note_first_changes(runner->slot, runner->worker->now.wall_ms);
    return weir_worker_pool_status(runner->worker, status, error);
}

weir_status weir_runner_prepare(weir_runner *runner, weir_error **error) {
    if (!weir_runner_is_running(runner)) return WEIR_OK;
    WEIR_TRY(weir_slot_prepare(runner->slot, runner->worker->now.wall_ms, error));
    return save_notes(runner, error);
}

weir_status weir_runner_write_changelogs(weir_runner *runner, weir_totals *added,
                                         weir_error **error) {
    if (!weir_runner_is_running(runner)) return WEIR_OK;
    const weir_outlet outlet = weir_runner_outlet(runner);
    WEIR_EACH_CHANGELOG (changelog, runner) {
        weir_state *state = changelog->restore.state;
        if (weir_state_has_changes(state))
            WEIR_TRY(weir_state_log(state, &outlet, runner->worker->now.wall_ms, error));
    }
    weir_totals before = runner->commit.totals;
    take_counts(runner);
    added->read += runner->commit.totals.read - before.read;
    added->rejected += runner->commit.totals.rejected - before.rejected;
    return WEIR_OK;
}

/* Offsets that have not changed are listed too (C1 in commit.h). That also keeps the broker from
 * expiring them. */
void weir_runner_list_offsets(weir_runner *runner, weir_partition_offset *offsets) {
    for (size_t i = 0; i < runner->input_count; i++) {
        weir_assigned_partition *input = &runner->partitions[i];
        input->commit.pending = weir_runner_is_running(runner) ? weir_slot_cursor(runner->slot, i)
                                                               : input->commit.offset;
        offsets[i] =
            (weir_partition_offset){input->topic->name, input->number, input->commit.pending};
    }
}

void weir_runner_release_states(weir_runner *runner) {
    if (!weir_runner_is_running(runner)) return;
    weir_client *client = runner->worker->client;
    WEIR_EACH_CHANGELOG (changelog, runner) {
        int64_t end = client->ops->delivered_offset(client, changelog->topic, changelog->number);
        changelog->commit.pending = weir_max(changelog->commit.offset, end);
        const weir_checkpoint reached = {end, changelog->restore.from.topic_id};
        weir_state_committed(changelog->restore.state, &reached);
    }
}

void weir_runner_publish_commit(weir_runner *runner) {
    bool is_running = weir_runner_is_running(runner);
    for (size_t i = 0; i < (is_running ? runner->partition_count : runner->input_count); i++) {
        weir_assigned_partition *assigned = &runner->partitions[i];
        weir_committed_offset *commit = &assigned->commit;
        weir_state *state = assigned->restore.state;
        commit->offset = commit->pending;
        commit->skipped += commit->skipping;
        commit->skipping = 0;
        if (assigned->topic->trimmed)
            commit->needed_from = state ? weir_state_trim_offset(state) : commit->offset;
    }
    if (is_running) publish_counts(runner);
    runner->commit.has_start_offsets = true;
    runner->commit.ended_ms = runner->worker->now.steady_ms;
    weir_runner_drop_uncommitted(runner);
}
