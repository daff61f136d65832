/* Commits a worker's transaction, with one call on the client in each step. Results, hop blocks,
 * changelogs, counters and offsets all go into that transaction, so they become visible together.
 *
 * A worker that has lost its slots must not commit. If it was replaced by a process with the same
 * id, the broker fences its producer. If the group has given its slots to another worker, these do:
 *   C1. Every commit sends offsets for each slot that took part, even if they have not changed,
 *       since the broker checks membership only when it is given an offset.
 *   C2. The offsets name the member and its generation as they are just before they are sent.
 *   C3. That member must be the one to which the slots were assigned (see assignment.h).
 *
 * A commit that is fenced must also leave no trace on disk:
 *   C4. State may go to disk only after the broker has confirmed the commit. */
#ifndef WEIR_WORKER_COMMIT_H
#define WEIR_WORKER_COMMIT_H
#include "worker/worker.h"

bool weir_commit_init(weir_worker *worker, weir_arena *arena);

/* Whether any slot has something to commit. */
bool weir_commit_is_needed(const weir_worker *worker);
/* How long the last one took. */
int64_t weir_commit_took_ms(const weir_worker *worker);

/* Has the slots send all that they have, and takes the worker out of WORKING until the end. */
void weir_commit_start(weir_worker *worker);
/* Returns how long the worker can sleep. */
int64_t weir_commit_step(weir_worker *worker);

/* Tells the states that took part in the commit that it is durable, so they may go to disk. */
void weir_commit_release_states(weir_worker *worker);
#endif
