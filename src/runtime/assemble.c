/* Putting a slot's tasks together from the graph. */
#include "runtime/slot_parts.h"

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
    bool in_driver = setup->in_driver;
    task->context =
        (weir_context){.heap = setup->heap,
                       .pool = setup->pool,
                       .delays_hops = setup->delays_hops,
                       .origins = &graph->origins,
                       .outbox = &slot->outbox,
                       .steps = slot->steps,
                       .partition = slot->number < 0 ? 0 : slot->number,
                       .wall_ms = wall_ms,
                       .time_ms = WEIR_NO_TIME,
                       .tables_read_ms = in_driver ? WEIR_END_OF_TIME : WEIR_NO_TIME,
                       .wake_ms = WEIR_END_OF_TIME,
                       .alarm_ms = WEIR_END_OF_TIME,
                       .restless = true,
                       .in_driver = in_driver,
                       .quiet = in_driver,
                       .drained_ms = WEIR_NO_TIME,
                       .host = slot,
                       .on_reject = in_driver && !setup->on_reject ? NULL : weir_slot_on_reject,
                       .on_trace = setup->on_trace ? weir_slot_on_trace : NULL};
    for (size_t i = 0; i < WEIR_COUNT(task->context.rendered); i++)
        task->context.rendered[i] = weir_buf_on(setup->heap);
    task->active_ms = wall_ms;
    task->floor_ms = task->idle_base_ms = WEIR_NO_TIME;
    task->merges = weir_arena_alloc(&slot->running, slot->input_count + 1, sizeof(weir_merge));
    if (!task->merges) return WEIR_NO_MEMORY;
    task->merge_count = 1;
    task->merges->unordered = slot->number == WEIR_GLOBAL_SLOT;
    return WEIR_OK;
}

/* Lists the steps upstream whose held records bound this step's clocks, or its hop's. */
static weir_status find_holders(weir_slot *slot, weir_step *step, bool *marks) {
    const weir_graph *graph = slot->setup.layout->graph;
    weir_hop_step *hop = step->node->op == &weir_hop_operator ? (weir_hop_step *)step : NULL;
    weir_graph_mark_upstream(graph, step->node, true, marks);
    for (size_t index = 0; index < step->node->index; index++) {
        if (!marks[index]) continue;
        const weir_step *holder = slot->steps[index];
        if (holder->node->op->advance)
            APPEND(slot, step->limits, step->limit_count, &holder->behind_ms);
        step->follows_holder |= holder->node->holds_clocks;
        if (holder->node->holds_clocks)
            APPEND(slot, step->limits, step->limit_count, &holder->held_ms);
        else if (hop && holder->node->state.part_count)
            APPEND(slot, hop->holds, hop->hold_count, &holder->held_ms);
    }
    return WEIR_OK;
}

static weir_status add_step(weir_slot *slot, const weir_node *node, bool *marks) {
    const weir_layout *layout = slot->setup.layout;
    weir_task *task = weir_slot_task(slot, node);
    weir_step *step = weir_arena_alloc(&slot->running, 1, node->op->size);
    if (!step) return WEIR_NO_MEMORY;
    *step = (weir_step){.node = node,
                        .context = &task->context,
                        .process = node->op->process,
                        .user = node->user,
                        .state = slot->node_states[node->index],
                        .held_ms = WEIR_END_OF_TIME,
                        .floor_ms = WEIR_NO_TIME,
                        .behind_ms = WEIR_END_OF_TIME,
                        .topic = layout->node_topics[node->index],
                        .key = weir_buf_on(slot->setup.heap)};
    for (size_t i = 0; i < WEIR_SAVED_COUNT; i++) step->saved[i] = -1;
    for (size_t i = 0; i < WEIR_COUNT(step->scratch); i++)
        step->scratch[i] = weir_buf_on(slot->setup.heap);
    slot->steps[node->index] = step;
    APPEND(slot, task->steps, task->step_count, step);
    if (node->op->advance) APPEND(slot, task->timed, task->timed_count, step);
    if (node->op == &weir_hop_operator) {
        ((weir_hop_step *)step)->has_peers = layout->stage_widths[node->info.stage] > 1;
        APPEND(slot, task->hops, task->hop_count, (weir_hop_step *)step);
    }
    task->ticks_first |= node->follows_task_time && node->op->advance;
    task->awaits_tables |= node->holds_clocks && !weir_is_hop_exit(node);
    if (node->idle_ms && (!task->idle_ms || node->idle_ms < task->idle_ms))
        task->idle_ms = node->idle_ms;
    return find_holders(slot, step, marks);
}

static weir_lane_use use_of(const weir_graph *graph, const weir_node *entrance) {
    if (entrance->op != &weir_source_operator || !entrance->info.is_table) return WEIR_LANE_STREAM;
    for (size_t i = 0; i < graph->node_count; i++) {
        const weir_state_spec *state = &graph->nodes[i]->state;
        if (state->part_count && strcmp(state->name, entrance->name) == 0)
            return WEIR_LANE_STORED_TABLE;
    }
    return WEIR_LANE_TABLE;
}

static weir_status add_lane(weir_slot *slot, weir_inlet *inlet, weir_step *step,
                            weir_merge *merge) {
    weir_lane *lane = weir_arena_alloc(&slot->running, 1, sizeof *lane);
    if (!lane) return WEIR_NO_MEMORY;
    weir_lane_init(lane, &slot->queues, step);
    lane->inlet = inlet;
    lane->task = weir_slot_task(slot, step->node);
    lane->merge = merge;
    lane->use = use_of(slot->setup.layout->graph, step->node);
    lane->loading = !lane->is_hop && ((const weir_source_config *)step->node->config)->load_first;
    APPEND(slot, inlet->lanes, inlet->lane_count, lane);
    APPEND(slot, merge->lanes, merge->lane_count, lane);
    return WEIR_OK;
}

static weir_status add_senders(weir_slot *slot, weir_inlet *inlet) {
    const weir_layout *layout = slot->setup.layout;
    const weir_node *entrance = layout->topic_nodes[inlet->topic->index];
    weir_step *exit = slot->steps[entrance->index + 1];
    weir_task *task = weir_slot_task(slot, exit->node);
    weir_merge *merge = &task->merges[exit->node->is_feedback ? task->merge_count++ : 0];
    merge->unordered = ((const weir_hop_config *)entrance->config)->unordered;
    for (int32_t i = 0; i < layout->stage_widths[entrance->info.stage]; i++)
        WEIR_TRY(add_lane(slot, inlet, exit, merge));
    return WEIR_OK;
}

static weir_status add_readers(weir_slot *slot, weir_inlet *inlet) {
    const weir_graph *graph = slot->setup.layout->graph;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        if (node->op != &weir_source_operator || !weir_slot_runs(slot, node)) continue;
        for (size_t i = 0; i < node->topic_count; i++) {
            if (strcmp(node->topics[i], inlet->topic->name) != 0) continue;
            inlet->origin = node->topics[i];
            WEIR_TRY(add_lane(slot, inlet, slot->steps[index], weir_slot_task(slot, node)->merges));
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
    slot->inlets = weir_arena_alloc(arena, slot->input_count, sizeof(weir_inlet));
    if (!marks || !slot->steps || !slot->tasks || !slot->inlets) return WEIR_NO_MEMORY;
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
        weir_inlet *inlet = &slot->inlets[i];
        *inlet = (weir_inlet){.topic = slot->inputs[i].topic,
                              .partition = slot->inputs[i].partition,
                              .fed_ms = wall_ms,
                              .absent_ms = WEIR_NO_TIME};
        WEIR_TRY(inlet->topic->role == WEIR_ROLE_HOP ? add_senders(slot, inlet)
                                                     : add_readers(slot, inlet));
    }
    return WEIR_OK;
}
