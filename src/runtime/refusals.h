/* Turning the broker's refusal of a record into a reject.
 *
 * A broker refuses a whole batch, which fails the transaction, and it need not say which record was
 * at fault. Running the input again might not give the same output. So after a refusal a worker
 * repeats its work once, and from then on holds its output until each commit (held_output.h). If
 * the broker refuses that, the worker tries parts of it in transactions that it aborts, rejects
 * what is at fault, and sends the rest again.
 *
 * Most refusals come from a limit, such as on a record's age. The worker sorts the held records by
 * that measure and finds the limit by bisection, so thousands of refused records cost a few trials.
 *   R1. A record is rejected only if the broker refused it alone, or lately refused a record that
 *       was no worse by the same measure.
 *   R2. A transaction that has held a trial is never committed. */
#ifndef WEIR_RUNTIME_REFUSALS_H
#define WEIR_RUNTIME_REFUSALS_H
#include "runtime/held_output.h"

/* What a topic may set a limit on. */
typedef enum weir_measure {
    WEIR_MEASURE_BYTES,
    WEIR_MEASURE_AGE,
    WEIR_MEASURE_LEAD, /* how far its timestamp is ahead */
    WEIR_MEASURE_NULL_KEY,
    WEIR_MEASURE_TOPIC, /* the topic takes no record at all */
    WEIR_MEASURE_NONE   /* the cause is not known, so each refused record must be found */
} weir_measure;

/* The topic refuses every record that measures `amount` or more. */
typedef struct weir_topic_limit {
    const weir_topic *topic;
    const char *answer;
    weir_measure measure;
    int64_t amount;
    int64_t until_ms; /* it is then forgotten, since the topic's settings may have changed */
} weir_topic_limit;

typedef enum weir_delivery_step {
    WEIR_DELIVERY_SENDING, /* the next trial, or if there is none, everything */
    WEIR_DELIVERY_FLUSHING,
    WEIR_DELIVERY_ABORTING,
    WEIR_DELIVERY_RENEWING /* the producer */
} weir_delivery_step;

/* The search for the held messages that caused one refusal. */
typedef struct weir_search {
    weir_refusal refusal;
    weir_measure measure;
    weir_buf suspects; /* sorted by that measure */
    size_t low, high;  /* those below `low` were taken, and those from `high` on refused */
    size_t first;      /* of the trial */
    size_t span;       /* of the trial */
    bool is_open;
    bool has_found;
} weir_search;

typedef struct weir_refusals {
    bool holds_output;
    int64_t holds_until_ms;
    weir_held_output held;
    weir_topic_limit limits[16];
    int64_t wall_ms; /* from which ages are measured; it stands still during a search */

    weir_delivery_step step;
    weir_search search;
    bool needs_renewal;  /* the producer's limits have changed */
    int fruitless_count; /* refusals that led to no change, since output was last delivered */
    int oversized_count; /* blocks that were refused and could not be made smaller */
} weir_refusals;

void weir_refusals_init(weir_refusals *refusals, weir_heap *heap);
/* The transaction is lost. */
void weir_refusals_drop(weir_refusals *refusals);

/* Puts off the end of holding output, if it holds any. */
void weir_refusals_prolong(weir_worker *worker);

/* Acts on WEIR_OUTCOME_REFUSED outside a delivery. Returns how to treat the call instead. */
weir_outcome weir_refusals_take(weir_worker *worker, weir_error **error);
/* One call on the client towards delivering the held output. `*is_over` once the open transaction
 * has all of it, and every result has its fate. A failure is for weir_worker_fail. */
weir_status weir_refusals_deliver(weir_worker *worker, bool *is_over, weir_error **error);

/* For a refusal that no reject can answer. */
weir_status weir_refusal_fail(const weir_refusal *refusal, weir_error **error);
#endif
