#include "runtime/task.h"

#include "base/error.h"
#include "operators/backlog.h"

enum { IDLE_TICK_MS = 250, STALLED_MS = 10000 };

weir_status weir_task_advance_step(weir_task *task, weir_step *step, int64_t floor_ms) {
    int64_t outputs = step->counts.out;
    int64_t waiting = step->counts.waiting;
    if (floor_ms != WEIR_END_OF_TIME || !step->node->follows_task_time)
        step->floor_ms = weir_max(step->floor_ms, floor_ms);
    task->context.allowance = WEIR_SLICE;
    step->still_behind_ms = WEIR_END_OF_TIME;
    weir_status status = step->node->op->advance(step);
    step->behind_ms = step->still_behind_ms;
    task->changed |= outputs != step->counts.out || waiting != step->counts.waiting;
    return status;
}

weir_status weir_task_advance(weir_task *task) {
    weir_context *context = &task->context;
    context->restless = context->unfinished = false;
    if (context->time_ms >= context->alarm_ms) context->alarm_ms = WEIR_END_OF_TIME;
    for (size_t i = task->fan_out_count; i-- > 0 && !context->unfinished;)
        WEIR_TRY(weir_backlog_resume(task->fan_outs[i]));
    /* Later steps wait, or their clocks could pass what an earlier one has yet to send. */
    for (size_t i = 0; i < task->timed_count && !context->unfinished; i++)
        WEIR_TRY(weir_task_advance_step(task, task->timed[i], task->floor_ms));
    return WEIR_OK;
}

weir_status weir_task_flush_step(weir_task *task, weir_step *step) {
    task->context.allowance = WEIR_SLICE;
    return step->node->op->flush(step);
}

static inline weir_status begin_record(weir_task *task, int64_t time_ms) {
    weir_context *context = &task->context;
    context->time_ms = weir_max(context->time_ms, time_ms);
    context->is_untimed = time_ms < 0;
    task->changed = true;
    task->active_ms = context->wall_ms;
    task->idle_base_ms = context->time_ms;
    for (size_t i = 0; task->ticks_first && i < task->timed_count; i++)
        if (task->timed[i]->node->follows_task_time)
            WEIR_TRY(weir_task_advance_step(task, task->timed[i], task->floor_ms));
    context->allowance = WEIR_SLICE;
    return WEIR_OK;
}

static inline weir_status end_record(weir_task *task) {
    weir_context *context = &task->context;
    context->is_untimed = false;
    bool due = context->restless || context->time_ms >= context->alarm_ms;
    return due && !context->unfinished ? weir_task_advance(task) : WEIR_OK;
}

weir_status weir_task_admit(weir_task *task, weir_step *source, weir_arrival *arrival) {
    bool has_time =
        arrival->reason < 0 && !((const weir_source_config *)source->node->config)->load_first;
    WEIR_TRY(begin_record(task, has_time ? arrival->record.timestamp_ms : WEIR_NO_TIME));
    WEIR_TRY(weir_source_admit(source, arrival));
    return end_record(task);
}

static void note_tables_read(weir_task *task) {
    weir_context *context = &task->context;
    if (!task->awaits_tables || context->in_driver) return;
    int64_t read_ms = weir_merge_tables_read(task->merges);
    context->restless |= read_ms > context->tables_read_ms;
    context->tables_read_ms = read_ms;
}

weir_status weir_task_take(weir_task *task, weir_lane *lane) {
    weir_context *context = &task->context;
    if (WEIR_RARE(lane->stowed_bytes)) WEIR_TRY(weir_lane_unstow(lane));
    /* Records that come round to this task say nothing of how far its own input is read. */
    bool is_own = lane->merge == task->merges;
    if (is_own && !context->in_driver) {
        context->quiet = false;
        context->drained_ms = WEIR_NO_TIME;
    }
    note_tables_read(task);
    WEIR_TRY(begin_record(task, is_own || context->in_driver ? lane->time_ms : WEIR_NO_TIME));
    if (weir_is_hop_exit(lane->step->node)) {
        lane->head.record.input = 0;
        WEIR_TRY(weir_step_forward(lane->step, &lane->head.record));
    } else {
        WEIR_TRY(weir_source_admit(lane->step, &lane->head));
    }
    WEIR_TRY(weir_lane_pop(lane));
    if (lane->is_hop) weir_inlet_update_limit(lane->inlet);
    return end_record(task);
}

int64_t weir_task_idle_floor(const weir_task *task, int64_t confirmed_ms) {
    int64_t elapsed_ms = confirmed_ms - task->active_ms;
    if (!task->idle_ms || elapsed_ms < task->idle_ms || task->idle_base_ms < 0)
        return task->floor_ms;
    int64_t floor_ms =
        weir_min(weir_time_add(task->idle_base_ms, elapsed_ms), WEIR_END_OF_TIME - 1);
    return weir_max(task->floor_ms, floor_ms);
}

static void pass_idle_time(weir_task *task, const weir_standing *standing) {
    weir_context *context = &task->context;
    int64_t confirmed_ms = context->wall_ms;
    for (size_t i = 0; i < task->merges->lane_count; i++) {
        const weir_lane *lane = task->merges->lanes[i];
        if (lane->has_head || !lane->inlet->at_end) return;
        if (lane->is_hop) continue;
        if (!lane->inlet->complete) return;
        confirmed_ms = weir_min(confirmed_ms, lane->inlet->confirmed_ms);
    }
    if (confirmed_ms - task->active_ms < task->idle_ms) return;
    /* While senders are busy with other partitions, their time stands in for the wall clock. */
    int64_t floor_ms = context->time_ms;
    if (standing->frontier_ms == WEIR_END_OF_TIME)
        floor_ms = weir_max(floor_ms, weir_task_idle_floor(task, confirmed_ms));
    if (floor_ms < weir_time_add(task->floor_ms, IDLE_TICK_MS)) return;
    task->floor_ms = weir_min(floor_ms, WEIR_END_OF_TIME - 1);
    task->changed = context->restless = true;
}

/* The ledger is read at commits, so one is due when this changes. */
static void note_stall(weir_task *task) {
    const weir_context *context = &task->context;
    bool holds = false;
    for (size_t i = 0; i < task->timed_count; i++)
        holds |= task->timed[i]->held_ms != WEIR_END_OF_TIME;
    bool stalled = holds && context->quiet && !task->idle_ms &&
                   context->wall_ms - task->active_ms >= STALLED_MS;
    task->changed |= stalled != task->stalled;
    task->stalled = stalled;
}

static void take_stock(weir_task *task) {
    weir_context *context = &task->context;
    for (size_t i = 0; i < task->merges->lane_count; i++) {
        weir_lane *lane = task->merges->lanes[i];
        if (!lane->loading || lane->has_head || !lane->inlet->at_end) continue;
        lane->loading = false;
        task->changed = true;
    }
    weir_standing standing = weir_merge_standing(task->merges, context->wall_ms);
    bool all_read = standing.frontier_ms == WEIR_END_OF_TIME;
    /* A record that is next moves time itself, so that timers fire after it however runs are cut.
     */
    if (!weir_merge_choose(task->merges) && !task->merges->is_limited)
        context->time_ms =
            weir_max(context->time_ms, all_read ? standing.latest_ms : standing.frontier_ms);
    context->drained_ms = standing.drained_ms;
    context->quiet = standing.quiet;
    context->restless |= task->ticks_first;
    note_tables_read(task);
    note_stall(task);
    if (task->idle_ms) pass_idle_time(task, &standing);
}

static weir_lane *choose(weir_task *task) {
    for (size_t i = task->merge_count; i-- > 0;) {
        weir_lane *lane = weir_merge_choose(&task->merges[i]);
        if (lane) return lane;
    }
    return NULL;
}

weir_status weir_task_run(weir_task *task, int64_t wall_ms, size_t limit, size_t *worked) {
    weir_context *context = &task->context;
    context->wall_ms = wall_ms;
    if (wall_ms >= context->wake_ms) {
        context->wake_ms = WEIR_END_OF_TIME;
        task->changed = context->restless = true;
    }
    size_t done = 0;
    while (done < limit && !weir_kv_pool_is_pressed(task->context.pool)) {
        weir_lane *lane = context->unfinished ? NULL : choose(task);
        if (!lane && !context->unfinished) break;
        task->changed = true;
        WEIR_TRY(lane ? weir_task_take(task, lane) : weir_task_advance(task));
        done += context->unfinished ? WEIR_SLICE : 1 + context->extra_work;
        context->extra_work = 0;
    }
    *worked += done;
    if (context->unfinished) return WEIR_OK;
    take_stock(task);
    return weir_kv_pool_is_pressed(task->context.pool) ? WEIR_OK : end_record(task);
}

weir_status weir_task_seal(weir_task *task) {
    for (size_t i = 0; i < task->hop_count; i++) WEIR_TRY(weir_hop_seal(task->hops[i]));
    return WEIR_OK;
}

weir_status weir_task_fail(const weir_task *task, weir_status status, weir_error **error) {
    if (status == WEIR_OK) return status;
    const weir_error *cause =
        task->context.error ? task->context.error : weir_kv_pool_error(task->context.pool);
    if (cause && weir_error_status(cause) == status) return weir_error_copy(error, cause);
    if (status == WEIR_NO_MEMORY)
        return weir_fail(error, status,
                         "out of memory within a budget of %zu MiB; raise it (--memory), or make "
                         "single records and their results smaller",
                         task->context.heap->limit_bytes >> 20);
    return weir_fail(error, status, "%s in partition %d of the steps from '%s' on",
                     weir_status_name(status), task->context.partition, task->steps[0]->node->name);
}
