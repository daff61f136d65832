/* A task runs one stage of the topology on one partition, as in Kafka Streams. It takes one record
 * at a time from its merges, and runs it through its steps depth first. Between records it lets the
 * steps do what has fallen due, such as closing windows. */
#ifndef WEIR_TASK_TASK_H
#define WEIR_TASK_TASK_H
#include "operators/hop.h"
#include "task/entrance.h"
#include "task/merge.h"
#include "task/requests.h"

typedef struct weir_task {
    weir_task_context context;
    weir_step **steps; /* parents first */
    size_t step_count;
    weir_step **timed; /* those with an `advance` or a reorder buffer */
    size_t timed_count;
    weir_step **fan_outs; /* those with a `fan_out` */
    size_t fan_out_count;
    weir_hop_step **hops;
    size_t hop_count;
    struct weir_reorder **reorders;
    size_t reorder_count;
    weir_entrance **entrances;
    size_t entrance_count;
    /* The first has the sources and ordinary hops. A hop that closes a cycle of stages has a merge
     * of its own, and the steps behind it wait for it in their reorder buffers. */
    weir_merge *merges;
    size_t merge_count;

    bool ticks_first;       /* some step follows the task's time */
    bool follows_frontiers; /* some step looks at its inputs' frontiers between two records */
    bool stalled;           /* its input has long been quiet, and no idle time moves its clocks */
    bool was_frozen;        /* its stored time lay in the future, and its clocks start again */
    bool changed;           /* since the last commit */
    int64_t idle_ms;        /* 0 unless time passes while the input is idle */
    int64_t active_ms;      /* the wall time of its latest record */
    int64_t idle_base_ms;   /* its time then */
    int64_t floor_ms;       /* how far idle time has taken its clocks */
    int64_t awaited_ms;     /* a position to request once, for which no record is waiting */
    const weir_requests *requests; /* those of the whole application */
} weir_task;

/* Whether anything waits for the frontiers of its sources. */
static inline bool weir_task_uses_frontiers(const weir_task *task) {
    return task->merges->queue_count > 1 || task->entrance_count > 1 || task->hop_count ||
           task->follows_frontiers;
}

/* Runs one record from a source. WEIR_SKIP if the task has other work to finish first. */
weir_status weir_task_admit(weir_task *task, weir_step *source, weir_arrival *arrival);
/* Runs the head of one of its queues, unless it finds other work to finish first. */
weir_status weir_task_take(weir_task *task, weir_record_queue *queue);
/* Lets every step do what has fallen due, for one slice. */
weir_status weir_task_advance(weir_task *task);
/* The same for one step, whose clocks go at least to `floor_ms`. */
weir_status weir_task_advance_step(weir_task *task, weir_step *step, int64_t floor_ms);

/* Calls a step's `flush`. */
weir_status weir_task_flush_step(weir_task *task, weir_step *step);

/* How far idle time takes the task's clocks, if its input was still at an end at `confirmed_ms`. */
int64_t weir_task_idle_floor(const weir_task *task, int64_t confirmed_ms);

/* As weir_slot_run. */
weir_status weir_task_run(weir_task *task, int64_t wall_ms, size_t limit, size_t *worked);
/* Sends the blocks that its hops have begun. */
weir_status weir_task_seal(weir_task *task);

/* The latest wall time by which it had taken all the input that there was; 0 if it never has. */
int64_t weir_task_drained_ms(const weir_task *task);

/* Work out the frontiers of its entrances from their queues: all, or only the sources. */
void weir_task_update_frontiers(weir_task *task);
void weir_task_update_sources(weir_task *task);
/* As weir_slot_add_requests. */
void weir_task_add_requests(weir_task *task, weir_requests *requests);
/* A queue whose frontier keeps a record waiting, or NULL. */
const weir_record_queue *weir_task_find_awaited(const weir_task *task);

/* Explains a `status` that came out of the task, and returns it. */
weir_status weir_task_fail(const weir_task *task, weir_status status, weir_error **error);
#endif
