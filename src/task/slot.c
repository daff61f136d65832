#include "task/slot_internal.h"

#include "base/error.h"
#include "operators/lifecycle.h"
#include "operators/reorder.h"

#include <stdlib.h>

enum {
    MIN_QUEUE_BYTES = 256 << 10,
    MAX_QUEUE_BYTES = 16 << 20,
    MIN_SPARE_BYTES = 16 << 10,
    MAX_SPARE_BYTES = 512 << 10,
    LEAST_SWAPPED_BYTES = 64 << 10
};

/* For a failure outside any task. */
static weir_status fail(const weir_slot *slot, weir_status status, weir_error **error) {
    const weir_error *cause = weir_kv_pool_error(slot->setup.pool);
    if (status == WEIR_OK) return status;
    if (cause && weir_error_status(cause) == status) return weir_error_copy(error, cause);
    return weir_error_set(error, status, NULL, NULL);
}

static weir_status add_input(weir_slot *slot, const weir_topic *topic, int32_t partition,
                             bool is_table) {
    if (partition >= topic->partition_count) return WEIR_OK;
    for (size_t i = 0; i < slot->input_count; i++) {
        if (slot->input_specs[i].topic != topic || slot->input_specs[i].partition != partition)
            continue;
        slot->input_specs[i].is_table |= is_table;
        return WEIR_OK;
    }
    weir_slot_input *inputs =
        weir_arena_grow(&slot->arena, slot->input_specs, slot->input_count, sizeof *inputs);
    if (!inputs) return WEIR_NO_MEMORY;
    inputs[slot->input_count++] = (weir_slot_input){topic, partition, is_table};
    slot->input_specs = inputs;
    return WEIR_OK;
}

static weir_status add_inputs(weir_slot *slot, const weir_node *node) {
    const weir_layout *layout = slot->setup.layout;
    if (weir_is_hop_exit(node))
        return add_input(slot, layout->node_topics[node->parents[0]->index], slot->number, false);
    for (size_t i = 0; node->op == &weir_source_operator && i < node->endpoint.topic_count; i++) {
        const weir_topic *topic = weir_layout_find(layout, node->endpoint.topics[i]);
        int32_t last = node->is_global ? topic->partition_count - 1 : slot->number;
        for (int32_t partition = node->is_global ? 0 : last; partition <= last; partition++)
            WEIR_TRY(add_input(slot, topic, partition, node->info.is_table));
        if (weir_slot_routes(slot, node, topic))
            WEIR_TRY(add_input(slot, layout->strays, slot->number, false));
    }
    return WEIR_OK;
}

static weir_status open_state(weir_slot *slot, const weir_state_spec *spec,
                              const weir_topic *changelog, weir_state **state) {
    WEIR_TRY(weir_state_open(slot->setup.pool, spec, slot->number < 0 ? 0 : slot->number, state));
    if (changelog) slot->logged[slot->logged_count++] = (weir_slot_state){*state, changelog};
    return WEIR_OK;
}

static weir_status set_up(weir_slot *slot) {
    static const weir_state_spec progress = {
        "weir.progress", {[WEIR_PROGRESS_REORDERED] = {.ordered = true, .optional = true}}, 2};
    const weir_layout *layout = slot->setup.layout;
    const weir_graph *graph = layout->graph;
    slot->node_states = weir_arena_alloc(&slot->arena, graph->node_count, sizeof(weir_state *));
    slot->logged = weir_arena_alloc(&slot->arena, graph->node_count + 1, sizeof(weir_slot_state));
    if (!slot->node_states || !slot->logged) return WEIR_NO_MEMORY;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        if (!weir_slot_runs(slot, node)) continue;
        WEIR_TRY(add_inputs(slot, node));
        if (node->state.part_count)
            WEIR_TRY(open_state(slot, &node->state, layout->node_changelogs[index],
                                &slot->node_states[index]));
    }
    if (slot->number == WEIR_GLOBAL_SLOT) return WEIR_OK;
    return open_state(slot, &progress, layout->progress, &slot->progress);
}

weir_status weir_slot_new(const weir_slot_setup *setup, int32_t number, weir_slot **slot,
                          weir_error **error) {
    weir_slot *made = calloc(1, sizeof *made);
    *slot = NULL;
    if (!made) return weir_fail_memory(error);
    made->setup = *setup;
    made->number = number;
    made->scratch = made->headers = made->outbox.bytes = weir_buf_on(setup->heap);
    made->outbox.outlet = setup->outlet;
    weir_status status = fail(made, set_up(made), error);
    if (status == WEIR_OK)
        *slot = made;
    else
        weir_slot_free(made);
    return status;
}

static void close_step(weir_slot *slot, weir_step *step) {
    const weir_node *node = step->node;
    if (node->index < slot->opened) {
        if (node->op->close) node->op->close(step);
        weir_step_close_user(step);
    }
    if (step->reorder) weir_reorder_close(step->reorder);
    weir_step_release(step);
}

void weir_slot_stop(weir_slot *slot) {
    if (slot->strays) slot->setup.neighbours->slots[slot->number] = NULL;
    for (size_t i = 0; i < slot->router_count; i++) weir_router_release(slot->routers[i]);
    for (size_t i = 0; slot->inputs && i < slot->input_count; i++)
        for (size_t queue = 0; queue < slot->inputs[i].queue_count; queue++)
            weir_queue_release(slot->inputs[i].queues[queue]);
    WEIR_EACH_TASK (task, slot) {
        for (size_t i = task->step_count; i-- > 0;) close_step(slot, task->steps[i]);
        for (size_t i = 0; i < WEIR_COUNT(task->context.events.rendered); i++)
            weir_buf_release(&task->context.events.rendered[i]);
        weir_error_free(task->context.error);
    }
    weir_state_close(slot->queue_memory.spill);
    weir_arena_release(&slot->running);
    slot->queue_memory.spill = NULL;
    slot->steps = NULL;
    slot->tasks = NULL;
    slot->inputs = slot->strays = NULL;
    slot->routers = NULL;
    slot->router_count = 0;
    slot->opened = 0;
}

void weir_slot_free(weir_slot *slot) {
    if (!slot) return;
    weir_slot_stop(slot);
    for (size_t i = 0; slot->node_states && i < slot->setup.layout->graph->node_count; i++)
        weir_state_close(slot->node_states[i]);
    weir_state_close(slot->progress);
    weir_buf_release(&slot->scratch);
    weir_buf_release(&slot->headers);
    weir_buf_release(&slot->outbox.bytes);
    weir_arena_release(&slot->arena);
    free(slot);
}

const weir_slot_state *weir_slot_states(const weir_slot *slot, size_t *count) {
    *count = slot->logged_count;
    return slot->logged;
}

const weir_slot_input *weir_slot_inputs(const weir_slot *slot, size_t *count) {
    *count = slot->input_count;
    return slot->input_specs;
}

static weir_status open_step(weir_slot *slot, weir_step *step) {
    const weir_node *node = step->node;
    if (weir_slot_task(slot, node)->was_frozen && weir_step_rewind_clocks(step) && node->op->rewind)
        WEIR_TRY(node->op->rewind(step));
    WEIR_TRY(weir_step_open_user(step));
    slot->opened = node->index + 1;
    return node->op->open ? node->op->open(step) : WEIR_OK;
}

/* The slot's part of a sixteenth of the heap, kept within bounds. */
static size_t heap_share(const weir_slot_setup *setup, int64_t least, int64_t most) {
    int64_t share = (int64_t)(setup->heap->limit_bytes / 16) / setup->layout->slot_count;
    return (size_t)weir_min(weir_max(share, least), most);
}

static size_t queue_bytes(const weir_slot_setup *setup) {
    return setup->queue_bytes ? setup->queue_bytes
                              : heap_share(setup, MIN_QUEUE_BYTES, MAX_QUEUE_BYTES);
}

weir_status weir_slot_start(weir_slot *slot, const int64_t *offsets, int64_t wall_ms,
                            weir_error **error) {
    const weir_graph *graph = slot->setup.layout->graph;
    slot->queue_memory = (weir_queue_memory){
        .pool = slot->setup.pool,
        .origins = &graph->origins,
        .partition = slot->number < 0 ? INT32_MAX : slot->number,
        .limit_bytes = queue_bytes(&slot->setup),
        .spare_bytes = heap_share(&slot->setup, MIN_SPARE_BYTES, MAX_SPARE_BYTES)};
    slot->changed = true;
    WEIR_TRY(fail(slot, weir_slot_assemble(slot, wall_ms), error));
    for (size_t i = 0; offsets && i < slot->input_count; i++) slot->inputs[i].fetched = offsets[i];
    WEIR_TRY(fail(slot, weir_progress_load(slot, error), error));
    for (size_t i = 0; i < slot->router_count; i++)
        if (weir_layout_group(slot->setup.layout, slot->routers[i]->own->step->node)
                ->expects_strays)
            WEIR_TRY(fail(slot, weir_router_expect_strays(slot->routers[i]), error));
    WEIR_EACH_TASK (task, slot) weir_task_update_frontiers(task);
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        if (weir_slot_runs(slot, node))
            WEIR_TRY(weir_task_fail(weir_slot_task(slot, node), open_step(slot, slot->steps[index]),
                                    error));
    }
    /* Work may have been cut short by the last commit. It goes on before any input is read. */
    WEIR_EACH_TASK (task, slot) {
        task->context.slice.unfinished = true;
        task->awaited_ms = task->context.reached_ms;
    }
    if (slot->strays) slot->setup.neighbours->slots[slot->number] = slot;
    return WEIR_OK;
}

weir_status weir_slot_rewind_for_tables(weir_slot *slot, size_t index, int64_t low,
                                        weir_error **error) {
    return weir_input_partition_rewind_for_tables(&slot->inputs[index], low, error);
}

bool weir_slot_wants(const weir_slot *slot, size_t index) {
    return weir_input_partition_wants(&slot->inputs[index]);
}

/* Otherwise every buffer of every slot would keep room for the largest record that it ever saw. */
static void shed(weir_buf *buf, size_t spare_bytes) {
    if (WEIR_RARE(buf->capacity > spare_bytes)) weir_buf_release(buf);
}

static void shed_step(weir_step *step, size_t spare_bytes) {
    for (size_t i = 0; i < WEIR_COUNT(step->scratch) && !step->node->op->flush; i++)
        shed(&step->scratch[i], spare_bytes / 2);
}

weir_status weir_slot_accept(weir_slot *slot, size_t index, const weir_message *messages,
                             size_t count, int64_t wall_ms, weir_error **error) {
    weir_input_partition *input = &slot->inputs[index];
    if (count == 0) return WEIR_OK;
    slot->changed = true;
    WEIR_EACH_TASK (task, slot) task->context.wall_ms = wall_ms;
    weir_status status =
        weir_input_partition_accept(input, messages, count, wall_ms, &slot->scratch, error);
    shed(&slot->scratch, slot->queue_memory.spare_bytes);
    for (size_t i = 0; i < input->queue_count; i++)
        shed_step(input->queues[i]->step, slot->queue_memory.spare_bytes);
    if (status == WEIR_OK) return status;
    /* Any task that reads this input may know the cause. */
    const weir_task *failed = (input->queue_count ? input->queues[0] : slot->routers[0]->own)->task;
    for (size_t i = 0; i < input->queue_count; i++)
        if (input->queues[i]->task->context.error) failed = input->queues[i]->task;
    return weir_task_fail(failed, status, error);
}

void weir_slot_at_end(weir_slot *slot, size_t index, int64_t offset, bool complete,
                      int64_t wall_ms) {
    weir_input_partition *input = &slot->inputs[index];
    slot->changed |= offset > input->fetched;
    input->fetched = weir_max(input->fetched, offset);
    input->at_end = input->has_been_at_end = true;
    input->complete = complete;
    input->confirmed_ms = wall_ms;
}

bool weir_slot_watches_ends(const weir_slot *slot) {
    WEIR_EACH_TASK (task, slot)
        if (task->idle_ms) return true;
    return false;
}

static void apply_reports(weir_slot *slot) {
    for (weir_input_partition *input = slot->inputs; input < slot->inputs + slot->input_count;
         input++)
        for (size_t i = 0; !input->origin && i < input->queue_count; i++)
            weir_queue_apply_reports(input->queues[i]);
}

static void shed_task(weir_slot *slot, weir_task *task) {
    size_t spare_bytes = slot->queue_memory.spare_bytes;
    for (size_t i = 0; i < task->step_count; i++) {
        shed_step(task->steps[i], spare_bytes);
        shed(&task->steps[i]->key, spare_bytes / 2);
    }
    for (size_t i = 0; i < WEIR_COUNT(task->context.events.rendered); i++)
        shed(&task->context.events.rendered[i], spare_bytes / 2);
    shed(&slot->headers, spare_bytes / 2);
}

weir_status weir_slot_run(weir_slot *slot, int64_t wall_ms, size_t limit, size_t *worked,
                          weir_error **error) {
    apply_reports(slot);
    WEIR_EACH_TASK (task, slot) weir_merge_lift_limits(task->merges);
    for (size_t i = 0; i < slot->router_count; i++)
        WEIR_TRY(fail(slot, weir_router_check_neighbours(slot->routers[i]), error));
    WEIR_EACH_TASK (task, slot) {
        size_t before = *worked;
        WEIR_TRY(weir_task_fail(task, weir_task_run(task, wall_ms, limit, worked), error));
        if (*worked > before) shed_task(slot, task);
    }
    return weir_outbox_flush(&slot->outbox, error);
}

bool weir_slot_has_sent_strays(const weir_slot *slot) {
    for (size_t i = 0; i < slot->router_count; i++)
        if (slot->routers[i]->has_sent) return true;
    return false;
}

bool weir_slot_has_routers(const weir_slot *slot) {
    return slot->router_count > 0;
}

size_t weir_slot_queued_bytes(const weir_slot *slot) {
    return slot->queue_memory.held_bytes;
}

weir_status weir_slot_swap_out(weir_slot *slot, weir_error **error) {
    size_t least =
        (size_t)weir_min((int64_t)slot->queue_memory.limit_bytes / 4, LEAST_SWAPPED_BYTES);
    for (const weir_input_partition *input = slot->inputs; input < slot->inputs + slot->input_count;
         input++)
        for (size_t i = 0; i < input->queue_count; i++)
            if (weir_queue_bytes(input->queues[i]) >= least)
                WEIR_TRY(fail(slot, weir_queue_swap_out(input->queues[i]), error));
    return WEIR_OK;
}

bool weir_slot_has_changes(const weir_slot *slot) {
    WEIR_EACH_TASK (task, slot)
        if (task->changed) return true;
    return slot->changed;
}

bool weir_slot_wants_commit(const weir_slot *slot) {
    WEIR_EACH_TASK (task, slot)
        if (task->context.wants_commit) return true;
    return false;
}

bool weir_slot_has_work(const weir_slot *slot) {
    WEIR_EACH_TASK (task, slot)
        if (task->context.slice.unfinished) return true;
    return false;
}

bool weir_slot_is_drained(const weir_slot *slot) {
    for (const weir_input_partition *input = slot->inputs; input < slot->inputs + slot->input_count;
         input++) {
        if (!input->at_end) return false;
        for (size_t i = 0; i < input->queue_count; i++)
            if (input->queues[i]->has_head) return false;
    }
    return !weir_slot_has_work(slot);
}

static bool is_idle(const weir_task *task) {
    bool is_idle = true;
    for (size_t i = 0; i < task->hop_count; i++) is_idle &= task->hops[i]->writer.reported.is_idle;
    for (size_t i = 0; i < task->reorder_count; i++)
        is_idle &= task->reorders[i]->step->pending.buffered.is_idle;
    for (size_t i = 0; i < task->entrance_count; i++) {
        const weir_entrance *entrance = task->entrances[i];
        bool is_awaited = task->follows_frontiers;
        for (size_t l = 0; l < entrance->queue_count; l++)
            is_awaited |= entrance->queues[l]->is_hop;
        is_idle &= !is_awaited || entrance->step->frontier.is_idle;
    }
    return is_idle;
}

bool weir_slot_is_settled(const weir_slot *slot) {
    WEIR_EACH_TASK (task, slot)
        if (!is_idle(task)) return false;
    for (size_t i = 0; i < slot->router_count; i++) {
        const weir_router *router = slot->routers[i];
        if (weir_router_has_strays(router) && !router->writer.reported.is_idle) return false;
    }
    return weir_slot_is_drained(slot);
}

void weir_slot_interrupt(weir_slot *slot) {
    WEIR_EACH_TASK (task, slot) {
        task->context.slice.allowance = 0;
        task->context.slice.unfinished = true;
    }
}

static weir_status prepare_task(weir_task *task) {
    for (size_t i = 0; i < task->step_count; i++) {
        weir_step *step = task->steps[i];
        if (step->node->op->flush) WEIR_TRY(weir_task_flush_step(task, step));
    }
    task->changed = task->context.wants_commit = false;
    return weir_task_seal(task);
}

weir_status weir_slot_prepare(weir_slot *slot, int64_t wall_ms, weir_error **error) {
    WEIR_EACH_TASK (task, slot) {
        task->context.wall_ms = wall_ms;
        WEIR_TRY(weir_task_fail(task, prepare_task(task), error));
    }
    for (size_t i = 0; i < slot->router_count; i++) {
        weir_router *router = slot->routers[i];
        WEIR_TRY(weir_task_fail(router->own->task, weir_router_seal(router), error));
    }
    WEIR_TRY(weir_outbox_flush(&slot->outbox, error));
    slot->changed = false;
    return weir_slot_save_counts(slot, error);
}

weir_status weir_slot_save_counts(weir_slot *slot, weir_error **error) {
    return fail(slot, weir_progress_save(slot), error);
}

int64_t weir_slot_cursor(const weir_slot *slot, size_t index) {
    return weir_input_partition_cursor(&slot->inputs[index]);
}

int64_t weir_slot_time(const weir_slot *slot) {
    int64_t time_ms = WEIR_NO_TIME;
    WEIR_EACH_TASK (task, slot) time_ms = weir_max(time_ms, task->context.time_ms);
    return time_ms;
}

void weir_slot_add_counts(const weir_slot *slot, weir_counts *counts) {
    WEIR_EACH_TASK (task, slot) {
        for (size_t i = 0; i < task->step_count; i++)
            weir_counts_add(&counts[task->steps[i]->node->index], &task->steps[i]->counts);
        for (size_t i = 0; task->stalled && i < task->timed_count; i++)
            if (task->timed[i]->pending.held_ms != WEIR_END_OF_TIME)
                counts[task->timed[i]->node->index].clues[WEIR_CLUE_STALLED] = 1;
    }
}

weir_step *weir_slot_step(const weir_slot *slot, const weir_node *node) {
    return slot->steps ? slot->steps[node->index] : NULL;
}
