/* A partition that a runner reads: one of its slot's inputs, or the changelog of one of its stores.
 * Each part of the struct is written by one file. shared.h says what "shared" means. */
#ifndef WEIR_WORKER_ASSIGNED_PARTITION_H
#define WEIR_WORKER_ASSIGNED_PARTITION_H
#include "state/changelog.h"
#include "task/stored_offsets.h"
#include "worker/transport.h"

/* What instance/start_offsets.c found when the slot started. Shared. */
typedef struct weir_start_offsets {
    int64_t low; /* the watermarks */
    int64_t high;
    int64_t offset;    /* where an input starts */
    int64_t skipped;   /* how many offsets before that were deleted unread */
    bool is_committed; /* `offset` is the group's */
    /* The group has no offset for this input. Once the slot is restored, the runner fills in
     * `stored` from its progress store, and asks again. */
    bool is_undecided;
    weir_stored_offset stored;
} weir_start_offsets;

/* Written by fetch.c. */
typedef struct weir_fetch_progress {
    weir_fetcher *fetcher;
    int64_t offset;        /* the next to fetch */
    uint64_t reply_count;  /* grows with each batch, and with each new fetcher */
    int64_t fed_wall_ms;   /* when it last gave records, or when the slot started */
    int64_t empty_wall_ms; /* the latest time at which it is known to have had no more */
    bool is_at_end;        /* it has reached the last stable offset */
    bool is_complete;      /* and no open transaction lies beyond that */
    bool has_warned_of_transaction;
} weir_fetch_progress;

/* Written by restore.c, for a changelog. */
typedef struct weir_restore_progress {
    weir_state *state;
    weir_checkpoint from; /* where the restore began */
    int64_t replayed;     /* offsets; shared */
    int64_t to_replay;    /* shared */
} weir_restore_progress;

/* Written by slot_commit.c. */
typedef struct weir_committed_offset {
    int64_t offset;      /* an input's, or the end of a changelog's committed records; shared */
    int64_t pending;     /* what that becomes if the commit under way succeeds */
    int64_t skipped;     /* offsets that were deleted unread; shared */
    int64_t skipping;    /* those that the next commit adds */
    int64_t needed_from; /* records of an internal topic below this may be deleted; shared */
} weir_committed_offset;

/* Written by end_check.c, while an open transaction keeps a source from the end that it was told.
 */
typedef struct weir_end_progress {
    int64_t checked_end;
    int64_t blocked_offset;
    int blocked_reviews;
} weir_end_progress;

/* Written by watchdog.c. */
typedef struct weir_partition_watch {
    uint64_t reply_count;       /* the fetcher's, at the last review */
    int64_t silent_since_ms;    /* since when the fetcher has lagged behind the broker; or -1 */
    weir_state_figures figures; /* the size of a changelog's store; shared */
} weir_partition_watch;

/* The latest known high watermark, which the admin thread and the watchdog both learn. Shared. */
typedef struct weir_watermark {
    int64_t offset;        /* WEIR_NO_OFFSET if none is known */
    int64_t asked_wall_ms; /* when the admin thread last asked for it; or -1 */
} weir_watermark;

typedef struct weir_assigned_partition {
    const weir_topic *topic;
    int32_t number;
    bool is_table; /* some table reads it, so it starts at its beginning */

    weir_start_offsets start;
    weir_fetch_progress fetch;
    weir_restore_progress restore;
    weir_committed_offset commit;
    weir_end_progress end;
    weir_partition_watch watch;
    weir_watermark high;
    int64_t deleted_below; /* how far the admin thread has had records deleted */
} weir_assigned_partition;
#endif
