/* Runs an example in the driver with one partition, as on files, then with its statements in
 * another order, and then on the simulated broker. All three must give one answer. */
#ifndef WEIR_SCRIPTS_CHECK_H
#define WEIR_SCRIPTS_CHECK_H
#include "example.h"
#include "sim/answer.h"

typedef enum verdict {
    AGREES,
    FAILS_ON_FILES,
    DEPENDS_ON_ORDER,
    FAILS_ON_BROKER,
    DIFFERS_ON_BROKER,
    LEDGER_DIFFERS,
    CRASHES
} verdict;

typedef struct outcome {
    verdict verdict;
    uint64_t results, faults;
    char message[1000];
} outcome;

/* The check runs in a child process, so that a crash is an outcome too. */
outcome weir_check(const example *e, bool trace);

/* An example with its answer on files. It points into itself, so it must not be moved. */
typedef struct reference {
    script script;
    scenario scenario;
    answer answer;
    weir_ledger *ledger;
} reference;

/* Gives AGREES or FAILS_ON_FILES. `order` is as for weir_script_text. */
verdict weir_reference_make(reference *r, const example *e, uint64_t order, weir_error **error);
void weir_reference_release(reference *r);

/* shrink.c. Makes the example as small as it can while it has the same verdict. */
void weir_shrink(example *e, outcome *failure);

/* print.c. Prints shell commands that run the example on files. */
void weir_print_commands(const example *e, bool in_both_orders);
/* Prints a line of JSON with the script, its input and its answer. False if it fails on files. */
bool weir_print_json(const example *e);
#endif
