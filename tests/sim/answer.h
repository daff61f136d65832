/* An answer: all that a run of a scenario gave, in a form in which two can be compared. Checks
 * return false after they have set the error. */
#ifndef WEIR_SIM_ANSWER_H
#define WEIR_SIM_ANSWER_H
#include "scenario.h"
#include "sim/broker/broker.h"

typedef struct result {
    size_t sink;
    weir_bytes key, value;
    int64_t timestamp_ms;
    int64_t written_ms;
    size_t order;
} result;

typedef struct answer {
    const scenario *scenario;
    weir_arena arena;
    result *results;
    size_t count, capacity;
    int64_t copied_rejects;
} answer;

void weir_answer_release(answer *a);

/* Runs the scenario in the driver, with one partition and no faults. */
bool weir_answer_from_driver(answer *a, const scenario *s, weir_ledger **ledger,
                             weir_error **error);
/* Reads the committed output. It checks the order within each key first. */
bool weir_answer_from_broker(answer *a, const scenario *s, weir_sim *sim, const char *rejects_topic,
                             weir_error **error);

bool weir_answer_equals(const answer *got, const answer *wanted, weir_error **error);
/* Whether every record that had no need to wait for its row came out at once. */
bool weir_answer_is_prompt(const answer *a, weir_error **error);
/* Whether `got` balances, has nothing late, and has the source and reject counts of `wanted`. */
bool weir_ledger_agrees(const weir_ledger *got, const weir_ledger *wanted, weir_error **error);

/* Sets the error, and is false. */
#define FAIL(error, ...) (weir_fail(error, WEIR_FAILED, __VA_ARGS__), false)
#endif
