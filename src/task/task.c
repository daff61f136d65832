#include "task/task.h"

#include "base/error.h"
#include "operators/backlog.h"
#include "operators/clock.h"
#include "operators/input_frontier.h"
#include "operators/reorder.h"

enum { IDLE_TICK_MS = 250, STALLED_MS = 10000 };

/* ---- Work that no record causes ---- */

static weir_status advance_operator(weir_step *step, int64_t floor_ms) {
    if (floor_ms != WEIR_END_OF_TIME || !step->node->traits.follows_task_time)
        step->floor_ms = weir_max(step->floor_ms, floor_ms);
    return step->node->op->advance(step);
}

/* Whether the step has had every record that belongs before the first result that it holds. */
static bool may_fall_due(const weir_step *step) {
    int64_t position_ms = weir_step_due_position(step);
    for (size_t i = 0; i < weir_cause_count(step->node); i++) {
        weir_frontier input = weir_input_frontier(step, i);
        if (weir_frontier_earliest(&input) < position_ms || input.clock_ms < step->pending.due_ms)
            return false;
    }
    return !step->reorder || step->reorder->first_ms >= position_ms;
}

/* A record downstream is waiting for results that no record of this partition has come to close.
 * The clock goes no further than it must, so that input which is merely slow stays on time. */
static weir_status meet_demand(weir_task *task, weir_step *step) {
    weir_task_context *context = &task->context;
    int64_t demanded_ms = task->requests->demanded[step->node->index];
    for (int64_t before_ms = INT64_MIN;
         step->pending.due_ms != before_ms && !context->slice.unfinished &&
         weir_step_due_position(step) <= demanded_ms && may_fall_due(step);) {
        before_ms = step->pending.due_ms;
        context->reached_ms = weir_max(context->reached_ms, weir_step_due_position(step));
        WEIR_TRY(advance_operator(step, before_ms));
        task->changed |= step->pending.due_ms != before_ms;
    }
    return WEIR_OK;
}

static weir_status catch_up(weir_task *task, weir_step *step, int64_t floor_ms) {
    const weir_operator *op = step->node->op;
    if (step->reorder) {
        if (op->advance && step->pending.owed_ms != WEIR_END_OF_TIME) WEIR_TRY(op->advance(step));
        WEIR_TRY(weir_reorder_release(step->reorder));
        if (task->context.slice.unfinished) return WEIR_OK;
    }
    if (op->advance) WEIR_TRY(advance_operator(step, floor_ms));
    return step->node->order.hold_ms ? meet_demand(task, step) : WEIR_OK;
}

weir_status weir_task_advance_step(weir_task *task, weir_step *step, int64_t floor_ms) {
    weir_task_context *context = &task->context;
    int64_t outputs = step->counts.out;
    int64_t waiting = step->counts.waiting;
    context->slice.allowance = WEIR_SLICE;
    step->pending.still_behind_ms = WEIR_END_OF_TIME;
    weir_status status = catch_up(task, step, floor_ms);
    step->pending.behind_ms = step->pending.still_behind_ms;
    task->changed |= outputs != step->counts.out || waiting != step->counts.waiting ||
                     context->slice.allowance != WEIR_SLICE;
    return status;
}

weir_status weir_task_advance(weir_task *task) {
    weir_task_context *context = &task->context;
    context->wants_advance = context->slice.unfinished = false;
    context->position_ms = weir_max(context->time_ms, 0); /* a timer may fire before any record */
    if (context->time_ms >= context->alarm_ms) context->alarm_ms = WEIR_END_OF_TIME;
    for (size_t i = task->fan_out_count; i-- > 0 && !context->slice.unfinished;)
        WEIR_TRY(weir_backlog_resume(task->fan_outs[i]));
    /* Later steps wait, or their clocks could pass what an earlier one has yet to send. */
    for (size_t i = 0; i < task->timed_count && !context->slice.unfinished; i++)
        WEIR_TRY(weir_task_advance_step(task, task->timed[i], task->floor_ms));
    return WEIR_OK;
}

weir_status weir_task_flush_step(weir_task *task, weir_step *step) {
    task->context.slice.allowance = WEIR_SLICE;
    return step->node->op->flush(step);
}

/* ---- Records ---- */

/* If the task is unfinished after this, rows that expired before the record are still to be
 * deleted, and the record must wait. */
static inline weir_status begin_record(weir_task *task, int64_t position_ms, int64_t time_ms) {
    weir_task_context *context = &task->context;
    context->time_ms = weir_max(context->time_ms, time_ms);
    context->position_ms = position_ms;
    context->reached_ms = weir_max(context->reached_ms, position_ms);
    task->changed = true;
    task->active_ms = context->wall_ms;
    task->idle_base_ms = context->time_ms;
    for (size_t i = 0; task->ticks_first && i < task->timed_count; i++)
        if (task->timed[i]->node->traits.follows_task_time)
            WEIR_TRY(weir_task_advance_step(task, task->timed[i], task->floor_ms));
    context->slice.allowance = WEIR_SLICE;
    return WEIR_OK;
}

static inline weir_status end_record(weir_task *task) {
    weir_task_context *context = &task->context;
    for (size_t i = 0; i < task->reorder_count; i++)
        context->wants_advance |= weir_reorder_is_ready(task->reorders[i]);
    bool due = context->wants_advance || context->time_ms >= context->alarm_ms;
    return due && !context->slice.unfinished ? weir_task_advance(task) : WEIR_OK;
}

weir_status weir_task_admit(weir_task *task, weir_step *source, weir_arrival *arrival) {
    bool is_loaded_first = ((const weir_source_config *)source->node->config)->load_first;
    int64_t position_ms = weir_arrival_position(arrival, is_loaded_first);
    WEIR_TRY(begin_record(task, position_ms, position_ms));
    if (WEIR_RARE(task->context.slice.unfinished)) return WEIR_SKIP;
    WEIR_TRY(weir_source_admit(source, arrival));
    return end_record(task);
}

weir_status weir_task_take(weir_task *task, weir_record_queue *queue) {
    if (WEIR_RARE(queue->swapped_bytes)) WEIR_TRY(weir_queue_swap_in(queue));
    bool is_exit = weir_is_hop_exit(queue->step->node);
    int64_t time_ms = queue->position_ms;
    /* A step may stamp a record later than its cause, and timers follow that. */
    if (is_exit && time_ms >= 0) time_ms = weir_max(time_ms, queue->head.record.timestamp_ms);
    /* Records that come round to this task say nothing of how far its own input is read. */
    if (queue->merge != task->merges) time_ms = WEIR_NO_TIME;
    WEIR_TRY(begin_record(task, queue->position_ms, time_ms));
    if (WEIR_RARE(task->context.slice.unfinished)) return WEIR_OK;
    bool is_watched = weir_prefetcher_wants_to_watch(&queue->prefetcher);
    if (is_watched)
        weir_prefetcher_watch(&queue->prefetcher, task->context.pool, queue->head.record.key);
    if (is_exit) queue->head.record.input = 0;
    weir_status status = is_exit ? weir_step_forward(queue->step, &queue->head.record)
                                 : weir_source_admit(queue->step, &queue->head);
    if (is_watched) weir_prefetcher_stop_watching(task->context.pool);
    WEIR_TRY(status);
    WEIR_TRY(weir_queue_pop(queue));
    if (is_exit || task->follows_frontiers) weir_entrance_update(queue->entrance);
    return end_record(task);
}

/* ---- Between records ---- */

void weir_task_update_frontiers(weir_task *task) {
    for (size_t i = 0; i < task->entrance_count; i++) weir_entrance_update(task->entrances[i]);
}

void weir_task_update_sources(weir_task *task) {
    for (size_t i = 0; i < task->entrance_count; i++)
        if (!weir_is_hop_exit(task->entrances[i]->step->node))
            weir_entrance_update(task->entrances[i]);
}

/* The meet of its entrances' frontiers: all, or those whose records move its time. */
static weir_frontier input_frontier(const weir_task *task, bool with_cycles) {
    weir_frontier frontier = WEIR_FINAL_FRONTIER;
    for (size_t i = 0; i < task->entrance_count; i++) {
        const weir_step *step = task->entrances[i]->step;
        if (with_cycles || !step->node->order.closes_cycle)
            weir_frontier_meet(&frontier, &step->frontier);
    }
    return frontier;
}

int64_t weir_task_idle_floor(const weir_task *task, int64_t confirmed_ms) {
    int64_t elapsed_ms = confirmed_ms - task->active_ms;
    if (!task->idle_ms || elapsed_ms < task->idle_ms || task->idle_base_ms < 0)
        return task->floor_ms;
    int64_t floor_ms =
        weir_min(weir_time_add(task->idle_base_ms, elapsed_ms), WEIR_END_OF_TIME - 1);
    return weir_max(task->floor_ms, floor_ms);
}

/* Idle time is treated as a record that waits for its turn, so a sender that is down stops it. */
static void pass_idle_time(weir_task *task) {
    weir_task_context *context = &task->context;
    int64_t confirmed_ms = context->wall_ms;
    bool are_senders_idle = true;
    for (size_t i = 0; i < task->merges->queue_count; i++) {
        const weir_record_queue *queue = task->merges->queues[i];
        if (queue->has_head || !queue->input->at_end) return;
        if (!queue->is_hop && !queue->input->complete) return;
        if (queue->is_hop)
            are_senders_idle &= queue->frontier.is_idle;
        else
            confirmed_ms = weir_min(confirmed_ms, queue->input->confirmed_ms);
    }
    if (confirmed_ms - task->active_ms < task->idle_ms) return;
    /* While senders are busy with other partitions, their time stands in for the wall clock. */
    int64_t floor_ms = context->time_ms;
    if (are_senders_idle) floor_ms = weir_max(floor_ms, weir_task_idle_floor(task, confirmed_ms));
    int64_t next_tick_ms = weir_time_add(task->floor_ms, IDLE_TICK_MS);
    if (floor_ms < next_tick_ms) return;
    task->awaited_ms = floor_ms = weir_min(floor_ms, WEIR_END_OF_TIME - 1);
    if (weir_task_uses_frontiers(task))
        floor_ms = weir_min(floor_ms, input_frontier(task, true).position_ms);
    if (floor_ms < next_tick_ms) return;
    task->floor_ms = floor_ms;
    context->reached_ms = weir_max(context->reached_ms, floor_ms);
    task->changed = context->wants_advance = true;
}

/* The ledger is read at commits, so one is due when this changes. */
static void note_stall(weir_task *task, bool is_idle) {
    bool holds = false;
    for (size_t i = 0; i < task->timed_count; i++)
        holds |= task->timed[i]->pending.held_ms != WEIR_END_OF_TIME;
    bool stalled =
        holds && is_idle && !task->idle_ms && task->context.wall_ms - task->active_ms >= STALLED_MS;
    task->changed |= stalled != task->stalled;
    task->stalled = stalled;
}

/* A sender's frontier is past all that it has read only if it has confirmed its end. */
static void note_drained_queues(weir_task *task) {
    for (size_t i = 0; i < task->merges->queue_count; i++) {
        weir_record_queue *queue = task->merges->queues[i];
        const weir_frontier *sender = &queue->frontier;
        if (queue->has_head || !queue->input->at_end) continue;
        if (!queue->is_hop || sender->is_idle || sender->position_ms > sender->latest_ms)
            queue->drained_ms = task->context.wall_ms;
        task->changed |= queue->loading;
        queue->loading = false;
    }
}

int64_t weir_task_drained_ms(const weir_task *task) {
    int64_t drained_ms = task->context.wall_ms;
    for (size_t i = 0; i < task->merges->queue_count; i++)
        drained_ms = weir_min(drained_ms, task->merges->queues[i]->drained_ms);
    return drained_ms;
}

static void review_inputs(weir_task *task) {
    weir_task_context *context = &task->context;
    note_drained_queues(task);
    weir_task_update_frontiers(task);
    weir_frontier input = input_frontier(task, false);
    /* A record that is next moves time itself, so that timers fire after it however runs are cut.
     */
    if (!weir_merge_choose(task->merges) && !task->merges->is_limited)
        context->time_ms = weir_max(context->time_ms, weir_min(input.position_ms, input.latest_ms));
    context->wants_advance |= task->ticks_first || task->follows_frontiers;
    note_stall(task, input.is_idle);
    if (task->idle_ms) pass_idle_time(task);
}

static weir_record_queue *choose(weir_task *task) {
    for (size_t i = task->merge_count; i-- > 0;) {
        weir_record_queue *queue = weir_merge_choose(&task->merges[i]);
        if (queue) return queue;
    }
    return NULL;
}

weir_status weir_task_run(weir_task *task, int64_t wall_ms, size_t limit, size_t *worked) {
    weir_task_context *context = &task->context;
    context->wall_ms = wall_ms;
    if (wall_ms >= context->wake_ms) {
        context->wake_ms = WEIR_END_OF_TIME;
        task->changed = context->wants_advance = true;
    }
    weir_task_update_frontiers(task);
    size_t done = 0;
    while (done < limit && !weir_kv_pool_is_pressed(task->context.pool)) {
        weir_record_queue *queue = context->slice.unfinished ? NULL : choose(task);
        if (!queue && !context->slice.unfinished) break;
        task->changed = true;
        WEIR_TRY(queue ? weir_task_take(task, queue) : weir_task_advance(task));
        done += context->slice.unfinished ? WEIR_SLICE : 1 + context->slice.extra_work;
        context->slice.extra_work = 0;
    }
    *worked += done;
    if (context->slice.unfinished) return WEIR_OK;
    review_inputs(task);
    return weir_kv_pool_is_pressed(task->context.pool) ? WEIR_OK : end_record(task);
}

weir_status weir_task_seal(weir_task *task) {
    for (size_t i = 0; i < task->hop_count; i++) WEIR_TRY(weir_hop_seal(task->hops[i]));
    return WEIR_OK;
}

/* ---- Waiting ---- */

void weir_task_add_requests(weir_task *task, weir_requests *requests) {
    int64_t awaited_ms = task->awaited_ms;
    task->awaited_ms = INT64_MIN;
    for (const weir_merge *merge = task->merges; merge < task->merges + task->merge_count;
         merge++) {
        for (size_t i = 0; i < merge->queue_count; i++) {
            weir_record_queue *queue = merge->queues[i];
            awaited_ms = weir_max(awaited_ms, queue->queued_ms);
            if (!queue->has_head) queue->queued_ms = INT64_MIN;
        }
    }
    for (size_t i = 0; i < task->reorder_count; i++) {
        const weir_reorder *buffer = task->reorders[i];
        const weir_node *node = buffer->step->node;
        awaited_ms = weir_max(awaited_ms, weir_reorder_awaited(buffer));
        for (size_t input = 0; input < node->parent_count; input++) {
            int64_t *demanded_ms = &requests->demanded[node->parents[input]->index];
            *demanded_ms = weir_max(*demanded_ms, weir_reorder_demanded(buffer));
        }
    }
    int64_t *entry = &requests->awaited[task->steps[0]->node->derived.component];
    *entry = weir_max(*entry, awaited_ms);
}

const weir_record_queue *weir_task_find_awaited(const weir_task *task) {
    for (size_t i = 0; i < task->merge_count; i++)
        if (task->merges[i].awaited) return task->merges[i].awaited;
    for (size_t i = 0; i < task->reorder_count; i++) {
        int64_t awaited_ms = weir_reorder_awaited(task->reorders[i]);
        for (size_t m = 0; awaited_ms != INT64_MIN && m < task->merge_count; m++)
            for (size_t l = 0; l < task->merges[m].queue_count; l++)
                if (weir_queue_frontier_position(task->merges[m].queues[l]) <= awaited_ms)
                    return task->merges[m].queues[l];
    }
    return NULL;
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
