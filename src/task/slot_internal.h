/* The inside of a slot. Besides the files of this room, the driver and a few parts of the worker
 * use it, to reach the steps and the progress store. */
#ifndef WEIR_TASK_SLOT_INTERNAL_H
#define WEIR_TASK_SLOT_INTERNAL_H
#include "base/outbox.h"
#include "task/router.h"
#include "task/slot.h"
#include "task/task.h"

struct weir_slot {
    weir_slot_setup setup;
    int32_t number;

    /* These last as long as the slot. */
    weir_arena arena;
    weir_state **node_states; /* by node index */
    weir_state *progress;
    weir_slot_state *logged;
    size_t logged_count;
    weir_slot_input *input_specs;
    size_t input_count;

    /* These last from weir_slot_start to weir_slot_stop. */
    weir_arena running;
    weir_step **steps; /* by node index */
    size_t opened;     /* the steps of nodes below this index need closing */
    weir_task *tasks;  /* by stage; those that do not run here have no steps */
    weir_input_partition *inputs;
    weir_input_partition *strays; /* among them; NULL if it has no routers */
    weir_router **routers;
    size_t router_count;
    weir_router **routers_by_index; /* NULL for those of topics that lack its partition */
    weir_queue_memory queue_memory;
    bool changed;

    weir_buf scratch;
    weir_buf headers;
    weir_outbox outbox;
};

#define WEIR_EACH_TASK(task, slot)                                                                 \
    for (weir_task * (task) = (slot)->tasks;                                                       \
         (task) && (task) < (slot)->tasks + (slot)->setup.layout->graph->stage_count; (task)++)    \
        if ((task)->step_count)

/* The parts of the progress store. */
enum { WEIR_PROGRESS_ENTRIES, WEIR_PROGRESS_REORDERED };

/* Whether the slot runs the stage of `node`. */
static inline bool weir_slot_runs(const weir_slot *slot, const weir_node *node) {
    if (node->is_global || slot->number == WEIR_GLOBAL_SLOT)
        return node->is_global && slot->number == WEIR_GLOBAL_SLOT;
    return slot->number < slot->setup.layout->stage_widths[node->info.stage];
}

/* Whether the slot has a router for its partition of that topic of a source. */
static inline bool weir_slot_routes(const weir_slot *slot, const weir_node *source,
                                    const weir_topic *topic) {
    weir_placement placement = weir_layout_placement(slot->setup.layout, source);
    return slot->setup.neighbours && weir_is_keyed_source(source) && weir_is_placed(&placement) &&
           topic->partition_count > 1 && slot->number < topic->partition_count;
}

static inline weir_task *weir_slot_task(const weir_slot *slot, const weir_node *node) {
    return &slot->tasks[node->info.stage];
}

/* Makes the tasks, steps, inputs and queues, but opens nothing. */
weir_status weir_slot_assemble(weir_slot *slot, int64_t wall_ms);
/* Adds a queue that takes records from `input` to `step`. */
weir_status weir_slot_add_queue(weir_slot *slot, weir_input_partition *input, weir_step *step,
                                weir_merge *merge, weir_record_queue **added);
/* Undoes weir_slot_start, and keeps the states. */
void weir_slot_stop(weir_slot *slot);

/* Counters, clocks and the offsets of queues, to and from the progress store. */
weir_status weir_progress_save(weir_slot *slot);
weir_status weir_progress_load(weir_slot *slot, weir_error **error);

/* A context's listeners; `host` is the slot. */
weir_status weir_slot_on_reject(void *host, const weir_event *event);
weir_status weir_slot_on_trace(void *host, const weir_event *event);
#endif
