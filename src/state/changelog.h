/* What a worker does with states that have changelogs: restoring them, committing them, and giving
 * their pool time to write to disk. A pool and its states belong to one thread at a time, also
 * while they are restored. The calls on a state come in this order:
 *
 *   open -> bind -> [wipe] -> replay* -> (write*, log, committed)* -> [flush] -> close
 *
 *   L1. The disk gets only committed values, and each is at least as new as the stored checkpoint.
 *       So a replay from that checkpoint restores the state. To abort a transaction, close the
 *       state and then open, bind and replay it again.
 *   L2. Nothing is written to a state between weir_state_log and weir_state_committed.
 *   L3. A state that is never bound, such as a global table, is not logged. It can still spill.
 *   L4. weir_kv_pool_error explains any failure here. After one, the states can only be closed. */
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

/* Does what weir_kv_pool_maintain does, and also starts the periodic checkpoints. Only states
 * without uncommitted changes can be written to disk, so call it right after each commit. Also call
 * it on every turn of the poll loop, even while idle, paused or restoring. It never waits, and is
 * cheap when nothing is due. */
weir_status weir_kv_pool_tick(weir_kv_pool *pool, int64_t wall_ms);

/* If the pool is still under pressure after a tick, one of these says why. While it is full, do not
 * process or replay anything. Commit, and keep ticking until the disk has caught up. */
bool weir_kv_pool_wants_commit(const weir_kv_pool *pool);
bool weir_kv_pool_is_full(const weir_kv_pool *pool);

/* Writes every state that has no uncommitted changes to disk, with a checkpoint, and waits until
 * that is durable. A worker calls it when it stops cleanly, so that a restart replays nothing. */
weir_status weir_kv_pool_flush(weir_kv_pool *pool);

/* ---- Restoring ---- */

/* How far into its changelog a state goes. The state only stores `topic_id`, and the worker
 * compares it with the topic's. */
typedef struct weir_checkpoint {
    int64_t offset;    /* the next to replay; -1 if there is no checkpoint */
    uint64_t topic_id; /* anything that differs once the topic is recreated */
} weir_checkpoint;

/* Ties a newly opened state to its partition of `changelog`, which it borrows, and reads its
 * checkpoint and stash from disk, for which it maintains the pool. If there is no checkpoint, the
 * state is empty. WEIR_UNAVAILABLE is not a failure: it means that another worker of this process
 * has not closed the same state yet, so try again later. */
weir_status weir_state_bind(weir_state *state, const weir_topic *changelog,
                            weir_checkpoint *checkpoint);

/* Empties the state, in memory and on disk. The worker does this if the checkpoint does not fit the
 * changelog, for example because the topic was recreated. */
weir_status weir_state_wipe(weir_state *state);

/* Tells an empty state that its replay starts at `offset`, the first that the changelog still
 * has. */
void weir_state_rebuild_from(weir_state *state, int64_t offset);
/* Call it after a replay to the end. It returns false if something other than Weir had deleted
 * messages that the state needed. */
bool weir_state_is_whole(const weir_state *state);

/* Applies committed messages in order; `count` may be 0. `reached` is the offset after them. It
 * maintains the pool, and waits for the disk if the pool is full. It returns WEIR_CORRUPT for a
 * damaged message, and WEIR_INCOMPATIBLE for one from a later release. */
weir_status weir_state_replay(weir_state *state, const weir_message *messages, size_t count,
                              const weir_checkpoint *reached);

/* ---- Committing ---- */

/* Whether the state has changed since its last commit. If so, the next commit must call both
 * weir_state_log and weir_state_committed. */
bool weir_state_has_changes(const weir_state *state);

/* Sends the last value of each changed key to `outlet`, perhaps with a portion of a rewrite. The
 * messages have the timestamp `wall_ms`, and fit the topic's max_message_bytes. There may be none.
 * If the outlet fails, this returns its status and leaves its `error`. Any other failure is
 * explained in both `error` and the pool. */
weir_status weir_state_log(weir_state *state, const weir_outlet *outlet, int64_t wall_ms,
                           weir_error **error);

/* Tells a state that the transaction has committed. Call it for every state of the tasks that took
 * part, changed or not. `reached->offset` is the highest offset delivered to its changelog plus
 * one, or -1 if nothing was. */
void weir_state_committed(weir_state *state, const weir_checkpoint *reached);

/* No message below this offset is needed any more: its entries have expired or been rewritten. */
int64_t weir_state_trim_offset(const weir_state *state);

/* The offset after its last committed message, or 0 if there is none. */
int64_t weir_state_end_offset(const weir_state *state);
/* Whether it has uncommitted changes in a part whose entries do not expire by themselves. */
bool weir_state_has_lasting_changes(const weir_state *state);
/* Rewrites the changelog, whatever its size, until it can be trimmed to `offset`. That is how
 * deleted rows leave a changelog within a time limit. Each commit takes the rewrite further, so
 * call this before each one until it sets `*is_done`. A state whose entries all expire is done at
 * once. */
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
    uint64_t dirty_bytes; /* changed, and not yet on disk by key */
    uint64_t disk_reads;
    uint64_t disk_writes;  /* entries handed to the disk by key */
    uint64_t stash_writes; /* entries added to stashes */
    uint64_t evictions;
    uint64_t rewrites; /* of changelogs, finished */
} weir_kv_pool_figures;
weir_kv_pool_figures weir_kv_pool_measure(const weir_kv_pool *pool);
#endif
