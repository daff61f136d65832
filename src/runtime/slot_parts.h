/* The inside of a slot, for the files that make it up and for the driver. */
#ifndef WEIR_RUNTIME_SLOT_PARTS_H
#define WEIR_RUNTIME_SLOT_PARTS_H
#include "base/outbox.h"
#include "runtime/router.h"
#include "runtime/slot.h"
#include "runtime/task.h"

struct weir_slot {
    weir_slot_setup setup;
    int32_t number;

    /* These last as long as the slot. */
    weir_arena arena;
    weir_state **node_states; /* by node index */
    weir_state *progress;
    weir_slot_state *logged;
    size_t logged_count;
    weir_slot_input *inputs;
    size_t input_count;

    /* These last from weir_slot_start to weir_slot_stop. */
    weir_arena running;
    weir_step **steps; /* by node index */
    size_t opened;     /* the steps of nodes below this index need closing */
    weir_task *tasks;  /* by stage; those that do not run here have no steps */
    weir_inlet *inlets;
    weir_inlet *strays; /* among them; NULL if it has no routers */
    weir_router **routers;
    size_t router_count;
    weir_router **routers_by_index; /* NULL for those of topics that lack its partition */
    weir_queues queues;
    bool changed;

    weir_buf scratch;
    weir_buf headers;
    weir_outbox outbox;
};

#define WEIR_EACH_TASK(task, slot)                                                                 \
    for (weir_task * (task) = (slot)->tasks;                                                       \
         (task) && (task) < (slot)->tasks + (slot)->setup.layout->graph->stage_count; (task)++)    \
        if ((task)->step_count)

/* The parts of the progress state. */
enum { WEIR_PROGRESS_ENTRIES, WEIR_PROGRESS_REORDERED };

/* Whether the slot runs the stage of `node`. */
bool weir_slot_runs(const weir_slot *slot, const weir_node *node);

/* Whether the slot has a router for its partition of that topic of a source. */
bool weir_slot_routes(const weir_slot *slot, const weir_node *source, const weir_topic *topic);

static inline weir_task *weir_slot_task(const weir_slot *slot, const weir_node *node) {
    return &slot->tasks[node->info.stage];
}

/* Makes the tasks, steps, inlets and lanes, but opens nothing. */
weir_status weir_slot_assemble(weir_slot *slot, int64_t wall_ms);
/* Adds a lane that takes records from `inlet` to `step`. */
weir_status weir_slot_add_lane(weir_slot *slot, weir_inlet *inlet, weir_step *step,
                               weir_merge *merge, weir_lane **added);
/* Undoes weir_slot_start, and keeps the states. */
void weir_slot_stop(weir_slot *slot);

/* Counters, clocks and the positions of lanes, to and from the progress state. */
weir_status weir_progress_save(weir_slot *slot);
weir_status weir_progress_load(weir_slot *slot, weir_error **error);

/* A context's listeners; `host` is the slot. */
weir_status weir_slot_on_reject(void *host, const weir_event *event);
weir_status weir_slot_on_trace(void *host, const weir_event *event);
#endif
