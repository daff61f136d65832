/* An operator is the code behind one kind of step, such as "filter" or "session-window aggregate".
 * It is a table of functions that the task calls. This header has that table, and the calls with
 * which an operator runs the user's callbacks and passes records on. filter.c is the smallest
 * example, and suppress.c is one with state and a clock.
 *
 * To add an operator, follow the filter through these files:
 *   1. Operator. Write operators/NAME.c with a `process` function and a weir_operator, and declare
 *      that in a header; stateless.h has the simple ones. The build finds new files by itself.
 *   2. Public function. Declare it and its weir_NAME_options in include/weir/stream.h or table.h.
 *      Like all options, they start with `struct_size`, `user` and `step`. Name their last field in
 *      api/options.c.
 *   3. Node. Define the function in api/, as weir_stream_filter is in api/stream.c. It checks the
 *      options and adds a node with weir_graph_add. Then it declares how the node differs from a
 *      stateless step on a stream, if it does: weir_node_forget_keys if it changes keys,
 *      weir_graph_add_part for each store, and `output` and `traits` in node.h for the rest. A step
 *      that has no store, but keeps numbers in `saved` (below), needs two more things. Call
 *      weir_graph_require_name, since the numbers are stored under that name. And set
 *      `traits.depends_on_order`, or its answer may change with the number of partitions.
 *   4. Export. List the function in cmake/libweir.map under the coming release, record it with
 *      `scripts/abi.py --record`, and add it to CHANGELOG.md. test_headers.py and test_libraries.py
 *      in tests/project check the result.
 *   5. Test. Add tests/unit/operators/NAME_test.c, which builds as the target operators_NAME_test.
 *      It can push records through a weir_driver, which needs no broker; filter_test.c does.
 *
 * Operators do no I/O, read no wall clock and take no locks. They keep these rules:
 *   S1. `process` gives its record exactly one fate: it passes, absorbs or rejects the record, or
 *       lets it wait. For a waiting record it later calls weir_step_end_wait, and then gives the
 *       real fate. That is why the ledger adds up.
 *   S2. An operator returns only failures that must stop the task. It rejects a record that it
 *       cannot process, so the step that forwarded the record never learns of that.
 *   S3. Whatever must survive a restart is in the operator's saved struct, or in the step's state.
 *
 * Most operators need nothing else. For the others there are step.h (state), clock.h (event time),
 * slice.h (work without a bound, with rules S4 and S5) and lookup.h (reading a table). */
#ifndef WEIR_OPERATORS_OPERATOR_H
#define WEIR_OPERATORS_OPERATOR_H
#include "base/checks.h"
#include "operators/step.h"

struct weir_store_query;

/* A table's row, lent until that table is next written or looked up. */
typedef struct weir_row {
    weir_bytes value; /* null if there is none */
    int64_t timestamp_ms;
    bool expired; /* there is none because the time asked for is older than the kept history */
} weir_row;

/* An operator that has clocks or counters to keep across restarts puts them in a member of its step
 * struct that is called `saved`, and sets `.saved = WEIR_SAVED(that step struct)`. The member is a
 * struct of at most 12 fields, all int64_t, and each starts as -1. Every
 * commit stores them in order, so fields may be appended, but never moved or removed. For example:
 *
 *   typedef struct counting_step {
 *       weir_step step;
 *       struct { int64_t count; } saved;
 *   } counting_step; */
#define WEIR_SAVED(type)                                                                           \
    { offsetof(type, saved), sizeof(((type *)0)->saved) }

/* A simple operator sets only `name`, `size` and `process`. */
typedef struct weir_operator {
    const char *name; /* users see it, and the fingerprint of stored state includes it */
    /* Of its step struct: a weir_step, or a struct that starts with one and adds the operator's own
     * fields. The task allocates that, zeroed. */
    size_t size;
    struct {
        size_t offset, size;
    } saved;

    /* Takes one record; `record->input` says which parent sent it. The record is only lent. It may
     * be forwarded, but to change it, make a copy. Steps that no other step sends records to, such
     * as sources, have no `process`. */
    weir_status (*process)(weir_step *step, weir_record *record);
    /* Takes one record whose results have no bound, and so may need several calls. An operator that
     * has this sets `process` to weir_backlog_process; see backlog.h. */
    weir_status (*fan_out)(weir_step *step, weir_record *record, weir_bookmark *bookmark);

    /* Called once state and saved numbers are restored, and followed by `advance`. */
    weir_status (*open)(weir_step *step);
    /* Also called after `open` has failed. */
    void (*close)(weir_step *step);
    /* Called when time may have moved without a record, or work is unfinished. It ticks each clock
     * and does what is due. That happens often, so it must be cheap when nothing is due. */
    weir_status (*advance)(weir_step *step);
    /* Called before each commit. */
    weir_status (*flush)(weir_step *step);
    /* Called before `open` if weir_step_rewind_clocks has reset some saved numbers. It must keep
     * closed windows closed, although their entries may have come back from the changelog. */
    weir_status (*rewind)(weir_step *step);

    /* Finds a table's row at the key and window of `at`, as of `as_of_ms` if it is versioned.
     * Returns WEIR_FAILED if a callback failed; the caller passes that to weir_step_fail. */
    weir_status (*lookup)(weir_step *step, const weir_record *at, int64_t as_of_ms, weir_row *row);
    /* Finds the next row of a state query; see query.h. */
    weir_status (*query)(weir_step *step, struct weir_store_query *query);
    /* Counts the waiting records in its state, so that an audit can check `counts.waiting`. */
    weir_status (*recount)(weir_step *step, int64_t *waiting);
} weir_operator;

/* ---- Sending results ---- */

/* For the check of S1: how many records have entered the step and got no fate. */
int64_t weir_step_fateless(const weir_step *step);

/* Runs `record` through each child in turn, and so through every later step of the task, before it
 * returns. The record is as it was afterwards. */
static inline weir_status weir_step_forward(weir_step *step, weir_record *record) {
    const weir_node *node = step->node;
    size_t input = record->input;
    step->counts.out++;
    for (size_t i = 0; i < node->child_count; i++) {
        weir_step *child = step->context->steps[node->children[i].child->index];
        record->input = node->children[i].input;
        int64_t fateless = WEIR_SLOW_CHECKS ? weir_step_fateless(child) : 0;
        child->counts.in++;
        child->warned = false;
        WEIR_TRY(child->process(child, record));
        assert(!WEIR_SLOW_CHECKS || weir_step_fateless(child) == fateless); /* S1 */
    }
    record->input = input;
    return WEIR_OK;
}

/* ---- Fates (S1). Give the fate before forwarding, so that a trace reads in order. ---- */

/* Tells the task's `on_trace` of a fate. The functions below call it. */
weir_status weir_step_trace(weir_step *step, const weir_record *record, int32_t fate);

/* The record has a result, which the caller forwards next. */
static inline weir_status weir_step_pass(weir_step *step, const weir_record *record) {
    step->counts.passed++;
    return step->context->events.on_trace ? weir_step_trace(step, record, WEIR_FATE_PASSED)
                                          : WEIR_OK;
}

/* The record has no result, and that is as intended: it was filtered out, or only changed state. */
static inline weir_status weir_step_absorb(weir_step *step, const weir_record *record) {
    step->counts.absorbed++;
    return step->context->events.on_trace ? weir_step_trace(step, record, WEIR_FATE_ABSORBED)
                                          : WEIR_OK;
}

/* The step has stored the record, and will decide later. */
static inline weir_status weir_step_wait(weir_step *step, const weir_record *record) {
    step->counts.waiting++;
    return step->context->events.on_trace ? weir_step_trace(step, record, WEIR_FATE_WAITING)
                                          : WEIR_OK;
}

/* A waiting record is about to get its real fate. */
static inline void weir_step_end_wait(weir_step *step) {
    assert(!WEIR_SLOW_CHECKS || step->counts.waiting > 0); /* S1 */
    step->counts.waiting--;
}

/* The record is dropped for a WEIR_REASON_, and goes to the rejects. `detail` may be NULL. */
weir_status weir_step_reject(weir_step *step, const weir_record *record, int32_t reason,
                             const char *detail);
/* Rejects the record as late, and notes that a grace of `needed_grace_ms` would have kept it. */
weir_status weir_step_reject_late(weir_step *step, const weir_record *record,
                                  int64_t needed_grace_ms);
/* For a record that the user's callback is to blame for. It rejects the record or stops the task,
 * as the step's `on_failure` option says. */
weir_status weir_step_reject_or_stop(weir_step *step, const weir_record *record, int32_t reason,
                                     const char *detail);
/* Deals with any status but WEIR_OK that came up while processing `record` (S2). WEIR_FAILED, from
 * a callback, goes to weir_step_reject_or_stop, and WEIR_TOO_LARGE, from state, rejects the record.
 * Any other status is returned, and stops the task. */
weir_status weir_step_fail(weir_step *step, const weir_record *record, weir_status status);

/* Says, for the trace of the fate that follows, that a join found no partner under `key`. */
static inline void weir_step_missed(weir_step *step, weir_bytes key) {
    if (step->context->events.on_trace) step->context->events.missed_key = key;
}

/* Whether rejects for this reason are copied as well as counted. */
static inline bool weir_step_copies(const weir_step *step, int32_t reason) {
    int32_t choice = step->node->options.rejects;
    if (choice != WEIR_REJECTS_DEFAULT) return choice == WEIR_REJECTS_COPIED;
    return reason != WEIR_REASON_NO_MATCH || !step->node->traits.misses_are_routine;
}

/* Counts a record that passed, although it was too late for some of its results. */
static inline void weir_step_note_partly_late(weir_step *step, int64_t needed_grace_ms) {
    int64_t *clue = &step->counts.clues[WEIR_CLUE_GRACE_MS];
    *clue = weir_max(*clue, needed_grace_ms);
    step->counts.warnings[WEIR_WARNING_PARTLY_LATE]++;
}

/* ---- Calling the user's callbacks. They write to a buffer, usually one of `step->scratch`. ----
 */

weir_status weir_step_check_slowly(weir_step *step, weir_status status, weir_buf *out);

/* Sums up a callback that returned `status` and wrote `out` as WEIR_OK, WEIR_FAILED or
 * WEIR_NO_MEMORY, and counts its warning if it gave one. WEIR_SKIP counts as a failure, so a caller
 * that allows it must test for it first. */
static inline weir_status weir_step_check(weir_step *step, weir_status status, weir_buf *out) {
    if (status == WEIR_OK && out->status == WEIR_OK && !out->warned) return WEIR_OK;
    return weir_step_check_slowly(step, status, out);
}

/* Calls a callback that gives bytes, in `out`, and checks it. */
static inline weir_status weir_step_call(weir_step *step, weir_bytes_fn function,
                                         const weir_record *record, weir_buf *out) {
    weir_buf_reset(out);
    return weir_step_check(step, function(step->user, record, out), out);
}

/* The same for a callback that gives a number. `note` is for its message if it fails. */
static inline weir_status weir_step_call_number(weir_step *step, weir_number_fn function,
                                                const weir_record *record, int64_t *out,
                                                weir_buf *note) {
    weir_buf_reset(note);
    *out = 0;
    return weir_step_check(step, function(step->user, record, out, note), note);
}

/* The same for a callback that makes a whole record, which then lies in the first three scratch
 * buffers. This one passes WEIR_SKIP on. */
weir_status weir_step_call_record(weir_step *step, weir_record_fn function,
                                  const weir_record *input, weir_record *result);
#endif
