/* Builds a slot's tasks from the graph: their steps, the queues and merges that feed them, and for
 * each step the list of earlier steps that can delay its records or hold its clocks back. */
#include "base/hash.h"
#include "operators/lifecycle.h"
#include "operators/reorder.h"
#include "operators/table.h"
#include "task/slot_internal.h"

/* Appends to an array in the slot's running arena, or returns from the caller. */
#define APPEND(slot, items, count, item)                                                           \
    do {                                                                                           \
        void *grown_ = weir_arena_grow(&(slot)->running, (void *)(items), count, sizeof(void *));  \
        if (!grown_) return WEIR_NO_MEMORY;                                                        \
        (items) = grown_;                                                                          \
        (items)[(count)++] = (item);                                                               \
    } while (0)

static weir_status start_task(weir_slot *slot, weir_task *task, int64_t wall_ms) {
    const weir_slot_setup *setup = &slot->setup;
    const weir_graph *graph = setup->layout->graph;
    task->context = (weir_task_context){
        .heap = setup->heap,
        .pool = setup->pool,
        .drains_hops = setup->drains_hops,
        .lacks_wall_clock = setup->lacks_wall_clock,
        .max_future_ms = setup->lacks_wall_clock ? WEIR_END_OF_TIME : graph->max_future_ms,
        .origins = &graph->origins,
        .outbox = &slot->outbox,
        .backlogs = slot->progress ? weir_state_part(slot->progress, WEIR_PROGRESS_ENTRIES) : NULL,
        .reordered =
            slot->progress ? weir_state_part(slot->progress, WEIR_PROGRESS_REORDERED) : NULL,
        .steps = slot->steps,
        .partition = slot->number < 0 ? 0 : slot->number,
        .wall_ms = wall_ms,
        .time_ms = WEIR_NO_TIME,
        .reached_ms = INT64_MIN,
        .wake_ms = WEIR_END_OF_TIME,
        .alarm_ms = WEIR_END_OF_TIME,
        .wants_advance = true,
        .events.host = slot,
        .events.on_reject = setup->rejects || setup->on_reject ? weir_slot_on_reject : NULL,
        .events.on_trace = setup->on_trace ? weir_slot_on_trace : NULL};
    for (size_t i = 0; i < WEIR_COUNT(task->context.events.rendered); i++)
        task->context.events.rendered[i] = weir_buf_on(setup->heap);
    task->active_ms = wall_ms;
    task->floor_ms = task->idle_base_ms = WEIR_NO_TIME;
    task->merges = weir_arena_alloc(&slot->running, slot->input_count + 1, sizeof(weir_merge));
    if (!task->merges) return WEIR_NO_MEMORY;
    for (size_t i = 0; i <= slot->input_count; i++) weir_merge_lift_limits(&task->merges[i]);
    task->merge_count = 1;
    task->merges->ignores_order = slot->number == WEIR_GLOBAL_SLOT;
    task->requests = setup->requests;
    return WEIR_OK;
}

/* Lists the steps upstream whose held records bound this step's clocks. */
static weir_status find_limits(weir_slot *slot, weir_step *step, bool *marks) {
    weir_graph_mark_upstream(slot->setup.layout->graph, step->node, true, marks);
    if (step->reorder)
        APPEND(slot, step->links.limits, step->links.limit_count, &step->pending.buffered.clock_ms);
    for (size_t index = 0; index < step->node->index; index++) {
        if (!marks[index]) continue;
        const weir_step *from = slot->steps[index];
        if (from->node->op->advance || from->node->op->fan_out)
            APPEND(slot, step->links.limits, step->links.limit_count, &from->pending.behind_ms);
        if (from->node->order.holds_clocks)
            APPEND(slot, step->links.limits, step->links.limit_count, &from->pending.held_ms);
        if (from->reorder)
            APPEND(slot, step->links.limits, step->links.limit_count,
                   &from->pending.buffered.clock_ms);
        step->links.has_held_limit |= from->node->order.holds_clocks;
    }
    return WEIR_OK;
}

/* Lists the steps at and before `node` that can delay its records. */
static weir_status find_upstream(weir_slot *slot, const weir_node *node, weir_input_path *upstream,
                                 bool *marks) {
    if (marks[node->index]) return WEIR_OK;
    marks[node->index] = true;
    const weir_step *step = slot->steps[node->index];
    if (node->derived.is_entrance || node->op->advance || node->op->fan_out ||
        node->order.holds_clocks || step->reorder)
        APPEND(slot, upstream->steps, upstream->count, step);
    for (size_t i = 0; i < weir_trigger_count(node); i++)
        if (weir_is_local_input(node, i))
            WEIR_TRY(find_upstream(slot, node->parents[i], upstream, marks));
    return WEIR_OK;
}

/* A table that is filtered or mapped has no history of its own, but shows its parent's. */
static weir_status add_late_reader(weir_slot *slot, const weir_step *join) {
    const weir_node *node = join->node;
    if (!node->traits.right_is_passive || node->traits.hides_right ||
        !node->parents[1]->output.is_versioned)
        return WEIR_OK;
    const weir_node *table = node->parents[1];
    while (table->op != &weir_versioned_table_operator) table = table->parents[0];
    weir_step *step = slot->steps[table->index];
    APPEND(slot, step->links.readers, step->links.reader_count, join);
    return WEIR_OK;
}

static weir_status connect_inputs(weir_slot *slot, weir_step *step, bool *marks) {
    const weir_node *node = step->node;
    WEIR_TRY(find_limits(slot, step, marks));
    if (!step->reorder && !node->order.hold_ms && node->op != &weir_hop_operator) return WEIR_OK;
    step->links.inputs =
        weir_arena_alloc(&slot->running, node->parent_count, sizeof(weir_input_path));
    if (!step->links.inputs) return WEIR_NO_MEMORY;
    for (size_t i = 0; i < node->parent_count; i++) {
        memset(marks, 0, node->index * sizeof *marks);
        WEIR_TRY(find_upstream(slot, node->parents[i], &step->links.inputs[i], marks));
    }
    return add_late_reader(slot, step);
}

/* After an edit of the topology, a step may have records left in a buffer that it no longer needs.
 * They then go on at once. */
static weir_status add_reorder(weir_slot *slot, weir_task *task, weir_step *step) {
    bool is_needed = weir_has_reorder_buffer(step->node);
    if (!is_needed && step->context->reordered)
        WEIR_TRY(weir_reorder_has_records(step, &is_needed));
    if (!is_needed) return WEIR_OK;
    weir_reorder *buffer = weir_arena_alloc(&slot->running, 1, sizeof *buffer);
    if (!buffer) return WEIR_NO_MEMORY;
    APPEND(slot, task->reorders, task->reorder_count, buffer);
    return weir_reorder_open(buffer, step);
}

static weir_status add_entrance(weir_slot *slot, weir_task *task, weir_step *step) {
    weir_entrance *entrance = weir_arena_alloc(&slot->running, 1, sizeof *entrance);
    if (!entrance) return WEIR_NO_MEMORY;
    entrance->step = step;
    APPEND(slot, task->entrances, task->entrance_count, entrance);
    return WEIR_OK;
}

static weir_status add_step(weir_slot *slot, const weir_node *node, bool *marks) {
    const weir_layout *layout = slot->setup.layout;
    weir_task *task = weir_slot_task(slot, node);
    weir_step *step = weir_arena_alloc(&slot->running, 1, node->op->size);
    if (!step) return WEIR_NO_MEMORY;
    weir_step_init(step, node, &task->context);
    step->state = slot->node_states[node->index];
    step->topic = node->op == &weir_source_operator
                      ? weir_layout_find(layout, node->endpoint.topics[0])
                      : layout->node_topics[node->index];
    step->placement = weir_layout_placement(layout, node);
    slot->steps[node->index] = step;
    APPEND(slot, task->steps, task->step_count, step);
    WEIR_TRY(node->derived.is_entrance ? add_entrance(slot, task, step)
                                       : add_reorder(slot, task, step));
    if (node->op->advance || step->reorder) APPEND(slot, task->timed, task->timed_count, step);
    if (node->op->fan_out) APPEND(slot, task->fan_outs, task->fan_out_count, step);
    if (node->op == &weir_hop_operator)
        APPEND(slot, task->hops, task->hop_count, (weir_hop_step *)step);
    task->ticks_first |= node->traits.follows_task_time && node->op->advance;
    task->follows_frontiers |= step->reorder || node->traits.right_releases;
    if (node->derived.idle_ms && (!task->idle_ms || node->derived.idle_ms < task->idle_ms))
        task->idle_ms = node->derived.idle_ms;
    return connect_inputs(slot, step, marks);
}

static weir_queue_use use_of(const weir_graph *graph, const weir_node *entrance) {
    if (entrance->op != &weir_source_operator || !entrance->info.is_table) return WEIR_QUEUE_STREAM;
    for (size_t i = 0; i < graph->node_count; i++) {
        const weir_state_spec *state = &graph->nodes[i]->state;
        if (state->part_count && strcmp(state->name, entrance->name) == 0)
            return WEIR_QUEUE_STORED_TABLE;
    }
    return WEIR_QUEUE_TABLE;
}

weir_status weir_slot_add_queue(weir_slot *slot, weir_input_partition *input, weir_step *step,
                                weir_merge *merge, weir_record_queue **added) {
    weir_record_queue *queue = *added = weir_arena_alloc(&slot->running, 1, sizeof *queue);
    if (!queue) return WEIR_NO_MEMORY;
    weir_queue_init(queue, &slot->queue_memory, step, input->topic->role == WEIR_ROLE_HOP);
    queue->input = input;
    queue->task = weir_slot_task(slot, step->node);
    queue->merge = merge;
    queue->use = use_of(slot->setup.layout->graph, step->node);
    queue->loading = !queue->is_hop && ((const weir_source_config *)step->node->config)->load_first;
    for (size_t i = 0; !queue->entrance; i++)
        if (queue->task->entrances[i]->step == step) queue->entrance = queue->task->entrances[i];
    APPEND(slot, queue->entrance->queues, queue->entrance->queue_count, queue);
    APPEND(slot, input->queues, input->queue_count, queue);
    APPEND(slot, merge->queues, merge->queue_count, queue);
    return WEIR_OK;
}

static weir_status add_senders(weir_slot *slot, weir_input_partition *input) {
    const weir_layout *layout = slot->setup.layout;
    const weir_node *hop = layout->topic_nodes[input->topic->index];
    weir_step *exit = slot->steps[hop->index + 1];
    weir_task *task = weir_slot_task(slot, exit->node);
    weir_merge *merge = &task->merges[exit->node->order.closes_cycle ? task->merge_count++ : 0];
    if (exit->node->order.closes_cycle) merge->ignores_order = !exit->node->order.matters;
    for (int32_t i = 0; i < layout->stage_widths[hop->info.stage]; i++) {
        weir_record_queue *queue;
        WEIR_TRY(weir_slot_add_queue(slot, input, exit, merge, &queue));
        queue->sender = i;
    }
    return WEIR_OK;
}

static weir_status add_router(weir_slot *slot, weir_record_queue *queue, size_t index) {
    weir_router *router = weir_arena_alloc(&slot->running, 1, sizeof *router);
    if (!router) return WEIR_NO_MEMORY;
    uint64_t topic_hash = weir_hash(weir_bytes_text(queue->input->origin), 0);
    *router = (weir_router){
        .slot = slot,
        .own = queue,
        .id = (int64_t)weir_hash(weir_bytes_text(queue->step->node->name), topic_hash),
        .index = index,
        .routed_ms = INT64_MIN,
        .strayed_ms = INT64_MIN,
        .confirmation = WEIR_UNCONFIRMED};
    queue->router = slot->routers_by_index[index] = router;
    APPEND(slot, slot->routers, slot->router_count, router);
    return WEIR_OK;
}

/* Every topic of every source has a number, for its routers to find each other by. */
static size_t count_source_topics(const weir_graph *graph) {
    size_t count = 0;
    for (size_t index = 0; index < graph->node_count; index++)
        if (graph->nodes[index]->op == &weir_source_operator)
            count += graph->nodes[index]->endpoint.topic_count;
    return count;
}

static weir_status add_readers(weir_slot *slot, weir_input_partition *input) {
    const weir_graph *graph = slot->setup.layout->graph;
    size_t number = 0;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        for (size_t i = 0; node->op == &weir_source_operator && i < node->endpoint.topic_count;
             i++, number++) {
            if (!weir_slot_runs(slot, node) ||
                strcmp(node->endpoint.topics[i], input->topic->name) != 0)
                continue;
            weir_record_queue *queue;
            input->origin = node->endpoint.topics[i];
            WEIR_TRY(weir_slot_add_queue(slot, input, slot->steps[index],
                                         weir_slot_task(slot, node)->merges, &queue));
            if (weir_slot_routes(slot, node, input->topic))
                WEIR_TRY(add_router(slot, queue, number));
        }
    }
    return WEIR_OK;
}

weir_status weir_slot_assemble(weir_slot *slot, int64_t wall_ms) {
    const weir_graph *graph = slot->setup.layout->graph;
    weir_arena *arena = &slot->running;
    bool *marks = weir_arena_alloc(arena, graph->node_count, sizeof(bool));
    slot->steps = weir_arena_alloc(arena, graph->node_count, sizeof(weir_step *));
    slot->tasks = weir_arena_alloc(arena, (size_t)graph->stage_count, sizeof(weir_task));
    slot->inputs = weir_arena_alloc(arena, slot->input_count, sizeof(weir_input_partition));
    slot->routers_by_index =
        weir_arena_alloc(arena, count_source_topics(graph), sizeof(weir_router *));
    if (!slot->routers_by_index || !marks || !slot->steps || !slot->tasks || !slot->inputs)
        return WEIR_NO_MEMORY;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        if (weir_slot_runs(slot, node)) {
            weir_task *task = weir_slot_task(slot, node);
            if (!task->merges) WEIR_TRY(start_task(slot, task, wall_ms));
            WEIR_TRY(add_step(slot, node, marks));
        } else if (node->is_global && slot->setup.globals) {
            slot->steps[index] = slot->setup.globals->steps[index];
        }
    }
    for (size_t i = 0; i < slot->input_count; i++) {
        weir_input_partition *input = &slot->inputs[i];
        *input = (weir_input_partition){.slot = slot,
                                        .topic = slot->input_specs[i].topic,
                                        .partition = slot->input_specs[i].partition,
                                        .fed_ms = wall_ms};
        if (input->topic == slot->setup.layout->strays)
            slot->strays = input;
        else
            WEIR_TRY(input->topic->role == WEIR_ROLE_HOP ? add_senders(slot, input)
                                                         : add_readers(slot, input));
    }
    return WEIR_OK;
}
