/* State as a worker sees it: changelogs, checkpoints and pressure. A pool and its states belong to
 * one thread at a time, restoring included.
 *
 *   open -> bind -> [wipe] -> replay* -> (write*, log, committed)* -> [flush] -> close
 *
 *   L1. The disk gets only committed values, each at least as new as the stored checkpoint, so
 *       replaying from there is enough. An abort is close, open, bind and replay.
 *   L2. Nothing is written to a state between `log` and `committed`.
 *   L3. A state that is never bound, such as a global table, is not logged. It still spills.
 *   L4. weir_kv_pool_error explains any failure here, after which the states can only be closed. */
#ifndef WEIR_STATE_CHANGELOG_H
#define WEIR_STATE_CHANGELOG_H
#include "base/message.h"
#include "state/disk.h"
#include "state/state.h"

/* ---- Pools ---- */

/* Borrows `disk` until freed. */
weir_status weir_kv_pool_new_logged(weir_heap *heap, size_t share_bytes, weir_disk *disk,
                                    weir_kv_pool **pool, weir_error **error);

/* The smallest share that serves this many parts, summed over all of a pool's states. */
size_t weir_kv_pool_floor_bytes(size_t part_count);

/* weir_kv_pool_maintain, told the time. It also hands the disk a slice of whichever states have no
 * changes, so call it right after each commit, and on every turn of the loop: idle, paused and
 * restoring too. It never waits, and is cheap when nothing is due. */
weir_status weir_kv_pool_tick(weir_kv_pool *pool, int64_t wall_ms);

/* If the pool is still pressed after a tick, one of these says why. While it is full, neither
 * process nor replay: commit what is open, and keep ticking until the disk has caught up. */
bool weir_kv_pool_wants_commit(const weir_kv_pool *pool);
bool weir_kv_pool_is_full(const weir_kv_pool *pool);

/* Checkpoints every state that has no changes, and waits until that is durable: for a clean stop,
 * after which a restart replays nothing. */
weir_status weir_kv_pool_flush(weir_kv_pool *pool);

/* ---- Restoring ---- */

/* A place in a changelog. The state only stores `topic_id`; the worker judges it. */
typedef struct weir_checkpoint {
    int64_t offset;    /* the state holds all below it; -1 if there is no checkpoint */
    uint64_t topic_id; /* anything that differs once the topic is recreated */
} weir_checkpoint;

/* Ties a newly opened state to its partition of `changelog`, which it borrows, and reads its
 * checkpoint. Without one the state is empty. WEIR_UNAVAILABLE, which is no failure, while another
 * pool on this disk still has it bound: try again later. */
weir_status weir_state_bind(weir_state *state, const weir_topic *changelog,
                            weir_checkpoint *checkpoint);

/* Empties it, in memory and on disk, when the changelog does not continue its checkpoint. */
weir_status weir_state_wipe(weir_state *state);

/* An empty state is to be replayed from `offset`, the first that its changelog still has. */
void weir_state_rebuild_from(weir_state *state, int64_t offset);
/* After a replay to the end: false if messages that it needed had been deleted. */
bool weir_state_is_whole(const weir_state *state);

/* Applies committed messages, in order; there may be none. `reached` is the place after them. It
 * maintains the pool, and waits for the disk if that is full. WEIR_CORRUPT for a damaged message,
 * WEIR_INCOMPATIBLE for one from a later release. */
weir_status weir_state_replay(weir_state *state, const weir_message *messages, size_t count,
                              const weir_checkpoint *reached);

/* ---- Committing ---- */

/* Whether it has changed since `committed`. If so it needs `log` and `committed`. */
bool weir_state_has_changes(const weir_state *state);

/* Sends `outlet` the last value of each changed key, and perhaps a slice of a rewrite, in messages
 * that are stamped `wall_ms` and fit max_message_bytes. It may send nothing.
 * If the outlet fails, its status is returned and `error` is as the outlet left it. Other failures
 * are copied to `error` too. */
weir_status weir_state_log(weir_state *state, const weir_outlet *outlet, int64_t wall_ms,
                           weir_error **error);

/* The transaction has committed. Call it for every state of the slots that took part, changed or
 * not. `reached->offset` is the highest delivered offset plus one, or -1 to keep the last. */
void weir_state_committed(weir_state *state, const weir_checkpoint *reached);

/* No message below this offset is needed any more: its entries have expired or been rewritten. */
int64_t weir_state_trim_offset(const weir_state *state);

/* One past its last committed message; 0 if there is none. */
int64_t weir_state_end_offset(const weir_state *state);
/* Whether it has uncommitted changes in a part whose entries do not expire by themselves. */
bool weir_state_has_lasting_changes(const weir_state *state);
/* Works towards a trim offset of at least `offset`, whatever the changelog's size, by a rewrite
 * that each commit takes further. Call it before each commit until it sets `*is_done`. A state
 * whose entries all expire is done at once. */
weir_status weir_state_rewrite_below(weir_state *state, int64_t offset, bool *is_done);

/* ---- Figures ---- */

typedef struct weir_state_figures {
    uint64_t entries; /* in memory; that is all of them unless `spilled` */
    uint64_t memory_bytes;
    uint64_t disk_bytes; /* an estimate, which takes some microseconds */
    bool spilled;
} weir_state_figures;
weir_state_figures weir_state_measure(const weir_state *state);

typedef struct weir_kv_pool_figures {
    uint64_t memory_bytes;
    uint64_t dirty_bytes; /* changed, and not yet on disk */
    uint64_t disk_reads;
    uint64_t disk_writes; /* entries handed to the disk */
    uint64_t evictions;
    uint64_t rewrites; /* of changelogs, finished */
} weir_kv_pool_figures;
weir_kv_pool_figures weir_kv_pool_measure(const weir_kv_pool *pool);
#endif
