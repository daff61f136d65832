/* Writes dirty items to disk in the background, so that they can be evicted and so that a restart
 * has little to replay. Commits do not wait for this, because the changelog makes them durable.
 *
 * One write-back of a state covers the items that were dirty when it began, and ends with a
 * checkpoint of the offset that the state had reached then. The worker copies those items into a
 * batch, the disk's thread writes the batch, and the worker then marks the items clean. A pool has
 * one batch, which its states take turns to fill, so a large write-back spans many commits.
 *
 * Items are copied only while their state has no uncommitted write, so the disk never gets a value
 * that an abort could take back (L1). An item that is written again before its turn goes to disk
 * with a value newer than the checkpoint, which is harmless, since the replay sets it again.
 *
 * That is a write-back *by key*. If it only serves the next restart, and would be large, it goes to
 * the state's stash instead (stash.h). */
#ifndef WEIR_STATE_WRITEBACK_H
#define WEIR_STATE_WRITEBACK_H
#include "state/checkpoint.h"

/* Each kind includes the one before it. */
typedef enum weir_writeback_kind {
    WEIR_WRITEBACK_NONE,
    WEIR_WRITEBACK_LOGGED, /* of the logged parts, to shorten the next replay */
    WEIR_WRITEBACK_BY_KEY, /* the same, but never to the stash */
    WEIR_WRITEBACK_ALL     /* of scratch parts too, to make room in memory */
} weir_writeback_kind;

/* The progress of one state. */
typedef struct weir_state_writeback {
    TAILQ_ENTRY(weir_state) in_queue;
    weir_writeback_kind requested; /* and not yet begun */
    bool is_running;               /* one has begun, and not all of it is in a batch yet */
    bool is_by_key;                /* which the latest to begin is */
    bool in_flight;                /* the pool's batch holds writes of this state */
    weir_changelog_point begun;    /* the checkpoint of the latest write-back to begin */
    weir_changelog_point on_disk;  /* the latest written that has no stash, or offset -1 */
    size_t checkpoint_size;        /* 0 if the running write-back ends without a checkpoint */
    uint8_t checkpoint[WEIR_CHECKPOINT_MAX_BYTES];
} weir_state_writeback;

/* What the states of one pool share. */
typedef struct weir_writeback {
    TAILQ_HEAD(, weir_state) states; /* in the order of their turns */
    weir_write_batch batch;
    size_t batch_capacity; /* the bytes allocated at `batch.writes` */
    bool in_flight;        /* the batch was submitted, and has not been taken back */
    bool has_work;         /* some state may have a write-back that is requested or running */
    uint64_t replay_cost;  /* of what was logged since write-backs were last requested */
} weir_writeback;

void weir_writeback_init(weir_writeback *writeback);
/* Waits for the disk to finish with the batch, and frees it. */
void weir_writeback_release(weir_kv_pool *pool);

void weir_writeback_add_state(weir_state *state);
/* First waits for the state's writes in flight, so that its next owner finds them on disk. */
void weir_writeback_remove_state(weir_state *state);
/* Abandons any running write-back, and takes the disk to be at the offset that the state has
 * reached. That is so when the state is new, was wiped, or has just read its checkpoint. */
void weir_writeback_reset(weir_state *state);

/* Has every state of the pool begin a write-back as soon as it can. */
void weir_writeback_request(weir_kv_pool *pool, weir_writeback_kind kind);
/* The same for the logged parts of one state, by key. */
void weir_writeback_request_checkpoint(weir_state *state);

/* Takes back the batch if the disk has written it, and then submits the next. It never waits. */
weir_status weir_writeback_poll(weir_kv_pool *pool);
/* Waits for the batch in flight, if there is one, and takes it back. */
weir_status weir_writeback_await(weir_kv_pool *pool);
/* Completes the requested and running write-backs of every state that has no uncommitted write. */
weir_status weir_writeback_finish(weir_kv_pool *pool);

/* The work that a restart would have with these, in units of about a quarter of a microsecond. */
static inline uint64_t weir_replay_cost(uint64_t messages, uint64_t entries, uint64_t bytes) {
    return 3 * messages + entries + bytes / 128;
}

static inline void weir_writeback_note_logged(weir_writeback *writeback, size_t messages,
                                              size_t entries, size_t bytes) {
    writeback->replay_cost += weir_replay_cost(messages, entries, bytes);
}

/* The size of the batch of a pool with this share. */
static inline size_t weir_writeback_batch_bytes(size_t share_bytes) {
    size_t most = (size_t)16 << 20;
    return share_bytes / 16 < most ? share_bytes / 16 : most;
}
#endif
