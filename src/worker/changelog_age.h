/* Limits how long a deleted or replaced row stays in a changelog. Kafka cannot compact a
 * changelog's blocks, and a small or quiet store never grows enough to be rewritten for its size.
 * So a slot notes when each store first changed after its last rewrite, and rewrites it once that
 * is too long ago. */
#ifndef WEIR_WORKER_CHANGELOG_AGE_H
#define WEIR_WORKER_CHANGELOG_AGE_H
#include "task/slot.h"
#include "worker/shared.h"

/* For a commit that is being prepared. */
weir_status weir_slot_note_first_changes(weir_slot *slot, int64_t wall_ms);

/* Starts the rewrites that are due, and takes each a step further. While any is under way it sets
 * `*is_rewriting`, and should be called again before the next commit. */
weir_status weir_slot_rewrite_old_changelogs(weir_slot *slot, const weir_topic_traits *topics,
                                             int64_t wall_ms, bool *is_rewriting);
#endif
