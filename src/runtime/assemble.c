/* Putting a slot's tasks together from the graph. */
#include "base/hash.h"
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
    task->context = (weir_context){
        .heap = setup->heap,
        .pool = setup->pool,
        .delays_hops = setup->delays_hops,
        .lacks_wall_clock = setup->lacks_wall_clock,
        .max_future_ms = setup->lacks_wall_clock ? WEIR_END_OF_TIME : graph->max_future_ms,
        .origins = &graph->origins,
        .outbox = &slot->outbox,
        .backlogs = slot->progress ? weir_state_part(slot->progress, 0) : NULL,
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
    for (size_t i = 0; i <= slot->input_count; i++) weir_merge_lift_limits(&task->merges[i]);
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
        if (holder->node->op->advance || holder->node->op->fan_out)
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
    weir_step_init(step, node, &task->context);
    step->state = slot->node_states[node->index];
    step->topic = node->op == &weir_source_operator ? weir_layout_find(layout, node->topics[0])
                                                    : layout->node_topics[node->index];
    step->placement = weir_layout_placement(layout, node);
    slot->steps[node->index] = step;
    APPEND(slot, task->steps, task->step_count, step);
    if (node->op->advance) APPEND(slot, task->timed, task->timed_count, step);
    if (node->op->fan_out) APPEND(slot, task->fan_outs, task->fan_out_count, step);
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

weir_status weir_slot_add_lane(weir_slot *slot, weir_inlet *inlet, weir_step *step,
                               weir_merge *merge, weir_lane **added) {
    weir_lane *lane = *added = weir_arena_alloc(&slot->running, 1, sizeof *lane);
    if (!lane) return WEIR_NO_MEMORY;
    weir_lane_init(lane, &slot->queues, step, inlet->topic->role == WEIR_ROLE_HOP);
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
    for (int32_t i = 0; i < layout->stage_widths[entrance->info.stage]; i++) {
        weir_lane *lane;
        WEIR_TRY(weir_slot_add_lane(slot, inlet, exit, merge, &lane));
        lane->sender = i;
    }
    return WEIR_OK;
}

static weir_status add_router(weir_slot *slot, weir_lane *lane, size_t index) {
    weir_router *router = weir_arena_alloc(&slot->running, 1, sizeof *router);
    if (!router) return WEIR_NO_MEMORY;
    uint64_t topic_hash = weir_hash(weir_bytes_text(lane->inlet->origin), 0);
    *router =
        (weir_router){.slot = slot,
                      .own = lane,
                      .id = (int64_t)weir_hash(weir_bytes_text(lane->step->node->name), topic_hash),
                      .index = index,
                      .routed_ms = INT64_MIN};
    lane->router = slot->routers_by_index[index] = router;
    APPEND(slot, slot->routers, slot->router_count, router);
    return WEIR_OK;
}

/* Every topic of every source has a number, for its routers to find each other by. */
static size_t count_source_topics(const weir_graph *graph) {
    size_t count = 0;
    for (size_t index = 0; index < graph->node_count; index++)
        if (graph->nodes[index]->op == &weir_source_operator)
            count += graph->nodes[index]->topic_count;
    return count;
}

static weir_status add_readers(weir_slot *slot, weir_inlet *inlet) {
    const weir_graph *graph = slot->setup.layout->graph;
    size_t number = 0;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        for (size_t i = 0; node->op == &weir_source_operator && i < node->topic_count;
             i++, number++) {
            if (!weir_slot_runs(slot, node) || strcmp(node->topics[i], inlet->topic->name) != 0)
                continue;
            weir_lane *lane;
            inlet->origin = node->topics[i];
            WEIR_TRY(weir_slot_add_lane(slot, inlet, slot->steps[index],
                                        weir_slot_task(slot, node)->merges, &lane));
            if (weir_slot_routes(slot, node, inlet->topic))
                WEIR_TRY(add_router(slot, lane, number));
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
    slot->routers_by_index =
        weir_arena_alloc(arena, count_source_topics(graph), sizeof(weir_router *));
    if (!slot->routers_by_index || !marks || !slot->steps || !slot->tasks || !slot->inlets)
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
        weir_inlet *inlet = &slot->inlets[i];
        *inlet = (weir_inlet){.slot = slot,
                              .topic = slot->inputs[i].topic,
                              .partition = slot->inputs[i].partition,
                              .fed_ms = wall_ms,
                              .absent_ms = WEIR_NO_TIME};
        if (inlet->topic == slot->setup.layout->strays)
            slot->strays = inlet;
        else
            WEIR_TRY(inlet->topic->role == WEIR_ROLE_HOP ? add_senders(slot, inlet)
                                                         : add_readers(slot, inlet));
    }
    return WEIR_OK;
}
