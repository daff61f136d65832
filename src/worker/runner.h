/* A runner connects one slot to Kafka on behalf of one worker. It finds the slot's offsets,
 * restores its state, and then keeps it running. Its phases are:
 *
 *   STOPPED -> LOCKING -> FINDING_OFFSETS -> RESTORING -> [CHOOSING_OFFSETS] -> STARTING -> RUNNING
 *
 * A rewind, after an abort, skips FINDING_OFFSETS, since the worker knows what it committed. A
 * runner lasts as long as its instance, so that other threads can keep pointers to it.
 *   E1. Fields marked "shared" are written under the lock in shared.h. Other threads hold it to
 *       read them too, and touch nothing else but what never changes.
 *   E2. Only a RUNNING slot sends messages. */
#ifndef WEIR_WORKER_RUNNER_H
#define WEIR_WORKER_RUNNER_H
#include "worker/assigned_partition.h"
#include "worker/global_rejects.h"
#include "worker/worker.h"

typedef enum weir_runner_phase {
    WEIR_RUNNER_STOPPED,
    WEIR_RUNNER_LOCKING, /* it waits for another worker to let go of the slot's state on disk */
    WEIR_RUNNER_FINDING_OFFSETS, /* the admin thread asks for watermarks and the group's offsets */
    WEIR_RUNNER_RESTORING,
    WEIR_RUNNER_CHOOSING_OFFSETS, /* the admin thread decides on inputs that have no offset */
    WEIR_RUNNER_STARTING, /* it commits those offsets, checks its tables, and awaits global ones */
    WEIR_RUNNER_RUNNING
} weir_runner_phase;

/* The runner's request to the admin thread, in the two phases that need one. Shared. */
typedef struct weir_offset_request {
    uint64_t number; /* changes with each phase, so that a late answer is ignored */
    bool is_open;
    bool has_failed; /* it went unanswered, so it is now made alone, not to hold up others */
    int64_t retry_ms;
} weir_offset_request;

/* Written by slot_commit.c. */
typedef struct weir_slot_commit {
    bool is_required;       /* even if nothing has changed */
    bool has_start_offsets; /* the group has an offset for each input */
    int64_t ended_ms;       /* of the last one */
    weir_counts *counts;    /* by node, as the commit under way has them */
    weir_totals totals;
} weir_slot_commit;

/* What other threads see of the slot: how it was at its last commit. Shared. */
typedef struct weir_published {
    weir_counts *counts; /* by node */
    weir_totals totals;
    int64_t clock_ms;
    bool has_work;     /* records below its committed offsets have left work unfinished */
    bool watches_ends; /* see weir_slot_watches_ends */
} weir_published;

/* A frontier that keeps the slot's records waiting, and has not moved. Written by watchdog.c. */
typedef struct weir_wait {
    const weir_topic *topic; /* NULL if there is none */
    int32_t partition;
    int64_t position_ms;
    int64_t began_ms;
    int64_t length_ms;
} weir_wait;

/* Whether the worker has learnt where the hops end since the slot started. Until it has, the slot's
 * frontier reports could overtake the blocks that its last owner sent. Written by end_check.c. */
typedef enum weir_hop_ends { WEIR_ENDS_UNKNOWN, WEIR_ENDS_ASKED, WEIR_ENDS_KNOWN } weir_hop_ends;

typedef struct weir_runner {
    weir_worker *worker;
    int32_t number;                      /* of the slot, or WEIR_GLOBAL_SLOT */
    weir_assigned_partition *partitions; /* the inputs, then the changelogs; shared, and set once */
    size_t input_count;
    size_t partition_count;

    weir_runner_phase phase; /* shared */
    weir_slot *slot;         /* NULL while it is STOPPED */
    size_t locked_count;     /* of the changelogs' states */
    bool is_rewinding;
    bool has_sent;        /* some message, in the open transaction */
    bool is_out_of_range; /* a fetcher's offset was deleted, so it starts again after a commit */
    bool is_loaded;       /* of the global slot: it has been read to its end */
    int64_t ran_ms;
    int64_t rewrites_due_ms; /* when to look at the age of its changelogs again */

    weir_offset_request request;
    weir_slot_commit commit;
    weir_published published;
    weir_wait wait; /* shared */
    weir_hop_ends hop_ends;
    struct weir_missed_deletes *missed_deletes; /* from STARTING until that check is over */
    weir_global_rejects global_rejects;         /* of the global slot */
    weir_reject_cursor reject_cursor;           /* of slot 0 */
} weir_runner;

#define WEIR_EACH_INPUT(input, runner)                                                             \
    for (weir_assigned_partition * (input) = (runner)->partitions;                                 \
         (input) && (input) < (runner)->partitions + (runner)->input_count; (input)++)
#define WEIR_EACH_CHANGELOG(changelog, runner)                                                     \
    for (weir_assigned_partition * (changelog) = (runner)->partitions + (runner)->input_count;     \
         (changelog) < (runner)->partitions + (runner)->partition_count; (changelog)++)

/* Accepts NULL. */
static inline bool weir_runner_is_running(const weir_runner *runner) {
    return runner && runner->phase == WEIR_RUNNER_RUNNING;
}

/* Whether the worker's global tables, if it has any, can be looked up. */
static inline bool weir_worker_has_loaded_globals(const weir_worker *worker) {
    const weir_runner *globals = weir_worker_globals(worker);
    return !worker->shared->has_globals || (globals && globals->is_loaded);
}

/* Where a slot's runner is in a worker's `runners`, and in the shared `owners`. */
static inline size_t weir_runner_index(const weir_shared *shared, int32_t number) {
    return number == WEIR_GLOBAL_SLOT ? shared->slot_count : (size_t)number;
}

weir_status weir_runner_new(weir_worker *worker, int32_t number, weir_runner **runner,
                            weir_error **error);
void weir_runner_free(weir_runner *runner);

/* Takes it one bounded step towards RUNNING, and sets `*is_busy` if there may be more to do. */
weir_status weir_runner_advance(weir_runner *runner, bool *is_busy, weir_error **error);
/* Processes about `limit` records, and adds the work that it did to `*worked`. */
weir_status weir_runner_run(weir_runner *runner, size_t limit, size_t *worked, weir_error **error);
/* Both drop all that is not committed. After a stop, the next start asks the broker. */
void weir_runner_stop(weir_runner *runner);
void weir_runner_rewind(weir_runner *runner);

/* Makes it the owner that other threads see for its slot, if it is starting or there is none. */
void weir_runner_claim(weir_runner *runner);
#endif
