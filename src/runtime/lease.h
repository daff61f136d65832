/* A lease: one worker's hold on one slot, from opening its state to running it.
 *
 *   IDLE -> BINDING -> ASKING -> RESTORING -> [PLACING] -> SEEDING -> RUNNING
 *
 * A rewind goes back to BINDING and skips ASKING, since the worker knows what it committed. A lease
 * lasts as long as its instance, so that other threads can keep pointers to it.
 *   E1. Fields marked "shared" are written under the instance's lock. Other threads hold it to read
 *       them too, and touch nothing else but what never changes.
 *   E2. Only a RUNNING lease writes to a transaction. */
#ifndef WEIR_RUNTIME_LEASE_H
#define WEIR_RUNTIME_LEASE_H
#include "runtime/global_rejects.h"
#include "runtime/instance.h"
#include "runtime/positions.h"
#include "state/changelog.h"

typedef struct weir_worker weir_worker;
typedef struct weir_tombstone_check weir_tombstone_check;

typedef enum weir_lease_stage {
    WEIR_LEASE_IDLE,
    WEIR_LEASE_BINDING, /* waiting for another worker to let go of its state on disk */
    WEIR_LEASE_ASKING,  /* the helper is finding its offsets */
    WEIR_LEASE_RESTORING,
    WEIR_LEASE_PLACING, /* the helper is finding where to start inputs that have no offset */
    WEIR_LEASE_SEEDING, /* committing where it starts, checking its tables, awaiting global ones */
    WEIR_LEASE_RUNNING
} weir_lease_stage;

/* What the helper found out about a partition. */
typedef struct weir_bearing {
    int64_t low;
    int64_t high;
    int64_t start;     /* of an input */
    int64_t skipped;   /* offsets before `start` that were deleted unread */
    bool is_committed; /* `start` is the group's offset */
    bool is_unplaced; /* an input for which the group has no offset, and `start` is not yet known */
    weir_stored_position stored; /* of such an input: the lease fills this in once it is restored */
} weir_bearing;

/* A partition that a lease reads: an input, or the changelog of a state. */
typedef struct weir_tap {
    const weir_topic *topic;
    int32_t partition;
    bool is_table;

    weir_state *state; /* of a changelog */
    weir_fetcher *fetcher;
    int64_t position; /* the next offset to fetch */
    int64_t pending;  /* what `committed` becomes if the commit under way succeeds */
    int64_t low;
    int64_t skipping;          /* joins `skipped` with the next commit */
    int64_t fed_wall_ms;       /* of its latest records, or of the slot's start */
    int64_t end_wall_ms;       /* the latest time at which it is known to have had no more */
    int64_t unheard_since_ms;  /* when the fetcher was first seen to lag behind the broker; or -1 */
    weir_checkpoint replaying; /* where the restore began */
    int64_t checked_end;       /* what the latest end check found */
    int64_t blocked_position;  /* where an open transaction keeps it short of that */
    int blocked_reviews;       /* for how long */
    bool is_at_end;
    bool has_warned_of_wait;
    bool is_complete; /* at its end, with no open transaction beyond */

    /* Shared. */
    weir_bearing bearing;
    int64_t committed;    /* an input's offset, or the end of a changelog's committed records */
    int64_t high;         /* the latest known high watermark; -1 if none is */
    int64_t high_wall_ms; /* when the helper last asked for it */
    int64_t skipped;
    int64_t trim_offset; /* nothing below it is needed */
    int64_t trimmed;     /* the helper's */
    int64_t restored;
    int64_t to_restore;
    weir_state_figures figures;
} weir_tap;

/* Records read from sources, and rejects at all steps. */
typedef struct weir_intake {
    int64_t read;
    int64_t rejected;
} weir_intake;

static inline weir_intake weir_intake_add(weir_intake a, weir_intake b) {
    return (weir_intake){a.read + b.read, a.rejected + b.rejected};
}

/* Whether the worker has learnt where the hops end since the slot started. Until then its reports
 * could overtake the blocks that the slot's last owner sent. */
typedef enum weir_hop_ends { WEIR_ENDS_UNKNOWN, WEIR_ENDS_ASKED, WEIR_ENDS_KNOWN } weir_hop_ends;

/* A frontier that has kept a slot's records waiting without moving. */
typedef struct weir_wait {
    const weir_topic *topic; /* NULL if there is none */
    int32_t partition;
    int64_t position_ms;
    int64_t began_ms;
    int64_t length_ms;
} weir_wait;

typedef struct weir_lease {
    weir_worker *worker;
    int32_t number;
    weir_tap *taps; /* the inputs, then the changelogs; shared, and set once */
    size_t input_count;
    size_t tap_count;

    weir_slot *slot;
    size_t bound_count;
    weir_counts *draft; /* its counts in the commit under way */
    weir_intake intake; /* the totals of `draft` */
    int64_t ran_ms;
    int64_t committed_ms;
    int64_t time_ms;                  /* the slot's, for sorting */
    weir_tombstone_check *check;      /* from SEEDING until its tables have deleted what it found */
    weir_global_rejects rejects;      /* of the global slot */
    weir_reject_cursor reject_cursor; /* of slot 0 */
    int64_t rewrites_due_ms;          /* when to look at the age of its changelogs again */
    weir_hop_ends hop_ends;
    bool is_rewinding;
    bool must_commit; /* even if nothing has changed */
    bool has_written; /* in the open transaction */
    bool takes_part;  /* in the commit under way */
    bool is_stale;    /* an input left its log: start again after the next commit */

    /* Shared. */
    weir_lease_stage stage;
    uint64_t ticket; /* counts its questions to the helper */
    bool is_asking;
    bool asks_alone; /* its last question went unanswered, and must not hold up others */
    int64_t ask_after_ms;
    bool is_seeded; /* the group has the offsets in `committed` */
    bool watches_ends;
    bool has_work; /* left over at its last commit, from records below `committed` */
    int64_t clock_ms;
    weir_wait wait;
    weir_counts *counts; /* as last committed, by node */
    weir_intake counted; /* their totals */
} weir_lease;

/* Accepts NULL. */
static inline bool weir_lease_is_running(const weir_lease *lease) {
    return lease && lease->stage == WEIR_LEASE_RUNNING;
}

weir_status weir_lease_new(weir_worker *worker, int32_t number, weir_lease **lease,
                           weir_error **error);
void weir_lease_free(weir_lease *lease);

/* Takes it one bounded step towards RUNNING, and sets `*busy` if there may be more to do. */
weir_status weir_lease_advance(weir_lease *lease, bool *busy, weir_error **error);
/* Both drop all that is not committed. After a stop, the next start asks the broker. */
void weir_lease_stop(weir_lease *lease);
void weir_lease_rewind(weir_lease *lease);

/* Does the chores of a running lease that no record causes, and adds the work to `*worked`. */
weir_status weir_lease_tend(weir_lease *lease, size_t *worked, weir_error **error);

/* Whether an open transaction keeps a source short of the high watermark that it had at the start.
 * Committed records may lie behind it, so the source is not at its end. */
bool weir_lease_awaits_transaction(const weir_lease *lease, size_t input);

/* Hands the slot a batch of each input that it wants, or a few of a hop. */
weir_status weir_lease_fetch(weir_lease *lease, bool *busy, weir_error **error);
/* Compares its fetchers with what the broker last said. False if one has stalled. */
bool weir_lease_review(weir_lease *lease);
/* Whether the broker has nothing more for it that is known of. */
bool weir_lease_is_caught_up(const weir_lease *lease);

/* Whether its slot has done anything since its last commit. */
bool weir_lease_has_changes(const weir_lease *lease);
/* Fills `draft` from the slot, and returns its totals. */
weir_intake weir_lease_count(weir_lease *lease);
/* Shares `draft` as its committed counts. The caller holds the lock. */
void weir_lease_share_counts(weir_lease *lease);

weir_outlet weir_lease_outlet(weir_lease *lease);
#endif
