/* One slot's share of a commit: what it sends, and what it records once the commit has succeeded.
 * This file owns a runner's `commit` and `published`, and the `commit` of each of its partitions.
 * A slot that is STARTING takes part with its offsets alone. */
#ifndef WEIR_WORKER_SLOT_COMMIT_H
#define WEIR_WORKER_SLOT_COMMIT_H
#include "worker/runner.h"

/* Takes the offsets that the admin thread found for the committed ones. Hold the lock. */
void weir_runner_adopt_start_offsets(weir_runner *runner);
/* Makes the slot take part in the next commit, whether or not anything has changed. */
void weir_runner_require_commit(weir_runner *runner);
/* Forgets what was not committed, when the slot stops. */
void weir_runner_drop_uncommitted(weir_runner *runner);

/* Whether its slot has done anything since its last commit. */
bool weir_runner_has_changes(const weir_runner *runner);
/* Accepts NULL. */
bool weir_runner_needs_commit(const weir_runner *runner);

/* The steps of a commit, in order. The last is made under the lock. */
weir_status weir_runner_prepare(weir_runner *runner, weir_error **error);
weir_status weir_runner_write_changelogs(weir_runner *runner, weir_totals *added,
                                         weir_error **error);
void weir_runner_list_offsets(weir_runner *runner, weir_partition_offset *offsets);
void weir_runner_release_states(weir_runner *runner);
void weir_runner_publish_commit(weir_runner *runner);

/* Shows other threads the counts of a slot that has just started. */
void weir_runner_publish_start(weir_runner *runner);
/* The global tables commit nothing, so this shows how far they have been read. */
void weir_runner_publish_globals(weir_runner *runner);
/* Work that was left over at a commit may turn out to be nothing. No later commit would then say
 * that it is over, so this does. */
void weir_runner_publish_end_of_work(weir_runner *runner);
#endif
