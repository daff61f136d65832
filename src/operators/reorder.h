/* A reorder buffer lets one step wait for its inputs while the rest of its task goes on.
 *
 * A task's merge already puts records in order for most steps. It cannot do so behind a hop that
 * leads back to its own stage, or behind a step that holds results. A step there gets a buffer (see
 * topology/order.c), which takes a record at once if no input can still bring an earlier one, and
 * otherwise keeps it until then.
 *   R1. Records leave in order of position. On equal positions a table's update leaves first.
 *   R2. The records of one input keep their order, unless that input mixes held results with
 *       others. So the updates of a row are never swapped.
 *   R3. While a table's update waits, the step's lookups give the row as it was before it.
 *   R4. The buffer lies in the task's progress store, so it commits with the offsets. Its records
 *       count as waiting.
 *   R5. A record that waits for a held result makes that result fall due. The update of a
 *       table that is only looked up never does. It has no results to delay, and such tables are
 *       often stamped far later than the streams that look them up.
 *   R6. One record may update a row several times, as when it reaches both sides of a join of two
 *       tables. A join with a WAIT would let its records go at the first of these. So it gets only
 *       the last update of each row and position, once no more can come. */
#ifndef WEIR_OPERATORS_REORDER_H
#define WEIR_OPERATORS_REORDER_H
#include "operators/operator.h"

typedef struct weir_reorder {
    int64_t count;
    int64_t waiting; /* of them, those that the ledger counts */

    weir_step *step;
    struct weir_reorder_input *inputs;
    int64_t first_ms; /* the position of its first record; WEIR_END_OF_TIME if it has none */
    bool first_is_update;
    int64_t last_ms;       /* no record has a later position */
    int64_t last_cause_ms; /* the same, for those that can cause a result */
    int64_t overdue_ms;    /* updates up to here wait for no held result; see watch_input */
    int64_t next_number;
    uint64_t id;
    weir_buf key, row_key, record, old_record;
} weir_reorder;

/* Whether the progress store has records for this step. After an edit of the topology, it may
 * although the step needs no buffer now. */
weir_status weir_reorder_has_records(const weir_step *step, bool *has_records);
/* Puts the zeroed buffer in front of the step, and takes up what it had at the last commit. */
weir_status weir_reorder_open(weir_reorder *buffer, weir_step *step);
void weir_reorder_close(weir_reorder *buffer);

/* Whether weir_reorder_release would let a record go. */
bool weir_reorder_is_ready(weir_reorder *buffer);
/* Hands the step the records whose turn has come, for one slice. */
weir_status weir_reorder_release(weir_reorder *buffer);

/* Looks up a row of that input as it was before the updates that wait in the buffer (R3). */
weir_status weir_reorder_lookup(weir_reorder *buffer, size_t input, const weir_record *at,
                                int64_t as_of_ms, weir_row *row);

/* The position that sources upstream must pass for it to go on; INT64_MIN if they all have. */
int64_t weir_reorder_awaited(const weir_reorder *buffer);
/* The position up to which steps upstream must send what they hold (R5); or INT64_MIN. */
int64_t weir_reorder_demanded(const weir_reorder *buffer);
#endif
