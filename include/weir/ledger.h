/* The ledger: what became of every record. At each step, in = passed + absorbed + waiting +
 * rejected. Once hops are drained, a step's `in` is the sum of its parents' `out`. */
#ifndef WEIR_LEDGER_H
#define WEIR_LEDGER_H
#include <weir/builder.h>

/* A snapshot, summed over partitions, from weir_driver_ledger or weir_app_ledger. */
typedef struct weir_ledger weir_ledger;
/* A ledger outlives its driver or application until this call. */
WEIR_API void weir_ledger_free(weir_ledger *ledger);

typedef struct weir_tally {
    size_t struct_size;
    const weir_step_info *step;
    int64_t in;
    int64_t passed;   /* caused an output */
    int64_t absorbed; /* no output was due */
    int64_t waiting;  /* stored, its fate still open */
    int64_t rejected;
    int64_t out;
    const int64_t *reasons;  /* `rejected`, for each reason that weir_reason_name knows */
    const int64_t *warnings; /* for each warning that weir_warning_name knows */
} weir_tally;

/* The same as weir_builder_step_count. */
WEIR_API size_t weir_ledger_step_count(const weir_ledger *ledger);
/* Lent until the ledger is freed; NULL past the last step. */
WEIR_API const weir_tally *weir_ledger_step(const weir_ledger *ledger, size_t index);
/* NULL if no step has that name. */
WEIR_API const weir_tally *weir_ledger_find(const weir_ledger *ledger, const char *name);

/* Something that the counts show to be wrong, with its fix. A healthy pipeline has none. */
typedef struct weir_advice {
    size_t struct_size;
    const weir_step_info *step;
    /* "nothing matches", "rows came later", "late records", "held results" or
     * "clock ahead". A step has at most one of each. */
    const char *kind;
    const char *text;
    int64_t amount_ms; /* the wait or grace that it suggests, or how far ahead; else 0 */
} weir_advice;

/* Lent until the ledger is freed; NULL past the last. */
WEIR_API const weir_advice *weir_ledger_advice(const weir_ledger *ledger, size_t index);

enum { WEIR_FATE_PASSED, WEIR_FATE_ABSORBED, WEIR_FATE_WAITING, WEIR_FATE_REJECTED };

/* One record meeting its fate at one step. A waiting record has a second event later. */
typedef struct weir_event {
    size_t struct_size;
    const weir_step_info *step;
    const weir_record *record;   /* as the step saw it */
    const weir_record *rendered; /* the same through `render`, if its sender has one */
    const char *detail;          /* or "" */
    int32_t fate;                /* WEIR_FATE_ */
    int32_t reason;              /* WEIR_REASON_, or -1 */
    int64_t partition;           /* of the task */
    int64_t clock_ms;            /* the task's time */
    /* In a trace of a join: the key for which it found no partner. Else null. */
    weir_bytes missed_key;
} weir_event;

/* The event is lent for the call. A status other than WEIR_OK stops the run with it. */
typedef weir_status (*weir_event_fn)(void *user, const weir_event *event);
#endif
