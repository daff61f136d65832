/* A world: a broker, the producers of a scenario's input, and a few processes that run the real
 * engine, all stepped in turn on one thread and one clock. */
#ifndef WEIR_SIM_WORLD_H
#define WEIR_SIM_WORLD_H
#include "instance/instance.h"
#include "scenario.h"
#include "sim/broker/broker.h"
#include "support/ramdisk.h"

enum { MAX_PROCESSES = 4, MAX_WORKERS = 2 };
#define NEVER INT64_MAX

typedef struct world world;
typedef struct process process;
typedef void (*fault_fn)(world *w, process *p);

struct process {
    world *world;
    char name[4];
    weir_storage_engine *storage;
    weir_sim_host host;
    weir_disk *disk;
    weir_heap heap;
    weir_app_options options;
    weir_instance *instance; /* NULL while it is down */
    bool deployed, stopping;
    int failed_writes; /* planted, so that it may end with them */
    int64_t skew_ms;   /* of its wall clock */
    int64_t down_ms;   /* how long it stays away once it has stopped */

    /* When each of its threads runs next. */
    int64_t worker_ms[MAX_WORKERS], helper_ms, disk_ms;
    int64_t step_ms, disk_step_ms; /* the longest that a step takes */
    int64_t start_ms, thaw_ms, reconnect_ms, reliable_ms;

    /* A fault that strikes after the step in which it makes one of these WEIR_SIM_ calls. */
    fault_fn trap;
    unsigned trap_calls;
};

typedef struct world_options {
    bool faults;
    bool trace;
    bool watches_only_workers; /* not the timed chores of the admin and disk threads */
    uint32_t waived_rules;
    uint32_t fault_kinds; /* a bit for each of weir_faults; 0 lets the seed choose */
} world_options;

struct world {
    const scenario *scenario;
    world_options options;
    dice dice;
    weir_sim *sim;
    weir_error *error; /* the first thing that went wrong */
    int64_t now_ms;
    int64_t session_ms, nap_ms;
    size_t pool_bytes, queue_bytes;
    bool exit_at_end, exited;
    bool quick_disks; /* a worker wakes the disk's thread */
    bool starved;     /* an allocation fails, although there are no other faults */
    process processes[MAX_PROCESSES];
    size_t process_count;
    size_t next_input[SOURCE_COUNT];
    bool transactional_input;
    char rejects_topic[64];

    uint32_t fault_kinds; /* those that this run uses, as bits */
    int64_t fault_gap_ms, next_fault_ms, last_fault_ms;
    int64_t held_until_ms; /* no worker is held up beyond this */
    uint64_t fault_count;
    process *sleeper; /* frozen, while the others are to do its work and leave */
};

void weir_world_init(world *w, const scenario *s, world_options options);
void weir_world_release(world *w);

/* Runs until the faults are over and all input has gone through. Then every process is killed, and
 * all that was committed is readable. False if `error` is set. */
bool weir_world_run(world *w);
/* Runs only until input number `index` has been written. */
bool weir_world_feed(world *w, size_t index);
/* Starts one process on a new disk, lets it come to rest, and takes its ledger. */
bool weir_world_audit(world *w, weir_ledger **ledger);

void weir_world_note(const world *w, const process *p, const char *what);
/* Ends a process on the spot, as SIGKILL does. It starts again after `down_ms`. */
void weir_world_kill(world *w, process *p, int64_t down_ms);
void weir_world_replace_disk(world *w, process *p);

/* faults.c */
typedef struct fault {
    const char *name;
    fault_fn strike;
} fault;
extern const fault weir_faults[];
extern const size_t weir_fault_count;

void weir_faults_plan(world *w);
/* Starts and ends whatever faults are due. */
void weir_faults_run(world *w);
/* To be called after each step of a process. */
void weir_faults_spring(world *w, process *p);
#endif
