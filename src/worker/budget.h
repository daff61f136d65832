/* Divides the heap's budget between the workers' pools of state and their other needs. */
#ifndef WEIR_WORKER_BUDGET_H
#define WEIR_WORKER_BUDGET_H
#include "worker/shared.h"

/* The partitions of all sources and hops. */
size_t weir_count_input_partitions(const weir_layout *layout);

/* What one worker may use for state, and for input that is queued in memory. */
weir_sharing_rule weir_budget_sharing_rule(const weir_shared *shared);
/* The least that this rule gives a pool. */
size_t weir_budget_pool_bytes(const weir_shared *shared);
size_t weir_budget_queue_bytes(const weir_shared *shared);

/* Refuses a budget in which the stores could not even be opened, and says what would do. */
weir_status weir_budget_check(const weir_shared *shared, weir_error **error);
#endif
