/* A step: one node running in one task. Operators do no I/O, read no wall clock and take no locks.
 *   S1. `process` gives its record exactly one fate: pass, absorb, wait or reject. A waiting record
 *       later gets weir_step_settle and then its real fate.
 *   S2. An operator returns only failures that are fatal to the task. A record that fails is
 *       rejected where it fails, so weir_step_forward never reports one.
 *   S3. Whatever must survive a restart is in `saved` or in the step's state.
 *   S4. Work that has no bound asks weir_step_may_continue before each output. When refused, it
 *       stops, and `advance` takes it up from what is stored. No input is read until it is done.
 *   S5. A step that owes outputs, because it was refused or a limit keeps its clock back, may still
 *       send on a newer record. Clocks downstream wait until it has caught up, or that record would
 *       make the owed ones late. */
#ifndef WEIR_OPERATORS_STEP_H
#define WEIR_OPERATORS_STEP_H
#include "base/counts.h"
#include "base/frontier.h"
#include "base/message.h"
#include "base/record.h"
#include "base/times.h"
#include "operators/node.h"
#include <weir/ledger.h>

typedef struct weir_step weir_step;
struct weir_query;
struct weir_bookmark;
struct weir_reorder;

/* A table's row, lent until that table is next written or looked up. */
typedef struct weir_row {
    weir_bytes value; /* null if there is none */
    int64_t timestamp_ms;
    bool expired; /* there is none because that time is older than the kept history */
} weir_row;

/* All but `name`, `size` and `process` may be NULL. */
typedef struct weir_operator {
    const char *name;
    size_t size; /* of its step struct, which starts with a weir_step and is zeroed */
    /* Called once state and `saved` are restored, and followed by `advance`. */
    weir_status (*open)(weir_step *step);
    /* Also called after a failed `open`. */
    void (*close)(weir_step *step);
    /* `record->input` says which parent sent it. The record may be forwarded but not changed. */
    weir_status (*process)(weir_step *step, weir_record *record);
    /* In place of a `process` of its own, if a record's results have no bound. See backlog.h. */
    weir_status (*fan_out)(weir_step *step, weir_record *record, struct weir_bookmark *bookmark);
    /* Time may have moved without a record, or work is unfinished: tick each clock and do what is
     * due. Called often, so it is cheap when nothing is. */
    weir_status (*advance)(weir_step *step);
    /* A commit is about to happen. */
    weir_status (*flush)(weir_step *step);
    /* The row of a table at `at`'s key and window: as of `as_of_ms` if the table is versioned.
     * WEIR_FAILED if a callback failed; the caller passes that to weir_step_fail. */
    weir_status (*lookup)(weir_step *step, const weir_record *at, int64_t as_of_ms, weir_row *row);
    /* Counts the stored records whose fate is open, to check `counts.waiting`. */
    weir_status (*recount)(weir_step *step, int64_t *waiting);
    /* Called before `open` if weir_step_rewind_clocks has reset some of `saved`. Windows that were
     * closed must stay so, although their entries may have come back from the changelog. */
    weir_status (*rewind)(weir_step *step);
    /* Answers a state query. */
    weir_status (*query)(weir_step *step, struct weir_query *query);
} weir_operator;

/* What a task lends its steps. */
typedef struct weir_context {
    weir_heap *heap;
    weir_kv_pool *pool;
    const weir_origins *origins;
    struct weir_outbox *outbox;
    weir_kv *backlogs;  /* the part that holds its steps' backlogs */
    weir_kv *reordered; /* the part that holds their reorder buffers */
    weir_step **steps;  /* by node index: those of this partition, and the global ones */
    int32_t partition;
    int64_t wall_ms;
    /* While a source admits a record: the timestamp of its message, and its key's home partition.
     */
    int64_t written_ms;
    int32_t home;
    int64_t max_future_ms; /* the most that any source lets a timestamp lie ahead of that */
    int64_t time_ms;       /* the task's stream time, including the current record */
    int64_t position_ms;   /* the current record's; negative if it moves no time */
    int64_t reached_ms;    /* the latest position that the input is known to have reached */
    int64_t wake_ms;       /* a step lowers this to get `advance` at that wall time */
    int64_t alarm_ms;      /* the same, for the task's stream time */
    int32_t allowance;     /* outputs left in this slice (S4) */
    size_t extra_work;     /* results beyond one for each record, until the task counts them */
    bool unfinished;       /* a step was refused (S4) */
    bool restless;         /* call every step's `advance` after this record */
    bool wants_commit;
    bool has_strays; /* records of some source come here from other partitions */
    bool in_driver;
    bool lacks_wall_clock;   /* a driver whose clock was not set */
    bool delays_hops;        /* a driver that lets records stay in hops */
    const weir_buf *failure; /* the buffer of the callback that last failed */
    weir_error *error;

    void *host;
    weir_event_fn on_reject;
    weir_event_fn on_trace;
    weir_bytes missed_key; /* for the trace of the next fate */
    weir_buf rendered[3];
} weir_context;

enum {
    WEIR_OWN_SAVED_COUNT = 12, /* the operator's; the rest of `saved` is its backlog's */
    WEIR_SAVED_COUNT = 20,
    WEIR_SLICE = 4096 /* outputs of resumable work between two chances to commit */
};

/* The steps that decide the frontier of one input. See upstream.h. */
typedef struct weir_upstream {
    const weir_step **steps;
    size_t count;
} weir_upstream;

struct weir_step {
    const weir_node *node;
    weir_context *context;
    weir_status (*process)(weir_step *step, weir_record *record);
    void *user; /* for the node's callbacks */
    weir_state *state;
    weir_counts counts;
    int64_t saved[WEIR_SAVED_COUNT]; /* clocks and counters; they commit, and start as -1 */
    /* No output that stored records can still cause has a smaller timestamp; WEIR_END_OF_TIME if
     * there are none. Raise it only after forwarding what it held. */
    int64_t held_ms;
    /* The time on its clock at which the first of those outputs falls due. The same rules hold. */
    int64_t due_ms;
    /* The earliest position of the work that it has put off (S4); WEIR_END_OF_TIME if none. */
    int64_t owed_ms;
    weir_frontier frontier;    /* of an entrance: the meet of its lanes' */
    weir_upstream *upstream;   /* by input; NULL unless the step needs their frontiers */
    const weir_step **readers; /* of a versioned table: joins that may look it up late */
    size_t reader_count;
    struct weir_reorder *reorder; /* NULL unless it has a reorder buffer */
    /* Idle time, or the end of input, has taken clocks at least this far. */
    int64_t floor_ms;
    int64_t behind_ms;       /* S5: how far clocks downstream may go */
    int64_t still_behind_ms; /* what that becomes once the current `advance` has returned */
    const int64_t **limits;  /* from steps upstream: no clock here passes them */
    size_t limit_count;
    bool follows_holder; /* a limit is that of a hop, or of another step that holds clocks back */
    const weir_topic *topic;  /* of a hop or a sink with a fixed topic, or a source's first */
    weir_placement placement; /* of a source or a hop: where the keys that it sends belong */
    bool warned;              /* the current record has had its `null from error` */
    weir_buf key;             /* for weir_step_key */
    weir_buf scratch[4];      /* the operator's own; unless it has a `flush`, for one record */
};

/* `step` has the size that its operator asks for, and is zeroed. */
void weir_step_init(weir_step *step, const weir_node *node, weir_context *context);
void weir_step_release(weir_step *step);
/* Call the node's `open` and `close` options. Only an open that succeeded is closed. */
weir_status weir_step_open_user(weir_step *step);
void weir_step_close_user(weir_step *step);

static inline weir_step *weir_step_parent(const weir_step *step, size_t input) {
    return step->context->steps[step->node->parents[input]->index];
}

static inline weir_kv *weir_step_part(const weir_step *step, size_t index) {
    return weir_state_part(step->state, index);
}

/* Hands `record` to each child in turn, depth first. It changes only `record->input`, and puts
 * that back. */
static inline weir_status weir_step_forward(weir_step *step, weir_record *record) {
    const weir_node *node = step->node;
    size_t input = record->input;
    step->counts.out++;
    for (size_t i = 0; i < node->child_count; i++) {
        weir_step *child = step->context->steps[node->children[i].child->index];
        record->input = node->children[i].input;
        child->counts.in++;
        child->warned = false;
        WEIR_TRY(child->process(child, record));
    }
    record->input = input;
    return WEIR_OK;
}

/* ---- Fates (S1). Give the fate before forwarding, so that a trace reads in order. ---- */

weir_status weir_step_trace(weir_step *step, const weir_record *record, int32_t fate);

static inline weir_status weir_step_pass(weir_step *step, const weir_record *record) {
    step->counts.passed++;
    return step->context->on_trace ? weir_step_trace(step, record, WEIR_FATE_PASSED) : WEIR_OK;
}

static inline weir_status weir_step_absorb(weir_step *step, const weir_record *record) {
    step->counts.absorbed++;
    return step->context->on_trace ? weir_step_trace(step, record, WEIR_FATE_ABSORBED) : WEIR_OK;
}

static inline weir_status weir_step_wait(weir_step *step, const weir_record *record) {
    step->counts.waiting++;
    return step->context->on_trace ? weir_step_trace(step, record, WEIR_FATE_WAITING) : WEIR_OK;
}

/* Says, for the trace of the fate that follows, that a join found no partner under `key`. */
static inline void weir_step_missed(weir_step *step, weir_bytes key) {
    if (step->context->on_trace) step->context->missed_key = key;
}

static inline void weir_step_settle(weir_step *step) {
    step->counts.waiting--;
}

/* The one way to drop a record. `detail` may be NULL. */
weir_status weir_step_reject(weir_step *step, const weir_record *record, int32_t reason,
                             const char *detail);
/* Whether rejects for this reason are copied as well as counted. */
static inline bool weir_step_copies(const weir_step *step, int32_t reason) {
    int32_t choice = step->node->options.rejects;
    if (choice != WEIR_REJECTS_DEFAULT) return choice == WEIR_REJECTS_COPIED;
    return reason != WEIR_REASON_NO_MATCH || !step->node->misses_are_routine;
}
/* For a record that a callback refused: rejects it or stops the task, as the user chose. */
weir_status weir_step_refuse(weir_step *step, const weir_record *record, int32_t reason,
                             const char *detail);
/* Rejects as late, and notes that a grace of `needed_grace_ms` would have kept it. */
weir_status weir_step_reject_late(weir_step *step, const weir_record *record,
                                  int64_t needed_grace_ms);

/* Counts a record that passed, although it was too late for some of its results. */
static inline void weir_step_note_partly_late(weir_step *step, int64_t needed_grace_ms) {
    int64_t *clue = &step->counts.clues[WEIR_CLUE_GRACE_MS];
    *clue = weir_max(*clue, needed_grace_ms);
    step->counts.warnings[WEIR_WARNING_PARTLY_LATE]++;
}

/* ---- Callbacks ---- */

weir_status weir_step_check_slowly(weir_step *step, weir_status status, weir_buf *out);

/* What came of a callback that returned `status` and wrote `out`: WEIR_OK, WEIR_FAILED, or
 * WEIR_NO_MEMORY. It counts a warning. A caller that allows WEIR_SKIP tests for that first. */
static inline weir_status weir_step_check(weir_step *step, weir_status status, weir_buf *out) {
    if (status == WEIR_OK && out->status == WEIR_OK && !out->warned) return WEIR_OK;
    return weir_step_check_slowly(step, status, out);
}

/* Resets `out`, calls `function` and checks it. */
static inline weir_status weir_step_call(weir_step *step, weir_bytes_fn function,
                                         const weir_record *record, weir_buf *out) {
    weir_buf_reset(out);
    return weir_step_check(step, function(step->user, record, out), out);
}

/* The same for a callback that gives a number. */
static inline weir_status weir_step_ask(weir_step *step, weir_number_fn function,
                                        const weir_record *record, int64_t *out, weir_buf *note) {
    weir_buf_reset(note);
    *out = 0;
    return weir_step_check(step, function(step->user, record, out, note), note);
}

/* Gives the fate for a failure. WEIR_FAILED, from a callback, rejects the record or stops the
 * task, as the user chose; WEIR_TOO_LARGE, from state, rejects it. Others are fatal already. */
weir_status weir_step_fail(weir_step *step, const weir_record *record, weir_status status);

/* Stops the task with an error that names the step. */
weir_status weir_step_stop(weir_step *step, weir_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* ---- Clocks ---- */

/* Two adjacent entries of `saved`. */
typedef struct weir_clock {
    int64_t seen_ms; /* the largest timestamp it was shown */
    int64_t now_ms;  /* the same, but never past a limit, and never going back */
} weir_clock;

static inline weir_clock *weir_step_clock(weir_step *step, size_t first_saved) {
    return (weir_clock *)&step->saved[first_saved];
}

static inline void weir_step_fall_behind(weir_step *step, int64_t reached_ms) {
    step->behind_ms = weir_min(step->behind_ms, reached_ms);
    step->still_behind_ms = weir_min(step->still_behind_ms, reached_ms);
    step->context->restless = true;
}

/* Shows the clock a timestamp, or WEIR_NO_TIME in `advance`, and returns its time. At the end of
 * input that is WEIR_END_OF_TIME, which must close everything. */
static inline int64_t weir_clock_tick(weir_step *step, weir_clock *clock, int64_t timestamp_ms) {
    clock->seen_ms = weir_max(clock->seen_ms, timestamp_ms);
    int64_t wanted = weir_max(clock->seen_ms, step->floor_ms);
    int64_t allowed = wanted;
    for (size_t i = 0; i < step->limit_count; i++) allowed = weir_min(allowed, *step->limits[i]);
    clock->now_ms = weir_max(clock->now_ms, allowed);
    if (clock->now_ms < wanted) weir_step_fall_behind(step, clock->now_ms);
    return clock->now_ms;
}

/* The position of a result that the step held until its clock reached `due_ms`. Its own input may
 * have been held too, so every record that the result depends on has come only by then. */
static inline int64_t weir_step_position_at(const weir_step *step, int64_t due_ms) {
    return weir_min(weir_time_add(due_ms, step->node->delay_ms), WEIR_END_OF_TIME - 1);
}

static inline int64_t weir_step_due_position(const weir_step *step) {
    return step->due_ms == WEIR_END_OF_TIME ? step->due_ms
                                            : weir_step_position_at(step, step->due_ms);
}

/* Gives the results that follow the position at which they fell due. The caller puts back the
 * position that this returns once it has sent them. */
static inline int64_t weir_step_begin_due(weir_step *step, int64_t due_ms) {
    int64_t cause_ms = step->context->position_ms;
    step->context->position_ms = weir_step_position_at(step, due_ms);
    return cause_ms;
}

/* For a step that mixes held results with others. A reorder buffer downstream sorts them all, and
 * must not swap the results of records that came out of order. So those take the position of the
 * latest record so far. The caller puts back the position that this returns. */
static inline int64_t weir_step_keep_order(weir_step *step, const weir_clock *clock) {
    weir_context *context = step->context;
    int64_t cause_ms = context->position_ms;
    if (step->node->is_unsorted)
        context->position_ms = weir_max(cause_ms, weir_min(clock->seen_ms, context->reached_ms));
    return cause_ms;
}

static inline bool weir_step_may_continue(weir_step *step) {
    weir_context *context = step->context;
    /* A slice always makes some progress, however short of memory it is. */
    if (context->allowance == WEIR_SLICE ||
        (context->allowance > 0 && !weir_kv_pool_is_pressed(context->pool))) {
        context->allowance--;
        return true;
    }
    context->unfinished = true;
    weir_step_fall_behind(step, WEIR_NO_TIME);
    return false;
}

/* Reads never evict, so a long scan calls this between rows. It ends every loan of state. */
static inline weir_status weir_step_relieve(const weir_step *step) {
    weir_kv_pool *pool = step->context->pool;
    return weir_kv_pool_is_pressed(pool) ? weir_kv_pool_maintain(pool) : WEIR_OK;
}

/* Adds the number of a part's entries to `*count`, by a scan. Only between records. */
weir_status weir_count_entries(weir_step *step, size_t part, int64_t *count);
/* The `recount` of a step whose first part has an entry for each waiting record. */
weir_status weir_step_recount(weir_step *step, int64_t *waiting);

/* Reads a record that the step packed into its state. */
static inline weir_status weir_step_unpack(const weir_step *step, weir_bytes packed,
                                           weir_record *record) {
    weir_reader reader = weir_reader_of(packed);
    return weir_record_unpack(&reader, step->context->origins, record);
}

/* ---- Timestamps from the future. Sources reject them, so they come only from a callback, or from
 * state that was written when the limit was higher or, in release 0.1, absent. ---- */

/* The latest timestamp that a record can have now. */
static inline int64_t weir_context_horizon(const weir_context *context) {
    return weir_time_add(context->wall_ms, context->max_future_ms);
}

/* Whether a stored row's time is too far ahead of the wall clock to outrank a later update's. None
 * is in a pipeline that has lifted the limit, and so works in the future. */
static inline bool weir_context_is_ahead(const weir_context *context, int64_t row_ms) {
    enum { CLOCK_SKEW_MS = 10000 };
    return row_ms - CLOCK_SKEW_MS > context->wall_ms && context->max_future_ms != WEIR_END_OF_TIME;
}

/* The timestamp of a result that combines a record with a stored row. If it took that of a row that
 * is ahead, a topic that refuses that time would refuse every later result of its key. */
static inline int64_t weir_step_combine_times(const weir_step *step, int64_t record_ms,
                                              int64_t row_ms) {
    return row_ms <= record_ms || weir_context_is_ahead(step->context, row_ms) ? record_ms : row_ms;
}

/* Whether a stored row is ahead and an update is not, so that the row's time is not to be trusted.
 */
static inline bool weir_step_distrusts(const weir_step *step, int64_t row_ms, int64_t update_ms) {
    return weir_context_is_ahead(step->context, row_ms) &&
           !weir_context_is_ahead(step->context, update_ms);
}

enum { WEIR_FUTURE_DETAIL_SIZE = 200 };
void weir_step_explain_future(const weir_step *step, int64_t timestamp_ms,
                              char detail[WEIR_FUTURE_DETAIL_SIZE]);
/* Checks a timestamp that a callback gave to a result. If it is out of range, `note` gets the
 * reject and the status is WEIR_FAILED. */
weir_status weir_step_check_timestamp(const weir_step *step, int64_t timestamp_ms, weir_buf *note);

/* Before `open`: if any of `saved` is past the horizon, resets all that are ahead of the wall
 * clock, so that the step follows its records again. Returns whether it did. */
bool weir_step_rewind_clocks(weir_step *step);
/* The latest time in a timed part that is not ahead of the wall clock, or WEIR_NO_TIME. */
weir_status weir_step_latest_past(weir_step *step, size_t part, int64_t *time_ms);

/* ---- Tables ---- */

/* The bytes that identify `record`'s key in state: the key, then its window if the input it came
 * by has windows. Lent until the next call for this step. */
weir_status weir_step_key(weir_step *step, const weir_record *record, weir_bytes *key);

weir_status weir_reorder_lookup(struct weir_reorder *buffer, size_t input, const weir_record *at,
                                int64_t as_of_ms, weir_row *row);

/* Looks up the table that is the step's parent number `input`. WEIR_END_OF_TIME is the newest. */
static inline weir_status weir_step_lookup(weir_step *step, size_t input, const weir_record *at,
                                           int64_t as_of_ms, weir_row *row) {
    if (WEIR_RARE(step->reorder))
        return weir_reorder_lookup(step->reorder, input, at, as_of_ms, row);
    weir_step *table = weir_step_parent(step, input);
    return table->node->op->lookup(table, at, as_of_ms, row);
}
#endif
