#include "worker/assignment.h"

typedef struct weir_assignment {
    bool *has; /* by slot number */
    char member_id[WEIR_ID_SIZE];
    bool is_suspended;
    int64_t suspended_ms;
} weir_assignment;

bool weir_assignment_init(weir_worker *worker, weir_arena *arena) {
    worker->assignment = weir_arena_alloc(arena, 1, sizeof(weir_assignment));
    if (!worker->assignment) return false;
    worker->assignment->has = weir_arena_alloc(arena, worker->shared->slot_count, sizeof(bool));
    return worker->assignment->has != NULL;
}

bool weir_assignment_has(const weir_worker *worker, size_t number) {
    return worker->assignment->has[number];
}

bool weir_assignment_is_empty(const weir_worker *worker) {
    for (size_t i = 0; i < worker->shared->slot_count; i++)
        if (weir_assignment_has(worker, i)) return false;
    return true;
}

bool weir_assignment_is_for(const weir_worker *worker, const weir_membership *membership) {
    return strcmp(membership->member_id, worker->assignment->member_id) == 0;
}

/* The anchor topic may have more partitions than the topology has slots. */
static bool is_slot(const weir_worker *worker, int32_t partition) {
    return partition >= 0 && (size_t)partition < worker->shared->slot_count;
}

void weir_assignment_add(weir_worker *worker, const weir_rebalance *event,
                         const weir_membership *membership) {
    weir_assignment *assignment = worker->assignment;
    memcpy(assignment->member_id, membership->member_id, sizeof assignment->member_id);
    if (membership->member_id[0])
        assignment->is_suspended = false;
    else
        weir_assignment_suspend(worker);
    for (size_t i = 0; i < event->partition_count; i++)
        if (is_slot(worker, event->partitions[i])) assignment->has[event->partitions[i]] = true;
}

static void remove_slot(weir_worker *worker, size_t number) {
    weir_shared *shared = worker->shared;
    weir_runner *runner = worker->runners[number];
    worker->assignment->has[number] = false;
    if (!runner) return;
    weir_runner_stop(runner);
    weir_lock(shared);
    /* When the process is stopping, the slot's counts stay visible for the summary. */
    if (shared->owners[number] == runner && !shared->is_stopping) shared->owners[number] = NULL;
    weir_unlock(shared);
}

void weir_assignment_remove(weir_worker *worker, const weir_rebalance *event) {
    for (size_t i = 0; i < event->partition_count; i++)
        if (is_slot(worker, event->partitions[i]))
            remove_slot(worker, (size_t)event->partitions[i]);
}

void weir_assignment_clear(weir_worker *worker) {
    for (size_t i = 0; i < worker->shared->slot_count; i++) remove_slot(worker, i);
    weir_assignment_suspend(worker);
}

void weir_assignment_stop_slots(weir_worker *worker) {
    worker->is_settled = false;
    for (size_t i = 0; i < worker->shared->slot_count; i++)
        if (worker->runners[i]) weir_runner_stop(worker->runners[i]);
}

void weir_assignment_suspend(weir_worker *worker) {
    if (!worker->assignment->is_suspended) weir_assignment_restart_wait(worker);
    worker->assignment->is_suspended = true;
}

bool weir_assignment_is_suspended(const weir_worker *worker) {
    return worker->assignment->is_suspended;
}

bool weir_assignment_is_overdue(const weir_worker *worker) {
    return worker->assignment->is_suspended &&
           worker->now.steady_ms - worker->assignment->suspended_ms >= WEIR_STALL_MS;
}

void weir_assignment_restart_wait(weir_worker *worker) {
    worker->assignment->suspended_ms = worker->now.steady_ms;
}
