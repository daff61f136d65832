/* Snapshots of an instance, from what its workers have shared. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"
#include "topology/ledger.h"
#include <stdlib.h>

typedef struct snapshot {
    weir_report report;
    weir_arena arena;
} snapshot;

weir_status weir_instance_ledger(weir_instance *instance, weir_ledger **ledger,
                                 weir_error **error) {
    weir_graph *graph = instance->setup.graph;
    weir_counts *counts = calloc(graph->node_count + 1, sizeof *counts);
    if (!counts) return weir_fail_memory(error);
    weir_instance_lock(instance);
    for (size_t n = 0; instance->is_deployed && n <= instance->slot_count; n++) {
        const weir_lease *lease = instance->holders[n];
        for (size_t i = 0; lease && i < graph->node_count; i++)
            weir_counts_add(&counts[i], &lease->counts[i]);
    }
    weir_instance_unlock(instance);
    weir_status status = weir_ledger_new(graph, counts, ledger, error);
    free(counts);
    return status;
}

static int32_t phase_of(const weir_instance *instance) {
    if (instance->has_failed) return WEIR_APP_FAILED;
    bool is_deployed = instance->is_deployed;
    if (instance->is_stopping)
        return is_deployed && instance->workers_done < instance->worker_count ? WEIR_APP_STOPPING
                                                                              : WEIR_APP_STOPPED;
    if (!is_deployed) return WEIR_APP_STARTING;
    if (instance->is_cut_off) return WEIR_APP_RECOVERING;
    int32_t least = WEIR_APP_RUNNING;
    for (size_t i = 0; i < instance->worker_count; i++) {
        int32_t phase = instance->workers[i].app_phase;
        if (phase == WEIR_APP_RECOVERING) return phase;
        if (phase < least) least = phase;
    }
    return least;
}

static const weir_input_report *report_input(snapshot *s, const weir_lease *lease,
                                             const weir_tap *tap) {
    bool is_known = tap->high >= 0 && tap->committed >= 0;
    bool is_awaited = lease->wait.topic == tap->topic && lease->wait.length_ms >= 1000;
    const weir_input_report input = {.struct_size = sizeof input,
                                     .topic = weir_arena_format(&s->arena, "%s", tap->topic->name),
                                     .committed_offset = tap->committed,
                                     .end_offset = tap->high,
                                     .lag = is_known ? weir_max(tap->high - tap->committed, 0) : -1,
                                     .skipped = tap->skipped,
                                     .clock_ms = lease->clock_ms,
                                     .partition = tap->partition,
                                     .is_hop = tap->topic->role == WEIR_ROLE_HOP,
                                     .awaited_ms = is_awaited ? lease->wait.length_ms : 0,
                                     .awaited_partition = is_awaited ? lease->wait.partition : -1};
    if (is_known && !input.is_hop) s->report.lag += input.lag;
    s->report.skipped += input.skipped;
    return input.topic ? weir_arena_copy(&s->arena, &input, sizeof input) : NULL;
}

static const weir_store_report *report_store(snapshot *s, const weir_lease *lease,
                                             const weir_tap *tap) {
    const char *step = lease->worker->instance->catalog->listings[tap->topic->index].step;
    const weir_store_report store = {
        .struct_size = sizeof store,
        .name = weir_arena_format(&s->arena, "%s", step ? step : "weir.progress"),
        .changelog = weir_arena_format(&s->arena, "%s", tap->topic->name),
        .entries = (int64_t)tap->figures.entries,
        .memory_bytes = (int64_t)tap->figures.memory_bytes,
        .disk_bytes = (int64_t)tap->figures.disk_bytes,
        .restored = tap->restored,
        .to_restore = tap->to_restore,
        .partition = tap->partition,
        .is_restoring = lease->stage != WEIR_LEASE_IDLE && lease->stage <= WEIR_LEASE_RESTORING};
    return store.name && store.changelog ? weir_arena_copy(&s->arena, &store, sizeof store) : NULL;
}

static bool report_leases(snapshot *s, const weir_instance *instance) {
    weir_report *report = &s->report;
    size_t most = 1;
    for (size_t n = 0; n <= instance->slot_count; n++)
        if (instance->holders[n]) most += instance->holders[n]->tap_count;
    const weir_input_report **inputs = weir_arena_alloc(&s->arena, most, sizeof(void *));
    const weir_store_report **stores = weir_arena_alloc(&s->arena, most, sizeof(void *));
    if (!inputs || !stores) return false;
    report->inputs = inputs;
    report->stores = stores;
    report->partition_count = instance->layout->slot_count;
    for (size_t n = 0; n <= instance->slot_count; n++) {
        const weir_lease *lease = instance->holders[n];
        if (!lease) continue;
        if (n < instance->slot_count) {
            report->partitions_owned++;
            report->partitions_running += lease->stage == WEIR_LEASE_RUNNING;
        }
        for (size_t i = 0; i < lease->input_count; i++) {
            inputs[report->input_count] = report_input(s, lease, &lease->taps[i]);
            if (!inputs[report->input_count++]) return false;
        }
        for (size_t i = lease->input_count; i < lease->tap_count; i++) {
            stores[report->store_count] = report_store(s, lease, &lease->taps[i]);
            if (!stores[report->store_count++]) return false;
        }
    }
    return true;
}

weir_status weir_instance_report(weir_instance *instance, weir_report **report,
                                 weir_error **error) {
    snapshot *s = calloc(1, sizeof *s);
    if (!s) return weir_fail_memory(error);
    weir_instance_lock(instance);
    s->report = instance->totals;
    bool is_whole = !instance->is_deployed || report_leases(s, instance);
    weir_instance_unlock(instance);
    if (!is_whole) {
        weir_report_free(&s->report);
        return weir_fail_memory(error);
    }
    s->report.struct_size = sizeof s->report;
    s->report.phase = phase_of(instance);
    s->report.memory_bytes = (int64_t)weir_heap_used(instance->setup.heap);
    s->report.memory_limit_bytes = (int64_t)instance->setup.heap->limit_bytes;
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
