/* A trial: one seed's scenario, run in the driver with one partition, on the broker without faults,
 * and on the broker with them. All three must give one answer. */
#ifndef WEIR_SIM_TRIAL_H
#define WEIR_SIM_TRIAL_H
#include "world.h"

typedef struct trial {
    uint64_t seed;
    const pipeline *pipeline; /* NULL lets the seed choose */
    size_t record_count;      /* 0 lets the seed choose */
    uint32_t waived_rules;
    uint32_t fault_kinds; /* as in world_options */
    bool trace;
    /* Nonzero fails that allocation of the run without faults, and leaves out the run with them. */
    uint64_t failed_allocation;
} trial;

typedef struct trial_figures {
    uint64_t records, results, faults;
    uint64_t allocations; /* in the run without faults */
    uint64_t digest;
    weir_sim_figures broker;
} trial_figures;

/* On failure the error tells the seed, the pipeline, the run and what was wrong. */
bool weir_trial_run(const trial *t, trial_figures *figures, weir_error **error);
#endif
