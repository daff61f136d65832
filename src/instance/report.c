/* The ledger and the status report of an instance. Both are copied from what its workers published
 * at their last commits, so any thread can ask without disturbing them. */
#include "base/error.h"
#include "base/times.h"
#include "instance/internal.h"
#include "topology/ledger.h"
#include <stdlib.h>

typedef struct snapshot {
    weir_report report;
    weir_arena arena;
} snapshot;

weir_status weir_instance_ledger(weir_instance *instance, weir_ledger **ledger,
                                 weir_error **error) {
    weir_graph *graph = instance->shared.setup.graph;
    weir_counts *counts = calloc(graph->node_count + 1, sizeof *counts);
    if (!counts) return weir_fail_memory(error);
    weir_lock(&instance->shared);
    for (size_t n = 0; instance->is_deployed && n <= instance->shared.slot_count; n++) {
        const weir_runner *runner = instance->shared.owners[n];
        for (size_t i = 0; runner && i < graph->node_count; i++)
            weir_counts_add(&counts[i], &runner->published.counts[i]);
    }
    weir_unlock(&instance->shared);
    weir_status status = weir_ledger_new(graph, counts, ledger, error);
    free(counts);
    return status;
}

static int32_t phase_of(const weir_instance *instance) {
    if (instance->shared.has_failed) return WEIR_APP_FAILED;
    bool is_deployed = instance->is_deployed;
    if (instance->shared.is_stopping)
        return is_deployed && instance->shared.workers_done < instance->shared.worker_count
                   ? WEIR_APP_STOPPING
                   : WEIR_APP_STOPPED;
    if (!is_deployed) return WEIR_APP_STARTING;
    if (instance->admin.is_cut_off) return WEIR_APP_RECOVERING;
    int32_t least = WEIR_APP_RUNNING;
    for (size_t i = 0; i < instance->shared.worker_count; i++) {
        int32_t phase = instance->workers[i].app_phase;
        if (phase == WEIR_APP_RECOVERING) return phase;
        if (phase < least) least = phase;
    }
    return least;
}

static const weir_input_report *report_input(snapshot *s, const weir_runner *runner,
                                             const weir_assigned_partition *assigned) {
    bool is_known = assigned->high.offset >= 0 && assigned->commit.offset >= 0;
    bool is_awaited = runner->wait.topic == assigned->topic && runner->wait.length_ms >= 1000;
    const weir_input_report input = {
        .struct_size = sizeof input,
        .topic = weir_arena_format(&s->arena, "%s", assigned->topic->name),
        .committed_offset = assigned->commit.offset,
        .end_offset = assigned->high.offset,
        .lag = is_known ? weir_max(assigned->high.offset - assigned->commit.offset, 0) : -1,
        .skipped = assigned->commit.skipped,
        .clock_ms = runner->published.clock_ms,
        .partition = assigned->number,
        .is_hop = assigned->topic->role == WEIR_ROLE_HOP,
        .awaited_ms = is_awaited ? runner->wait.length_ms : 0,
        .awaited_partition = is_awaited ? runner->wait.partition : -1};
    if (is_known && !input.is_hop) s->report.lag += input.lag;
    s->report.skipped += input.skipped;
    return input.topic ? weir_arena_copy(&s->arena, &input, sizeof input) : NULL;
}

static const weir_store_report *report_store(snapshot *s, const weir_catalog *catalog,
                                             const weir_runner *runner,
                                             const weir_assigned_partition *assigned) {
    const char *step = catalog->entries[assigned->topic->index].step;
    const weir_store_report store = {
        .struct_size = sizeof store,
        .name = weir_arena_format(&s->arena, "%s", step ? step : "weir.progress"),
        .changelog = weir_arena_format(&s->arena, "%s", assigned->topic->name),
        .entries = (int64_t)assigned->watch.figures.entries,
        .memory_bytes = (int64_t)assigned->watch.figures.memory_bytes,
        .disk_bytes = (int64_t)assigned->watch.figures.disk_bytes,
        .restored = assigned->restore.replayed,
        .to_restore = assigned->restore.to_replay,
        .partition = assigned->number,
        .is_restoring =
            runner->phase != WEIR_RUNNER_STOPPED && runner->phase <= WEIR_RUNNER_RESTORING};
    return store.name && store.changelog ? weir_arena_copy(&s->arena, &store, sizeof store) : NULL;
}

static bool report_runners(snapshot *s, const weir_instance *instance) {
    weir_report *report = &s->report;
    size_t most = 1;
    for (size_t n = 0; n <= instance->shared.slot_count; n++)
        if (instance->shared.owners[n]) most += instance->shared.owners[n]->partition_count;
    const weir_input_report **inputs = weir_arena_alloc(&s->arena, most, sizeof(void *));
    const weir_store_report **stores = weir_arena_alloc(&s->arena, most, sizeof(void *));
    if (!inputs || !stores) return false;
    report->inputs = inputs;
    report->stores = stores;
    report->partition_count = instance->shared.layout->slot_count;
    for (size_t n = 0; n <= instance->shared.slot_count; n++) {
        const weir_runner *runner = instance->shared.owners[n];
        if (!runner) continue;
        if (n < instance->shared.slot_count) {
            report->partitions_owned++;
            report->partitions_running += runner->phase == WEIR_RUNNER_RUNNING;
        }
        for (size_t i = 0; i < runner->input_count; i++) {
            inputs[report->input_count] = report_input(s, runner, &runner->partitions[i]);
            if (!inputs[report->input_count++]) return false;
        }
        for (size_t i = runner->input_count; i < runner->partition_count; i++) {
            stores[report->store_count] =
                report_store(s, instance->catalog, runner, &runner->partitions[i]);
            if (!stores[report->store_count++]) return false;
        }
    }
    return true;
}

weir_status weir_instance_report(weir_instance *instance, weir_report **report,
                                 weir_error **error) {
    snapshot *s = calloc(1, sizeof *s);
    if (!s) return weir_fail_memory(error);
    weir_lock(&instance->shared);
    s->report = instance->shared.commits;
    bool is_whole = !instance->is_deployed || report_runners(s, instance);
    weir_unlock(&instance->shared);
    if (!is_whole) {
        weir_report_free(&s->report);
        return weir_fail_memory(error);
    }
    s->report.struct_size = sizeof s->report;
    s->report.phase = phase_of(instance);
    s->report.memory_bytes = (int64_t)weir_heap_used(instance->shared.setup.heap);
    s->report.memory_limit_bytes = (int64_t)weir_heap_capacity(instance->shared.setup.heap);
    *report = &s->report;
    return WEIR_OK;
}

void weir_report_free(weir_report *report) {
    snapshot *s = (snapshot *)report;
    if (s) weir_arena_release(&s->arena);
    free(s);
}

const char *weir_app_phase_name(int32_t phase) {
    static const char *const names[] = {"starting", "restoring", "running", "recovering",
                                        "stopping", "stopped",   "failed"};
    return phase >= 0 && (size_t)phase < WEIR_COUNT(names) ? names[phase] : NULL;
}
