/* The slots that the group has assigned to a worker, and the member id under which it did.
 *
 * The group's coordinator checks who commits, but never what: any current member can commit the
 * offsets of any partition. A worker that was expelled may have rejoined under a new id without
 * being told that its slots were lost. So the worker itself compares the ids before each commit. */
#ifndef WEIR_WORKER_ASSIGNMENT_H
#define WEIR_WORKER_ASSIGNMENT_H
#include "worker/runner.h"

bool weir_assignment_init(weir_worker *worker, weir_arena *arena);

bool weir_assignment_has(const weir_worker *worker, size_t number);
bool weir_assignment_is_empty(const weir_worker *worker);
/* Whether the slots were assigned to the member that the client is now. */
bool weir_assignment_is_for(const weir_worker *worker, const weir_membership *membership);

/* Adds the event's slots, and ends the suspension if the client is a member. */
void weir_assignment_add(weir_worker *worker, const weir_rebalance *event,
                         const weir_membership *membership);
/* Stops the event's slots and gives them up. */
void weir_assignment_remove(weir_worker *worker, const weir_rebalance *event);
/* The same for all slots. It suspends the worker too. */
void weir_assignment_clear(weir_worker *worker);
/* Stops every slot but that of the global tables. They stay assigned, and so start again (W2). */
void weir_assignment_stop_slots(weir_worker *worker);

/* A suspended worker starts and runs no slot until its next assignment. */
void weir_assignment_suspend(weir_worker *worker);
bool weir_assignment_is_suspended(const weir_worker *worker);
/* Whether it has been suspended for so long that its client must be broken. */
bool weir_assignment_is_overdue(const weir_worker *worker);
/* Counts that time from now, since the worker was not polling until now. */
void weir_assignment_restart_wait(weir_worker *worker);
#endif
