/* Logs the summary at the end of a run, and adds up the ledger's totals, which --max-rejects is
 * checked against. */
#ifndef WEIR_CLI_SUMMARY_H
#define WEIR_CLI_SUMMARY_H
#include "files/wording.h"

#include <weir/ledger.h>

typedef struct weir_run_totals {
    int64_t read; /* by sources */
    int64_t rejected;
    int64_t waiting;
} weir_run_totals;

weir_run_totals weir_run_totals_of(const weir_ledger *ledger);
/* Logs what each source read; and with `sinks`, what each sink wrote. */
void weir_summarise_flow(const weir_ledger *ledger, bool sinks);
/* Logs every reject reason and warning that occurred, with its step and count; then advice. */
void weir_summarise_faults(const weir_ledger *ledger);

static inline const char *weir_plural(int64_t count) {
    return count == 1 ? "" : "s";
}
#endif
